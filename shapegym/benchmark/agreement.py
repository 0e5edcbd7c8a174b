"""Whether a ranking of rewards holds under another learner (Booth et al. 2023)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import scipy

from shapegym.benchmark import statistics

Areas = Mapping[str, Mapping[str, np.ndarray]]  # each run's score, by reward and then by task


@dataclass
class Reversal:
    """``better`` clearly beats ``worse`` under the first learner, and loses under the second."""

    better: str
    worse: str
    env: str | None  # None for all tasks together


@dataclass
class Agreement:
    """Two learners' rankings, best first, of the rewards that both ran on every shared task."""

    learners: tuple[str, str]
    tasks: int
    rankings: tuple[list[str], list[str]]
    kendall_tau: float | None  # 1 for the same order, -1 for the reverse; None if all scores tie
    reversals: list[Reversal] | None  # None with too few seeds to tell

    def __str__(self) -> str:
        (first, second), orders = self.learners, (" > ".join(one) for one in self.rankings)
        if self.kendall_tau is None:
            return f"All rewards tie under {first} or {second}, so there is no ranking to compare."
        text = f"The ranking is the same under {first} and {second}."
        if self.rankings[0] != self.rankings[1]:
            text = f"The ranking changes: {next(orders)} under {first}, and {next(orders)} under "
            text += f"{second} (Kendall's tau {self.kendall_tau:.2f})."
        if self.reversals is None:
            return f"{text} There are too few seeds to tell a reversal from chance."
        shown = [
            f"{one.better} and {one.worse} {f'on {one.env}' if one.env else 'over all tasks'}"
            for one in self.reversals
        ]
        if not shown:
            return f"{text} No pair of rewards clearly swaps places."
        pairs = "; ".join(shown)
        return f"{text} These clearly swap places, the first leading under {first}: {pairs}."


def agreement(learners: tuple[str, str], first: Areas, second: Areas) -> Agreement | None:
    """None unless they share a task and two rewards."""
    sides = first, second
    ran = [[env for tasks in side.values() for env in tasks] for side in sides]
    envs = [env for env in dict.fromkeys(ran[0]) if env in ran[1]]
    shared = [name for name in first if name in second]
    rewards = [name for name in shared if all({*envs} <= {*side[name]} for side in sides)]
    if not envs or len(rewards) < 2:
        return None
    scores = [
        {name: float(statistics.iqm(np.hstack([side[name][e] for e in envs]))) for name in rewards}
        for side in sides
    ]
    tau = scipy.stats.kendalltau(*(list(one.values()) for one in scores)).statistic
    fewest = min(len(side[name][env]) for side in sides for name in rewards for env in envs)
    reversals = None
    if fewest >= statistics.ENOUGH_SEEDS:
        reversals = _reversals(sides, rewards, envs, None)
        for env in envs if len(envs) > 1 else ():
            here = [name for name in shared if all(env in side[name] for side in sides)]
            reversals += _reversals(sides, here, [env], env)
    best_first = [sorted(rewards, key=lambda name: -one[name]) for one in scores]
    found = None if np.isnan(tau) else float(tau)
    return Agreement(learners, len(envs), (best_first[0], best_first[1]), found, reversals)


def _reversals(
    sides: Sequence[Areas], rewards: list[str], envs: list[str], label: str | None
) -> list[Reversal]:
    found = []
    for pair in combinations(rewards, 2):
        leads = [_lead(*([side[name][env] for env in envs] for name in pair)) for side in sides]
        if leads[0] * leads[1] < 0:
            found.append(Reversal(*pair[:: leads[0]], label))  # type: ignore[call-arg]
    return found


def _lead(own: statistics.Strata, other: statistics.Strata) -> int:
    """1 if ``own`` is clearly better, -1 if it is clearly worse, and otherwise 0."""
    chance = statistics.probability_of_improvement(own, other)
    return (chance.low > 0.5) - (chance.high < 0.5)
