"""What a benchmark shows: each cell's figures, and the ranking."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from shapegym._util.validation import one_of
from shapegym.agents.divergence import in_several_runs
from shapegym.benchmark import statistics
from shapegym.benchmark.agreement import Agreement, agreement
from shapegym.benchmark.results import Benchmark, CellResults
from shapegym.benchmark.statistics import ENOUGH_SEEDS, Estimate
from shapegym.envs.catalog import TASKS
from shapegym.errors import InputError, suggest

BASELINE = "sparse"
GROUPS: dict[str, Callable[[CellResults], str]] = {
    "algorithm": lambda cell: cell.learner,
    "environment": lambda cell: cell.env,
    "family": lambda cell: TASKS[cell.env_id].family if cell.env_id in TASKS else "other",
}


@dataclass
class CellSummary:
    """One cell's figures. A score is the success rate, or else the task return scaled to 0 to 1."""

    results: CellResults
    scores: np.ndarray  # (seeds, points)
    times: np.ndarray  # to the threshold, by seed
    median_time: float | None
    hacking: np.ndarray

    @property
    def final(self) -> np.ndarray:
        """Each run's last score."""
        return self.scores[:, -1]

    @property
    def area(self) -> np.ndarray:
        """Each run's mean score over training."""
        return statistics.mean_over_training(self.results.steps, self.scores)


@dataclass
class MethodSummary:
    """One reward over the tasks that it ran on."""

    method: str
    tasks: int
    final: Estimate
    area: Estimate
    beats_baseline: Estimate | None  # by area
    hacking: float


@dataclass
class Summary:
    """``ranking`` holds the methods that ran on every task, best first; ``others`` the rest."""

    cells: list[CellSummary]
    ranking: list[MethodSummary]
    others: list[MethodSummary]
    verdict: str
    warnings: list[str]
    baseline: str = BASELINE
    groups: dict[str, "Summary"] = field(default_factory=dict)  # each with its own ranking
    agreements: list[Agreement] = field(
        default_factory=list
    )  # of the first learner with each other

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        cells = [
            {"env": c.results.env, "reward": c.results.reward, "algo": c.results.algo}
            | {"learner": c.results.learner, "chosen": c.results.chosen}
            | {"seeds": c.results.seeds, "final": c.final.tolist(), "area": c.area.tolist()}
            | {"median_steps_to_threshold": c.median_time, "hacking": c.hacking.tolist()}
            for c in self.cells
        ]
        about: dict[str, Any] = {"warnings": self.warnings, "baseline": self.baseline}
        about |= {"groups": {name: group._ranked() for name, group in self.groups.items()}}
        about |= {"agreements": list(map(asdict, self.agreements))}
        return {**self._ranked(), **about, "cells": cells}

    def _ranked(self) -> dict[str, Any]:
        methods = {name: list(map(asdict, getattr(self, name))) for name in ("ranking", "others")}
        return {"verdict": self.verdict, **methods}


def _cells(benchmark: Benchmark) -> list[CellSummary]:
    finished, summaries = [cell for cell in benchmark.cells if cell.seeds], []
    ranges: dict[str, tuple[float, float]] = {}
    for cell in finished:
        low, high = ranges.get(cell.env, (np.inf, -np.inf))
        ranges[cell.env] = min(low, cell.task_return.min()), max(high, cell.task_return.max())
    for cell in finished:
        low, high = ranges[cell.env]
        scores = (
            (cell.task_return - low) / (high - low or 1)
            if cell.success_rate is None
            else cell.success_rate
        )
        times = statistics.steps_to_threshold(cell.steps, scores, benchmark.record["threshold"])
        span = max(high - low, 1)
        hacking = statistics.hacking_score(cell.shaped_return, scores, span)
        # A third-party task's return can rise a long way before a first success. The task rewards
        # of our own are sparse, or deliberately misleading.
        if cell.env_id not in TASKS:
            by_return = statistics.hacking_score(cell.shaped_return, cell.task_return / span, span)
            hacking = np.minimum(hacking, by_return)
        median = statistics.median_time(times, cell.steps[-1])
        summaries.append(CellSummary(cell, scores, times, median, hacking))
    return summaries


def _improvement(own: dict[str, CellSummary], other: dict[str, CellSummary]) -> Estimate | None:
    shared = [env for env in own if env in other]
    if own is other or not shared:
        return None
    return statistics.probability_of_improvement(
        *([side[env].area for env in shared] for side in (own, other))
    )


