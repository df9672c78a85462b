"""What every model of the registry promises."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import paxcast
from paxcast.core.steps import steps_from
from paxcast.forecasting.leaks import check_validation
from paxcast.forecasting.spec import ModelSpec
from paxcast.models.registry import MODELS, make_model
from paxcast.models.settings import settings_of
from paxcast.simulate import simulate_city
from paxcast.storage.cache import dump_fit, load_fit

REACH = 3
QUICK = {"epochs": 1, "units": 8, "rounds": 8, "rehearsals": 1, "updates": 3}
CASES = [(name, job) for name, entry in MODELS.items() for job in ("stations", "od") if getattr(entry, job)]


@pytest.fixture(scope="module")
def small_chronos(tmp_path_factory):
    """Chronos-2's architecture with a few random weights, so that nothing is downloaded."""
    from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model

    patches = {"input_patch_size": 16, "input_patch_stride": 16, "output_patch_size": 16, "max_output_patches": 4}
    forecasting = patches | {
        "context_length": 512,
        "use_reg_token": True,
        "quantiles": [tenth / 10 for tenth in range(1, 10)],
    }
    config = Chronos2CoreConfig(d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2, chronos_config=forecasting)
    folder = tmp_path_factory.mktemp("chronos")
    Chronos2Model(config).save_pretrained(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAXCAST_CHRONOS", str(folder))
        yield


@cache
def city_past(job):
    """Twelve days, with a line that opens on the last but one."""
    city = simulate_city(days=12, stations=12, daily_entries=3000, slot_minutes=60, opening_day=10)
    options = {"stations": city.stations, "links": city.links, "places": city.places, "bus_stops": city.bus_stops}
    return paxcast.load(city.od if job == "od" else city.flows, **options).past


def quick(name, past):
    own = settings_of(make_model(name, past.counts.pairs))
    return ModelSpec(name, {key: value for key, value in QUICK.items() if own.get(key)})


def fitted(name, past, max_steps=REACH):
    return quick(name, past).fit(past, max_steps)


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def case(request):
    name, job = request.param
    if extra := MODELS[name].extra:
        pytest.importorskip(extra[0])
    if name == "chronos-2":
        request.getfixturevalue("small_chronos")
    past = city_past(job)
    clock = past.clock
    # Before the opening, in its first morning, across that night, and on the next day.
    cutoffs = clock.time(np.array([0, 3, clock.slots - 1, clock.slots + 4]) + 10 * clock.slots)
    forecaster, steps = fitted(name, past.until(clock.start_of(10))), steps_from(clock, cutoffs, REACH)
    return forecaster, past, steps, forecaster.model.predict(past.until(cutoffs[-1]), steps)


def test_many_cutoffs_at_once_equal_one_at_a_time(case):
    forecaster, past, steps, together = case
    assert np.nanmean(together) > 1
    for cutoff in np.unique(steps.cutoff):
        rows = steps.cutoff == cutoff
        alone = forecaster.model.predict(past.until(cutoff), steps[rows])
        np.testing.assert_allclose(alone, together[rows], rtol=1e-3, atol=0.01)


def test_an_altered_future_moves_nothing(case):
    forecaster, past, steps, together = case
    cutoff = np.unique(steps.cutoff)[1]

    def altered(counts, unknown_from):
        counts = replace(counts, values=counts.values.copy())
        counts.flat[past.clock.ended(unknown_from) :] *= 1000
        return counts

    other = replace(past, counts=altered(past.counts, cutoff - past.delay))
    other = replace(other, flows=past.flows and altered(past.flows, cutoff))
    other = replace(other, margins=past.margins and altered(past.margins, cutoff - past.delay))
    guesses, early = forecaster.model.predict(other.until(steps.cutoff.max()), steps), steps.cutoff <= cutoff
    np.testing.assert_allclose(guesses[early], together[early], rtol=1e-3, atol=0.01)
    if forecaster.name != "last-week":
        assert not np.allclose(guesses[~early], together[~early], equal_nan=True)


@pytest.mark.parametrize("job", ["stations", "od"])
@pytest.mark.parametrize("name", ["default", "best"])
def test_the_calibration_days_are_not_learned_from(name, job):
    if extra := MODELS[name].extra:
        pytest.importorskip(extra[0])
    check_validation(quick(name, city_past(job)).model(city_past(job)), city_past(job))


def test_a_saved_model_forecasts_the_same(case):
    forecaster, past, steps, together = case
    loaded = load_fit(dump_fit(forecaster.model))
    np.testing.assert_allclose(loaded.predict(past.until(steps.cutoff.max()), steps), together, rtol=1e-5)


def test_one_day_of_history_gives_a_forecast(case):
    forecaster, past, _, _ = case
    past = past.until(past.clock.start_of(1) + past.delay)
    steps = steps_from(past.clock, np.array([past.cutoff]), past.clock.slots)
    mean = fitted(forecaster.name, past, len(steps)).forecast(past, steps, 90).mean
    assert np.isfinite(mean).all()
    if forecaster.name != "chronos-2":
        assert mean.sum() == pytest.approx(np.nansum(past.counts.values[0]), rel=0.4)
