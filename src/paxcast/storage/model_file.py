"""A fitted model with all that it needs to read later data as it read its own."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from paxcast.core.atomic import replacing
from paxcast.core.clock import DAY, ServiceClock, moments, stamp
from paxcast.core.counts import Counts
from paxcast.core.errors import DataError, OptionError
from paxcast.core.hours import slot_width
from paxcast.core.past import Past
from paxcast.core.spans import parse_duration, spell
from paxcast.core.steps import Steps
from paxcast.core.tabulate import station_names
from paxcast.data.load import City, DataSchema, When, load_city
from paxcast.data.options import Options
from paxcast.data.sources import Tables
from paxcast.forecasting.backtest import Trial, replay
from paxcast.forecasting.forecaster import Forecaster
from paxcast.forecasting.widened import series_of, widened
from paxcast.models.registry import MODELS
from paxcast.storage.archive import damaged, read_archive, write_archive

if TYPE_CHECKING:
    from paxcast.models.annual.fitted import FittedAnnual

KEPT_COUNTS = 20_000_000
"""The latest counts travel with the model, up to this many, since it reads the usual day from them."""
LONGEST_GAP = 84 * DAY
"""Data that starts later than this after the kept counts stands alone."""
_FIXED = ("every", "slot", "hours", "day_starts", "timezone", "delay", "stamp")
"""Options that cannot differ from those of the fit."""
_KEPT = (*_FIXED, "country", "peaks")


@dataclass
class SavedModel:
    """What `paxcast.fit` returns, and `model=` takes. For yearly volumes only `annual` is set."""

    name: str
    slots: SlotModel | None = field(default=None, repr=False)
    annual: FittedAnnual | None = field(default=None, repr=False)
    notes: list[str] = field(default_factory=list)
    path: Path | None = None

    @property
    def label(self) -> str:
        return str(self.path or "The fitted model")

    def save(self, path: str | Path) -> None:
        content = self.slots.state() if self.slots else {"annual": self.annual and self.annual.state()}
        self.path = Path(path).expanduser()
        with replacing(self.path) as scratch:
            write_archive(scratch, {"name": self.name, **content})

    @classmethod
    def load(cls, path: str | Path) -> SavedModel:
        path = Path(path).expanduser()
        content = read_archive(path, str(path))
        try:
            name = content.pop("name")
            if "annual" not in content:
                return cls(name, SlotModel.from_state(content), path=path)
            from paxcast.models.annual.fitted import FittedAnnual

            return cls(name, annual=FittedAnnual.from_state(content["annual"]), path=path)
        except (KeyError, TypeError) as error:
            raise damaged(str(path)) from error

    def for_years(self) -> FittedAnnual:
        if self.annual is None:
            raise DataError(f"{self.label} was fitted on counts by slot, and these are yearly volumes. Fit it on them.")
        return self.annual

    def for_slots(self) -> SlotModel:
        if self.slots is None:
            raise DataError(f"{self.label} was fitted on yearly volumes, and these are counts by slot. Fit it on them.")
        return self.slots

    def options(self, given: Options) -> Options:
        """The options of the fit, under those given now."""
        kept = self.slots.options if self.slots else {}
        for name in given.keys() & _FIXED if self.slots else ():
            if _spelled(name, given.get(name)) != kept.get(name):
                flag = f"--{name.replace('_', '-')}"
                was = f"with {flag} {kept[name]}" if name in kept else f"without {flag}"
                raise OptionError(f"{self.label} was fitted {was}. Leave {flag} out, or fit again with it.")
        return {**kept, **given}  # type: ignore[typeddict-item]

    def trial(
        self, past: Past, steps: Steps, max_steps: int, refits: np.ndarray, level: float, chosen: np.ndarray
    ) -> Trial:
        """Its backtest, under the name of its file."""
        slots = self.for_slots()
        if past.clock.ended(slots.until) > past.clock.ended(int(refits[0])):
            raise OptionError(
                f"{self.label} has learned from the counts up to {stamp(slots.until)}, so it knows days of the test "
                "period. Give a later --from, or fit it on earlier data."
            )
        if len(refits) > 1:
            raise OptionError(f"A saved model is tested as it is. Leave out --refit, or give --model {self.name}.")
        name = self.path.name if self.path and self.path.name not in MODELS else f"{self.name} (saved)"
        forecaster = replace(slots.forecaster_for(past, max_steps), name=name)
        return replay(past, lambda _: forecaster, steps, refits, level, chosen)


Choice = str | Path | SavedModel
"""What `model` takes: a name, a file or a fitted model."""


def saved_model(model: Choice) -> SavedModel | None:
    """None for the name of a model."""
    if isinstance(model, SavedModel):
        return model
    if isinstance(model, os.PathLike) or (model not in MODELS and (Path(model).is_file() or {".", "/"} & set(model))):
        return SavedModel.load(model)
    return None


def names_and_saved(models: Choice | Sequence[Choice]) -> tuple[list[str], list[SavedModel]]:
    given = [models] if isinstance(models, Choice) else list({str(model): model for model in models}.values())
    given = [name for model in given for name in _apart(model)]
    found = [(model, saved_model(model)) for model in given]
    return [str(model) for model, saved in found if not saved], [saved for _, saved in found if saved]


def _apart(model: Choice) -> Sequence[Choice]:
    """Names may come as one list with commas."""
    names = [name.strip() for name in str(model).split(",")]
    return names if isinstance(model, str) and set(names) <= MODELS.keys() else [model]


def load_for(
    saved: SavedModel | None, tables: Tables, options: Options, test_from: When | None = None
) -> tuple[City, list[str]]:
    """The city, and the stations to show if not all."""
    if saved is None:
        return load_city(tables, options, test_from), []
    return saved.for_slots().load_city(tables, options, test_from)


@dataclass
class SlotModel:
    """A model of entries and exits, or of OD."""

    forecaster: Forecaster
    until: int
    """It has learned from the counts before this time."""
    schema: DataSchema
    options: dict[str, Any]
    recent: list[Counts]
    """The latest counts and, for OD, the latest flows."""

    @classmethod
    def of(cls, forecaster: Forecaster, city: City, past: Past, options: Options) -> SlotModel:
        kept = {option: _spelled(option, options.get(option)) for option in _KEPT if option in options}
        kept |= {"every": _length(past.clock.width)}
        kept |= {"timezone": past.clock.timezone} if past.clock.timezone else {}
        kept |= {"od": True, "delay": _length(past.delay), "stamp": past.stamp} if past.counts.pairs else {}
        # Even the slots that --delay hides today are history for later data.
        whole = [counts.until(past.cutoff) for counts in (city.past.counts, city.past.flows) if counts]
        first = max(0, len(whole[0].values) - max(1, KEPT_COUNTS // whole[0].values[0].size))
        recent = [_from_day(counts, first) for counts in whole]
        return cls(forecaster, past.cutoff, city.schema, kept, recent)

    def state(self) -> dict[str, Any]:
        def plain(record: DataSchema | Counts) -> dict[str, Any]:
            return _fields(record) | {"clock": _fields(record.clock)}

        return vars(self) | {"schema": plain(self.schema), "recent": [plain(counts) for counts in self.recent]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> SlotModel:
        def clocked(fields: dict[str, Any]) -> dict[str, Any]:
            return fields | {"clock": ServiceClock(**fields["clock"])}

        if not isinstance(state["forecaster"], Forecaster):
            raise TypeError("no forecaster")
        recent = [Counts(**clocked(counts)) for counts in state["recent"]]
        return cls(
            state["forecaster"], state["until"], DataSchema(**clocked(state["schema"])), state["options"], recent
        )

    def load_city(self, tables: Tables, options: Options, test_from: When | None = None) -> tuple[City, list[str]]:
        """Later data on the model's clock, with the kept counts where it has none; and the stations to show."""
        own, times = self.schema.clock, moments(tables.counts["time"].unique().sort())
        width = tables.width or (own.width if "slot" in options or len(times) < 3 else slot_width(times))
        if width != own.width or ((times - own.day_starts) % width).any():
            raise DataError(
                f"The model was fitted on slots of {_length(own.width)}, and these are {_length(width)} wide or start "
                "at other minutes. Give counts in the same slots, or fit again."
            )
        joined = times[0] <= self.until + LONGEST_GAP
        first_day = self.recent[0].clock.first_day if joined else own.first_day + int(own.day_of(times[0]))
        fitted = self.recent[0].stations
        # The stations of the fit stay, even if a new --stations no longer lists them.
        known = fitted if "stations" in options else self.schema.stations
        like = replace(self.schema, clock=replace(own, first_day=first_day), stations=known)
        city = load_city(replace(tables, width=width), options, test_from, like)
        self.check(city.past)
        aliases = city.files.aliases
        counted = station_names(tables.counts if tables.flows is None else tables.flows)
        given = {aliases.get(name, name) for name in counted}
        absent = {aliases.get(name, name) for name in self.schema.stations} - given
        for kept, counts in zip(self.recent, (city.past.counts, city.past.flows), strict=False) if joined else ():
            if counts and counts.directions == kept.directions:
                _fill(counts, kept, int(times[0]), absent)
        if joined and city.past.margins:
            city.past = replace(city.past, margins=city.past.counts.margins())
        if absent:
            city.notes.append(f"The data lacks {len(absent)} of the model's stations, which are left out.")
        if added := sorted(given - set(fitted)):
            city.notes.append(f"New since the fit, so not forecast by the saved model itself: {', '.join(added[:8])}.")
        if city.past.cutoff < self.until:
            city.notes.append(f"The model has learned from counts up to {stamp(self.until)}, after this data ends.")
        return city, [name for name in city.past.counts.stations if name not in absent]

    def check(self, past: Past) -> None:
        own, counts = self.recent[0], past.counts
        if own.directions != counts.directions:
            was, now = (" and ".join(each.directions) or "OD" for each in (own, counts))
            raise DataError(f"The model was fitted on {was}, and the data has {now}. Give the same, or fit again.")
        if (own.clock.width, own.clock.day_starts) != (counts.clock.width, counts.clock.day_starts) or (
            not np.array_equal(own.clock.served, counts.clock.served)
        ):
            raise DataError("The model was fitted for other slots or hours of service than these. Fit it again.")
        if lost := set(own.stations) - set(counts.stations):
            raise DataError(f"The model's station {min(lost)!r} is now an alias of another. Fit it again.")

    def ahead(self, past: Past, steps: Steps, *, cut: bool) -> tuple[Forecaster, Steps]:
        """With `cut`, a horizon that the user did not choose is shortened to the model's."""
        if cut and steps.step[0] <= self.forecaster.max_steps:
            steps = steps[steps.step <= self.forecaster.max_steps]
        return self.forecaster_for(past, int(steps.step.max())), steps

    def forecaster_for(self, past: Past, max_steps: int) -> Forecaster:
        self.check(past)
        if max_steps > self.forecaster.max_steps:
            raise OptionError(
                f"The model was fitted for {self.forecaster.max_steps} slots ahead, and this is {max_steps}. "
                f"Shorten --horizon, or fit again with --horizon {max_steps}."
            )
        fitted = self.recent[0].stations
        if fitted == past.counts.stations:
            return self.forecaster
        return widened(self.forecaster, fitted, past.counts.stations)


def _fields(record: Any) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def _length(minutes: int) -> str:
    return spell(timedelta(minutes=minutes))


def _spelled(option: str, value: Any) -> Any:
    return spell(parse_duration(value, f"--{option}")) if option in ("every", "slot", "delay") else str(value)


def _from_day(counts: Counts, first: int) -> Counts:
    clock = replace(counts.clock, first_day=counts.clock.first_day + first)
    return Counts(clock, counts.stations, counts.directions, counts.values[first:], counts.end)


def _fill(counts: Counts, kept: Counts, starts: int, absent: set[str]) -> None:
    """Put in the kept counts from before the data `starts`, and those of the stations that are `absent` from it."""
    shift = (kept.clock.first_day - counts.clock.first_day) * counts.clock.slots
    end = min(int(kept.clock.ended(kept.end)), int(counts.clock.ended(counts.end)) - shift)
    early = int(np.clip(counts.clock.ended(starts) - shift, 0, max(end, 0)))
    series, lacking = series_of(kept.stations, counts), kept.by_series(np.isin(kept.stations, list(absent)))
    counts.flat[shift : shift + early, series] = kept.flat[:early]
    if end > early:
        counts.flat[shift + early : shift + end, series[lacking]] = kept.flat[early:end, lacking]
