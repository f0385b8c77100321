"""CPU twins of the two models: the same variables and results, without the wasted work."""
