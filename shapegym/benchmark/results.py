"""A benchmark's results as arrays."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from shapegym.agents.divergence import Divergence
from shapegym.benchmark.listings import SERIES, Listing, listing_of, naming_damage
from shapegym.benchmark.statistics import ranked_by_success


@dataclass
class CellResults:
    """The finished runs of one environment, reward and algorithm, as (seeds, points) arrays."""

    env: str
    method: str  # the reward's name, and the learner's if some task has several
    reward: str
    algo: str
    seeds: list[int]
    steps: np.ndarray
    success_rate: np.ndarray | None  # None if success is unknown, or only a threshold on the return
    task_return: np.ndarray
    shaped_return: np.ndarray
    terms: dict[str, np.ndarray]
    seconds: list[float]
    errors: dict[int, str]
    missing: int
    extras: dict[str, Any] = field(default_factory=dict)  # the audit
    env_id: str = ""
    clip: Path | None = None
    divergences: dict[int, Divergence] = field(default_factory=dict)  # by seed
    learner: str = ""  # the algorithm's name in the suite, with its swept settings
    chosen: dict[str, Any] | None = None  # by tuning: `size` and `settings`
    trial_scores: list[float | None] = field(default_factory=list)  # None for a failed trial


@dataclass
class Benchmark:
    """A benchmark's folder, read. It need not have finished."""

    folder: Path
    record: dict[str, Any]
    cells: list[CellResults]
    versions: dict[str, list[str]]  # all that its runs were made with


def load_benchmark(folder: str | PathLike[str]) -> Benchmark:
    """The runs of the suite that was last run in ``folder``, or of a comparison or a single run.

    The name ``core`` or ``hard`` gives the published results of that suite.
    """
    return read_benchmark(Path(folder), listing_of(folder))


def read_benchmark(folder: Path, listing: Listing) -> Benchmark:
    """The arrays of a listing."""
    versions: dict[str, set[str]] = {}
    with naming_damage(folder):
        arenas = {(cell["env"], cell["learner"]) for cell in listing.cells}
        several = len(arenas) > len({env for env, _ in arenas})
        cells = [_read_cell(cell, several, versions) for cell in listing.cells]
        _settle_success(cells, listing)
    return Benchmark(folder, listing.record, cells, {k: sorted(v) for k, v in versions.items()})


def _settle_success(cells: list[CellResults], listing: Listing) -> None:
    """Some environments report success only when it happens, so no report counts as failure."""
    runs: dict[str, list[Any]] = {}
    for listed in listing.cells:
        runs.setdefault(listed["env"], []).extend(filter(None, listed["found"].values()))
    for cell in cells:
        own: Any = cell.success_rate
        cell.success_rate = np.nan_to_num(own) if ranked_by_success(runs[cell.env]) else None


def _read_cell(cell: Any, name_algo: bool, versions: dict[str, set[str]]) -> CellResults:
    found = cell["found"]
    done = {seed: data for seed, data in found.items() if data and "error" not in data}
    runs = list(done.values())
    for name, version in {pair for run in runs for pair in run["versions"].items()}:
        versions.setdefault(name, set()).add(version)
    series = {name: np.array([run[name] for run in runs], np.float64) for name in SERIES}
    return CellResults(
        cell["env"],
        f"{cell['reward']} ({cell['learner']})" if name_algo else cell["reward"],
        cell["reward"],
        cell["algo"],
        list(done),
        np.array(runs[0]["steps"] if runs else []),
        series["success_rate"],
        series["task_return"],
        series["shaped_return"],
        {
            name: np.array([run["terms"][name] for run in runs])
            for name in (runs[0]["terms"] if runs else ())
        },
        [run["seconds"] for run in runs],
        {seed: data["error"] for seed, data in found.items() if data and "error" in data},
        list(found.values()).count(None),
        cell["extras"],
        cell["request"]["env_id"],
        cell["clip"],
        {
            seed: Divergence(**run["divergence"])
            for seed, run in done.items()
            if "divergence" in run
        },
        cell["learner"],
        cell.get("chosen"),
        cell.get("trial_scores", []),
    )
