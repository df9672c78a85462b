"""The one matcher of station names."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from unicodedata import normalize

import polars as pl

from paxcast.core.errors import some_of


def name_key(name: str) -> str:
    """What two spellings of a name share: all but letter case and width, spacing and a last full stop."""
    return "".join(normalize("NFKC", name).casefold().split()).rstrip(".")


def other_spellings(
    counted: Collection[str], known: Collection[str], sizes: Callable[[], Mapping[str, float]]
) -> dict[str, str]:
    """Names that are another spelling of one, each with the `known` spelling, or else the one with most passengers.

    Codes of under four letters are left alone, since `a1` and `A1` may be two stations.
    """
    alike: dict[str, list[str]] = {}
    for name in sorted({*counted, *known}):
        if sum(map(str.isalpha, name)) >= 4:
            alike.setdefault(name_key(name), []).append(name)
    groups = [names for names in alike.values() if len(names) > 1]
    size = sizes() if groups else {}
    usual = [max(names, key=lambda name: (name in known, size.get(name, 0))) for names in groups]
    return {name: best for names, best in zip(groups, usual, strict=True) for name in names if name != best}


def respelled(
    table: pl.DataFrame, columns: Collection[str], known: Collection[str], aliases: Mapping[str, str]
) -> pl.DataFrame:
    """With names as the `known` stations spell them, unless two of those could be meant."""
    stations: dict[str, set[str]] = {}
    for name, station in {**{name: name for name in known}, **aliases}.items():
        stations.setdefault(name_key(name), set()).add(station)
    table = table.with_columns(pl.col(columns).cast(pl.String))
    written = {name for column in columns for name in table[column].drop_nulls().unique()} - set(known)
    respell = {name: min(same) for name in written if len(same := stations.get(name_key(name), ())) == 1}
    return table.with_columns(pl.col(columns).replace(respell))


def nearest_names(unknown: Iterable[str], known: Sequence[str], most: int = 8) -> str:
    """Names that did not match, each with its nearest match."""
    names, by_key = sorted(unknown), {name_key(name): name for name in known}

    def described(name: str) -> str:
        close = difflib.get_close_matches(name_key(name), by_key, 1, 0.5)
        return f"{name!r} (nearest: {by_key[close[0]]!r})" if close else repr(name)

    return some_of([*map(described, names[:most]), *names[most:]], most)
