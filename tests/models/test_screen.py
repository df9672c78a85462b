"""The screen: what it finds, and that it never reads ahead."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from toy import MONDAY, flows, on, past_of, scaled

import paxcast
from paxcast.core.steps import steps_from
from paxcast.forecasting.calibrated import CalibratedModel
from paxcast.models.screen import causal_batches, screened
from paxcast.models.screen.references import rows_before, running_median, running_record

STATION, HOUR = pl.col("station"), pl.col("time").dt.hour()
TABLES = arrays(np.float32, st.tuples(st.integers(0, 80), st.just(2)), elements=st.sampled_from([np.nan, *range(9)]))


def at(day, hour=0):
    return MONDAY + timedelta(day, hours=hour)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(TABLES, st.sampled_from([0, 7]))
def test_running_statistics_agree_with_plain_loops(values, first_days):
    before = rows_before(len(values), first_days)
    medians, records = running_median(values, before)[0], running_record(values, before)
    for row, series in np.ndindex(medians.shape):
        earlier = values[: before[row], series]
        last = sorted(earlier[~np.isnan(earlier)][-5:])
        np.testing.assert_equal(medians[row, series], last[(len(last) - 1) // 2] if last else np.nan)
        assert records[row, series] == sorted([0, 0, *np.nan_to_num(earlier[-64:])])[-2]


@pytest.fixture(scope="module")
def spoiled():
    table = flows(35, names="ABCDE")
    for where, factor in [
        ((STATION == "A") & (pl.col("time") == at(2, 9)), 5000),
        ((STATION == "B") & on(15), 30),
        ((STATION == "D") & pl.col("time").is_between(at(8), at(12)), 20),
        (on(17), 0),
        ((STATION == "C") & on(21) & HOUR.is_between(10, 12), 0),
        ((STATION == "D") & on(23), 0.4),
        ((STATION == "E") & (pl.col("time") > at(28)), 2.5),
    ]:
        table = scaled(table, where, factor)
    return table.filter(~((STATION == "A") & (pl.col("time") >= at(34, 20))))


def test_each_kind_of_accident_is_told_apart(spoiled):
    result = paxcast.forecast(spoiled, model="usual-day")
    found = result.details["screen"].group_by("station", "kind").agg(pl.min("start")).sort("start")
    assert found.rows() == [
        ("A", "glitch", at(2, 9)),
        ("D", "one-off day", at(8, 6)),
        ("B", "one-off day", at(15, 6)),
        (None, "shutdown", at(17, 6)),
        ("C", "outage", at(21, 10)),
        ("D", "odd day", at(23, 6)),
        ("E", "lasting shift", at(28, 6)),
        ("A", "no counts", at(34, 20)),
    ]
    assert paxcast.explore(spoiled, widths=False).tables["screen"].equals(result.details["screen"].drop("current"))
    assert result.details["screen"].filter("current", pl.col("kind") != "lasting shift")["station"].to_list() == ["A"]
    notes = " ".join(result.notes)
    assert "one-off day at B on 2024-04-16" in notes and "A has sent nothing for 3 hours" in notes


def test_a_clean_history_is_left_whole():
    past = past_of(flows(35, minutes=15))
    assert screened(past).counts.values is past.counts.values


def test_counts_that_are_corrected_in_place_are_screened_again():
    past = past_of(flows(14))
    assert not np.isnan(screened(past).counts.values).any()
    past.counts.values[9, 3, 0] = 1e6
    assert np.argwhere(np.isnan(screened(past).counts.values)).tolist() == [[9, 3, 0]]


def test_a_listed_crowd_is_no_accident():
    table = scaled(flows(21), (STATION == "A") & (pl.col("time") == at(15, 21)), 60)
    events = pl.DataFrame({"station": ["A"], "start": at(15, 19), "end": at(15, 21)})
    assert paxcast.explore(table, widths=False).tables["screen"]["kind"].to_list() == ["glitch"]
    assert paxcast.explore(table, widths=False, events=events).tables["screen"].is_empty()


class Echo(paxcast.Model):
    """The last count before each cutoff, which shows whatever the screen did to it."""

    def fit(self, past, max_steps):
        pass

    def predict(self, past, steps):
        return np.nan_to_num(past.counts.at(past.clock.ended(steps.cutoff - past.delay) - 1), nan=0.5)


@pytest.mark.parametrize("job", ["stations", "od"])
def test_many_cutoffs_at_once_equal_one_at_a_time(spoiled, job):
    if job == "od":
        trips = spoiled.select("time", origin="station", trips="inflow")
        spoiled = trips.join(pl.DataFrame({"destination": list("ABCDE")}), how="cross")
    past = past_of(spoiled)
    days = np.array([2, 3, 10, 11, 12, 13, 15, 16, 17, 18, 21, 28, 29, 34])
    cutoffs = past.clock.time((days[:, None] * past.clock.slots + [0, 4, 6, 16]).ravel())
    steps, model = steps_from(past.clock, cutoffs, 2), CalibratedModel.fit("echo", past.until(cutoffs[0]), 2, Echo())
    assert 3 < len(causal_batches(screened(past), steps)) < len(cutoffs) / 2
    together = model.forecast(past, steps, 90)
    for cutoff in cutoffs:
        rows = steps.cutoff == cutoff
        for name, alone in vars(model.forecast(past.until(cutoff), steps[rows], 90)).items():
            np.testing.assert_allclose(alone, getattr(together, name)[rows], rtol=1e-5, err_msg=name)
