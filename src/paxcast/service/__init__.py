"""The live service: batches in; forecasts, alerts and accuracy out.

batches -> feed (cards) -> store -> timeline -> live (refit) -> snapshot (alerts) -> app (guard, page)
"""
