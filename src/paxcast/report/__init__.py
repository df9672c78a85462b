"""Results as files, pages and summaries."""
