"""Whether a new model should replace an old one."""
