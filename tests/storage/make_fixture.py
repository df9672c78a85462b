"""Writes the model file that later releases must still open, with its data and its forecast.

Once a release has shipped, keep its files as they are, and run this only for a new format.
"""

from pathlib import Path

import polars as pl

import paxcast
from paxcast.simulate import simulate_city
from paxcast.storage.archive import FORMAT

folder = Path(__file__).parent / f"format-{FORMAT}"
folder.mkdir(exist_ok=True)
city = simulate_city(days=15, stations=12, daily_entries=2000, slot_minutes=60)
names = sorted(city.flows["station"].unique())[:3]
flows = city.flows.filter(pl.col("station").is_in(names), pl.col("time") < pl.datetime(2025, 3, 17, 9))
history, later = (flows.filter((pl.col("time") < pl.datetime(2025, 3, 17, 3)) == early) for early in (True, False))
paxcast.fit(history, 6, out=folder / "model.paxcast", country="US")
later.write_csv(folder / "later.csv", datetime_format="%F %T")
rows = paxcast.forecast(folder / "later.csv", model=folder / "model.paxcast").table
rows.select("station", "direction", "time", "mean", "lower", "upper").write_csv(
    folder / "forecast.csv", datetime_format="%F %T", float_precision=2
)
