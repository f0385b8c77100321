"""Fast forms of the two networks for a CPU: the same variables and results, with less work."""
