"""Station and OD counts in any layout, as one row per series and slot."""

from __future__ import annotations

from collections import defaultdict
from datetime import timedelta

import polars as pl

from paxcast.core.errors import DataError
from paxcast.read.counters import are_counters, counter_flows
from paxcast.read.layout import Layout, missing
from paxcast.read.names import COUNTER_WORDS, NAMES, bare, listed, side_in
from paxcast.read.options import ReadOptions
from paxcast.read.sheets import ROW, Sheet
from paxcast.read.times import clock_seconds, moments, stamps, strict_moments
from paxcast.read.values import as_names, as_text, factorise, labelled, refuse, side_of, with_numbers, without_totals

SIDES = ("inflow", "outflow")
_VALUES = (*SIDES, "trips", "count")
_LONE_STATION = "station"

Remarks = dict[str, None]
"""What was assumed along the way, each once and in order."""


def read_counts(sheets: list[tuple[Sheet, Layout]], reading: ReadOptions) -> tuple[pl.DataFrame, list[str]]:
    remarks: Remarks = {}
    keys = ["origin", "destination", "time"] if sheets[0][1].job == "od" else ["station", "time"]
    tables = [_one_sheet(sheet, layout, reading, remarks) for sheet, layout in sheets]
    if keys[0] == "station":
        tables = _with_stations(sheets, tables, remarks)
    by_sides = defaultdict(list)
    for table in tables:
        for piece in _by_direction(table):
            if sides := tuple(name for name in piece.columns if name in _VALUES and piece[name].count()):
                by_sides[sides].append(piece.drop(set(_VALUES) - set(sides), strict=False))
    if not by_sides:
        raise DataError(f"{sheets[0][0].label} is empty: none of its rows has a count. Export it again.")
    layouts = [layout for _, layout in sheets]
    totals = {
        sides: _per_series(pl.concat(pieces, how="diagonal_relaxed"), keys, list(sides), layouts, reading, remarks)
        for sides, pieces in by_sides.items()
    }
    if ("inflow",) in totals and ("outflow",) in totals:
        entries, exits = (totals.pop((side,)).unique(maintain_order=True) for side in SIDES)
        totals["joined",] = entries.join(exits, on=keys, how="full", coalesce=True, maintain_order="left_right")
    table = pl.concat(totals.values(), how="diagonal_relaxed")
    return table.select(*keys, *(_narrow(table[name]) for name in _VALUES if name in table.columns)), list(remarks)


def _narrow(counts: pl.Series) -> pl.Series:
    wide = counts.dtype in (pl.Int64, pl.UInt64, pl.Float64) and (counts.max() or 0) < 2**31  # type: ignore[operator]
    return counts.cast(pl.Int32) if wide and (counts.dtype.is_integer() or (counts % 1 == 0).all()) else counts


def _one_sheet(sheet: Sheet, layout: Layout, reading: ReadOptions, remarks: Remarks) -> pl.DataFrame:
    """Plain keys, time and values, with any of: direction, instant, and the parts as `part 0`, `part 1`..."""
    values = {plain: name for plain, name in layout.columns.items() if plain in _VALUES}
    keys = {plain: name for plain, name in layout.columns.items() if plain in ("station", "origin", "destination")}
    counts = [*values.values(), *layout.spread]
    direction = [layout.columns["direction"]] if "direction" in layout.columns else []
    table = sheet.load()
    for name in values.values():
        if f"{name} #2" in table.columns and not table[name].equals(table[f"{name} #2"]):
            raise DataError(f"{sheet.label} has two different columns named {name}. Remove or rename one.")
    labels = [*keys.values(), *layout.time.values()]
    table = without_totals(labelled(table, labels, counts), [*labels, *direction])
    if "hour" in layout.time and table[layout.time["hour"]].has_nulls():
        table = table.drop_nulls(layout.time["hour"])
        remarks["rows with no hour are taken as daily totals and left out"] = None
    table = with_numbers(sheet, table, counts, reading, counts=True)

    plain = {plain: as_names(table[name]) for plain, name in keys.items()}
    for key, names in plain.items():
        if names.has_nulls():
            refuse(sheet, table, names.is_null(), keys[key], f"but has a time. Give its {key}, or remove the row.")
    plain |= {f"part {number}": as_names(table[name]) for number, name in enumerate(layout.parts)}
    plain |= {plain: table[name] for plain, name in values.items()}
    if direction:
        plain["direction"] = _directions(sheet, table, direction[0], reading)
    if layout.across == "dates":
        plain["seconds"] = (
            clock_seconds(table[layout.time["hour"]]) if layout.time else pl.zeros(len(table), eager=True)
        )
    else:
        plain |= strict_moments(sheet, table, layout.time, reading).to_dict()
        if plain["time"].has_nulls():
            refuse(
                sheet,
                table,
                plain["time"].is_null(),
                next(iter(layout.time.values())),
                "but has counts. Give its time.",
            )
    if "until" in layout.columns and "time" in plain:
        ends = moments(table, {"time": layout.columns["until"]}, reading, sheet.label)
        clock = "instant" if "instant" in ends.columns and "instant" in plain else "time"
        plain["length"] = ends[clock] - plain[clock]
    tidy = pl.DataFrame(plain)
    if layout.across:
        tidy = _lengthen(sheet, layout, tidy, table, reading, remarks)
    elif "hour" in layout.time and _one_to_24(clock_seconds(table[layout.time["hour"]].unique()), remarks):
        tidy = tidy.with_columns(pl.col("time") - timedelta(hours=1))
    tidy = _without_longer_periods(without_totals(tidy, [name for name in plain if name.startswith("part")]), remarks)

    if "count" not in tidy.columns or "direction" in tidy.columns:
        return tidy
    if layout.job == "od":
        return tidy.rename({"count": "trips"})
    if layout.side:
        remarks[f"{sheet.title or 'its title'} is taken as {'entries' if layout.side == 'inflow' else 'exits'}"] = None
    else:
        remarks["the counts have no direction and are taken as entries"] = None
    return tidy.rename({"count": layout.side or "inflow"})


