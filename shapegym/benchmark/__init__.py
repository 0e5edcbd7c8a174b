"""Compare rewards over several seeds."""

from shapegym.benchmark.comparison import Comparison, RewardResult, compare

__all__ = ["Comparison", "RewardResult", "compare"]
