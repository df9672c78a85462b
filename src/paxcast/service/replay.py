"""`paxcast.replay`: history played into a running service, as its gates would have sent it."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from paxcast.core.clock import moment, stamp
from paxcast.core.errors import DataError, OptionError, import_extra
from paxcast.core.flags import Source
from paxcast.core.progress import progress
from paxcast.data.load import When, parse_when
from paxcast.data.read_keywords import READ_FLAGS, ReadKeywords, read_options
from paxcast.read import ReadOptions, read_data
from paxcast.read.records import TAP, TRIP, TRIP_WITHOUT_EXIT_TIME, open_records
from paxcast.records import is_ingested, open_ingested
from paxcast.records.duplicates import among
from paxcast.records.key import card_key, hash_cards
from paxcast.records.records import DAY_SECONDS, Records
from paxcast.records.shared_cards import find_shared, placeholders
from paxcast.service.run import check_url
from paxcast.verbs.keywords import documented

if TYPE_CHECKING:
    import httpx

BATCH_ROWS = 50_000
PATIENCE_SECONDS = 30
_TOLD = "#told"


@dataclass
class Replayed:
    batches: int = 0
    accepted: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    clock: str = ""
    """The service's, after the last batch."""


@documented({}, READ_FLAGS)
def replay(
    data: Source,
    url: str,
    *,
    start: When | None = None,
    end: When | None = None,
    speed: float = 300,
    token: str | None = None,
    **options: Unpack[ReadKeywords],
) -> Replayed:
    """Post `data` to the service at `url` in the order of time, from the service's clock on.

    `speed` is times real time, or 0 for as fast as the service forecasts. `start` and `end` are --from and --to.
    """
    import_extra("httpx", "serve", "paxcast replay")
    from paxcast.service.client import make_client

    check_url(url, url[:80])
    if not speed >= 0:
        raise OptionError(
            f"--speed {speed:g} is not possible. Give times real time, such as 300, or 0 for the fastest."
        )
    token = token or os.environ.get("PAXCAST_TOKEN")
    headers = {b"Authorization": f"Bearer {token}".encode()} if token else {}
    with make_client(url, base_url=url, headers=headers, timeout=120) as client:
        health = _ask(client, "GET", "/health", patience=0)
        if "slot_minutes" not in health:
            raise OptionError(f"{url} is not a paxcast service. Give the address that paxcast serve prints.")
        width, starts = health["slot_minutes"], health["day_starts"]
        first = (
            datetime.fromisoformat(health["cutoff"]) if start is None else stamp(parse_when(start, "--from", starts))
        )
        last = datetime.max if end is None else stamp(parse_when(end, "--to", starts))
        tables = _tables(data, read_options(options), "od" in health["models"], first, last)
        tick = timedelta(minutes=min(width, 5))
        batches = [table.group_by(_told=pl.col(_TOLD).dt.truncate(tick), maintain_order=True) for table in tables]
        ordered = sorted(((told, part) for groups in batches for (told,), part in groups), key=lambda each: each[0])
        if not ordered:
            raise DataError(f"The data has nothing from {first} on, or before --to. Give later data, or --from.")
        return _play(client, ordered, width, speed)


def _play(client: httpx.Client, batches: list[tuple[datetime, pl.DataFrame]], width: int, speed: float) -> Replayed:
    done, due = Replayed(), time.monotonic()
    times = [moment(told) for told, _ in batches]
    with progress("Replaying", len(batches)) as advance:
        for (_, rows), before, told, following in zip(batches, [0, *times], times, [*times[1:], None], strict=False):
            records = "card" in rows.columns
            # Waiting for each slot's forecast means that none is skipped, however fast this goes.
            closes = following is None or (told // width > before // width if records else following > told)
            for part, is_last in _in_parts(rows.drop(_TOLD)):
                # A gap in history is real, but a lone stray date must not carry the clock off: it has no quorum.
                flags = {"wait": closes and is_last, "strict": not records, "leap": True}
                body = part.write_csv(datetime_format="%F %T").encode()
                receipt = _ask(client, "POST", "/batches", params=flags, content=body)
                done.batches, done.clock = done.batches + 1, receipt["clock"]
                done.accepted += 0 if receipt["repeat"] else receipt["accepted"]
                done.dropped.update({"duplicate": receipt["read"]} if receipt["repeat"] else receipt["dropped"])
            advance()
            if speed and following:
                # Nights pass at once.
                due = max(due + 60 * min(following - told, width) / speed, time.monotonic())
                time.sleep(max(0.0, due - time.monotonic()))
    return done


def _in_parts(rows: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, bool]]:
    for start in range(0, len(rows), BATCH_ROWS):
        yield rows.slice(start, BATCH_ROWS), start + BATCH_ROWS >= len(rows)


