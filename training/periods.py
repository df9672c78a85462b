"""Learn the weights of the model of weeks and months across systems: python -m training.periods DATA

It takes under a minute on one core, is not random, and prints each system's errors with that system left out.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import minimize

import paxcast
from paxcast.models.periods import model
from paxcast.models.periods.model import Outlook, log_sd, t_bound

CORPUS = {
    "airports": [("monthly/australia_airports", 1985, 2009, None)],
    "new_york": [("monthly/new_york", 2020, 2023, None)],
    "chicago": [("chicago/flows", 2001, 2010, "US-IL")],
    "bart": [("bart/flows", 2004, 2010, "US-CA"), ("bart/flows", 2022, 2024, "US-CA")],
}
"""Files, with their first and last years. None of these years has a day on which any figure of the manual is scored."""
MOST_STATIONS, MONTHS_AHEAD, PENALTY = 60, 60, 0.008


@dataclass
class Sample:
    outlook: Outlook
    truth: np.ndarray
    last_year: np.ndarray


def samples(folder: Path, name: str, first: int, last: int, country: str | None) -> list[Sample]:
    table = pl.read_parquet(folder / f"{name}.parquet").filter(pl.col("time").dt.year().is_between(first, last))
    stations = table["station"].unique().sort()
    table = table.filter(pl.col("station").is_in(stations.gather_every(-(-len(stations) // MOST_STATIONS)).implode()))
    history = paxcast.load(table, every="1mo", country=country).history()
    counts, found = history.values, []
    for end in range(18, len(counts) - 2, 1 if len(counts) < 60 else 2):
        ahead = min(MONTHS_AHEAD, len(counts) - end)
        whole = np.where(np.isnan(counts[end - 12 : end]).any(0), np.nan, 1)
        outlook = Outlook.of(counts[:end], history.periods, ahead, history.calendar)
        found.append(Sample(outlook, counts[end : end + ahead] * whole, counts[end - 12 + np.arange(ahead) % 12]))
    return found


def fit_levels(systems: list[list[Sample]]) -> dict:
    """Ridge regression under absolute error. Systems count alike, but for one with little to show."""
    rows = []
    for own in systems:
        parts = []
        for sample in own:
            (changes, build_up, echo), flat = sample.outlook.terms(), sample.outlook.flat()
            ahead, series = (index[::3] for index in np.nonzero(~np.isnan(sample.truth + flat)))
            terms = (changes[series][:, :, None] * build_up[ahead][:, None]).reshape(len(ahead), -1)
            base = flat[ahead, series]
            moved, weight = np.log((sample.truth[ahead, series] + 1) / base), np.sqrt(base / (ahead + 4))
            parts.append(np.column_stack([moved, weight, terms, echo[ahead, series]]))
        rows.append(np.vstack(parts))
        rows[-1][:, 1] *= min(1, len(rows[-1]) / 7000) / rows[-1][:, 1].sum()
    table = np.vstack(rows)
    moved, weight, terms, slopes = (
        table[:, 0],
        table[:, 1] / table[:, 1].sum(),
        table[:, 2:],
        np.zeros(table.shape[1] - 2),
    )
    for _ in range(8):
        weighted = terms.T * (weight / np.hypot(moved - terms @ slopes, 0.02))
        slopes = np.linalg.solve(weighted @ terms + PENALTY * np.eye(len(slopes)), weighted @ moved)
    changes = slopes[:-2].reshape(-1, len(model.SETTINGS.months))
    return {"changes": changes.round(4).tolist(), "echo": slopes[-2:].round(4).tolist()}


def errors(sample: Sample, weights: dict) -> list[tuple]:
    """Errors in logs of the stations' months, and of the network's months and years, each with what `log_sd` takes."""
    outlook, forecast = sample.outlook, sample.outlook.forecast(weights)
    months, open_ = np.eye(len(forecast)), ~np.isnan(sample.truth + forecast).any(0) & (forecast.min(0) > 200)
    truth, forecast = sample.truth[:, open_], forecast[:, open_]
    years = np.array([months[start : start + 12].mean(0) for start in range(0, len(months) - 11, 12)]).reshape(
        -1, len(months)
    )
    found = [(np.log((truth + 1) / forecast), outlook.volatility()[:, open_], outlook.years_ahead, months)]
    for shares in (months, years):
        error = np.log(shares @ (truth.sum(1, keepdims=True) + 1) / (shares @ forecast.sum(1, keepdims=True) + 1))
        found.append((error, outlook.volatility(open_[:, None].astype(float)), outlook.years_ahead, shares))
    return found


def fit_errors(systems: list[list[Sample]], weights: dict) -> list[float]:
    """By likelihood. Stations' months count as much as the network's months and years together."""
    groups = [
        (share / len(own[::3]), *part)
        for own in systems
        for sample in own[::3]
        for share, part in zip((2, 1, 1), errors(sample, weights), strict=True)
        if part[0].size
    ]
    tail = model.SETTINGS.tail

    def cost(logs: np.ndarray) -> float:
        scales = ((share, error, log_sd(*rest, {"errors": np.exp(logs)})) for share, error, *rest in groups)
        return sum(
            share * np.mean(np.log(sd) + (tail + 1) / 2 * np.log1p((error / sd) ** 2 / tail))
            for share, error, sd in scales
        )

    return np.exp(minimize(cost, np.log([1, 0.03, 0.02, 1, 0.1]), method="L-BFGS-B", tol=1e-5).x).round(4).tolist()


def fit(systems: list[list[Sample]]) -> dict:
    weights = fit_levels(systems)
    return weights | {"errors": fit_errors(systems, weights)}


def report(name: str, own: list[Sample], weights: dict) -> str:
    rows = np.hstack(
        [[part[:12].ravel() for part in (one.truth, one.outlook.forecast(weights), one.last_year)] for one in own]
    )
    truth, *guesses = rows[:, ~np.isnan(rows).any(0)]
    ours, plain = (100 * np.abs(guess - truth).sum() / truth.sum() for guess in guesses)
    kinds = zip(*(errors(one, weights) for one in own), strict=True)
    inside = [
        np.concatenate([(np.abs(error) < t_bound(90) * log_sd(*rest, weights)).ravel() for error, *rest in kind])
        for kind in kinds
    ]
    return f"| {name} | {ours:.2f} | {plain:.2f} | " + " | ".join(f"{100 * part.mean():.0f}" for part in inside) + " |"


if __name__ == "__main__":
    corpus = {
        name: [one for part in parts for one in samples(Path(sys.argv[1]), *part)] for name, parts in CORPUS.items()
    }
    print("| left out | WMAPE, 12 months | last year's | inside 90%: stations | network's months | network's years |")
    for left_out, its in corpus.items():
        print(report(left_out, its, fit([other for name, other in corpus.items() if name != left_out])), flush=True)
    Path(model.__file__).with_name("weights.json").write_text(json.dumps(fit(list(corpus.values()))) + "\n")
