"""The default model: a network trained across cities, which corrects the expected day."""