def _directions(sheet: Sheet, table: pl.DataFrame, column: str, reading: ReadOptions) -> pl.Series:
    words, position = factorise(table[column])
    sides = pl.Series([side_of(word, reading) for word in as_text(words)], dtype=pl.Enum(SIDES)).gather(position)
    if sides.has_nulls():
        problem = "which is neither an entry nor an exit. Say which it is with --entry-code or --exit-code."
        refuse(sheet, table, sides.is_null(), column, problem)
    return sides


def _one_to_24(seconds: pl.Series, remarks: Remarks) -> bool:
    """Hours numbered 1 to 24 are named for their end."""
    ending = set(seconds.drop_nulls()) == {3600 * hour for hour in range(1, 25)}
    if ending:
        remarks["hours run from 1 to 24, so hour 1 is taken as 00:00-01:00"] = None
    return ending


def _lengthen(
    sheet: Sheet, layout: Layout, rows: pl.DataFrame, table: pl.DataFrame, reading: ReadOptions, remarks: Remarks
) -> pl.DataFrame:
    """One row for each cell under the columns that run across the top."""
    sides, names = zip(*map(side_in, layout.spread), strict=True)
    directed = layout.job == "stations" and all(sides) and all(names)
    labels = pl.Series(names if directed else layout.spread)
    column = pl.int_range(len(rows) * len(labels), eager=True) // len(rows)
    cells = pl.concat([table[name].cast(pl.Float64) for name in layout.spread])
    long = pl.concat([rows] * len(labels), rechunk=True).with_columns(count=cells)
    if directed:
        long = long.with_columns(direction=pl.Series(sides, dtype=pl.Enum(SIDES)).gather(column))
    if layout.across == "hours":
        seconds = clock_seconds(labels).cast(pl.Int64)
        seconds -= 3600 * _one_to_24(seconds, remarks)
        if not directed and (seconds.diff() < 0).sum() == 1 and seconds[-1] < seconds[0]:
            # 05 ... 23, 00, 01: the last hours belong to the next morning.
            seconds += 86_400 * (seconds < seconds[0]).cast(pl.Int64)
        later = pl.duration(seconds=pl.lit(seconds.gather(column)))
        return long.drop("dated", "instant", strict=False).with_columns(pl.col("time").dt.truncate("1d") + later)
    if layout.across == "dates":
        days = stamps(labels, reading, sheet.label)["time"]
        if days.has_nulls() or long["seconds"].has_nulls():
            raise DataError(f"{sheet.label} has a date or hour that cannot be read. Write them like 2024-03-31, 08:00.")
        return long.with_columns(time=days.gather(column) + pl.duration(seconds="seconds")).drop("seconds")
    return long.with_columns(as_names(labels).gather(column).alias(str(layout.across).removesuffix("s")))


