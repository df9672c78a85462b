"""Trip chaining, for cards that are tapped only on entry: a ride ends where the rider next sets out."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from paxcast.records.cleaning import VERDICTS, Judged
from paxcast.records.records import DAY_SECONDS

WAYS = {
    "next_entry": "end at the card's next entry",
    "first_entry": "end at the card's first entry of the day",
    "scaled_up": "could not be chained, and follow those that could",
    "no_destination": "have none: no ride from their station was chained that day",
}
"""How each ride got its destination."""


@dataclass(frozen=True)
class ChainingSettings:
    """Set by judgement."""

    night_ends: int = 3 * 3600  # an entry before this second of the day is a way home, so it is not the day's first


SETTINGS = ChainingSettings()


def with_inferred_exits(judged: Judged) -> tuple[Judged, dict[str, int]]:
    """One day's records with a destination for each entry, and how many got theirs in each of the `WAYS`."""
    records = judged.records
    rows = np.flatnonzero(judged.verdict == VERDICTS.index("no_exit"))
    columns = {name: getattr(records, name)[rows] for name in ("card", "entry_time", "origin", "anonymous")}
    rides = pl.DataFrame({"row": rows, **columns}).sort("anonymous", "card", "entry_time", "origin")
    origin, rider = pl.col("origin"), ("anonymous", "card")
    by_day = pl.col("entry_time") % DAY_SECONDS >= SETTINGS.night_ends
    rides = rides.with_columns(
        next=pl.when(pl.col("card") == pl.col("card").shift(-1), ~pl.col("anonymous").shift(-1)).then(origin.shift(-1)),
        first=pl.when(by_day).then(origin).backward_fill().first().over(rider),
    )
    end = pl.coalesce("next", pl.when(by_day).then("first"))
    rides = rides.with_columns(chained=pl.when(end != origin, ~pl.col("anonymous")).then(end))
    # Each of the others takes the end of the next chained ride from its station. That scales the
    # chained rides up in whole numbers, whatever the order of the records.
    rides = rides.sort("origin", "entry_time", "chained")
    chained, station = rides["chained"].fill_null(0).to_numpy(), rides["origin"].to_numpy()
    donors, others = np.flatnonzero(chained), np.flatnonzero(chained == 0)
    first, last = (np.searchsorted(station[donors], station[others], side) for side in ("left", "right"))
    found = last > first
    ends = chained.copy()
    ends[others[found]] = chained[donors[np.searchsorted(donors, others).clip(first, last - 1)[found]]]

    destination, verdict = records.destination.copy(), judged.verdict.copy()
    destination[rides["row"].to_numpy()] = ends
    verdict[rides["row"].to_numpy()[ends > 0]] = 0
    by_next = rides.drop_nulls("chained")["next"].count()
    counts = by_next, len(donors) - by_next, int(found.sum()), int((~found).sum())
    judged = replace(judged, records=replace(records, destination=destination), verdict=verdict)
    return judged, dict(zip(WAYS, counts, strict=True))
