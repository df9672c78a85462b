"""From files and frames to a Dataset: the counts, their context, and how both were understood."""
