"""Kim's word CNN and Zhang and LeCun's character CNN for text classification."""

__version__ = "0.1.0"
