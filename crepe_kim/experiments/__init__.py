"""Many fits at once: cross-validation, the papers' tables and the search for settings."""
