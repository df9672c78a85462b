"""The default model: an expected day times a learned correction."""
