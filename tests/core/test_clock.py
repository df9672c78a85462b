from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import MONDAY, flows, on, past_of, scaled

import paxcast
from paxcast.core.clock import DAY, ServiceClock, moment, stamp
from paxcast.core.steps import sample_steps, steps_from


@st.composite
def clocks(draw):
    width = draw(st.sampled_from([15, 30, 60, 120]))
    slots = DAY // width
    weekly = np.zeros((7, slots), bool)
    for weekday in range(7):
        first = draw(st.integers(0, slots - 1))
        weekly[weekday, first : draw(st.integers(first + (weekday == 0), slots))] = True
    return ServiceClock(width, width * draw(st.integers(0, 2)), draw(st.integers(0, 20_000)), weekly)


def served_times(clock, start, count):
    """A walk along the wall clock, one slot at a time."""
    found, time = [], start
    while len(found) < count:
        service = stamp(time - clock.day_starts)
        if clock.weekly[service.weekday(), (service.hour * 60 + service.minute) // clock.width]:
            found.append(time)
        time += clock.width
    return found


@given(clocks(), st.integers(0, 500), st.integers(1, 40))
def test_steps_are_the_served_slots_of_a_plain_walk(clock, slot, horizon):
    cutoff = clock.start_of(0) + slot * clock.width
    walked = served_times(clock, cutoff, horizon + 1)
    assert steps_from(clock, np.array([cutoff]), horizon).time.tolist() == walked[:-1]
    if walked[-1] > cutoff:
        assert (
            steps_from(clock, np.array([cutoff]), timedelta(minutes=walked[-1] - cutoff)).time.tolist() == walked[:-1]
        )


@given(clocks(), st.integers(0, 20_000))
def test_only_slots_that_are_over_have_ended(clock, minute):
    time = clock.start_of(1) + minute
    ended = int(clock.ended(time))
    assert clock.time(ended - 1) + clock.width <= time < clock.time(ended) + clock.width


@given(clocks(), st.integers(1, 30), st.integers(0, 30))
def test_sampled_steps_count_their_own_distance(clock, low, more):
    steps = sample_steps(clock, np.arange(14), (low, low + more), 20, 21 * clock.slots)
    assert (steps.target < 21 * clock.slots).all()
    for cutoff, time, step in zip(steps.cutoff, steps.time, steps.step, strict=True):
        assert served_times(clock, int(cutoff), step)[-1] == time


def times(result):
    return result.table["time"].unique().sort().to_list()


def test_a_gap_is_missing_and_not_closed_up():
    table = scaled(flows(2, names="A", minutes=15, exact=True), pl.col("time") == MONDAY.replace(hour=6), 0)
    day = MONDAY + timedelta(1)
    past = past_of(table.filter(~pl.col("time").is_in([day.replace(hour=8, minute=minute) for minute in (30, 45)])))
    nine = past.clock.position(moment(day.replace(hour=9)))
    assert np.isnan(past.counts.at(nine - np.array([1, 2]))).all()
    assert (
        past.counts.at(np.array([nine - 3]))[0, 0] == table.filter(time=day.replace(hour=8, minute=15))["inflow"].item()
    )


@pytest.mark.parametrize("night_written", [False, True])
def test_steps_skip_the_night(night_written):
    table = scaled(
        flows(3, minutes=15, hours=(0, 24) if night_written else (6, 23)),
        ~pl.col("time").dt.hour().is_between(6, 22),
        0,
    )
    result = paxcast.forecast(table.filter(pl.col("time") < datetime(2024, 4, 3, 22, 30)), 4)
    assert [str(time)[8:16] for time in times(result)] == ["03 22:30", "03 22:45", "04 06:00", "04 06:15"]
    scored = paxcast.backtest(table, 4, start="2024-04-03", model="usual-day").table
    assert scored["time"].dt.hour().is_between(6, 22).all()


def test_omitted_zeros_are_zeros_and_an_absent_day_is_missing():
    table = flows(4, exact=True).filter(~((pl.col("station") == "A") & ((pl.col("time").dt.hour() == 12) | on(2))))
    counts = past_of(table).counts.values[:, :, 0]
    assert (counts[[0, 1, 3], 6] == 0).all()
    assert np.isnan(counts[2]).all()


def test_weekday_only_data_has_no_weekend_steps():
    table = flows(12).filter(pl.col("time").dt.weekday() <= 5)
    assert {time.date().isoformat() for time in times(paxcast.forecast(table, model="usual-day"))} == {"2024-04-15"}
    with pytest.raises(paxcast.OptionError, match="next slot starts at 2024-04-15 06:00"):
        paxcast.forecast(table, "1d")


def test_hours_may_differ_by_weekday():
    table = flows(28).filter((pl.col("time").dt.weekday() < 7) | (pl.col("time").dt.hour() >= 9))
    ahead = times(paxcast.forecast(table, "7d", model="last-week"))
    assert len(ahead) == 6 * 17 + 14
    assert min(time.hour for time in ahead if time.weekday() == 6) == 9


def test_all_night_service_with_entries_alone():
    result = paxcast.forecast(flows(8, hours=(0, 24), exits=False), "1d")
    assert len(times(result)) == 24
    assert result.table["direction"].unique().to_list() == ["inflow"]


def test_flags_override_the_clock():
    past = past_of(flows(8), hours="07:00-20:00", day_starts="05:00")
    assert (past.clock.day_starts, past.clock.minute_of_day[0], past.clock.slots) == (300, 420, 13)


@pytest.mark.parametrize("every", ["30min", "2h", "1d"])
def test_wider_slots_are_plain_sums(every):
    table = flows(4, minutes=15, hours=(5, 23))
    sums = table.group_by("station", pl.col("time").dt.truncate(every.replace("min", "m"))).agg(pl.col("inflow").sum())
    rows = paxcast.backtest(table, 1, start="2024-04-03", every=every, model="usual-day").table.filter(
        direction="inflow"
    )
    both = rows.join(sums, on=["station", "time"])
    assert len(both) == len(sums.filter(pl.col("time") >= datetime(2024, 4, 3)))
    assert (both["actual"] == both["inflow"]).all()


@pytest.mark.parametrize(("start", "hours"), [(datetime(2024, 3, 1), 23), (datetime(2024, 10, 25), 25)])
def test_clock_changes_keep_totals_and_peaks(start, hours):
    zone = "America/New_York"
    stamps = pl.datetime_range(start, start + timedelta(14), "1h", time_zone=zone, closed="left", eager=True)
    table = pl.DataFrame({"station": "A", "time": stamps}).with_columns(
        inflow=50 + 500 * (pl.col("time").dt.hour() == 8)
    )
    for data in (table.with_columns(pl.col("time").dt.convert_time_zone("UTC")), table):
        assert np.nansum(past_of(data, timezone=zone).counts.values) == table["inflow"].sum()
    rows = paxcast.backtest(table, "1d", start=start + timedelta(7), timezone=zone).table
    assert len(rows.filter(on((start + timedelta(9)).date()))) == min(hours, 24)
    assert set(rows.filter(pl.col("mean") > 300)["time"].dt.hour()) == {8}


def test_a_repeated_hour_on_the_wall_clock_is_added_up():
    table = flows(3, names="A", hours=(0, 24), start=datetime(2024, 11, 2), exact=True)
    twice = pl.concat(
        [table, table.filter(time=datetime(2024, 11, 3, 1)).with_columns(inflow=7, outflow=7)], how="vertical_relaxed"
    )
    assert np.nansum(past_of(twice).counts.values) == np.nansum(past_of(table).counts.values) + 14


def test_hours_start_on_the_local_hour_in_a_half_hour_zone():
    table = flows(8)
    utc = table.with_columns(pl.col("time").dt.replace_time_zone("Asia/Kolkata").dt.convert_time_zone(str(UTC)))
    assert paxcast.forecast(utc, 3, timezone="Asia/Kolkata").table.equals(paxcast.forecast(table, 3).table)


@pytest.mark.parametrize("minutes", [15, 60])
def test_a_half_counted_last_slot_is_no_collapse(minutes):
    noon = datetime(2024, 4, 11, 12)
    table = flows(11, minutes=minutes).filter(pl.col("time") <= noon)
    cut = scaled(table, pl.col("time") == noon, 0.5) if minutes == 60 else table
    result = paxcast.forecast(cut, 2, every="1h")
    assert times(result)[0] == noon
    assert result.table.filter(station="C")["mean"].to_list() == pytest.approx([300] * 4, rel=0.12)
