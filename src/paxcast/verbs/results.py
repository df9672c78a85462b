"""What becomes of a result: its files, and its looks in a notebook."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from paxcast.core.result import Result
from paxcast.data.database import is_database, write_database
from paxcast.data.dataset import to_pandas
from paxcast.report import summary
from paxcast.report.files import BESIDE, check_outputs, write_forecast

if TYPE_CHECKING:
    from paxcast.report.page import Page

PLOT_HINT = "The rows are in .table, and .plot() draws the charts."


class Forecast(Result):
    """What `paxcast.forecast` gives.

    Attributes:
        table: The rows, as a Polars frame. Always `0 <= lower <= median <= upper`.
        details: Further tables by name, such as `totals` and `loads`.
        notes: How the files were understood, and what bears on this forecast.
        level: The intervals' level, in percent.
        job: `stations`, `od` or `annual`.
        files: Where it has been written.
        counted: Where the OD is estimated: the forecast of entries and exits that it was shared out from.
    """

    @classmethod
    def of(cls, result: Result) -> Self:
        named = {name: result.named(table) for name, table in result.details.items()}
        counted = result.counted and cls.of(result.counted)
        return cls(**vars(replace(result, table=result.named(result.table), details=named, counted=counted)))

    def to_pandas(self) -> Any:
        """`table` as a pandas frame."""
        return to_pandas(self.table)

    def write(self, out: str | Path | None = None, report: str | Path | None = None, table: str | None = None) -> Self:
        """Write the rows to a file or a database, and then the page, as the flags of these names do."""
        check_outputs(out, report, databases=True)
        if is_database(out):
            beside = {f"_{name}": self.details[name] for name in BESIDE if name in self.details}
            self.files += map(Path, write_database(str(out), table, {"": self.table} | beside))
        elif out is not None:
            write_forecast(self, Path(out))
        if report is not None:
            self.files.append(self.plot().write(report))
        return self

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


class Backtest(Forecast):
    """What `paxcast.backtest` gives: a `Forecast` whose `table` also has each `actual` count.

    Attributes:
        scores: The errors, as tables by name: `overall`, which is the leaderboard, then by `step`, `station` and so on.
    """
