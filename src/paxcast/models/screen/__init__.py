"""One robust screen of the history, for the expected day, the calibration, every model and `explore`."""

from paxcast.models.screen.screen import Screen
from paxcast.models.screen.view import causal_batches, screen_of, screened

__all__ = ["Screen", "causal_batches", "screen_of", "screened"]
