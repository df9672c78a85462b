"""From DATA and the flags to a service that is ready to answer."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from paxcast.core.clock import DAY, stamp
from paxcast.core.errors import DataError, OptionError
from paxcast.core.flags import Source
from paxcast.core.past import Past
from paxcast.core.result import check_level
from paxcast.core.spans import parse_duration
from paxcast.data.dataset import JOB_NAMES, SlotDataset, open_dataset, refuse_drivers
from paxcast.data.options import Options, given_options, read_config
from paxcast.service.context import ContextSources
from paxcast.service.feed import Feed
from paxcast.service.live import Live
from paxcast.service.setup import Choices, Sources
from paxcast.service.store import Store
from paxcast.verbs.choice import choose
from paxcast.verbs.forecaster import Forecaster


def open_live(data: Source, folder: Path, choices: Choices, options: Options) -> tuple[Live, list[str]]:
    """The service, not yet started, and notes on how the data was read."""
    refuse_drivers(options, "serve")
    choices, chosen = replace(choices, level=check_level(choices.level)), choose(choices.model)
    saved = chosen if isinstance(chosen, Forecaster) else None
    if not 1 <= choices.alert_chance < 100:
        raise OptionError(f"--alert-chance {choices.alert_chance:g} is not possible. Give a percent, such as 30.")
    keep_cards, given = parse_duration(choices.keep_cards, "--keep-cards"), given_options(options)
    with ExitStack() as on_failure:
        store = Store(folder)
        on_failure.callback(store.close)
        context = ContextSources(store, read_config(given.get("config")) | given | {"adjust": choices.adjust})
        dataset = open_dataset(data, options, saved.reading if saved else {"od": True})
        if not isinstance(dataset, SlotDataset):
            raise DataError(
                f"The service needs counts by slot or fare records, and these are {JOB_NAMES[dataset.kind]}."
            )
        if not saved and (kept := store.get("clock")) and kept["slot"] != f"{DAY}min":
            dataset = replace(dataset, options={"day_starts": kept["day_starts"], **dataset.options})
        sources = Sources(dataset, chosen, choices)
        if keep_cards <= sources.rules.longest_ride:
            raise OptionError(
                "--keep-cards must be above the longest ride, or exits cannot find their entries. Try 6h."
            )
        setup = sources.setup({}, sent := context.sent())
        _check_clock(store, setup.history)
        context.keep(sent)
        slot = timedelta(minutes=setup.history.clock.width)
        feed = Feed(store, setup.reader, keep_cards, parse_duration(choices.stale_after or 2 * slot, "--stale-after"))
        live = Live(feed, sources, context, setup)
        on_failure.pop_all()
    return live, setup.notes + [f"The {kind} that were sent to /context/{kind} are in use." for kind in sent]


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
