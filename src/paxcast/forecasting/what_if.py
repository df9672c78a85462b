"""Drivers in a forecast. Their effect is taken out of the history, so that any model will do, and put back after."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from paxcast.core.clock import DAY
from paxcast.core.counts import Counts
from paxcast.core.errors import OptionError
from paxcast.core.past import Past
from paxcast.core.periods import PeriodCounts, Periods, by_period
from paxcast.core.result import BASE
from paxcast.models.drivers import Driver, driver_names, find_effects

MOST_SCENARIOS = 20


@dataclass
class WhatIf:
    drivers: list[Driver]
    plans: dict[str, dict[str, Driver]]
    """By scenario, the base first: the drivers that it changes."""
    cutoff: int

    @classmethod
    def of(
        cls,
        tables: dict[str, pl.DataFrame],
        history: PeriodCounts,
        cutoff: int,
        day_starts: int,
        scenarios: pl.DataFrame | None,
    ) -> WhatIf:
        """`history` ends by the `cutoff`."""
        given = [table for table in (tables.get("drivers"), scenarios) if table is not None]
        names = dict.fromkeys(name for table in given for name in driver_names(table))

        def driver(table: pl.DataFrame, name: str) -> Driver:
            positive = all((each[name] > 0).all() for each in given if name in each.columns)
            return Driver.of(table, name, history.network, day_starts, positive)

        plans: dict[str, dict[str, Driver]] = {BASE: {}}
        if scenarios is not None:
            label = pl.col("scenario").fill_null("scenario") if "scenario" in scenarios.columns else pl.lit("scenario")
            for (scenario,), own in scenarios.with_columns(scenario=label).group_by("scenario", maintain_order=True):
                plans[str(scenario)] = {name: driver(own, name) for name in driver_names(own)}
            if len(plans) > MOST_SCENARIOS + 1:
                raise OptionError(f"--scenario has {len(plans) - 1} scenarios, and the limit is {MOST_SCENARIOS}.")
        # A driver that only scenarios have stays, in the base, at the value that they begin from.
        drivers = [
            driver(given[0], name)
            if name in driver_names(tables.get("drivers"))
            else driver(given[-1].drop_nulls(name).filter(pl.col("time") == pl.min("time")), name)
            for name in names
        ]
        find_effects(drivers, tables.get("elasticity"), history)
        return cls(drivers, plans, cutoff)

    @classmethod
    def at(cls, past: Past, cutoff: int, scenarios: pl.DataFrame | None = None) -> WhatIf | None:
        if scenarios is None and not {"drivers", "elasticity"} & past.context.tables.keys():
            return None
        history = by_period(past.until(cutoff).by_station(), "week")
        return cls.of(past.context.tables, history, cutoff, past.clock.day_starts, scenarios)

    def _logs(self, start: np.ndarray, end: np.ndarray, scenario: str, stations: int) -> tuple[np.ndarray, np.ndarray]:
        """By span and station: the effect, and its standard error."""
        effect, variance = np.zeros((2, len(start), stations), np.float32)
        for driver in (driver for driver in self.drivers if driver.effect):
            change = driver.change(start, end, self.cutoff, self.plans[scenario].get(driver.name))
            effect += driver.effect * change
            variance += np.square(driver.error * change)
        if np.abs(effect).max(initial=0) > np.log(1000):
            raise OptionError("The drivers would change demand a thousandfold. Check their units, and --elasticity.")
        return effect, np.sqrt(variance)

    def factors(self, counts: Counts, positions: np.ndarray, scenario: str = BASE) -> tuple[np.ndarray, np.ndarray]:
        """By position and series: the factor on the counts, and its error in logs. A pair has its ends' mean."""
        start = counts.clock.time(positions)
        effect, error = (
            (counts.od.of_origin(part) + counts.od.of_destination(part)) / 2
            if counts.pairs
            else np.tile(part, len(counts.directions))
            for part in self._logs(start, start + counts.clock.width, scenario, len(counts.stations))
        )
        return np.exp(effect), error

    def period_factors(
        self, history: PeriodCounts, periods: Periods, scenario: str = BASE
    ) -> tuple[np.ndarray, np.ndarray]:
        logs = self._logs(periods.starts * DAY, periods.edges[1:] * DAY, scenario, len(history.network))
        effect, error = (np.mean(history.by_series(part), 0) for part in logs)
        return np.exp(effect), error

    def removed(self, past: Past) -> Past:
        """The counts as they would have been with each driver at its present value."""

        def level(counts: Counts) -> Counts:
            factors = self.factors(counts, np.arange(len(counts.flat)))[0]
            return replace(counts, values=counts.values / factors.reshape(counts.values.shape))

        return past.with_each(level) if any(driver.effect for driver in self.drivers) else past

    def table(self) -> pl.DataFrame:
        rows = [
            (
                one.name,
                one.effect,
                one.error or None,
                one.source,
                "percent for 1%" if one.in_logs else "logs for a unit",
            )
            for one in self.drivers
        ]
        schema = {"driver": str, "elasticity": float, "standard_error": float, "source": str, "unit": str}
        return pl.DataFrame(rows, schema, orient="row")

    def notes(self) -> list[str]:
        notes = []
        for one in self.drivers:
            size = f"an elasticity of {one.effect:.2f}" if one.in_logs else f"{np.expm1(one.effect):+.1%} for each unit"
            values = np.concatenate(
                [each.values.ravel() for each in (one, *(plan.get(one.name, one) for plan in self.plans.values()))]
            )
            if np.nanmax(values) == np.nanmin(values):
                notes.append(f"{one.name} did nothing, since it has only one value. Add a row for its value until now.")
            elif one.source == "none":
                notes.append(
                    f"{one.name} did nothing, since the history shows no clear effect. Set one with --elasticity "
                    f"{one.name}=-0.3."
                )
            else:
                source = (
                    "as set" if one.source == "set" else f"learned from the history (standard error {one.error:.2f})"
                )
                notes.append(f"{one.name} has {size}, {source}.")
        return notes


def without_drivers(past: Past) -> Past:
    return what_if.removed(past) if (what_if := WhatIf.at(past, past.cutoff)) else past
