"""The search for settings. keras-tuner proposes them; the classifiers train them."""
