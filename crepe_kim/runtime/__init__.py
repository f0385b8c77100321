"""A saved folder to answers, with NumPy and `regex` alone. Its imports are relative."""
