"""Choosing which rows of a pile to label."""
