"""What other cities' openings taught about a new station's level. `python -m training.openings` writes the file."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from paxcast.core.errors import DataError
from paxcast.core.network import Network
from paxcast.models.arrays import filled, median, zeroed
from paxcast.models.new_stations.settings import SETTINGS

FILE = Path(__file__).with_suffix(".json")


@dataclass(frozen=True)
class OpeningPriors:
    mature_share: float
    """A new station's mature level over that of like stations. It is under 1, as the best sites are built first."""
    trains: list[float]
    """Where the trains' size is known: what that adds to the log, and the elasticity to their size."""
    log_sd: list[float]
    """Of the mature level: a part that every opening has, and a factor on the analogues' own log_sd."""
    ramp_start: float
    """The share of the mature level on the opening day."""
    ramp_log_sd: float
    """Of the first weeks' level, beyond that of the mature one."""
    stations: int
    """How many new stations it was learned from."""

    def share(self, train_ratio: np.ndarray) -> np.ndarray:
        return self.mature_share * np.exp(zeroed(self.trains[0] + self.trains[1] * np.log(train_ratio)))

    def mature_log_sd(self, own: np.ndarray) -> np.ndarray:
        return np.hypot(self.log_sd[0], self.log_sd[1] * own)


@cache
def opening_priors() -> OpeningPriors:
    return OpeningPriors(**json.loads(FILE.read_text(encoding="utf-8")))


def train_ratio(network: Network, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Each new station's `train_size`, or its `mode`'s usual one, over the old stations'. NaN with neither."""
    stated = network.stations.get_column("mode", default=pl.Series([None] * len(network), dtype=pl.String))
    modes = stated.str.strip_chars().str.to_lowercase().str.replace_all(r"[\s_]+", "-")
    usual = {word: size for words, size in SETTINGS.train_sizes for word in words.split()}
    sizes = filled(network.numbers("train_size"), modes.replace_strict(usual, default=None).cast(pl.Float64).to_numpy())
    if (unknown := np.isnan(sizes) & modes.is_not_null().to_numpy())[new].any():
        raise DataError(
            f"The mode {stated[int(new[unknown[new]][0])]!r} in --stations is not known. Give its train_size, "
            f"or one of {', '.join(words.split()[0] for words, _ in SETTINGS.train_sizes)}."
        )
    return _over_old(sizes, old, new, usual["metro"])


def frequency_factor(network: Network, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """On each new station's level, for its `frequency` against the old stations'."""
    ratio = _over_old(network.numbers("frequency"), old, new, SETTINGS.usual_frequency)
    return filled(ratio, 1) ** SETTINGS.frequency_elasticity


def _over_old(values: np.ndarray, old: np.ndarray, new: np.ndarray, usual: float) -> np.ndarray:
    values = np.where(values > 0, values, np.nan)
    return np.clip(values[new] / filled(median(values[old]), usual), *SETTINGS.service_ratios)
