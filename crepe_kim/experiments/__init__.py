"""Many fits at once: cross-validation and the papers' tables."""
