"""Deciding what each record counts for."""

from __future__ import annotations

from datetime import timedelta

import polars as pl

from paxcast.ingest.pairing import STAMP, source_row
from paxcast.ingest.rules import DAY, Rules
from paxcast.read.records import NOT_AT_A_GATE, TRIP_WITHOUT_EXIT_TIME

REASONS = {
    "duplicate": "repeats another record",
    "not_at_a_gate": "top-ups, bus rides and the like",
    "excluded_ticket": "a ticket type that was left out",
    "stray_date": "dated months away from the rest",
    "outside_service_hours": "outside service hours",
    "missing_field": "no readable time or station",
    "unknown_station": "a station that is not listed",
    "no_exit": "an entry with no exit",
    "no_entry": "an exit with no entry",
    "ride_too_short": "a ride that is too short",
    "ride_too_long": "a ride that is too long",
}
"""Why a record is dropped. The first that applies is given."""

REASON = pl.Enum(list(REASONS))


def judge(trips: pl.DataFrame, rules: Rules, *, exits_recorded: bool = True, stray: bool = False) -> pl.DataFrame:
    """Add `reason` (null if kept), `ride`, and whether each end is a real gate passage: `entered` and `left`.

    `trips` come from `pair`, with `duplicate` set where a record repeats another.
    """
    ends = (("origin", "entry_time"), ("destination", "exit_time"))
    entry, exit_ = (pl.col(station).is_not_null() & pl.col(time).is_not_null() for station, time in ends)
    no_entry, no_exit = (pl.col(station).is_null() & pl.col(time).is_null() for station, time in ends)
    origin_known, destination_known = (
        pl.col(station).is_in(rules.stations).fill_null(True) if rules.stations else pl.lit(True) for station, _ in ends
    )
    untimed = (pl.col("kind") == TRIP_WITHOUT_EXIT_TIME) & pl.col("destination").is_not_null()
    ride = pl.col("ride")
    no_passage = {
        "duplicate": pl.col("duplicate") if "duplicate" in trips.columns else None,
        "not_at_a_gate": pl.col("kind") == NOT_AT_A_GATE,
        "excluded_ticket": _excluded(trips["ticket"], rules) if rules.exclude_ticket else None,
        "stray_date": pl.lit(True) if stray else None,
        "outside_service_hours": _outside(*rules.service_hours) if rules.service_hours else None,
    }
    no_trip = {
        "missing_field": ~(entry | no_entry) | ~(exit_ | no_exit | untimed) | (no_entry & no_exit),
        "unknown_station": ~(origin_known & destination_known) if rules.stations else None,
        "no_exit": no_exit if exits_recorded else None,
        "no_entry": no_entry,
        "ride_too_short": ride < rules.shortest_ride,
        "ride_too_long": ride > rules.longest_ride,
    }
    tests = {reason: test for reason, test in (no_passage | no_trip).items() if test is not None}
    reason = pl.lit(None, pl.UInt8)
    for name, test in reversed(tests.items()):
        reason = pl.when(test).then(pl.lit(list(REASONS).index(name), pl.UInt8)).otherwise(reason)
    real = pl.col("reason").fill_null(len(REASONS)) >= len(no_passage)
    judged = trips.with_columns(ride=_ride(trips, rules.timezone)).with_columns(reason=reason)
    return judged.with_columns(
        pl.col("reason").cat.to(REASON),
        entered=real & entry & origin_known,
        # An exit dated days from its entry is a placeholder or a wrong clock: there is no time to count it at.
        left=real & exit_ & destination_known & ride.is_between(-DAY, DAY).fill_null(True),
    )


def _excluded(tickets: pl.Series, rules: Rules) -> pl.Expr:
    unwanted = {name.casefold() for name in rules.exclude_ticket}
    return pl.col("ticket").is_in([name for name in tickets.unique().drop_nulls() if name.casefold() in unwanted])


def _outside(opens: int, closes: int) -> pl.Expr:
    """By the time of entry, so that an exit after closing stays with its trip."""
    minute = STAMP.dt.hour().cast(pl.Int32) * 60 + STAMP.dt.minute()
    return (minute + 1440 - opens % 1440) % 1440 >= ((closes - opens) % 1440 or 1440)


def _ride(trips: pl.DataFrame, zone: str | None) -> pl.Expr:
    """Time that really passed: on the night the clocks change, that is not the wall clock's difference."""
    wall = pl.col("exit_time") - pl.col("entry_time")
    if zone is None:
        return wall
    days = trips.select(first=STAMP.min() - DAY, last=STAMP.max() + DAY).unpivot()["value"]
    offsets = days.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.dst_offset()
    if offsets.n_unique() == 1 and (days.diff().max() or DAY) < 30 * DAY:  # type: ignore[operator]
        return wall

    def instant(name: str, which: str) -> pl.Expr:
        return pl.col(name).dt.replace_time_zone(zone, ambiguous=pl.lit(which), non_existent="null")

    # A stamp in the repeated hour could be either pass of it: take the shortest ride that runs forwards.
    passes = ("earliest", "latest")
    rides = [instant("exit_time", left) - instant("entry_time", entered) for left in passes for entered in passes]
    return pl.coalesce(pl.min_horizontal(pl.when(ride >= timedelta(0)).then(ride) for ride in rides), wall)


def ledger(judged: pl.DataFrame) -> dict[str, int]:
    """Records by reason, with `kept`. A trip made of two taps is two records."""
    reasons = pl.concat([judged["reason"], judged["reason"].filter(judged["partner"].is_not_null())])
    return {"kept": reasons.null_count(), **dict(reasons.drop_nulls().value_counts().iter_rows())}


def rejects(judged: pl.DataFrame) -> pl.DataFrame:
    """File number, row and reason of each dropped record."""
    dropped = judged.filter(pl.col("reason").is_not_null())
    both = pl.concat([dropped.select("reason", at=at) for at in (source_row(), pl.col("partner"))]).drop_nulls()
    return both.select(file=pl.col("at") // 2**32, row=pl.col("at") % 2**32, reason="reason")
