"""Compare rewards over several seeds."""

from shapegym.benchmark.comparison import Comparison, RewardResult, compare, load_comparison

__all__ = ["Comparison", "RewardResult", "compare", "load_comparison"]
