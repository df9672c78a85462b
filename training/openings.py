"""python -m training.openings DATA: learns a new station's level, its spread and its ramp-up from real openings.

It takes about a minute on one core, learns from no day of a test period, and prints each city's errors with that city
left out. With --leave-out CITY --out FILE it writes priors that have not seen the city.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import minimize, minimize_scalar

from paxcast.core.network import Network
from paxcast.models.arrays import median, normal_bound, zeroed
from paxcast.models.new_stations.analogues import find_analogues
from paxcast.models.new_stations.priors import FILE, OpeningPriors
from paxcast.models.new_stations.ramp import ramp
from training.cities import SOURCES

CITIES = ("bart", "britain", "chicago", "taipei")
TRIED = ("growth", "together", "like", "remoteness", "new_line")
AGES = (14, 28, 56, 91, 182, 365, 548, 730, 1100)
"""Daily counts are summed between these days after an opening."""
NEAREST, RIDGE = 120, 0.01
"""A national railway's analogues are its nearest stations."""
TRAIN_RATIOS = {
    ("bart", "2014-11-22"): 0.1,  # the airport's cable-drawn people mover
    ("bart", "2018-05-26"): 0.3,  # diesel units
    ("chicago", "2012-04-30"): 0.3,  # two-car trains
    ("taipei", "1997-03-28"): 4,  # the first heavy line, beside a light one
    ("taipei", "2004-09-29"): 0.5,  # a three-car shuttle
    ("taipei", "2009-07-04"): 0.25,  # rubber-tyred light metro
    ("taipei", "2020-01-31"): 0.35,  # light metro
}
"""The size of a new line's trains over that of the old lines', where it is not about 1. Model-labelled, and rough."""
START, END, STATION = pl.col("start"), pl.col("end"), pl.col("station")


def read_periods(data: Path, city: str) -> pl.DataFrame:
    """station, start, end and riders, by day where there are days and else by year, without the test periods."""
    if city == "britain":
        years = pl.read_parquet(data / city / "yearly.parquet").filter(~pl.col("year").is_in([2020, 2021]))
        table = years.select(station="hub", start=pl.date("year", 4, 1), riders="passengers")
        return table.with_columns(end=START.dt.offset_by("1y")).filter(pl.col("riders") > 0)
    flows = pl.read_parquet(data / city / "flows.parquet")
    table = flows.group_by("station", start=pl.col("time").dt.date()).agg(riders=pl.coalesce("inflow", "outflow").sum())
    table = table.with_columns(end=START + timedelta(1))
    if (data / city / "yearly.parquet").exists():
        years = pl.read_parquet(data / city / "yearly.parquet")
        years = years.select("station", start=pl.col("time").dt.date(), riders="inflow")
        years = years.filter(~START.is_in(table["start"].unique().implode())).with_columns(end=START.dt.offset_by("1y"))
        table = pl.concat([table, years], how="vertical_relaxed")
    for first, last in SOURCES[city].held_back:
        table = table.filter((date.fromisoformat(first) >= END) | (date.fromisoformat(last) < START))
    return table.filter(pl.col("riders") > 0)


def openings(data: Path, city: str) -> Iterator[pl.DataFrame]:
    """For each opening, a row for each new station and span of its age."""
    stations = pl.read_csv(data / city / "stations.csv", schema_overrides={"station": pl.String, "opened": pl.Date})
    links = pl.read_csv(path, infer_schema=False) if (path := data / city / "links.csv").exists() else None
    periods = read_periods(data, city).join(stations.select("station", "opened"), on="station")
    periods = periods.filter(pl.col("opened").is_null() | (pl.col("opened") < END))
    periods = periods.with_columns(daily=pl.col("riders") / (END - pl.max_horizontal(START, "opened")).dt.total_days())
    together = ["opened", "region"] if city == "britain" else ["opened"]
    for (day, *region), new in (
        stations.drop_nulls(["opened", "lat"]).sort(together).group_by(together, maintain_order=True)
    ):
        before = periods.filter(day >= END)
        before = before.filter(END.max() - timedelta(365) < END).group_by("station").agg(size=pl.mean("daily"))
        old = stations.join(before, on="station", maintain_order="left")
        if city == "britain":
            apart = (pl.col("lat") - new["lat"].mean()) ** 2 + (0.6 * (pl.col("lon") - new["lon"].mean())) ** 2
            old = old.drop_nulls("lat").sort(apart).head(NEAREST)
        if len(old) < 10:
            continue
        both = pl.concat([old, new], how="diagonal")
        within = pl.all_horizontal(pl.col("from_station", "to_station").is_in(both["station"].implode()))
        network = Network(both, None if links is None else links.filter(within))
        places, sizes = (np.arange(len(old)), np.arange(len(old), len(both))), old["size"].to_numpy()
        found = find_analogues(network, *places, np.column_stack([sizes, sizes]), np.ones((len(new), len(old))))
        like = np.array([one.size for one in found])
        sites = new.select("station").with_columns(
            **site_terms(network, *places, like),
            expected=like * np.median(sizes),
            own_log_sd=np.array([one.log_sd for one in found]),
            trains=pl.lit(None if city == "britain" else TRAIN_RATIOS.get((city, str(day)), 1), pl.Float64),
        )
        spans = _spans(periods, day, old, new, city).join(sites, on="station")
        yield spans.with_columns(
            city=pl.lit(city),
            opening=pl.lit(f"{city} {day} {region}"),
            level=(pl.col("daily") / pl.col("expected")).log(),
        )


