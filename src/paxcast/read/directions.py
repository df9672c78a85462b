"""Which column tells entries from exits, and what its codes mean."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from paxcast.core.errors import DataError
from paxcast.read.columns import Column
from paxcast.read.header import NUMBERED
from paxcast.read.names import NAMES, bare, listed, match
from paxcast.read.options import ReadOptions
from paxcast.read.questions import Question
from paxcast.read.roles import UNUSED, Role, Roles
from paxcast.read.sheets import Sheet
from paxcast.read.values import as_text, is_code, side_of
from paxcast.read.words import BUS, ENTRY, EXIT, FARE, ON_OFF, RAIL, TOP_UP

if TYPE_CHECKING:
    from paxcast.read.layout import Layout

_OPEN = ("label", "number", "ticket", UNUSED)


def find_direction(sheet: Sheet, roles: Roles, reading: ReadOptions, needed: bool, taps: bool = False) -> None:
    """Give the role by the values, trying a likely heading first. It is `needed` where nothing else gives sides."""
    if roles.of("direction") or "direction" in roles.banned:
        return
    free = [column for column in roles.of(*_OPEN) if roles[column.name].why != "--column"]
    named = match([column.name for column in free], ["direction"], {}).get("direction")
    texts = [column for column in free if column.kind == "text" and column.name != named][:40] if needed else []
    words = {column.name: set(map(bare, column.labels[:50])) for column in texts}
    codes = _codes(roles.columns[named]) if named else []
    found = named if any(side_of(word, reading) or bare(word) in BUS | TOP_UP for word in codes[:50]) else None
    for name, said in words.items():
        worded = len(said) <= 12 and any(len(word) > 1 or not word.isascii() for word in said & (ENTRY | EXIT))
        coded = len(said) <= 12 and any(is_code(word, reading.entry_code) for word in roles.columns[name].labels)
        found = found or (name if said == ON_OFF.keys() or worded or coded else None)
    if (
        not found
        and needed
        and named
        and 0 < len(codes) <= 4
        and all(code.isdigit() or code in ("true", "false") for code in codes)
    ):
        raise _codes_question(sheet, roles, roles.columns[named], reading)
    # Where nobody taps out, a column may only tell rail from bus.
    if taps and not found:
        found = next((name for name, said in words.items() if said & RAIL and said & (BUS | TOP_UP)), None)
    if found:
        roles[found] = Role("direction", "its values")


def _codes(column: Column) -> list[str]:
    return sorted(as_text(column.values.unique()).drop_nulls().unique()) if column.kind != "empty" else []


def ask_about_hidden_directions(sheet: Sheet, roles: Roles, reading: ReadOptions) -> None:
    """Taking every tap as an entry would double the entries, if some column tells them from exits in a code."""
    unused = [column for column in roles.of("label", "number", UNUSED) if column.kind in ("number", "text")]
    for column in sorted(unused, key=lambda column: column.kind != "number"):
        if column.distinct > 200:
            continue
        codes, paid = _codes(column), FARE.within(column.name)
        if (
            (paid or (column.name.startswith(NUMBERED) and len(codes) > 2))
            and len(column.known)
            and 0.15 <= (column.known == 0).mean() <= 0.9
        ):
            raise Question(
                f"{sheet.label} has a fare of 0 in many rows under {column.name}, as if only exits are charged. "
                "If every row is an entry, give --column direction=none.",
                columns={"direction": column.name},
                entry_code="0",
                exit_code="other",
            )
        halved = len(codes) == 2 and 0.3 <= (as_text(column.values).drop_nulls() == codes[0]).mean() <= 0.7  # type: ignore[operator]
        short = halved and all(len(code) <= 3 or code in ("true", "false") for code in codes)
        if (short and not paid) or (bare(column.name) in NAMES["direction"] and len(codes) > 1):
            raise _codes_question(sheet, roles, column, reading)


def _codes_question(sheet: Sheet, roles: Roles, column: Column, reading: ReadOptions) -> Question:
    """A card's first tap is most often its entry. With no cards, 1 is more often the entry than 0 or 2."""
    codes = _codes(column)
    entry = next((code for code in codes if code in ("1", "true")), codes[0])
    if (cards := roles.of("card")) and cards[0].distinct < len(column.codes):
        firsts = as_text(column.values).filter(pl.Series(cards[0].codes).is_first_distinct()).drop_nulls()
        entry = firsts.mode().min() or entry  # type: ignore[assignment]
    return Question(
        f"{sheet.label} has the codes {listed(codes, 6)} under {column.name}. Say which is which with --entry-code "
        "and --exit-code, or give --column direction=none if they are not entries and exits.",
        columns={"direction": column.name},
        entry_code=entry,
        exit_code=",".join(code for code in codes if code != entry) if 1 < len(codes) <= 4 else "other",
    )


def check_codes(sheets: Sequence[tuple[Sheet, Layout]], reading: ReadOptions) -> None:
    """Refuse a code that no row has, unless the other code accounts for every row, as in a file of exits."""
    wanted = {
        flag: code
        for flag, code in (("entry", reading.entry_code), ("exit", reading.exit_code))
        if code not in (None, "other")
    }
    coded = [(sheet, layout.columns["direction"]) for sheet, layout in sheets if "direction" in layout.columns]
    if wanted and not coded:
        raise DataError(
            f"--{next(iter(wanted))}-code needs a column of directions, and none was found in {sheets[0][0].label}. "
            f"Its columns are: {listed(sheets[0][0].columns)}. Name it with --column direction=NAME."
        )
    seen: set[str] = set()
    tops = ((sheet.head, name) for sheet, name in coded)
    for source in (tops, ((batch, name) for sheet, name in coded for batch in sheet.batches())):
        for batch, name in source:
            seen |= set(as_text(batch[name].unique()).drop_nulls().head(1000))
            wanted = {flag: code for flag, code in wanted.items() if not any(is_code(word, code) for word in seen)}
            if not wanted:
                return
    named = {name: None for name in ("entry_code", "exit_code") if getattr(reading, name) == "other"}
    if wanted and not all(side_of(word, replace(reading, **named)) for word in seen):  # type: ignore[arg-type]
        flag, code = next(iter(wanted.items()))
        raise DataError(
            f"--{flag}-code {code} matches no row of {coded[0][0].label}. Under {coded[0][1]} it has: "
            f"{listed(sorted(seen))}. Give --{flag}-code one of those."
        )
