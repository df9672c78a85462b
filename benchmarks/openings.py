"""Bengaluru's Yellow Line as OD, forecast on the eve of its opening: python benchmarks/openings.py DATA

The second run is told each station's true level, as `expected_daily`, which leaves the error of the gravity model.
"""

from __future__ import annotations

import sys
from datetime import datetime
from pathlib import Path

import polars as pl

import paxcast
from paxcast.models.new_stations.priors import opening_priors

OPENS, ENDS, INTERCHANGE = datetime(2025, 8, 11), datetime(2025, 8, 15), "Rashtreeya Vidyalaya Road"


def score(folder: Path, od: pl.DataFrame, stations: pl.DataFrame) -> str:
    context = {"stations": stations, "links": folder / "links.csv", "country": "IN-KA", "stamp": "exit"}
    context |= {"places": folder / "places.parquet", "bus_stops": folder / "bus_stops.txt"}
    result = paxcast.forecast(od.filter(pl.col("time") < OPENS), "5d", **context)
    new = stations.drop_nulls("opened")["station"].to_list()
    leaves, ends = (pl.col(end).is_in(new) for end in ("origin", "destination"))
    # Whoever rides between the new line and the rest changes at its one interchange.
    changes = (leaves != ends) & pl.all_horizontal(pl.col("origin", "destination") != INTERCHANGE)
    day, trips = pl.col("time").dt.date().alias("day"), pl.col("trips")
    true = od.group_by(day).agg(within=trips.filter(leaves & ends).sum(), transfers=trips.filter(changes).sum())
    within = result.table.filter(leaves & ends).group_by(day).agg(within_forecast=pl.sum("mean"))
    transfers = result.details["transfers"].filter(station=INTERCHANGE)
    transfers = transfers.group_by(day).agg(transfers_forecast=pl.sum("transfers"))
    table = true.join(within, on="day").join(transfers, on="day").filter(pl.col("day").is_between(OPENS, ENDS, "left"))
    off = {f"{name}_off_%": 100 * (pl.col(f"{name}_forecast") / pl.col(name) - 1) for name in ("within", "transfers")}
    return table.sort("day").with_columns(**off).write_csv(float_precision=0)


def main(folder: Path) -> None:
    od, stations = pl.read_parquet(folder / "od_by_exit_time.parquet"), pl.read_csv(folder / "stations.csv")
    print(score(folder, od, stations), flush=True)
    first_days = od.filter(pl.col("time").is_between(OPENS, ENDS, "left")).group_by(station="origin")
    levels = first_days.agg(expected_daily=pl.sum("trips") / (ENDS - OPENS).days / opening_priors().ramp_start)
    print(score(folder, od, stations.join(levels.cast({"station": pl.String}), on="station")))


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "bengaluru")
