"""The effective horizon (Laidlaw et al. 2023): how far random rollouts guide a greedy agent.

GORP tries every sequence of k actions, follows each with m random rollouts, and takes the first
action of the best. The horizon is the least k + log_A(m) at which it gets the best task return in
half of its attempts. Here the rollouts are drawn from their moments, so any m costs the same.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.sparse import bmat, csr_array

from shapegym.audit.dynamics import NotExact, dynamics_of
from shapegym.audit.graph import Graph, explore, require_finite_state, require_timeless
from shapegym.audit.target import Target
from shapegym.reward_specs import RewardSpec

# A potential cancels in a whole return. A learner with an untrained critic weighs later rewards by
# gamma * lambda, as GAE does, and that is how a potential reaches it.
GAE_LAMBDA = 0.9
_ROUNDING = 1e-12
_MOST_ROLLOUTS, _MOST_SEQUENCES, _LONGEST, _RESOLUTION = 10**15, 64, 300, 1.1


class Gorp:
    """GORP on a deterministic graph, for episodes of ``limit`` steps."""

    def __init__(self, graph: Graph, discount: float, limit: int, attempts: int = 64) -> None:
        if (graph.probability != 1).any():
            raise NotExact("the effective horizon is for tasks with no randomness after the reset")
        self._graph, self._discount, self._limit, self._attempts = graph, discount, limit, attempts
        self._reward = graph.expected(sum(graph.parts.values()))  # type: ignore[arg-type]
        self._objective = graph.expected(graph.objective)
        successors = np.repeat(np.arange(len(graph)), graph.actions)  # a terminal node stays
        successors[graph.pair] = graph.successor
        self._next = successors.reshape(len(graph), graph.actions)
        self._best, self._moments = self._best_returns(), self._rollout_moments()

    def _best_returns(self) -> np.ndarray:
        values = np.zeros(len(self._graph))
        for _ in range(self._limit):
            before, values = values, (self._objective + values[self._next]).max(1)
            if np.array_equal(before, values):
                break
        return values

    def _rollout_moments(self) -> np.ndarray:
        """By node: the chance, mean and variance of rollouts with task reward, and of the rest.

        They are kept apart so that a rare success does not vanish among the shaping of each step.
        """
        graph, discount = self._graph, self._discount
        reward, pays = self._reward.ravel()[graph.pair], graph.parts["task"] != 0

        def stepping(edges: np.ndarray) -> Any:
            """From the moments 0, 1 and 2 of the return after a step to those before it."""
            places, size = (graph.pair // graph.actions, graph.successor), (len(graph),) * 2
            by = [csr_array((edges * reward**n / graph.actions, places), size) for n in range(3)]
            rows = [[by[0], None, None], [by[1], discount * by[0], None]]
            return bmat([*rows, [by[2], 2 * discount * by[1], discount**2 * by[0]]], "csr")

        paid, unpaid = stepping(pays), stepping(~pays)
        earning, rest, ended = np.zeros((3, 3 * len(graph)))
        rest[: len(graph)], ended[: len(graph)] = 1, graph.terminal
        for _ in range(self._limit):
            earning, rest = paid @ (earning + rest) + unpaid @ earning, unpaid @ rest + ended
        chance, total, square = np.array([earning, rest]).reshape(2, 3, -1).swapaxes(0, 1)
        mean, square = (one / np.where(chance > 0, chance, 1) for one in (total, square))
        variance = np.where(square - mean**2 > _ROUNDING * square, square - mean**2, 0)
        return np.array([chance.clip(0, 1), mean, variance])

    def success_rate(self, lookahead: int, rollouts: int) -> float:
        """The share of attempts that get the best task return."""
        graph, rng = self._graph, np.random.default_rng(0)
        nodes = rng.choice(graph.first, self._attempts, p=graph.start.probabilities)
        missing = self._best[nodes]
        slack = 1e-9 * np.abs(missing).max()
        for _ in range(self._limit):
            if not len(live := np.flatnonzero(~graph.terminal[nodes])):
                break
            ends, values = nodes[live], np.zeros(len(live))
            for depth in range(lookahead):
                values = values[..., None] + self._discount**depth * self._reward[ends]
                ends = self._next[ends]
            chance, mean, variance = self._moments[..., ends]
            counts = np.array([earning := rng.binomial(rollouts, chance[0]), rollouts - earning])
            sums = rng.normal((counts * mean).sum(0), np.sqrt((counts * variance).sum(0)))
            values = values + self._discount**lookahead * sums / rollouts
            values = values.reshape(len(live), graph.actions, -1).max(2)
            size = (np.abs(values) + np.abs(self._reward[nodes[live]])).max(1, keepdims=True)
            is_best = values >= values.max(1, keepdims=True) - _ROUNDING * size
            actions = (is_best * (1 + rng.random(is_best.shape))).argmax(1)
            missing[live] -= self._objective[nodes[live], actions]
            nodes[live] = self._next[nodes[live], actions]
        return float(np.mean(missing <= slack))

    def _least_rollouts(self, lookahead: int, most: int) -> int | None:
        if most < 1 or self.success_rate(lookahead, most) < 0.5:
            return None
        too_few = 0
        while most > max(too_few + 1, too_few * _RESOLUTION):
            middle = min(max(math.isqrt(too_few * most), too_few + 1), most - 1)
            is_enough = self.success_rate(lookahead, middle) >= 0.5
            too_few, most = (too_few, middle) if is_enough else (middle, most)
        return most

    def horizon(self) -> float:
        """It is infinite if no number of rollouts is enough, with one or two steps of lookahead."""
        actions, found = self._graph.actions, math.inf
        for lookahead in (1, 2) if 1 < actions**2 <= _MOST_SEQUENCES else (1,):
            most = int(min(float(actions) ** (found - lookahead), _MOST_ROLLOUTS))
            if rollouts := self._least_rollouts(lookahead, most):
                found = min(found, lookahead + math.log(rollouts, max(actions, 2)))
        return found


def effective_horizons(
    target: Target, specs: Sequence[RewardSpec], max_states: int, gae_lambda: float = GAE_LAMBDA
) -> list[float]:
    """That of each spec with fixed weights, on the first level. Raises :class:`NotExact`."""
    dynamics, found = dynamics_of(target), []
    for spec in specs:
        require_finite_state(engine := target.engine(spec), dynamics)
        require_timeless(engine)
        limit = min(target.time_limit or _LONGEST, _LONGEST)
        graph = explore(dynamics, engine, next(dynamics.starts(1)), max_states)
        found.append(Gorp(graph, spec.gamma * gae_lambda, limit).horizon())
    return found


def horizons_by_name(
    target: Target, specs: Mapping[str, RewardSpec], max_states: int
) -> dict[str, float | None]:
    """For a report: None stands for infinity, and it is empty if the task cannot be listed."""
    try:
        found = effective_horizons(target, list(specs.values()), max_states)
    except NotExact:
        return {}
    return {k: None if math.isinf(v) else round(v, 1) for k, v in zip(specs, found, strict=True)}


def horizon_in_words(horizon: float | None) -> str:
    """As a report shows it."""
    return "unbounded" if horizon is None else f"{horizon:.1f}"
