"""Models of the origin-destination matrix."""
