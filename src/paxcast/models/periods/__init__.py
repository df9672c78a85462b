"""Counts by week, four weeks or month: the season and the calendar taken out, and the level carried on."""
