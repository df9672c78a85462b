"""Matching headings and labels to what agencies are known to call things."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache

from paxcast.core.errors import some_of
from paxcast.read.spellings import ENGLISH_AND_CHINESE, OTHER_LANGUAGES

_BRACKETS = re.compile(r"\(.*?\)|\[.*?\]")
_WORD = re.compile(r"[A-Z]{2,}(?![a-z]{2})|[A-Z]?[a-z]+|[A-Z]|\d+|%|[^\W\da-zA-Z_]+")
_LONG_WORD = 8


def unaccented(text: str) -> str:
    return unicodedata.normalize("NFKC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)))


@lru_cache(maxsize=1 << 15)
def bare(name: str) -> str:
    """A name without its case, accents, punctuation and units."""
    text = unaccented(name[:300]).casefold()
    return re.sub(r"[\W_]+", "", _BRACKETS.sub("", text) or text)


@lru_cache(maxsize=1 << 15)
def words_of(name: str) -> tuple[str, ...]:
    """`inNums`, `TAP_IN` and `Entries (total)` each have two."""
    return tuple(word.lower() for word in _WORD.findall(unaccented(name[:300])))


class Words(frozenset[str]):
    """Words that mean one thing. `in` asks for a whole name, and `within` for a word of one."""

    @classmethod
    def of(cls, *texts: str | Iterable[str]) -> Words:
        return cls(bare(word) for text in texts for word in (text.split() if isinstance(text, str) else text))

    @cached_property
    def unspaced(self) -> re.Pattern[str]:
        """Chinese, Japanese and Korean put no space between words, nor do German compounds."""
        joined = (word for word in self if len(word) >= (_LONG_WORD if word.isascii() else 2))
        return re.compile("|".join(sorted(joined, key=len, reverse=True)) or "$^.")

    def within(self, name: str) -> bool:
        words = words_of(name)
        return not self.isdisjoint(words) or bool(self.unspaced.search("".join(words)))

    def removed(self, name: str) -> str:
        """The other words of a name."""
        return " ".join(self.unspaced.sub("", " ".join(word for word in words_of(name) if word not in self)).split())


NAMES = {
    plain: [bare(name) for name in (plain, *others.split(), *OTHER_LANGUAGES.get(plain, "").split())]
    for plain, others in ENGLISH_AND_CHINESE.items()
}
KNOWN = frozenset(name for names in NAMES.values() for name in names if len(name) > 1)


def match(columns: Sequence[str], wanted: Iterable[str], given: Mapping[str, str]) -> dict[str, str]:
    """Plain name -> the table's name. The user's word comes first, then plain names, then the order of `wanted`.

    A name given as `none` is left unmatched.
    """
    wanted = [plain for plain in wanted if given.get(plain, "").lower() != "none"]
    free = {column: bare(column) for column in columns}
    found: dict[str, str] = {}

    def take(plain: str, names: Iterable[str]) -> None:
        column = next((column for name in names for column, text in free.items() if text == name), None)
        if plain not in found and column is not None:
            found[plain] = column
            del free[column]

    for plain in wanted:
        if given.get(plain) in free:
            found[plain] = given[plain]
            del free[given[plain]]
        elif plain in given:
            take(plain, [bare(given[plain])])
    for plain in wanted:
        take(plain, NAMES.get(plain, (bare(plain),))[:1])
    for plain in wanted:
        take(plain, NAMES.get(plain, (bare(plain),)))
    return found


def listed(names: Iterable[object], most: int = 12) -> str:
    """The first few of some names, for a message."""
    return some_of([str(name)[:40] for name in names], most)
