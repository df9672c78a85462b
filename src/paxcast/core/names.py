"""The one matcher of station names."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from unicodedata import normalize

import polars as pl

from paxcast.core.errors import some_of


def name_key(name: str) -> str:
    """What two spellings of a name share: all but letter case and width, accents, spacing and a last full stop."""
    # Only Latin and Greek letters lose their marks: in Cyrillic, Japanese or Thai, a mark makes another letter.
    plain = re.sub("(?<=[a-zα-ω])[\u0300-\u036f]+", "", normalize("NFKD", name).casefold())
    return "".join(normalize("NFKC", plain).replace("’", "'").split()).rstrip(".")


def other_spellings(
    counted: Collection[str], known: Collection[str], sizes: Callable[[], Mapping[str, float]]
) -> dict[str, str]:
    """Names that are another spelling of one, each with the `known` spelling, or else the one with most passengers.

    Codes of under four letters are left alone, since `a1` and `A1` may be two stations.
    """
    alike: dict[str, list[str]] = {}
    for name in sorted({*counted, *known}):
        alike.setdefault(name_key(name), []).append(name)
    groups = [names for key, names in alike.items() if len(names) > 1 and not _are_codes(key, names)]
    size = sizes() if groups else {}
    usual = [max(names, key=lambda name: (name in known, size.get(name, 0))) for names in groups]
    return {name: best for names, best in zip(groups, usual, strict=True) for name in names if name != best}


def _are_codes(key: str, names: list[str]) -> bool:
    return sum(map(str.isalpha, key)) < 4 and all(name.isascii() for name in names)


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