def _ask(client: httpx.Client, method: str, path: str, patience: float = PATIENCE_SECONDS, **request: Any) -> Any:
    """A batch is sent until it is acknowledged, which is safe."""
    import httpx

    deadline = time.monotonic() + patience
    while True:
        try:
            answer = client.request(method, path, **request)
            if answer.status_code not in (429, 503) or time.monotonic() > deadline:
                break
        except httpx.HTTPError as error:
            if time.monotonic() > deadline:
                raise OptionError(f"No answer from {client.base_url} ({error}). Is paxcast serve running?") from error
        time.sleep(0.5)
    try:
        content = dict(answer.json())
    except (ValueError, TypeError):
        content = {}
    if not answer.is_success:
        why = content.get("error") or " ".join(content.get("problems", [])) or "Is it a paxcast service?"
        raise DataError(f"{client.base_url} answered {answer.status_code}. {why}")
    return content


def _tables(data: Source, reading: ReadOptions, with_od: bool, first: datetime, last: datetime) -> list[pl.DataFrame]:
    """Each has one layout, and is in the order in which its rows are told."""
    wanted = pl.col(_TOLD).is_between(first, last, closed="left")
    if isinstance(data, str | os.PathLike) and is_ingested(data):
        folder = open_ingested(data)
        flows = folder.flows().filter(pl.col("time") <= folder.last_record)
        counts = [folder.od(), flows] if with_od and folder.has_od else [flows]
    elif (found := read_data(data, reading)).job == "annual":
        raise DataError("These are yearly volumes. Replay counts by slot or fare records.")
    elif found.job != "records":
        counts = [found.table.lazy()]
    else:
        return [table for table in _records(data, reading, wanted) if len(table)]
    return [table.with_columns(pl.col("time").alias(_TOLD)).filter(wanted).sort(_TOLD).collect() for table in counts]


def _records(data: Source, reading: ReadOptions, wanted: pl.Expr) -> list[pl.DataFrame]:
    """A trip is told when it ends. Cards leave this machine only as hashes."""
    key, told = partial(hash_cards, card_key()), pl.coalesce("exit_time", "entry_time").alias(_TOLD)
    parts = (file.normalise(part, key) for file in open_records(data, reading)[0] for part in file.sheet.batches())
    records = pl.concat(part.with_columns(told).filter(wanted) for part in parts).sort(_TOLD, maintain_order=True)
    # Once hashed, a number that paper tickets share would pass for a card.
    doubtful = Records.of(records[among(records["card"].to_numpy(), np.concatenate(placeholders(card_key())))])
    days = doubtful.stamp // DAY_SECONDS
    shared = {card for day in set(days) for card in find_shared(doubtful[days == day], card_key(), ())[0]}
    card = (
        pl.when(~pl.col("anonymous"), ~pl.col("card").is_in(pl.Series([*shared], dtype=pl.UInt64).implode()))
        .then("card")
        .alias("card")
    )
    further = [name for name in ("ticket", "riders") if records[name].count()]
    direction = pl.when(pl.col("exit_time").is_null()).then(pl.lit("entry")).otherwise(pl.lit("exit"))
    tap = pl.coalesce("origin", "destination").alias("station"), told.alias("time"), direction.alias("direction")
    layouts = {
        TAP: tap,
        TRIP: ("origin", "entry_time", "destination", "exit_time"),
        TRIP_WITHOUT_EXIT_TIME: ("origin", "entry_time", "destination"),
    }
    return [records.filter(kind=kind).select(card, *columns, *further, _TOLD) for kind, columns in layouts.items()]
