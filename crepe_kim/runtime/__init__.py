"""A saved folder to answers, with NumPy and `regex` alone.

Its imports are relative, because an exported wheel holds a copy of it under another name.
"""

from .description import NeedsTensorFlow
from .folder import load

__all__ = ["NeedsTensorFlow", "load"]
