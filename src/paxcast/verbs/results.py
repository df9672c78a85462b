"""What becomes of a result: its files, and its looks in a notebook."""

from __future__ import annotations

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from paxcast.core.forecast import Forecast
from paxcast.report import summary
from paxcast.report.files import write_forecast

if TYPE_CHECKING:
    from paxcast.report.page import Page

PLOT_HINT = "The rows are in .table, and .plot() draws the charts."


class Result(Forecast):
    """A `Forecast` that can show itself."""

    def plot(self, *charts: str) -> Page:
        """The report, or the named parts of it, such as `"map"`. A notebook shows it, and `.write(path)` keeps it."""
        from paxcast.report.pages import page_of

        return page_of(self).only(charts)

    def _repr_html_(self) -> str:
        from paxcast.report.page import render
        from paxcast.report.pages import findings_of

        said = {"headline": summary.headline(self), "findings": findings_of(self), "notes": self.notes}
        return render("summary.html", **said, tables=dict(list(summary.key_tables(self).items())[:3]), hint=PLOT_HINT)

    def __repr__(self) -> str:
        return f"<{summary.headline(self)} {PLOT_HINT}>"


def deliver(forecast: Forecast, out: str | Path | None = None, report: str | Path | None = None) -> Result:
    """Write the files that were asked for. The rows go first, so that they are kept even if the page cannot be."""
    result = Result(**{field.name: getattr(forecast, field.name) for field in fields(forecast)})
    if out is not None:
        write_forecast(result, Path(out))
    if report is not None:
        from paxcast.report.pages import write_report

        write_report(result, report)
    return result