def site_terms(network: Network, old: np.ndarray, new: np.ndarray, like: np.ndarray) -> dict[str, np.ndarray]:
    """By new station: what was tried as an input to its level. `like` is that of its analogues."""
    opened, apart = network.epoch_days("opened")[new], network.metres + np.diag(np.full(len(network), np.nan))
    together = (np.abs(opened[:, None] - opened) < 365).sum(1)
    nearest = np.fmin.reduce(apart[:, old], 1)
    on_old_line = pl.col("station").is_in(network.stations["station"].gather(old).implode()).mean().over("line")
    lines = network.lines.with_columns(old=on_old_line)
    established = np.zeros(len(network))
    np.maximum.at(established, network.index(lines["station"]), lines["old"].to_numpy())
    established[~np.isin(np.arange(len(network)), network.index(lines["station"]))] = 1
    return {
        "growth": np.log1p(together / len(old)),
        "together": np.log(np.maximum(together, 1)),
        "like": np.log(like),
        "remoteness": zeroed(np.log(np.clip(nearest[new] / median(nearest[old]), 0.3, 5))),
        "new_line": 1 - established[new],
    }


def _spans(periods: pl.DataFrame, day: date, old: pl.DataFrame, new: pl.DataFrame, city: str) -> pl.DataFrame:
    """Riders a day, with the change at the old stations since the opening taken out."""
    # Britain's dates give only the year, so its first year is partial and the opening is put in the middle of it.
    day += timedelta(182 * (city == "britain"))
    later = periods.filter(day < END, day + timedelta(AGES[-1]) > START, (day < START) | (city != "britain"))
    change = later.join(old, on="station").group_by("start").agg(change=pl.sum("daily") / pl.sum("size"))
    later = later.join(new, on="station", how="semi").join(change, on="start").filter(pl.col("change") > 0.1)
    later = later.with_columns(first=(START - day).dt.total_days().clip(0), last=(END - day).dt.total_days())
    span = pl.Series(AGES).search_sorted(later["first"], "right").alias("span")
    spans = later.group_by("station", span).agg(
        pl.min("first"),
        (pl.col("last") - pl.col("first") == 1).all().alias("by_day"),
        pl.max("last"),
        daily=pl.sum("daily") / pl.sum("change"),
    )
    return spans.filter(pl.col("last") - pl.col("first") >= 7).sort("station", "span")


def weights(rows: pl.DataFrame) -> np.ndarray:
    """Cities count alike, since a new city is the test. Within one, an opening counts by the root of its stations."""
    opening = STATION.n_unique().over("opening").sqrt() / pl.len().over("opening")
    weight = opening / opening.sum().over("city")
    return rows.select(weight / weight.sum()).to_series().to_numpy()


def log_ramp(rows: pl.DataFrame, start: float) -> np.ndarray:
    """Of its mean over each row's span."""
    ages = np.linspace(rows["first"].to_numpy(), rows["last"].to_numpy(), 9)
    return np.log(ramp((ages[1:] + ages[:-1]) / 2, start).mean(0))


def ramp_error(rows: pl.DataFrame, start: float) -> float:
    """The mean absolute error in logs, with each station at its own level."""
    left = rows.with_columns(left=pl.col("level") - log_ramp(rows, start))
    left = left.select(pl.col("left") - pl.mean("left").over("city", "station"))
    return float(weights(rows) @ np.abs(left.to_series().to_numpy()))


def mature(rows: pl.DataFrame, start: float) -> pl.DataFrame:
    """A row for each station, whose `level` is the mature one."""
    rows = rows.with_columns(level=pl.col("level") - log_ramp(rows, start)).filter(pl.col("last") > 182)
    return rows.group_by("city", "station", maintain_order=True).agg(pl.median("level"), pl.exclude("level").first())