def _without_longer_periods(table: pl.DataFrame, remarks: Remarks) -> pl.DataFrame:
    """Leave out all-day or peak rows that stand beside the finer rows they sum."""
    before = len(table)
    series = [name for name in ("station", "origin", "destination") if name in table.columns]
    if "dated" in table.columns and not table["dated"].all():
        value = next(name for name in _VALUES if name in table.columns and table[name].count())
        timed = table.filter(~pl.col("dated"))
        # Some programs write midnight as a bare date. Then no row says 00:00, and the counts are a night's.
        says_midnight = (timed["time"] == timed["time"].dt.truncate("1d")).any()
        alone = table.filter("dated")
        same_day = timed.with_columns(pl.col("time").dt.truncate("1d")).join(alone, on=[*series, "time"], how="semi")
        if says_midnight or alone[value].sum() >= 0.9 * float(same_day[value].sum()) > 0:
            table = timed
    if "length" in table.columns and table["length"].n_unique() > 1:
        usual = table["length"].drop_nulls().mode().min()
        ordered = table.with_row_index(ROW).sort("time", "length", descending=[False, True])
        follows = pl.col("time").shift(-1).over(series or pl.lit(0)) < pl.col("time") + pl.col("length")
        covers = (pl.col("length") > usual) & (follows | (pl.col("length") >= timedelta(hours=12) + usual))  # type: ignore[operator]
        if usual < timedelta(hours=23):  # type: ignore[operator]
            table = ordered.filter(~covers.fill_null(False)).sort(ROW).drop(ROW)
    if len(table) < before:
        remarks["rows that sum a longer period are left out"] = None
    return table.drop("dated", "length", strict=False)


def _with_stations(
    sheets: list[tuple[Sheet, Layout]], tables: list[pl.DataFrame], remarks: Remarks
) -> list[pl.DataFrame]:
    """Tables with no station column are one station, or one station each where their times overlap."""
    unnamed = [at for at, table in enumerate(tables) if "station" not in table.columns]
    if not unnamed:
        return tables
    spans = defaultdict(list)
    for at in unnamed:
        sheet, table = sheets[at][0], tables[at]
        keys = table.drop(_VALUES, strict=False)
        if len(unnamed) < len(tables) or keys.n_unique() < 0.9 * len(keys):
            raise missing(sheet, "station")
        spans[tuple(name for name in table.columns if name in _VALUES)].append(table["time"].unique())
    several = any(pl.concat(times).n_unique() < 0.7 * sum(map(len, times)) for times in spans.values())
    names = [side_in(sheet.title)[1] or sheet.title if several else _LONE_STATION for sheet, _ in sheets]
    remarks["each sheet or file is a station" if several else "with no station column, this is one station"] = None
    return [table.with_columns(station=pl.lit(name, pl.Categorical)) for table, name in zip(tables, names, strict=True)]


def _by_direction(table: pl.DataFrame) -> list[pl.DataFrame]:
    if "direction" not in table.columns:
        return [table]
    if "count" not in table.columns:
        # Here `inbound` and `outbound` are the ways that trains run, and the columns say who enters.
        return [table.rename({"direction": "part direction"})]
    return [table.filter(direction=side).drop("direction").rename({"count": side}) for side in SIDES]


def _per_series(
    table: pl.DataFrame,
    keys: list[str],
    sides: list[str],
    layouts: list[Layout],
    reading: ReadOptions,
    remarks: Remarks,
) -> pl.DataFrame:
    """Sum a station's gates and ticket types, and the two passes of an hour that a clock change repeats."""
    parts = [name for name in table.columns if name.startswith("part")]
    written = list(dict.fromkeys(name for layout in layouts for name in layout.parts))
    gates = any(bare(name) in NAMES["gate"] for name in written) or "gate" in reading.columns
    headings = {name for layout in layouts for plain, name in layout.columns.items() if plain in _VALUES}
    counters = reading.counters
    if counters is None and keys[0] == "station" and (gates or not headings <= set(SIDES)):
        named = any(COUNTER_WORDS.search(name) for name in headings)
        counters = named or are_counters(table, ["station", *parts], sides[0], gates)
    if counters:
        table = counter_flows(table, [*keys[:-1], *parts], sides)
        remarks["the figures are running counters, so their differences are used (--no-counters if not)"] = None
    elif "instant" in table.columns and table["instant"].n_unique() > table["time"].n_unique():
        parts.append("instant")
    if not parts:
        return table.select(*keys, *sides)
    table = table.unique([*keys, *parts, *sides], maintain_order=True)
    if written:
        remarks[f"summed over {listed(written)}"] = None
    # One gate unknown leaves its station's count unknown. A blank ticket type does not.
    known = (pl.col(sides).null_count() == 0) if gates else (pl.col(sides).count() > 0)
    table = table.with_columns(pl.col(name).cast(pl.Int64) for name in sides if table.schema[name].is_integer())
    summed = table.group_by(keys, maintain_order=True).agg(pl.when(known).then(pl.col(sides).sum()))
    if len(summed) < len(table) and len(twice := table.filter(pl.struct(*keys, *parts).is_duplicated())):
        raise DataError(
            f"{listed(twice.select(keys[:-1]).row(0))} has conflicting duplicate rows at {twice['time'][0]}, "
            f"for the same {listed(written) or 'moment'}. Remove the wrong one."
        )
    return summed
