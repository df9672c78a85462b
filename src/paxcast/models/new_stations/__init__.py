"""Stations with little or no history, forecast from the stations that they are like."""
