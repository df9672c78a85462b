"""What a planner is told about new stations: their type, their analogues, and how the ramp-up is going."""

from __future__ import annotations

import numpy as np
import polars as pl

from paxcast.core.past import Past
from paxcast.models.arrays import divide, mean, normal_bound, zeroed
from paxcast.models.expected_day.expected import Expectations, Responses
from paxcast.models.new_stations.land_use import stated_land_uses, types_of
from paxcast.models.new_stations.model import NewStationModel, NewStationView

RAMP_WEEKS = 8
SHOWN_ANALOGUES = 5


def new_station_details(new_stations: NewStationModel, past: Past, level: float) -> dict[str, pl.DataFrame]:
    """The tables `new_stations`, `borrowed` and `ramp`, for the stations that were new when the model was fitted."""
    if not new_stations.analogue_weights:
        return {}
    stations = np.array(past.counts.stations)
    is_new = np.isin(stations, list(new_stations.analogue_weights))
    view = NewStationView(new_stations, Expectations(past, Responses()), past.today, is_new)
    if not view.needed:
        return {}
    weights, mature, log_sd = view.analogue_weights
    names, stated = stations[view.new], stated_land_uses(past)
    uses, groups = {}, {}
    for column, weekday in (("land_use", 2), ("weekend_land_use", view.profile.rest_weekday)):
        groups[column] = types_of(past, view.usual(weekday)[..., view.old]).table
        uses[column] = _weighted_mode(groups[column]["land_use"], weights)
    uses["land_use"] = [stated[station] or use for station, use in zip(view.new, uses["land_use"], strict=True)]
    # Its scale is that of the old station that is nearest in size.
    apart = np.abs(np.log(view.sizes[view.old, None] / (mature + 1)))
    width = np.exp(normal_bound(level) * log_sd)
    scale = groups["land_use"]["scale"].gather(apart.argmin(0))
    daily = {"expected_daily": mature, "daily_lower": mature / width, "daily_upper": mature * width}
    table = pl.DataFrame({"station": names, "opened": _dates(past, view.opened), **uses, "scale": scale, **daily})
    return {"new_stations": table, "borrowed": _analogues(past, view), "ramp": _ramp(past, view)}


def _weighted_mode(labels: pl.Series, weights: np.ndarray) -> list[str]:
    names, which = np.unique(labels.fill_null("unknown").to_numpy(), return_inverse=True)
    return names[(np.eye(len(names))[which].T @ weights).argmax(0)].tolist()


def _dates(past: Past, days: np.ndarray) -> pl.Series:
    return pl.Series(days + past.clock.first_day, dtype=pl.Float64).fill_nan(None).cast(pl.Int32).cast(pl.Date)


def _analogues(past: Past, view: NewStationView) -> pl.DataFrame:
    """Once there are counts, each analogue's match to them, scaled to the same total."""
    weights, stations = view.analogue_weights[0], np.array(past.counts.stations)
    best = np.argsort(-weights, axis=0, kind="stable")[:SHOWN_ANALOGUES].T
    new, analogue = np.repeat(view.new, best.shape[1]), view.old[best.ravel()]
    counts = past.counts.values[view.profile.days[-28:]].reshape(-1, len(stations))
    ours, theirs = counts[:, new], counts[:, analogue]
    ours, theirs = ours + 0 * theirs, theirs + 0 * ours
    theirs = theirs * divide(mean(ours), mean(theirs))
    a, b = ours - mean(ours), theirs - mean(theirs)
    return pl.select(
        station=stations[new],
        lender=stations[analogue],
        weight=np.take_along_axis(weights.T, best, 1).ravel(),
        correlation=divide(mean(a * b), np.sqrt(mean(a * a) * mean(b * b))),
        mape=100 * mean(divide(np.abs(ours - theirs), ours)),
    ).fill_nan(None)


def _ramp(past: Past, view: NewStationView) -> pl.DataFrame:
    """Daily entries as foreseen before any count, beside the counts."""
    tables = []
    for line in view.lines:
        opened = view.opened[line[0]]
        days = int(past.today if np.isnan(opened) else max(0, opened)) + np.arange(7 * RAMP_WEEKS)
        served = past.clock.is_open(days[0], days[-1] + 1)
        days, served = days[served.any(1)], served[served.any(1)]
        pseudo = (zeroed(view.pseudo(day)[:, 0, line]) for day in days.tolist())
        expected = np.array([hours @ counts for hours, counts in zip(served, pseudo, strict=True)])
        actual = np.full(expected.shape, np.nan)
        actual[days < past.today] = view.history.totals[days[days < past.today]][:, view.new[line]]
        names = np.array(past.counts.stations)[view.new[line]]
        rows = {"station": np.repeat(names, len(days)), "date": _dates(past, np.tile(days, len(line)))}
        tables.append(pl.DataFrame(rows | {"expected": expected.T.ravel(), "actual": actual.T.ravel()}))
    return pl.concat(tables).fill_nan(None)
