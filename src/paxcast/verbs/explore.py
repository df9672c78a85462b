"""`paxcast.explore`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from paxcast.core.flags import Source
from paxcast.core.periods import PeriodCounts
from paxcast.data.dataset import PeriodDataset, SlotDataset, open_dataset, refuse_drivers
from paxcast.data.options import Options
from paxcast.forecasting.survey import Survey, survey, survey_years
from paxcast.forecasting.widths import FEWEST_DAYS, compare_widths, widths_to_try
from paxcast.report.explore import explore_page, survey_findings, survey_headline
from paxcast.report.files import check_outputs
from paxcast.report.maps import NO_MAP, has_map
from paxcast.report.page import Finding, Page, render
from paxcast.report.periods import history_page
from paxcast.report.reading import reading_tables
from paxcast.verbs.keywords import documented


@dataclass(repr=False)
class Exploration(Survey):
    """What `explore` found. Its `tables` are Polars frames, by name."""

    history: PeriodCounts | None = None

    def headline(self) -> str:
        return self.plot().subtitle if self.history else survey_headline(self)

    def findings(self) -> list[Finding]:
        return self.plot().findings if self.history else survey_findings(self)

    def plot(self, *charts: str) -> Page:
        """The page, or the named parts of it, such as `"types"`. A notebook shows it, and `.write(path)` keeps it."""
        return (history_page(self.history, self.notes) if self.history else explore_page(self)).only(charts)

    def _repr_html_(self) -> str:
        said = {"headline": self.headline(), "findings": self.findings(), "notes": self.notes}
        return render("summary.html", **said, tables={}, hint=self._hint())

    def __repr__(self) -> str:
        return f"<{self.headline()} {self._hint()}>"

    def _hint(self) -> str:
        return f".tables has {', '.join(self.tables)}, and .plot() draws the charts."


@documented({})
def explore(
    data: Source, *, report: str | Path | None = None, widths: bool = True, **options: Unpack[Options]
) -> Exploration:
    """Look at `data` before forecasting it: its faults, its rhythms, and the slot width that suits it.

    `widths=False` leaves out the backtests of slot widths, which take most of the time.
    """
    check_outputs(None, report)
    refuse_drivers(options, "explore")
    dataset = open_dataset(data, options, {"od": True})
    check_outputs(None, report, dataset.files)
    history, reading = None, reading_tables(dataset)
    if isinstance(dataset, PeriodDataset):
        history = dataset.history()
        found = Survey(history.job, {"history": history.table()}, dataset.notes)
    elif not isinstance(dataset, SlotDataset):
        from paxcast.models.annual.panel import Panel

        found = survey_years(Panel.from_table(dataset.table).table())
        found.notes = dataset.notes
    else:
        city, records = dataset.city(), dataset.tables.records
        del dataset
        found = survey(city.past)
        found.notes, found.cleaning = city.notes, records.cleaning if records else None
        assert found.past is not None
        if widths and (tried := widths_to_try(found.past)):
            found.tables["widths"] = compare_widths(found.past, tried)
        elif widths and not found.past.clock.daily:
            found.notes.append(f"Slot widths are compared on {FEWEST_DAYS} days or more, in slots of 30 min or less.")
        found.notes += [NO_MAP] * (not has_map(found.past.context.network))
    found.tables |= reading
    result = Exploration(**vars(found), history=history)
    if report is not None:
        result.files.append(result.plot().write(report))
    return result
