"""The numbers behind the annual models. Growth is in logarithms; a `decay` is a year's weight against the next."""

from dataclasses import dataclass


@dataclass
class GrowthSettings:
    """The default model's priors and damping, set by judgement and backtests on the two panels of docs/annual.md."""

    decay: float = 0.92  # in the growth that all hubs share
    own_decay: float = 0.8  # in a hub's departure from it
    damping: float = 0.93  # of the shared growth, each year ahead
    own_damping: float = 0.87
    usual_growth: float = 0.03  # the prior where no indicator grows
    base_growth: float = 0.02  # otherwise this, plus a share of the economy's growth up to a cap
    economy_share: float = 0.5
    economy_cap: float = 0.09
    network_sd: float = 0.013  # how far lasting growth differs from network to network
    hub_sd: float = 0.016  # and from hub to hub
    shock_persistence: float = 0.5  # the part of a shock that is left a year later
    lag_share: float = 0.3  # of the indicators' recent unusual effect, what comes again in the first year ahead
    lag_decay: float = 0.5
    least_sd: float = 0.003  # added to the standard deviation of a hub's growth
    outlier_sds: float = 3  # a year's change counts for no more than this many standard deviations


@dataclass
class IndicatorSettings:
    """How indicators are projected. Set as `GrowthSettings` were."""

    decay: float = 0.85
    damping: float = 0.95
    widest_amount_sd: float = 0.25  # an indicator whose growth scatters more is a rate or a balance
    typo_factor: float = 3
    least_sd: float = 0.015  # of an amount's growth; one that is steadier is taken to measure the market
    clear_trend: float = 0.5  # an amount grows if its usual growth is over this many standard deviations
    floor: float = 0.1  # of its last figure: an amount that falls further, as to zero, counts as falling this far
    largest_fraction: float = 0.2  # growth rates that are all smaller are fractions, not percents


@dataclass
class ElasticitySettings:
    """The priors. All but `cost` and the last two were chosen on the development years of docs/annual.md."""

    explained_growth: float = 0.06  # a typical year's change of the indicators moves passengers by this much
    prior_weight: float = 6  # the gamma's shape less one, for the sum: its standard deviation is 44% of its mode
    unsigned_sd: float = 0.2  # where either sign is possible, as a share of the size that a signed one would have
    decay: float = 0.9
    shared_weight: float = 0.3  # of the years' common swings as evidence, where there are several hubs
    market: float = 1  # the prior is at most this for income and people
    cost: float = -0.3  # this for fares and journey times, which is the usual rule of thumb
    hardship: float = -0.01  # and this for unemployment and inflation
    clear_evidence: float = 2  # standard errors on the wrong side of zero, at which the result says so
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


@dataclass
class DesignSettings:
    """The 30th-highest hour is the traffic engineer's usual design hour. The rest were set by judgement."""

    hour_rank: int = 30
    day_quantile: float = 0.95  # about 18 days a year exceed the design day
    fewest_days: int = 7
    full_year_days: int = 300  # fewer may miss the busy season
    same_volume: float = 0.35  # in logarithms: counts that add up to within this of the yearly figure count the same
    largest_peaking: int = 20


GROWTH, INDICATORS, ELASTICITIES = GrowthSettings(), IndicatorSettings(), ElasticitySettings()
SHOCKS, INTERVALS, DESIGN = ShockSettings(), IntervalSettings(), DesignSettings()
