"""Which columns of numbers are the counts, and whether they are parts of one count or one for each station."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import numpy as np

from paxcast.read import words
from paxcast.read.columns import Column
from paxcast.read.header import NUMBERED
from paxcast.read.names import NAMES, bare, listed, words_of
from paxcast.read.questions import Question
from paxcast.read.roles import UNUSED, Role, Roles, is_counted
from paxcast.read.settings import SETTINGS
from paxcast.read.sums import find_sums
from paxcast.read.words import is_total, qualifier, side_in

SIDES = ("inflow", "outflow")
Counted = dict[str, tuple[str, ...]]
"""`inflow`, `outflow` or `count`, each with the columns that add up to it."""


def side_of_heading(name: str) -> str | None:
    return next((side for side in SIDES if bare(name) in NAMES[side]), None) or side_in(name)[0]


def _is_plain(name: str) -> bool:
    """`Entries` and `Ridership`, but not `bike_entries` or `Entries (adult)`."""
    known = any(bare(name) in NAMES[plain] for plain in (*SIDES, "count", "trips"))
    bracketed = bare(name) != "".join(words_of(name))
    return (known and not bracketed) or (is_counted(name) and not qualifier(name))


def _are_tickets(columns: list[Column]) -> bool:
    return sum(words.TICKET.within(column.name) for column in columns) > len(columns) / 2


@dataclass
class Figures:
    """The columns of numbers of one table. Choosing among them writes the others' reasons into `roles`."""

    label: str
    roles: Roles
    columns: list[Column]
    sums: dict[str, list[str]] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.columns) > 1:
            names = [column.name for column in self.columns]
            self.sums = find_sums(names, np.stack([column.numbers for column in self.columns]))

    @property
    def parts(self) -> list[Column]:
        """Those that are no sum. Under `Total QR`, `QR Paytm` is a part even where they do not quite add up."""
        leaves = [column for column in self.columns if column.name not in self.sums]
        heads = [set(qualifier(column.name).split()) for column in leaves if words.SUBTOTAL.within(column.name)]
        return [
            column
            for column in leaves
            if words.SUBTOTAL.within(column.name)
            or not any(head and head < set(words_of(column.name)) for head in heads)
        ]

    def series(self, given: bool) -> tuple[str, ...]:
        """The columns that each hold a station of their own. None, if together they are one station's count."""
        parts = [column for column in self.parts if not (given and is_total(column.name))]
        if not given:
            # What the total leaves out is not passengers.
            totalled = {name for total, names in self.sums.items() if _is_plain(total) for name in names}
            sides = {side_in(total)[0] for total in self.sums if _is_plain(total)}
            outside = [column for column in parts if side_in(column.name)[0] in sides and column.name not in totalled]
            parts = [column for column in parts if not any(column is other and column.known.any() for other in outside)]
            plain = [column for column in parts if _is_plain(column.name) and len(column.name) > 1]
            # A station may be called Central or Victoria, but not Ridership.
            one_total = any(
                not is_total(column.name) or len(parts) <= 2 * SETTINGS.few_columns or self._far_off(column, parts)
                for column in plain
            )
            if len(parts) < 2 or one_total or _are_tickets(parts):
                return ()
            parts = [column for column in parts if column not in plain]
            self._ask_about_odd_ones(parts)
        self.explain([column.name for column in parts])
        return tuple(column.name for column in parts)

    @staticmethod
    def _far_off(total: Column, parts: list[Column]) -> bool:
        summed = sum(column.known.sum() for column in parts if not is_total(column.name))
        return bool(abs(total.known.sum() - summed) > 0.05 * summed)

    def _ask_about_odd_ones(self, parts: list[Column]) -> None:
        filled = [column for column in parts if len(column.known)]
        if not 1 < len(filled) <= SETTINGS.few_columns or any(
            column.name in parts_ for parts_ in self.sums.values() for column in parts
        ):
            return
        large = max(np.median(column.known) for column in filled)
        small = [
            column.name for column in filled if 0 < column.known.max() <= min(150, large / SETTINGS.share_ratio * 1.5)
        ]
        counted = [column.name for column in filled if is_counted(column.name)]
        years = {column.name: hit[1] for column in filled if (hit := re.search(r"\D (20\d\d)\)?$", column.name))}
        if small and not set(small) & set(counted):
            doubt = f"{listed(small)} may be percentages or codes, beside counts that are far larger."
            answer: dict[str, str] = {"unused": "+".join(small)}
        elif len(set(years.values())) > 1:
            doubt = "they seem to be the counts of different years."
            answer = {"unused": "+".join(name for name, year in years.items() if year != max(years.values()))}
        elif 0 < len(counted) < len(filled):
            doubt = f"only {listed(counted)} is called a count."
            answer = {"unused": "+".join(column.name for column in filled if column.name not in counted)}
        elif all(column.name.startswith(NUMBERED) for column in filled):
            doubt, answer = (
                "nothing says what they count.",
                {side: column.name for side, column in zip(SIDES, filled, strict=False)},
            )
        else:
            return
        mostly = not small and not years and len(counted) >= len(filled) / 2
        raise Question(
            f"{self.label} has numbers under {listed(column.name for column in filled)}, but {doubt} If each is a "
            "station's count, give --across stations. To leave some out, give --column unused=A+B.",
            **({"across": "stations"} if mostly else {"columns": answer}),
        )

    def counted(self, od: bool) -> Counted:
        """One row's count, or its entries and exits."""
        sided = {side: [column for column in self.columns if side_of_heading(column.name) == side] for side in SIDES}
        sided = {side: columns for side, columns in sided.items() if columns and not od}
        plain = {side for side, columns in sided.items() if any(_is_plain(column.name) for column in columns)}
        others = [column for column in self.columns if od or not side_of_heading(column.name)]
        # Beside `total_entries`, `bike_exits` are not the exits; beside `ridership`, `transfer_entries` are not all.
        whole = any(_is_plain(column.name) for column in others) and len(sided) < 2
        sizes = {side: sum(column.known.sum() for column in columns) for side, columns in sided.items()}
        alike = len(sizes) == 2 and min(sizes.values()) > max(sizes.values()) / 3
        sided = {side: columns for side, columns in sided.items() if side in plain or alike or not (plain or whole)}
        groups = sided or {"count": others}
        chosen = {use: names for use, columns in groups.items() if (names := self._one_count(use, columns))}
        self.explain([name for names in chosen.values() for name in names])
        return chosen

    def _one_count(self, use: str, columns: list[Column]) -> tuple[str, ...]:
        columns = [column for column in columns if len(column.known) or is_counted(column.name)]
        names = [column.name for column in columns]
        parts = [column for column in self.parts if column.name in names]
        known = [*NAMES[use], *NAMES["trips"]]
        plain = sorted(
            filter(_is_plain, names), key=lambda name: known.index(bare(name)) if bare(name) in known else len(known)
        )
        if len(names) < 2:
            return tuple(names)
        grand = [
            name
            for name in names
            if {column.name for column in parts if column.known.any()} <= set(self.sums.get(name, ()))
        ]
        summing = [name for name in plain if name in self.sums]
        if grand or summing:
            return ((grand or summing)[0],)
        if plain and (len(plain) == 1 or bare(plain[0]) in NAMES[use][:1] or use != "count" or self._alike(plain)):
            return (plain[0],)
        if not plain and _are_tickets(parts):
            return tuple(column.name for column in parts)
        worded = plain or [column.name for column in parts if is_counted(column.name)]
        if len(worded) == 1:
            return (worded[0],)
        likeliest = {use: plain[0] if plain else "+".join(worded or [column.name for column in parts])}
        if not worded and len(parts) == 2 and use == "count" and not self.roles.of("origin", "direction"):
            first, second = (column.known.sum() for column in parts)
            balanced = 0.7 * first <= second <= first / 0.7
            likeliest = dict(zip(SIDES, (column.name for column in parts), strict=True)) if balanced else likeliest
        raise Question(
            f"{self.label} has numbers under {listed(names)}, and nothing says which are the passengers. Name one "
            f"with --column {use}=NAME, or several to add up with --column {use}=A+B.",
            columns=likeliest,
        )

    def _alike(self, names: list[str]) -> bool:
        first, *others = (self.roles.columns[name] for name in names)
        return all(
            np.array_equal(first.numbers, other.numbers, equal_nan=True) or not len(other.known) for other in others
        )

    def explain(self, used: list[str]) -> None:
        """Say why each of the other columns is left out."""
        kept = set(used)
        for column in (column for column in self.columns if column.name not in kept):
            whole = next((total for total in used if column.name in self.sums.get(total, ())), None)
            why = (
                f"the sum of {listed(self.sums[column.name], 3)}" if column.name in self.sums
                else f"a part of {whole}" if whole
                else "it is empty" if column.kind == "empty"
                else "a total" if is_total(column.name)
                else f"the counts are under {listed(used, 2)}"
            )  # fmt: skip
            self.roles[column.name] = Role(UNUSED, why)
