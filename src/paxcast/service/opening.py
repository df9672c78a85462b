"""From DATA and the flags to a service that is ready to answer."""

from __future__ import annotations

import hashlib
import os
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import polars as pl

from paxcast.core.clock import stamp
from paxcast.core.errors import DataError, OptionError
from paxcast.core.flags import Source
from paxcast.core.forecast import check_level
from paxcast.core.past import Past
from paxcast.core.spans import parse_duration
from paxcast.core.steps import max_steps_of
from paxcast.core.tabulate import count_columns
from paxcast.data.load import as_of_now
from paxcast.data.options import Options
from paxcast.data.read_keywords import read_options
from paxcast.data.sources import Tables, read_tables
from paxcast.forecasting.horizon import Length, parse_horizon
from paxcast.forecasting.rows import check_size
from paxcast.models.registry import MODELS, make_model
from paxcast.read import read_data
from paxcast.read.data import recognise
from paxcast.records import Rules, is_ingested, open_ingested
from paxcast.records.key import card_key
from paxcast.service.batches import BatchReader
from paxcast.service.feed import Feed
from paxcast.service.live import Live, Settings
from paxcast.service.refit import Fitted, dumped
from paxcast.service.store import Store
from paxcast.service.timeline import Timeline
from paxcast.storage.model_file import SavedModel, load_for, saved_model


@dataclass(frozen=True)
class Choices:
    """Each is the flag of the same name."""

    horizon: Length | None = None
    model: str | Path | SavedModel = "default"
    level: float = 90
    alert_chance: float = 30
    stale_after: str | timedelta | None = None
    keep_cards: str | timedelta = "24h"
    refit: bool = True
    webhook: str | None = None


def open_live(data: Source, folder: Path, choices: Choices, options: Options) -> tuple[Live, list[str]]:
    """The service, not yet started, and notes on how the data was read."""
    level, saved = check_level(choices.level), saved_model(choices.model)
    if not 1 <= choices.alert_chance < 100:
        raise OptionError(f"--alert-chance {choices.alert_chance:g} is not possible. Give a percent, such as 30.")
    ingested = open_ingested(data) if isinstance(data, str | os.PathLike) and is_ingested(data) else None
    rules, keep_cards = (
        ingested.manifest.rules if ingested else Rules(),
        parse_duration(choices.keep_cards, "--keep-cards"),
    )
    if keep_cards <= rules.longest_ride:
        raise OptionError("--keep-cards must be above the longest ride, or exits cannot find their entries. Try 6h.")
    with ExitStack() as on_failure:
        store = Store(folder)
        on_failure.callback(store.close)
        if saved:
            options = {"od": False, **saved.options(options)}
        else:
            has_trips = ingested.has_od if ingested else _has_trips(data, options)
            options = {"od": has_trips or "trips" in options, **options}
            if starts := store.get("clock", {}).get("day_starts"):
                options = {"day_starts": starts, **options}
        tables = _tables(data, options)
        city = load_for(saved, tables, options)[0]
        now, clock = as_of_now(city), city.past.clock
        if clock.width != city.schema.clock.width:
            raise OptionError("The service works in the data's own slots. Leave out --every, or ingest with it.")
        # A history that runs to closing time is whole, the last hour's OD included.
        morning = clock.start_of(int(clock.ended(now.cutoff)) // clock.slots)
        history = replace(city.past, context=now.context, cutoff=max(now.cutoff, morning))
        _check_clock(store, history)

        max_steps = 7 if clock.daily else max(1, 120 // clock.width)
        max_steps = min(max_steps, saved.for_slots().forecaster.max_steps) if saved else max_steps
        max_steps = max_steps if choices.horizon is None else max_steps_of(clock, parse_horizon(choices.horizon, clock))
        check_size(history, 20 * max_steps)
        models, slot = _models(choices.model, saved, history, max_steps), timedelta(minutes=clock.width)
        signature = _signature(models, history, max_steps)
        stale_after = parse_duration(choices.stale_after or 2 * slot, "--stale-after")
        settings = Settings(models, signature, max_steps, level, choices.alert_chance, choices.refit, choices.webhook)
        reading = replace(read_options(options), timezone=clock.timezone, sheet=None)
        rules = replace(rules, every=slot, timezone=clock.timezone)
        feed = Feed(
            store, BatchReader(history, city.files.aliases, reading, rules, card_key()), keep_cards, stale_after
        )
        counts = tables.counts if tables.flows is None else tables.flows
        from_od = history.counts.pairs and tables.flows is None
        writes_zeros = not from_od and counts.select((pl.max_horizontal(count_columns(counts)) == 0).any()).item()
        live = Live(feed, Timeline(history, store, writes_zeros=writes_zeros, flows_from_od=from_od), settings)
        on_failure.pop_all()
    return live, city.notes


def _has_trips(data: Source, options: Options) -> bool:
    layout = recognise(data, read_options(options))[0][0][1]
    return layout.job == "records" and ("destination" in layout.columns or {"card", "direction"} <= set(layout.columns))


def _tables(data: Source, options: Options) -> Tables:
    """With --trips, DATA gives the stations' counts and that file the OD."""
    beside = "trips" in options and options["od"]
    tables = read_tables(data, {**options, "od": False} if beside else options)
    if tables.annual:
        raise DataError("The service needs counts by slot or fare records, and these are yearly volumes.")
    if not beside:
        return tables
    od = read_data(options["trips"], replace(read_options(options), sheet=None))
    if od.job != "od" or "station" not in tables.counts.columns:
        raise OptionError("--trips is a table of origin, destination, time and trips, beside station counts in DATA.")
    return replace(tables, counts=od.table, flows=tables.counts, notes=tables.notes + od.notes)


def _check_clock(store: Store, history: Past) -> None:
    """The store files its counts by slot and service day."""
    clock = history.clock
    own = {"slot": f"{clock.width}min", "day_starts": f"{stamp(clock.day_starts):%H:%M}"}
    if (kept := store.get("clock", own)) != own:
        raise OptionError(
            f"--store {store.folder} has slots of {kept['slot']} and days from {kept['day_starts']}, and the data has "
            f"{own['slot']} and {own['day_starts']}. Give data like it, or another folder."
        )
    store.put("clock", own)


def _models(
    name: str | Path | SavedModel, saved: SavedModel | None, history: Past, max_steps: int
) -> dict[str, str | Fitted]:
    """A model that does only one of the jobs leaves the other to the default."""
    jobs = ["stations", "od"] if history.counts.pairs else ["stations"]
    models: dict[str, str | Fitted] = dict.fromkeys(jobs, "default")
    if saved:
        slots = saved.for_slots()
        return models | {jobs[-1]: Fitted(slots.forecaster_for(history, max_steps), slots.until)}
    able = [job for job in jobs if getattr(MODELS.get(str(name)), job, None)] or jobs
    make_model(str(name), able[0] == "od")
    return models | dict.fromkeys(able, str(name))


def _signature(models: dict[str, str | Fitted], history: Past, max_steps: int) -> str:
    """Of all that a fit depends on, but for the counts that have come in since."""
    counts, context = history.counts, history.context
    grid = [counts.stations, counts.directions, history.clock.weekly, history.cutoff, history.delay, max_steps]
    tables = [repr(table.hash_rows().sum()) for table in (context.events, context.weather) if table is not None]
    return hashlib.sha256(
        dumped({"models": models, "grid": grid, "days": context.calendar, "tables": tables})
    ).hexdigest()
