"""The numbers behind the annual models. Growth is in logarithms; a `decay` is a year's weight against the next."""

from dataclasses import dataclass


@dataclass
class GrowthSettings:
    """The default model's priors and damping, set by judgement and backtests on the two panels of docs/annual.md."""

    decay: float = 0.92  # in the growth that all hubs share
    own_decay: float = 0.8  # in a hub's departure from it
    damping: float = 0.96  # of the shared growth, each year ahead
    own_damping: float = 0.87
    usual_growth: float = 0.03  # the prior where no indicator grows
    base_growth: float = 0.02  # otherwise this, plus a share of the economy's growth up to a cap
    economy_share: float = 0.5
    economy_cap: float = 0.09
    network_sd: float = 0.013  # how far lasting growth differs from network to network
    hub_sd: float = 0.016  # and from hub to hub
    shock_persistence: float = 0.5  # the part of a shock that is left a year later
    lag_decay: float = 0.5  # in the indicators' lagged effect
    lag_sd: float = 0.3  # of the prior on its size


@dataclass
class IndicatorSettings:
    """How indicators are projected, and the priors on their effects. Set as `GrowthSettings` were."""

    decay: float = 0.85
    damping: float = 0.95
    widest_amount_sd: float = 0.25  # an indicator whose growth scatters more is a rate or a balance
    typo_factor: float = 3
    elasticity: float = 0.3  # the prior, to all the growing amounts together
    # Weak, clear and strong priors: the variance of all effects together over that of growth, and its chance.
    priors: tuple[tuple[float, float], ...] = ((0.05, 1), (1, 0.05), (10, 0.0025))
    one_leads: tuple[float, float] = (4, 0.03)  # the same, for one indicator that explains far more than the rest
    least_sd: float = 0.015  # of an amount's growth
    clear_trend: float = 0.5  # an amount grows if its usual growth is over this many standard deviations
    softening: float = 2  # changes beyond this many standard deviations count for less
    fewest_changes: int = 4


@dataclass
class ShockSettings:
    """Which years are set aside. Set by judgement."""

    longest_years: int = 4
    jump_sds: float = 3.5  # a jump is this many standard deviations of the hub's growth
    least_jump: float = 0.15  # and at least this
    typo_factor: float = 4
    collapse: float = 0.7  # a last figure under this share of the one before is a shock
    pandemic_year: int = 2020


@dataclass
class IntervalSettings:
    """Errors in the logarithm follow Student's t. Set as `GrowthSettings` were."""

    degrees_of_freedom: int = 4
    usual_deviation: float = 0.08  # the prior for the mean absolute deviation of a year's growth
    prior_years: int = 8  # its weight
    largest_deviation: float = 0.5
    scale: float = 1.08
    widening: float = 0.65  # the power of the years ahead


GROWTH, INDICATORS, SHOCKS, INTERVALS = GrowthSettings(), IndicatorSettings(), ShockSettings(), IntervalSettings()
