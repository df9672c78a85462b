"""Labels with no known heading: which names the station, and which only splits its count."""

from __future__ import annotations

import polars as pl

from paxcast.read import words
from paxcast.read.account import Account
from paxcast.read.columns import Column, combinations
from paxcast.read.header import NUMBERED
from paxcast.read.names import NAMES, bare, listed
from paxcast.read.options import ReadOptions
from paxcast.read.questions import Question
from paxcast.read.roles import Role, Roles, is_counted
from paxcast.read.settings import SETTINGS
from paxcast.read.sheets import Sheet
from paxcast.read.values import as_names

_LOOKED_AT = 500_000


def _mostly(vocabulary: words.Words, heading: str, values: list[str]) -> bool:
    return vocabulary.within(heading) or sum(map(vocabulary.within, values)) >= max(len(values) / 2, 1)


def name_the_stations(sheet: Sheet, roles: Roles, time: dict[str, str], wide: bool) -> None:
    """With no station by heading, it is the label that best tells apart the rows of one time.

    Two labels with the same values are an origin and a destination.
    """
    for end in roles.of("origin", "destination"):
        roles.take("station", [end], "its heading")
    labels = [
        column
        for column in roles.of("label", "line", "mode")
        if column.kind != "empty" and roles[column.name].why not in ("a flag", "a time of day")
    ]
    labels = [
        column
        for column in labels
        if not words.CALENDAR.within(column.name) and not _mostly(words.VERSION, column.name, column.labels[:20])
    ]
    if roles.of("station") or "station" in roles.banned or not labels:
        return
    numbers = roles.of("number")
    if (
        wide
        and len(numbers) > SETTINGS.few_columns
        and not any(is_counted(column.name) or words.TICKET.within(column.name) for column in numbers)
    ):
        return
    # A file sorted by station shows only one at its top.
    table = sheet.load()
    table = (
        table.filter(table[next(iter(time.values()))].hash() % (len(table) // _LOOKED_AT + 1) == 0)
        if time and len(table) > _LOOKED_AT
        else table
    )
    known = [*time.values(), *(column.name for column in roles.of("direction", "ticket", "gate"))]
    moments = table.select(known).n_unique() if known else 1
    sizes = {column.name: table[column.name].n_unique() for column in labels}

    def splits(column: Column) -> bool:
        repeats = sizes[column.name] <= len(table) / 2 or moments <= 2 or len(table) < 10
        return repeats and table.select(*known, column.name).n_unique() > (1 + SETTINGS.repeated_rows) * moments

    def is_named(column: Column) -> bool:
        return words.LINE.within(column.name) or words.NAME.within(column.name) or bare(column.name) in NAMES["hub"]

    labels = [
        column for column in labels if not _mostly(words.TICKET, column.name, column.labels[:20]) or is_named(column)
    ]
    found = list(filter(splits, labels)) or [
        column for column in labels if is_named(column) and column.kind == "text" and sizes[column.name] == 1
    ]
    found.sort(key=lambda column: (-sizes[column.name], column.kind != "text", not words.NAME.within(column.name)))
    if len(found) > 1 and found[0].kind == found[1].kind == "text":
        first, second = sorted(found[:2], key=lambda column: sheet.columns.index(column.name))
        starts, ends = (set(table[column.name].unique()) for column in (first, second))
        if (
            len(starts & ends) > 0.6 * min(len(starts), len(ends))
            and (table[first.name].cast(pl.String) != table[second.name].cast(pl.String)).any()
        ):
            roles[first.name] = Role("origin", f"it has the same names as {second.name}")
            roles[second.name] = Role("destination", f"it has the same names as {first.name}")
            return
    roles.take("station", found, "its values tell apart the rows of one time")


def card_by_values(roles: Roles) -> None:
    """In records with no header, the card is what has many values that come back at other stations."""
    free = [column for column in roles.of("label", "number") if column.name.startswith(NUMBERED)]
    few = [column for column in free if column.kind == "text" and 1 < column.distinct <= len(column.codes) / 5]
    places = roles.of("station") or sorted(few, key=lambda column: -column.distinct)[:1]
    many = (
        column
        for column in free
        if len(column.codes) / 5 < column.distinct < len(column.codes) and (column.whole or column.kind == "text")
    )
    if places:
        roles.take(
            "card", (column for column in many if combinations(column, places[0]) > 1.1 * column.distinct), "its values"
        )


def splitting_labels(label: str, tidy: pl.DataFrame, others: pl.DataFrame, reading: ReadOptions) -> list[str]:
    """Those of the `others` that tell apart rows of `tidy`, which repeat their keys, as parts of one count."""
    rows, found = len(tidy), list[str]()
    keys = tidy.hash_rows()
    groups = keys.n_unique()
    many = groups < (1 - SETTINGS.repeated_rows) * rows
    values = {name: others[name].unique().drop_nulls().cast(pl.String).sort() for name in others.columns}
    for name in sorted(values, key=lambda name: len(values[name])):
        finer = pl.DataFrame([keys.alias("keys"), others[name].alias("label")]).hash_rows()
        written = values[name].head(50).to_list()
        if finer.n_unique() == groups or len(values[name]) > max(rows / 2, 10):
            continue
        if _mostly(words.VERSION, name, written):
            first = next(
                (
                    value
                    for value in written
                    if bare(value) in ("actual", "final", "abs", "revised") or is_counted(value)
                ),
                written[0],
            )
            raise Question(
                f"{label} has several rows for one station and time, with {listed(written, 6)} under {name}. They do "
                f"not look like parts of one count; if they are, give --column ticket={name}.",
                where={name: first},
            )
        if many or _mostly(words.Words.of(words.TICKET, words.GATE, words.LINE), name, written):
            found.append(name)
            keys, groups = finer, finer.n_unique()
    return found


def namesakes_apart(
    stations: pl.Series, times: pl.Series, lines: pl.Series | None, places: pl.DataFrame, account: Account
) -> pl.Series:
    """Stations that share a name but are in different places at one time, each with its line or place added."""
    rows = places.with_columns(
        stations.alias("#station"), times.alias("#time"), **({} if lines is None else {"#line": lines})
    )
    sites = rows.group_by(pl.exclude("#time")).agg(first=pl.min("#time"), last=pl.max("#time"))
    sites = sites.filter(pl.len().over("#station").is_between(2, 50)).with_columns(
        pl.col(pl.Categorical).cast(pl.String)
    )
    if sites.is_empty():
        return stations
    differ = []
    for name in places.columns:
        degrees = pl.col(name, f"{name}_right").cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
        if words.PLACE.within(name):
            differ.append(pl.col(name) != pl.col(f"{name}_right"))
        else:
            differ.append(pl.max_horizontal(degrees) - pl.min_horizontal(degrees) > SETTINGS.namesake_degrees)
    together = (pl.col("first") <= pl.col("last_right")) & (pl.col("first_right") <= pl.col("last"))
    apart = pl.any_horizontal(differ) & together & (True if lines is None else pl.col("#line") != pl.col("#line_right"))
    shared = sites.join(sites, on="#station").filter(apart)["#station"].unique().sort()
    if shared.is_empty():
        return stations
    account.say(f"stations that share a name but not a place are kept apart: {listed(shared, 3)}")
    mark = (
        pl.col("#line")
        if lines is not None
        else pl.concat_str(pl.col(places.columns).cast(pl.String), separator=", ", ignore_nulls=True)
    )
    own = pl.col("#station").cast(pl.String)
    renamed = pl.when(own.is_in(shared.implode())).then(pl.format("{} ({})", own, mark.fill_null(""))).otherwise(own)
    return as_names(rows.select(renamed).to_series())
