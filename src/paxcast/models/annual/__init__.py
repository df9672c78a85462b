"""Models of a hub's yearly passenger volume."""
