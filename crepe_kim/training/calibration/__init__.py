"""What held-out rows decide: the blend, and each kind of threshold.

`held_out` runs the steps. `min_confidence`, `class_thresholds` and `f1_thresholds` each choose one
kind of threshold. The first two pick among `cuts`, and promise only what `proof` shows. `sentences`
tells the user of their choices.
"""
