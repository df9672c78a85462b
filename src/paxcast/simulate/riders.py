"""Riders with whole days of travel, for scoring what is inferred from cards that are tapped only on entry."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from paxcast.core.network import Network
from paxcast.simulate.city import DAY_SECONDS, City


@dataclass(frozen=True)
class RiderSettings:
    """Shares of riders, and hours. They are made up, to be plausible."""

    one_way: float = 0.2  # come back by other means
    errand: float = 0.15  # of the rest: ride on to a third place before going home
    walks: float = 0.12  # of later rides: start a stop away from where the last one ended
    elsewhere: float = 0.06  # of later rides: start anywhere, after a bus or a lift
    sleeps_out: float = 0.05  # of last rides: do not end at home
    single_tickets: float = 0.08  # have a new number for each ride
    long_stay: tuple[float, float] = (9.0, 1.3)  # the mean and deviation, for those who set out before 10:00
    short_stay: tuple[float, float] = (3.0, 1.2)


SETTINGS = RiderSettings()


def rider_days(city: City, days: int, seed: int = 0) -> pl.DataFrame:
    """card, entry_station, entry_time and the true exit_station. Each of the city's rides before 16:00 starts a day."""
    random, network = np.random.default_rng(seed), Network(city.stations, city.links)
    firsts = city.trips(days).filter(pl.col("entry_time").dt.hour() < 16)
    home, place = (network.index(firsts[end]) for end in ("entry_station", "exit_station"))
    second, riders = firsts["entry_time"].dt.epoch("s").to_numpy(), len(firsts)
    last_train, in_use = (second // DAY_SECONDS + 1) * DAY_SECONDS - 1800, np.isin(np.arange(len(network)), home)

    def some(share: float) -> np.ndarray:
        return random.random(riders) < share

    def anywhere() -> np.ndarray:
        return random.choice(place, riders)

    def sets_out(ended: np.ndarray) -> np.ndarray:
        beside = ((network.linked & in_use)[ended] * random.random((riders, len(network)))).argmax(1)
        return np.select([some(SETTINGS.walks), some(SETTINGS.elsewhere)], [beside, anywhere()], ended)

    def stay(long: np.ndarray | bool) -> np.ndarray:
        hours = np.where(long, random.normal(*SETTINGS.long_stay, riders), random.normal(*SETTINGS.short_stay, riders))
        return (3600 * hours.clip(0.75)).astype(np.int64)

    returns = ~some(SETTINGS.one_way)
    errand, third, bed = (
        returns & some(SETTINGS.errand),
        anywhere(),
        np.where(some(SETTINGS.sleeps_out), anywhere(), home),
    )
    leaves = second + stay(second % DAY_SECONDS < 10 * 3600)
    legs = [
        (np.ones(riders, bool), home, second, place),
        (returns, sets_out(place), leaves, np.where(errand, third, bed)),
        (errand, sets_out(third), leaves + stay(False), bed),
    ]
    names, single, parts = city.stations["station"], some(SETTINGS.single_tickets), []
    for number, (rides, origin, time, destination) in enumerate(legs):
        columns = {
            "card": "SIM" + pl.Series(np.arange(riders) + single * number * riders).cast(pl.String).str.zfill(8),
            "entry_station": names.gather(origin),
            "entry_time": pl.from_epoch(pl.Series(time), "s"),
            "exit_station": names.gather(destination),
        }
        parts.append(pl.DataFrame(columns).filter(rides & (origin != destination) & (time < last_train)))
    return pl.concat(parts).sort("entry_time", maintain_order=True)
