"""Backtests and their scores."""
