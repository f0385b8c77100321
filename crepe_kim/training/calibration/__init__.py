"""What held-out rows decide: the blend, and each kind of threshold."""
