"""The numbers behind the default model of OD."""

from dataclasses import dataclass


@dataclass
class ODSettings:
    """Set by judgement. Those of the trees, which a user may tune, are in `Boosting`."""

    own_trips: float = 6  # at this many a slot, a pair's own mean gets half the weight, and smoothed shares the rest
    smoothing_minutes: float = 45  # the width of the Gaussian kernel over slots
    day_floor: float = 0.004  # the kernel's weight on every slot, which keeps any pair from being impossible
    destination_floor: float = 0.02  # likewise, the share spread over all destinations
    quiet_holiday: float = 0.85  # a holiday with under this share of the usual trips follows a day off's matrix
    prior_count: float = 3  # trips added to both sides of a pair's ratio
    ride_minutes: float = 30.0  # where none was measured
    least_corrected: float = 0.5  # cells that expect fewer trips are most of the matrix, and almost all chance
    fewest_days: int = 5  # with fewer, the shares are not corrected
    training_rows: int = 400_000


SETTINGS = ODSettings()
