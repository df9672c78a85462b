"""Each verb's own options, once: for the command line and for `help()`. This imports nothing heavy."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from paxcast.core.context_kinds import ADJUSTMENTS
from paxcast.core.flags import BY_SLOT, Flag
from paxcast.data.options import FLAGS

Verb = TypeVar("Verb", bound=Callable[..., Any])

MODEL = Flag("NAME|FILE", "A name from paxcast models, a file from paxcast fit, or your own, as package.module:Class.")
LEVEL = Flag("PERCENT", "The interval's level. [90]", type=float)
ELASTICITY = Flag("NAME=VALUE", "Annual: set an elasticity, like fare=-0.3. Repeats.", ("annual",), repeats=True)
TRAINING = {
    "tune": Flag("BUDGET", "Search each boosted or neural model's settings: trials (20) or time (10min).", BY_SLOT),
    "settings": Flag("FILE", "Models' settings, as JSON. --tune saves its choice here. [tuned.json]", BY_SLOT),
    "cluster": Flag("ADDRESS", "Run models and trials on the Dask scheduler at this address.", BY_SLOT),
}
_RESULT = {
    "level": LEVEL,
    "only": Flag("STATION", "Show only this station. Repeats.", repeats=True),
    "out": Flag("FILE", "Write the rows as .parquet, .csv or .xlsx."),
    "report": Flag("FILE.html", "Write a page of charts that opens offline."),
}
FORECAST = {
    "horizon": Flag("H", "Slots (4) or wall-clock time (1h, 7d). [the next day of service]"),
    "model": MODEL,
    **_RESULT,
    "adjust": ADJUSTMENTS,
    "train_capacity": Flag("N", "OD: passengers a train, for the trains needed.", ("od",), type=float),
    "scenario": Flag("FILE", "Annual: future indicators. [projected]", ("annual",)),
    "elasticity": ELASTICITY,
    "step": Flag("YEAR=CHANGE", "Annual: a lasting change, like 2030=+15%. Repeats.", ("annual",), repeats=True),
    "counts": Flag("FILE", "Annual: the hub's counts by slot, for its design day and hours.", ("annual",)),
    "peaking_factor": Flag("N", "Annual, with no counts: the design day over the mean day.", ("annual",), type=float),
    "peak_hour_share": Flag("PERCENT", "Annual, likewise: the peak hour's part of that day.", ("annual",), type=float),
    **TRAINING,
}
BACKTEST = {
    "start": Flag("TIME", "Where the test begins. [the last fifth of the data]"),
    "end": Flag("TIME", "Where it ends, exclusive. [the end of the data]"),
    "horizon": Flag("H", "Slots (4) or wall-clock time (1h, 7d). [an hour; daily data, a week]"),
    "stride": Flag("H", "From one cutoff to the next. [the horizon]"),
    "refit": Flag("H", "Fit again this often. [never]", BY_SLOT),
    "model": Flag(MODEL.metavar, f"{MODEL.help} Repeats.", repeats=True),
    **_RESULT,
    "known_indicators": Flag(None, "Annual: use the test years' true indicators.", ("annual",)),
    **TRAINING,
}
FIT = {
    "horizon": Flag("H", "The furthest that it will forecast. [the next day of service; for years, any]"),
    "model": Flag("NAME", "A name from paxcast models. [default]"),
    "out": Flag("MODEL", "The file to write, such as city.paxcast."),
    **TRAINING,
}


def documented(own: Mapping[str, Flag], shared: Mapping[str, Flag] = FLAGS) -> Callable[[Verb], Verb]:
    """Spell a verb's `**options` out as `shared` in its signature, and describe every keyword in its docstring."""

    def decorate(verb: Verb) -> Verb:
        *named, _ = (one.replace(annotation=one.empty) for one in inspect.signature(verb).parameters.values())
        more = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in shared]
        verb.__signature__ = inspect.Signature([*named, *more])  # type: ignore[attr-defined]
        lines = "".join(f"\n    {name}: {flag.help}" for name, flag in {**own, **shared}.items())
        verb.__doc__ = f"{inspect.getdoc(verb)}\n\nArgs:{lines}"
        return verb

    return decorate
