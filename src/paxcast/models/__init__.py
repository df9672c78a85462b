"""Forecasting methods."""
