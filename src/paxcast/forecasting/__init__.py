"""From a model to forecast rows: intervals, totals, backtests, scores and tuning."""
