"""The n-gram part, and the linear solvers."""
