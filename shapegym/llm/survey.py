"""Explore a task before any reward is written, for the facts that the designer is told."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from shapegym.errors import InputError
from shapegym.llm.trends import trends, way_to_failure, way_to_success, without_cycles
from shapegym.rollouts import Episode, Task
from shapegym.rollouts.examples import MOST_STEPS, find_examples
from shapegym.rollouts.quantities import declared_numbers
from shapegym.signals import Signal

_LEVELS, _RANDOM_EPISODES, _LEAST_STEPS = 5, 8, 20_000
_MOST_OFFERED, _MOST_FLAGS = 10, 6


@dataclass(frozen=True)
class Survey:
    """What exploration showed."""

    quantities: list[Signal]  # each with its typical size as its scale
    evidence: str
    weight: float  # at which a potential from 0 to 1 is the size of the task's return
    successes: int
    source: str | None  # of the successes: exploration, or the environment's solver

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        kept = ("name", "doc", "type", "scale")
        quantities = [
            {key: getattr(one, key) for key in kept} | ({"low": 0} if one.low == 0 else {})
            for one in self.quantities
        ]
        return asdict(self) | {"quantities": quantities}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Survey":
        """The reverse of :meth:`to_dict`."""
        return replace(cls(**data), quantities=[Signal(**one) for one in data["quantities"]])


def _weight(episodes: list[Episode], gamma: float) -> float:
    sizes = [abs(np.polyval(one.rewards[::-1], gamma)) for one in episodes]
    size = max(*sizes, *(abs(one.rewards[-1]) for one in episodes))
    return 1.0 if not np.isfinite(size) or size == 0 or 0.1 < size < 2 else float(f"{size:.1g}")


def survey(task: Task, gamma: float, steps: int) -> Survey:
    """Find successes on training levels: by the task's solver, or in about ``steps`` steps."""
    with task.open(numeric=True) as env:
        won, random, source, quantities = find_examples(
            task, env, _LEVELS, _RANDOM_EPISODES, min(max(steps, _LEAST_STEPS), MOST_STEPS)
        )
        signals, columns = quantities.described([one.rows for one in won + random])
    if not signals:
        raise InputError(
            f"{task.name} has no number that changes for a reward to build on; list signals in its "
            "metadata['signals'], and report them in info['signals']"
        )
    everything, outcomes = np.vstack(columns), [one.episode for one in won + random]
    ends = zip(columns, outcomes, strict=True)
    lost = [rows for rows, one in ends if one.terminated and one.success is False]
    telling = [without_cycles(rows) for rows in columns[: len(won)]] or lost
    if not declared_numbers(task.interface):
        strength = {one.name: one.strength for one in trends(signals, telling, everything)}
        ranked = sorted(signals, key=lambda one: (one.type != "bool", -strength.get(one.name, 0)))
        flags = [one for one in ranked if one.type == "bool"][:_MOST_FLAGS]
        offered = flags + [one for one in ranked if one.type != "bool"][:_MOST_OFFERED]
        kept = [n for n, one in enumerate(signals) if one in offered]
        signals, everything = [signals[n] for n in kept], everything[:, kept]
        telling = [rows[:, kept] for rows in telling]
    evidence = (way_to_success if won else way_to_failure)(signals, telling, everything)
    return Survey(signals, evidence, _weight(outcomes, gamma), len(won), source if won else None)
