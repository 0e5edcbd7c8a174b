"""Compare rewards over tasks and seeds, and report on the result."""

from shapegym.benchmark.ablation import Ablation, TermEffect, ablate
from shapegym.benchmark.comparison import Comparison, RewardResult, compare, load_comparison
from shapegym.benchmark.explaining import Explanation, explain
from shapegym.benchmark.merging import merge
from shapegym.benchmark.reporting import report
from shapegym.benchmark.results import Benchmark, load_benchmark
from shapegym.benchmark.runner import bench
from shapegym.benchmark.summary import Summary, summarise

__all__ = [
    "Ablation",
    "Benchmark",
    "Comparison",
    "Explanation",
    "RewardResult",
    "Summary",
    "TermEffect",
    "ablate",
    "bench",
    "compare",
    "explain",
    "load_benchmark",
    "load_comparison",
    "merge",
    "report",
    "summarise",
]
