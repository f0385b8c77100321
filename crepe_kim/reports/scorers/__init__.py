"""For each task, what turns a stream of predictions into scores."""
