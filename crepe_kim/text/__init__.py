"""Strings to ids, in TensorFlow ops."""
