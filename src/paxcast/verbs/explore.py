"""`paxcast.explore`."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Unpack

from paxcast.core.errors import DataError
from paxcast.core.flags import Source
from paxcast.data.load import load_city
from paxcast.data.options import Options, resolve_options
from paxcast.data.read_keywords import read_options
from paxcast.data.sources import Tables, read_tables
from paxcast.forecasting.survey import Survey, survey, survey_years
from paxcast.forecasting.widths import FEWEST_DAYS, compare_widths, widths_to_try
from paxcast.read import read_data
from paxcast.records import is_ingested
from paxcast.report.explore import explore_page, survey_findings, survey_headline
from paxcast.report.files import check_report
from paxcast.report.maps import NO_MAP, has_map
from paxcast.report.page import Page, render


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


def explore(
    data: Source, *, report: str | Path | None = None, widths: bool = True, **options: Unpack[Options]
) -> Exploration:
    """Look at `data` before forecasting it: its faults, its rhythms, and the slot width that suits it.

    `widths=False` leaves out the backtests of slot widths, which take most of the time.
    """
    options = resolve_options(options)
    check_report(report, data)
    tables = _read(data, options)
    if tables.annual:
        from paxcast.models.annual.panel import Panel

        found = survey_years(Panel.from_table(tables.counts).table())
        found.notes = tables.notes
    else:
        city = load_city(tables, options)
        found = survey(city.past)
        found.notes, found.cleaning = city.notes, tables.cleaning
        del tables
        assert found.past is not None
        if widths and (tried := widths_to_try(found.past)):
            found.tables["widths"] = compare_widths(found.past, tried)
        elif widths and not found.past.clock.daily:
            found.notes.append(f"Slot widths are compared on {FEWEST_DAYS} days or more, in slots of 30 min or less.")
        found.notes += [NO_MAP] * (not has_map(found.past.context.network))
    result = Exploration(**{field.name: getattr(found, field.name) for field in fields(found)})
    if report is not None:
        result.files.append(result.plot().write(report))
    return result


def _read(data: Source, options: Options) -> Tables:
    """Fare records give their OD as well as their flows, where they have one."""
    if not (isinstance(data, str | os.PathLike) and is_ingested(data)):
        found = read_data(data, read_options(options))
        if found.job != "records":
            return Tables(found.table, list(found.notes))
    if "od" not in options:
        # Any other fault comes up again below.
        with suppress(DataError):
            if not (tables := read_tables(data, {**options, "od": True})).counts.is_empty():
                return tables
    return read_tables(data, options)
