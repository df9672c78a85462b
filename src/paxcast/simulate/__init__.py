"""A simulated city, where every ride is known, for the demo, tests and benchmarks."""

from paxcast.simulate.city import City, simulate_city
from paxcast.simulate.large import large_flows, write_large_od

__all__ = ["City", "large_flows", "simulate_city", "write_large_od"]
