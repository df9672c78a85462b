"""From DATA and the flags to a service that is ready to answer."""

from __future__ import annotations

import hashlib
import json
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import polars as pl

from paxcast.core.clock import DAY, stamp
from paxcast.core.errors import DataError, OptionError
from paxcast.core.flags import Source
from paxcast.core.past import Past
from paxcast.core.result import check_level
from paxcast.core.spans import parse_duration
from paxcast.core.steps import max_steps_of
from paxcast.core.tabulate import count_columns
from paxcast.data.dataset import SlotDataset, open_dataset
from paxcast.data.load import as_of_now
from paxcast.data.options import Options
from paxcast.data.read_keywords import read_options
from paxcast.forecasting.horizon import Length, parse_horizon
from paxcast.forecasting.rows import check_size
from paxcast.forecasting.spec import ModelSpec
from paxcast.models.registry import MODELS
from paxcast.records import Rules
from paxcast.records.key import card_key
from paxcast.service.batches import BatchReader
from paxcast.service.feed import Feed
from paxcast.service.live import Live, Settings
from paxcast.service.refit import Fitted
from paxcast.service.store import Store
from paxcast.service.timeline import Timeline
from paxcast.verbs.choice import Choice, choose
from paxcast.verbs.forecaster import Forecaster


@dataclass(frozen=True)
class Choices:
    """Each is the flag of the same name."""

    horizon: Length | None = None
    model: Choice = "default"
    level: float = 90
    alert_chance: float = 30
    stale_after: str | timedelta | None = None
    keep_cards: str | timedelta = "24h"
    refit: bool = True
    webhook: str | None = None


def open_live(data: Source, folder: Path, choices: Choices, options: Options) -> tuple[Live, list[str]]:
    """The service, not yet started, and notes on how the data was read."""
    level, chosen = check_level(choices.level), choose(choices.model)
    saved = chosen if isinstance(chosen, Forecaster) else None
    if not 1 <= choices.alert_chance < 100:
        raise OptionError(f"--alert-chance {choices.alert_chance:g} is not possible. Give a percent, such as 30.")
    keep_cards = parse_duration(choices.keep_cards, "--keep-cards")
    with ExitStack() as on_failure:
        store = Store(folder)
        on_failure.callback(store.close)
        dataset = open_dataset(data, options, saved.reading if saved else {"od": True})
        if not isinstance(dataset, SlotDataset):
            raise DataError("The service needs counts by slot or fare records, and these are yearly volumes.")
        tables = dataset.tables
        rules = tables.records.manifest.rules if tables.records else Rules()
        if keep_cards <= rules.longest_ride:
            raise OptionError(
                "--keep-cards must be above the longest ride, or exits cannot find their entries. Try 6h."
            )
        if not saved and (kept := store.get("clock")) and kept["slot"] != f"{DAY}min":
            dataset = replace(dataset, options={"day_starts": kept["day_starts"], **dataset.options})
        city = saved.continued(dataset)[0] if saved else dataset.city()
        now, clock = as_of_now(city), city.past.clock
        if clock.width != city.schema.clock.width:
            raise OptionError("The service works in the data's own slots. Leave out --every, or ingest with it.")
        # A history that runs to closing time is whole, the last hour's OD included.
        morning = clock.start_of(int(clock.ended(now.cutoff)) // clock.slots)
        history = replace(city.past, context=now.context, cutoff=max(now.cutoff, morning))
        _check_clock(store, history)

        max_steps = 7 if clock.daily else max(1, 120 // clock.width)
        max_steps = min(max_steps, saved.fitted.max_steps) if saved else max_steps
        max_steps = max_steps if choices.horizon is None else max_steps_of(clock, parse_horizon(choices.horizon, clock))
        check_size(history, 20 * max_steps)
        models, slot = _models(chosen, history, max_steps), timedelta(minutes=clock.width)
        signature = _signature(models, history, max_steps)
        stale_after = parse_duration(choices.stale_after or 2 * slot, "--stale-after")
        settings = Settings(models, signature, max_steps, level, choices.alert_chance, choices.refit, choices.webhook)
        reading = replace(read_options(dataset.options), timezone=clock.timezone, sheet=None)
        rules = replace(rules, every=slot, timezone=clock.timezone)
        feed = Feed(
            store, BatchReader(history, city.files.aliases, reading, rules, card_key()), keep_cards, stale_after
        )
        counts = tables.as_stations().counts
        from_od = history.counts.pairs and tables.flows is None
        writes_zeros = not from_od and counts.select((pl.max_horizontal(count_columns(counts)) == 0).any()).item()
        live = Live(feed, Timeline(history, store, writes_zeros=writes_zeros, flows_from_od=from_od), settings)
        on_failure.pop_all()
    return live, city.notes + (saved.remarks if saved else [])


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


def _models(chosen: ModelSpec | Forecaster, history: Past, max_steps: int) -> dict[str, ModelSpec | Fitted]:
    """A model that does only one of the jobs leaves the other to the default."""
    jobs = ["stations", "od"] if history.counts.pairs else ["stations"]
    models: dict[str, ModelSpec | Fitted] = dict.fromkeys(jobs, ModelSpec("default"))
    if isinstance(chosen, Forecaster):
        return models | {jobs[-1]: Fitted(chosen.spec, chosen.model_for(history, max_steps), chosen.until)}
    return models | dict.fromkeys([job for job in jobs if getattr(MODELS.get(chosen.name), job, None)] or jobs, chosen)


def _signature(models: dict[str, ModelSpec | Fitted], history: Past, max_steps: int) -> str:
    """The SHA-256 of all that a fit depends on, but for the counts that have come in since."""
    counts, context = history.counts, history.context
    specs = [(model.spec, model.until) if isinstance(model, Fitted) else (model, None) for model in models.values()]
    inputs = [
        [(spec.name, spec.settings, until) for spec, until in specs],
        [counts.stations, counts.directions, history.clock.weekly.tolist(), history.cutoff, history.delay, max_steps],
        [sorted(days) for days in (context.calendar.holidays, context.calendar.named, context.calendar.runs_as)],
        [table.rows() for table in (context.events, context.weather) if table is not None],
    ]
    return hashlib.sha256(json.dumps(inputs, default=str).encode()).hexdigest()