def regress(sites: pl.DataFrame, *terms: pl.Expr | str) -> np.ndarray:
    """A robust ridge regression of `level`. The first weight is the constant, which is not shrunk."""
    x, y, weight = design(sites, *terms), sites["level"].to_numpy(), weights(sites)
    return minimize(lambda w: weight @ np.hypot(y - x @ w, 0.3) + RIDGE * w[1:] @ w[1:], np.zeros(x.shape[1])).x


def design(sites: pl.DataFrame, *terms: pl.Expr | str) -> np.ndarray:
    return sites.select(pl.repeat(1.0, pl.len()), *terms).to_numpy()


def fit_level(rows: pl.DataFrame) -> OpeningPriors:
    """All but the spreads."""
    start = float(minimize_scalar(lambda start: ramp_error(rows, start), bounds=(0.1, 1.5)).x)
    sites = mature(rows, start)
    (level,) = regress(sites)
    by_trains = regress(sites.drop_nulls("trains"), pl.col("trains").log()) - [level, 0]
    return OpeningPriors(float(np.exp(level)), by_trains.tolist(), [0, 1], start, 0, len(sites))


def misses(rows: pl.DataFrame, priors: OpeningPriors, with_trains: bool = False) -> pl.DataFrame:
    """A row for each station, with the `miss` in the log of its mature level."""
    sites = mature(rows, priors.ramp_start)
    trains = sites["trains"].to_numpy() if with_trains else np.full(len(sites), np.nan)
    return sites.with_columns(miss=pl.col("level") - np.log(priors.share(trains)))


def each_left_out(rows: pl.DataFrame) -> list[tuple[pl.DataFrame, pl.DataFrame]]:
    """Each city's rows, with those of the others."""
    return [(own, rows.filter(pl.col("city") != city)) for (city,), own in rows.group_by("city", maintain_order=True)]


def fit(rows: pl.DataFrame) -> OpeningPriors:
    """The spread is that of the cities left out, by the interval score at 90%."""
    priors, unseen = fit_level(rows), pl.concat(misses(own, fit_level(rest)) for own, rest in each_left_out(rows))
    miss, own, weight = np.abs(unseen["miss"].to_numpy()), unseen["own_log_sd"].to_numpy(), weights(unseen)

    def score(parts: np.ndarray) -> float:
        width = normal_bound(90) * np.hypot(parts[0], parts[1] * own)
        return float(weight @ (width + 10 * (miss - width).clip(0)))

    log_sd = np.abs(minimize(score, [0.4, 0.6], method="Nelder-Mead").x).tolist()
    # A year that holds only an opening's first days may count its free rides, and test taps before it.
    early = rows.filter("by_day", pl.col("last") <= 91).join(
        misses(rows, priors), on=["city", "station"], suffix="_mature"
    )
    gap = (early["level"] - early["level_mature"]).to_numpy() - log_ramp(early, priors.ramp_start)
    return replace(priors, log_sd=log_sd, ramp_log_sd=float(np.sqrt(weights(early) @ gap**2)))


def report(rows: pl.DataFrame) -> pl.DataFrame:
    """By city left out: mean absolute errors in logs, and the percent of stations inside the 90% interval."""
    found = []
    for own, rest in each_left_out(rows):
        priors = fit(rest)
        sites, others = misses(own, priors), mature(rest, priors.ramp_start)
        errors = {"level": sites["miss"], "with trains": misses(own, priors, with_trains=True)["miss"]}
        errors |= {f"with {term}": sites["level"] - design(sites, term) @ regress(others, term) for term in TRIED}
        inside = np.abs(sites["miss"].to_numpy()) < normal_bound(90) * priors.mature_log_sd(
            sites["own_log_sd"].to_numpy()
        )
        row = {"left out": own["city"][0], "stations": len(sites), "inside": 100 * inside.mean()}
        row |= {name: weights(sites) @ miss.abs().to_numpy() for name, miss in errors.items()}
        found.append(row | {"ramp": ramp_error(own, priors.ramp_start), "no ramp": ramp_error(own, 1)})
    return pl.DataFrame(found)


def main() -> None:
    parser = argparse.ArgumentParser("python -m training.openings", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds a folder for each city")
    parser.add_argument("--leave-out", choices=CITIES)
    parser.add_argument("--out", type=Path, help="by default, the package's own file")
    given = parser.parse_args()
    if given.leave_out and given.out is None:
        parser.error("--leave-out needs --out, so that the shipped priors stay.")
    rows = pl.concat(part for city in CITIES if city != given.leave_out for part in openings(given.data, city))
    print(report(rows).write_csv(float_precision=2))
    rounded = json.loads(json.dumps(asdict(fit(rows))), parse_float=lambda text: round(float(text), 3))
    (given.out or FILE).write_text(json.dumps(rounded, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
