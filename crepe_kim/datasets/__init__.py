"""Users' files, the papers' benchmarks and word-vector files."""
