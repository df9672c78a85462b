"""`paxcast.explore`."""

from __future__ import annotations

from pathlib import Path
from typing import Unpack

from paxcast.core.flags import Source
from paxcast.data.dataset import SlotDataset, open_dataset
from paxcast.data.options import Options
from paxcast.forecasting.survey import Survey, survey, survey_years
from paxcast.forecasting.widths import FEWEST_DAYS, compare_widths, widths_to_try
from paxcast.report.explore import explore_page, survey_findings, survey_headline
from paxcast.report.files import check_outputs
from paxcast.report.maps import NO_MAP, has_map
from paxcast.report.page import Page, render
from paxcast.verbs.keywords import documented


class Exploration(Survey):
    """What `explore` found. Its `tables` are Polars frames, by name."""

    def plot(self, *charts: str) -> Page:
        """The page, or the named parts of it, such as `"types"`. A notebook shows it, and `.write(path)` keeps it."""
        return explore_page(self).only(charts)

    def _repr_html_(self) -> str:
        said = {"headline": survey_headline(self), "findings": survey_findings(self), "notes": self.notes}
        return render("summary.html", **said, tables={}, hint=self._hint())

    def __repr__(self) -> str:
        return f"<{survey_headline(self)} {self._hint()}>"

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
    dataset = open_dataset(data, options, {"od": True})
    check_outputs(None, report, dataset.files)
    if not isinstance(dataset, SlotDataset):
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
    result = Exploration(**vars(found))
    if report is not None:
        result.files.append(result.plot().write(report))
    return result
