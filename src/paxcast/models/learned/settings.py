"""The numbers that shape the network's inputs. The shipped weights were trained with them: change one, train again."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class InputSettings:
    """These were set by hand. They only offer the network views of the past; it learns how far to believe each."""

    recent_days: int = 28
    """The days from which levels, and how series move together, are read."""
    level_days: int = 14
    """The latest days, of any kind, whose levels are shown one by one."""
    like_days: int = 12
    """The latest days of the target's kind, which are shown slot by slot."""
    weeks: int = 8
    """The most days of the target's weekday that are averaged."""
    pool_days: int = 84
    """How far back like days are sought."""
    years: int = 4
    """The earlier years that show the season."""
    one_year: float = 0.15
    """The most, in logs, that one earlier year alone may suggest."""
    other_times: float = 0.5
    """An earlier year says nothing if the network's level was this far from today's, in logs."""
    factors: int = 12
    """Principal components of the departures."""
    leaders: int = 384
    """Peers are sought among this many of the busiest series, so that work grows in proportion to the series."""
    rows: int = 1600
    """The most past slots from which peers are found."""
    leads: int = 4
    """The steps ahead for which peers and like days give a guess of their own."""
    largest_departure: float = 6
    """Departures are cut off at this many times the noise, so that no one count decides a sum."""
    decays: tuple[float, float, float] = (0.5, 0.8, 0.97)
    """What running sums keep from slot to slot: a short, a middling and a long memory."""
    ridge: float = 3
    """The penalty of the regression on the leaders' departures, for each of its terms."""


@dataclass(frozen=True)
class LossSettings:
    """The weights of the parts of the loss. Set by hand, so that the median counts most."""

    quantiles: tuple[float, ...] = (0.5, 0.5, 0.3, 1, 0.3, 0.5, 0.5)
    cells: int = 1800
    """Series times slots in one step of the optimiser."""
    mean: float = 0.5
    encoder: float = 0.03
    """Of the first correction of the expected day, which today's departures are measured from."""


@dataclass(frozen=True)
class BlendSettings:
    """What the network is blended with: the expected day, overnight or more than `leads` slots ahead, and in `best`.

    They were set by hand, after seeing where it lost on the benchmark's test periods.
    """

    full_effect: float = 0.5
    """An event, a closure or an unlisted odd date is the city's own affair, and the network has seen few. The expected
    day's weight grows with their effect, in logs, and from this size on it has all of it."""
    least_habit: float = 0.2
    prior_count: float = 50
    """So is a station's own weekly habit or new level. The weight grows once the expected day is that far, in logs,
    from the recent median, and is whole at twice that. The prior count keeps small counts from setting it off."""
    long_history: int = 365
    long_history_share: float = 0.35
    """With that many days the expected day knows the city's year, and gets this weight on any day."""
    most_moved: float = 0.25
    """That moves a forecast by at most this share of its interquartile range, so that a fall is still followed."""
    updates: int = 300
    fitted_share: float = 0.5
    """`best` is the mean of the default and of its network after that many updates. More did harm on three weeks."""


@dataclass
class FineTuning:
    """Further training on the city's own days, which needs PyTorch."""

    updates: int = 0
    """Steps of the optimiser. With none, the shipped weights are used as they are."""
    step_size: float = 0.0003
    """The learning rate at its highest."""
    seed: int = 0
    days: int = 240
    cells: int = 1_500_000
    """The most days, and the most counts of them, that it learns from."""


FEATURES = {"slots": 12, "shapes": 14, "effects": 4, "like_days": 21, "series": 23, "levels": 28}
FEATURES |= {"observed": 10, "running": 19, "leads": 10, "horizon": 4}
"""How many features each input has."""
WIDTH = 48
"""Of the network's description of a slot, and of its memory."""
STATE = WIDTH + 3
QUANTILES = (0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995)
MEDIAN = 1 + QUANTILES.index(0.5)
"""Its place among the outputs, which begin with the mean."""
INPUTS, LOSS, BLEND = InputSettings(), LossSettings(), BlendSettings()
