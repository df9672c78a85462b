from datetime import datetime

import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def steady():
    """Makes hourly counts, 06:00 to 22:00 from Monday 3 March 2025, that are the same every day."""

    def counts(stations=("A", "B", "C", "D", "E"), days=21):
        times = pl.DataFrame({"time": np.datetime64(datetime(2025, 3, 3), "us") + np.arange(24 * days).astype("m8[h]")})
        table = pl.DataFrame({"station": stations}).with_row_index("rank").join(times, how="cross")
        hour = pl.col("time").dt.hour().cast(pl.Int64)
        level = (400 + 100 * pl.col("rank") + 300 * hour.is_in([8, 18])) * hour.is_between(6, 21)
        return table.select("station", "time", inflow=level, outflow=level // 2)

    return counts
