"""The usual day, and what the calendar, events, weather and closures do to it."""