def summarise(
    benchmark: Benchmark, baseline: str | None = None, group: str | None = None
) -> Summary:
    """Ranks by the interquartile mean of the score over training, which rewards learning sooner.

    ``baseline`` is the reward that the others are compared with, by default ``sparse`` or
    ``task``. With ``group``, each ``algorithm``, ``environment`` or ``family`` also gets a ranking
    of its own.
    """
    cells, rewards = _cells(benchmark), [cell.reward for cell in benchmark.cells]
    is_task = "task" in rewards and BASELINE not in rewards
    wanted = baseline or ("task" if is_task else BASELINE)
    named = [one for one in rewards if one == wanted] + [
        r for r in rewards if r.lower() == wanted.lower()
    ]
    if baseline and not named:
        raise InputError(f"no reward is called {baseline!r}. {suggest(baseline, rewards)}")
    summary = _ranked(cells, benchmark.cells, [*named, wanted][0])
    summary.warnings, summary.agreements = _warnings(benchmark, cells), _agreements(cells)
    if group is not None:
        key = GROUPS[one_of("group", group, GROUPS)]
        for name in dict.fromkeys(key(cell.results) for cell in cells):
            own = [cell for cell in cells if key(cell.results) == name]
            planned = [cell for cell in benchmark.cells if key(cell) == name]
            summary.groups[name] = _ranked(own, planned, summary.baseline, group == "algorithm")
    return summary


def _ranked(
    cells: list[CellSummary], planned: list[CellResults], baseline: str, by_reward: bool = False
) -> Summary:
    methods = dict[str, dict[str, CellSummary]]()
    for cell in cells:
        name = cell.results.reward if by_reward else cell.results.method
        methods.setdefault(name, {})[cell.results.env] = cell
    rows = []
    for name, own in methods.items():
        learner = name.removeprefix(next(iter(own.values())).results.reward)
        rows.append(
            MethodSummary(
                name,
                len(own),
                statistics.pooled_iqm([cell.final for cell in own.values()]),
                statistics.pooled_iqm([cell.area for cell in own.values()]),
                _improvement(own, methods.get(baseline + learner, {})),
                float(np.mean([cell.hacking.mean() for cell in own.values()])),
            )
        )
    rows.sort(key=lambda row: -row.area.value)
    tasks = len({cell.env for cell in planned})
    ranking, others = ([r for r in rows if (r.tasks == tasks) == whole] for whole in (True, False))
    fewest = min(
        (len(c.results.seeds) for r in ranking for c in methods[r.method].values()), default=0
    )
    return Summary(cells, ranking, others, _verdict(ranking, methods, fewest), [], baseline)


def _agreements(cells: list[CellSummary]) -> list[Agreement]:
    """Each learner beside the first that shares a task with it."""
    areas: dict[str, dict[str, dict[str, np.ndarray]]] = {}
    for cell in cells:
        by_reward = areas.setdefault(cell.results.learner, {})
        by_reward.setdefault(cell.results.reward, {})[cell.results.env] = cell.area
    found, names = [], list(areas)
    for number, name in enumerate(names):
        pairs = (agreement((one, name), areas[one], areas[name]) for one in names[:number])
        found += [first] if (first := next(filter(None, pairs), None)) else []
    return found


def _verdict(ranking: list[MethodSummary], methods: Any, fewest: int) -> str:
    if len(ranking) < 2:
        return "No winner: fewer than two rewards have results on every task."
    if fewest < ENOUGH_SEEDS:
        return f"No winner: that takes {ENOUGH_SEEDS} seeds a cell, and some have {fewest}."
    best = ranking[0].method
    leads = {row.method: _improvement(methods[best], methods[row.method]) for row in ranking[1:]}
    if close := [name for name, lead in leads.items() if lead and lead.low <= 0.5]:
        return (
            f"No clear winner: {best} ranks first, but is not told apart from {', '.join(close)}."
        )
    return f"{best} is best: its probability of improvement over every other is clearly above half."


def _warnings(benchmark: Benchmark, cells: list[CellSummary]) -> list[str]:
    counts = {
        f"cells have under {ENOUGH_SEEDS} seeds, so their intervals are too narrow": sum(
            len(cell.results.seeds) < ENOUGH_SEEDS for cell in cells
        ),
        "runs failed, and are left out": sum(len(cell.errors) for cell in benchmark.cells),
        "tuning trials failed, so some rewards had a smaller search": sum(
            cell.trial_scores.count(None) for cell in benchmark.cells
        ),
        "runs have not been done yet": sum(cell.missing for cell in benchmark.cells),
    }
    exploited = [
        in_several_runs(f"{cell.method} on {cell.env}", cell.divergences, len(cell.seeds))
        for cell in benchmark.cells
        if cell.divergences
    ]
    mixed = [
        f"the runs used {name} {' and '.join(seen)}"
        for name, seen in benchmark.versions.items()
        if seen[1:]
    ]
    return [f"{count} {what}" for what, count in counts.items() if count] + mixed + exploited
