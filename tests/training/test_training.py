"""The corpus holds no test day, and training can be stopped and resumed."""

from datetime import date, timedelta

import numpy as np
import pytest
import toy

torch = pytest.importorskip("torch")

from paxcast.models.learned.examples import joined  # noqa: E402
from training import corpus, train  # noqa: E402
from training.cities import SOURCES, load_source  # noqa: E402
from training.variants import mirrored  # noqa: E402

SCORED = {
    "hangzhou": [("2019-01-21", 9999)],
    "beijing": [("2016-03-28", 9999)],
    "taipei": [("2019-10-14", 21), ("2020-01-31", 28), ("2021-05-10", 28)],
    "shanghai": [("2016-09-12", 14)],
    "chongqing": [("2017-05-22", 21)],
    "manila": [("2013-03-13", 7), ("2013-04-05", 1), ("2013-06-03", 7), ("2013-12-01", 62), ("2014-07-22", 1)],
    "new_york": [("2024-09-01", 122)],
    "bengaluru": [("2025-08-11", 8), ("2025-09-22", 7)],
    "chicago": [("2015-09-07", 364), *((f"{year}-10-01", 457) for year in (2010, 2012, 2014))],
    "bart": [
        *((day, 28) for day in ("2003-06-22", "2011-02-19", "2014-11-22", "2017-03-25", "2018-05-26")),
        *((f"{year}-10-01", 457) for year in (2011, 2014, 2017)),
        ("2014-10-13", 14),
        ("2021-03-01", 42),
    ],
}
"""The first day and the length of every period on which the product's figures are measured."""


def scored_days(city):
    return {date.fromisoformat(first) + timedelta(day) for first, days in SCORED[city] for day in range(days)}


@pytest.mark.parametrize("city", SCORED)
def test_every_scored_day_is_held_back(city):
    held = SOURCES[city].held_back
    assert all(any(first <= day.isoformat() <= last for first, last in held) for day in scored_days(city))


@pytest.mark.parametrize(
    ("city", "width", "days"), [("hangzhou", 30, 20), ("beijing", 30, 20), ("chongqing", 1440, 343)]
)
def test_what_the_corpus_reads_has_no_count_of_those_days(real_data, city, width, days):
    past = load_source(real_data, city, width)
    counted = {past.clock.date(day) for day in np.flatnonzero(~np.isnan(past.counts.values).all((1, 2))).tolist()}
    assert len(counted) == days and not counted & scored_days(city)


def test_a_mirrored_city_keeps_its_weekends():
    past = mirrored(toy.past_of(toy.flows(17, exact=True)))
    flat = np.ptp(past.counts.values[:, :, 0], axis=1) == 0
    assert flat.tolist() == (past.clock.weekday(np.arange(17)) >= 5).tolist()


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    past, part, random = toy.past_of(toy.flows(30)), corpus.Part("toy", 60, 1, 1), np.random.default_rng(0)
    found = [examples for _ in range(4) for examples in corpus.variant_examples(past, part, random)]
    groups = [joined([examples for examples in found if ("seen" in examples) == today]) for today in (True, False)]
    schedule, shares = train.Schedule(steps=6, checkpoint_steps=2), np.array([0.5, 0.5])
    unbroken = train.train(groups, shares, tmp_path / "unbroken.pt", schedule)[0]

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(train.logging, "info", stop)
        train.train(groups, shares, tmp_path / "stopped.pt", schedule)
    assert torch.load(tmp_path / "stopped.pt")["step"] == 2
    resumed = train.train(groups, shares, tmp_path / "stopped.pt", schedule)[0]
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict())
    assert unbroken.head.gates.weight.any()
