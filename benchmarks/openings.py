"""Chicago's four openings, before each opened and week by week: openings.py DATA

The priors of level and ramp-up come from these same openings, so each is scored with priors from the other three.
"""

from __future__ import annotations

import sys
from datetime import datetime, time, timedelta
from pathlib import Path
from statistics import geometric_mean

import polars as pl

import paxcast
from paxcast.forecasting.metrics import METRICS
from paxcast.models.new_stations.settings import SETTINGS


def first_week_share(flows: pl.DataFrame, station: str, opened: datetime) -> float:
    """The station's share of the network in its first week, over that in the year from half a year on."""
    share = flows.with_columns(share=pl.col("inflow") / pl.col("inflow").mean().over("time")).filter(station=station)
    age = (pl.col("time") - opened).dt.total_days()
    return share.filter(age.is_between(0, 6))["share"].mean() / share.filter(age.is_between(180, 544))["share"].mean()


def mature_share(flows: pl.DataFrame, station: str, opened: datetime, context: dict) -> float:
    """The station's mean workday in the year from half a year on, over what the stations like it had."""
    SETTINGS.mature_share = 1
    before = flows.filter(pl.col("time").is_between(opened - timedelta(365), opened, "left"))
    new = paxcast.forecast(before, 1, model="usual-day", **context).details["new_stations"].filter(station=station)
    age = (pl.col("time") - opened).dt.total_days()
    mature = flows.filter(age.is_between(180, 544), pl.col("time").dt.weekday() < 6, station=station)
    return mature["inflow"].mean() / new["expected_daily"].item()


def main(folder: Path) -> None:
    flows, stations = pl.read_parquet(folder / "flows.parquet"), folder / "stations.csv"
    listed = pl.read_csv(stations, schema_overrides={"station": pl.String, "opened": pl.Date}).drop_nulls("opened")
    openings = {row["station"]: datetime.combine(row["opened"], time()) for row in listed.sort("opened").to_dicts()}
    shares = {station: first_week_share(flows, station, opened) for station, opened in openings.items()}
    print("first week over mature level:", {station: round(share, 2) for station, share in shares.items()})
    context = {"country": "US-IL", "stations": stations, "bus_stops": folder / "bus_stops.csv"}
    levels = {station: mature_share(flows, station, opened, context) for station, opened in openings.items()}
    print("mature level over like stations':", {station: round(level, 2) for station, level in levels.items()})
    for station, opened in openings.items():
        SETTINGS.mature_share = geometric_mean(level for other, level in levels.items() if other != station) ** 0.5
        SETTINGS.ramp_start = (sum(shares.values()) - shares[station]) / (len(shares) - 1)
        # Four years hold the earlier openings that there are to learn from, and keep the fits short.
        data = flows.filter(pl.col("time") > opened - timedelta(4 * 365))
        test = paxcast.backtest(
            data, "28d", start=opened, end=opened + timedelta(28), stride="7d", only=station, **context
        )
        rows = test.table.with_columns(week=(pl.col("time") - opened).dt.total_days() // 7 + 1)
        measures = {name: METRICS[name].round(0) for name in ("wmape", "coverage")}
        before = rows.filter(cutoff=opened).select(**measures).row(0)
        weekly = rows.filter(pl.col("step") <= 7).group_by("week").agg(**measures).sort("week")
        print(
            station,
            opened.date(),
            "before opening (WMAPE, inside):",
            before,
            "by week:",
            weekly.drop("week").rows(),
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "chicago")
