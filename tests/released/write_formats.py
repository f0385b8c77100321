"""Writes the folders of a new format version, with their answers. Run it once, before a release.

python tests/released/write_formats.py
"""

import json
import pickle
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import tiny

from crepe_kim import CrepeClassifier, NgramClassifier
from crepe_kim.runtime.description import FORMAT_VERSION

FOLDER = Path(__file__).parent / "formats" / str(FORMAT_VERSION)
ASKED = ["", "RED Fig, isn't it?", "ПРИВЕТ 猫 blue", "caf\xe9", "cafe\u0301", "hor\xadse"]

texts, labels = tiny.rows()
texts[0] += " caf\xe9"
tags = [
    [label, "old"] if "old" in text else [label] for text, label in zip(texts, labels, strict=True)
]
small = {"tokenizer": "masked", "filters": 4}
fits = {
    "kim": (tiny.kim(ngrams=True, max_ngrams=200, **small), labels),
    "kim-cnn": (tiny.kim(min_confidence=0.6, **small), labels),
    "kim-several": (tiny.kim(ngrams=True, max_ngrams=200, **small), tags),
    "crepe": (tiny.crepe(dense_units=4, epochs=3, **small), labels),
    "crepe-residual": (CrepeClassifier(epochs=3, **small), labels),
    "ngrams": (NgramClassifier(max_ngrams=200, target_recall={labels[0]: 0.5}), labels),
}
for name, (classifier, given) in fits.items():
    classifier.fit(texts, given).save(FOLDER / name)
    if name == "kim":
        (FOLDER / "kim.pickle").write_bytes(pickle.dumps(classifier))
    found, explained = classifier.score_texts(ASKED), classifier.explain("the old horse")
    answers = {
        "classes": classifier.classes_.tolist(),
        "texts": ASKED,
        "probabilities": found.probabilities.round(7).tolist(),
        "labels": list(found.labels),
        "explanation": {"text": "the old horse"}
        | {key: getattr(explained, key) for key in ("score", "bias", "exact")},
        "best_epoch": getattr(classifier, "best_epoch_", None),
        "trained_on": texts[0],
    }
    (FOLDER / f"{name}.json").write_text(json.dumps(answers) + "\n", encoding="utf-8")
