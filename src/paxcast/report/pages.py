"""The page of any result."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from paxcast.core.result import Result
from paxcast.report import unusual
from paxcast.report.annual import annual_findings, annual_page
from paxcast.report.backtest import backtest_findings, backtest_page
from paxcast.report.figures import key_figures
from paxcast.report.grids import Ahead
from paxcast.report.loads import loads_section
from paxcast.report.maps import NO_MAP
from paxcast.report.odd_days import odd_day_sections
from paxcast.report.openings import opening_sections
from paxcast.report.page import Finding, Page
from paxcast.report.pairs import matrix_section, pair_section
from paxcast.report.periods import period_findings, period_page
from paxcast.report.planning import planning_findings, planning_sections
from paxcast.report.stations import overview_sections, station_section
from paxcast.report.summary import headline

_SUBJECTS = {"stations": "Station", "od": "Origin-destination", "annual": "Annual"}


def write_report(result: Result, path: str | Path, title: str | None = None, simulated: bool = False) -> None:
    result.files.append(page_of(result, title, simulated).write(path))


def page_of(result: Result, title: str | None = None, simulated: bool = False) -> Page:
    result = replace(result, past=result.past.square()) if result.past and result.past.counts.held else result
    title = title or f"{_SUBJECTS[result.job]} {'backtest' if result.scores else 'forecast'}"
    result = result.counted or result
    make = annual_page if result.job == "annual" else backtest_page if result.scores else _forecast_page
    make = period_page if result.history else make
    page = make(result.base, title, headline(result)) if len(result.table) else Page(title, "It has no rows.", [])
    page.sections[1:1], page.findings[:0] = planning_sections(result), planning_findings(result)
    return replace(page, notes=list(dict.fromkeys([*result.notes, *page.notes])), simulated=simulated)


def findings_of(result: Result) -> list[Finding]:
    """What the page says first, in words."""
    result = result.counted or result
    if result.table.is_empty():
        return []
    if result.job == "annual":
        return annual_findings(result)
    find = period_findings if result.history else backtest_findings if result.scores else unusual.findings
    return planning_findings(result) + find(result.base)


def _forecast_page(result: Result, title: str, subtitle: str) -> Page:
    # The bounds of pairs do not add up to a station's.
    ahead = Ahead.of(result, [*unusual.COLUMNS, *(() if result.job == "od" else ("median", "lower", "upper"))])
    findings = unusual.findings_ahead(ahead)
    news = next((finding.choose for finding in findings if "station" in (finding.choose or ())), {})
    overview = overview_sections(ahead)
    if result.job == "od":
        sections = [matrix_section(ahead), pair_section(ahead, result.table)]
    else:
        sections = [station_section(ahead, news)]
    sections += [*loads_section(ahead), *overview, *opening_sections(ahead)]
    sections += odd_day_sections(result.details, ahead.past)
    notes = [NO_MAP] * (len(overview) == 1)
    return Page(title, subtitle, sections, findings, key_figures(ahead), notes, lead="What is unusual ahead")
