"""Scores, and pictures of them."""
