"""Model files: their inputs, which last, and their fit, which is a cache."""
