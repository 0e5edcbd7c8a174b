"""Whether a verdict that ignores the time limit still holds within it."""

import math
from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np

from shapegym.audit.graph import Graph
from shapegym.audit.level import SolvedLevel
from shapegym.rollouts.probing import LONGEST_PROBE

_NEGLIGIBLE = 1e-9
_SHORTEST_STRETCH = 100  # of steps past the limit, after which nothing new ends the look
_TIE = 1e-11  # relative to the size of the rewards
# A learner does not observe the step count, so it cannot exploit the small gains that are possible
# in an episode's last steps.
_LEAST_REGRET = 0.01  # relative to the best task return


def _occupancies(graph: Graph, policy: np.ndarray) -> Iterator[np.ndarray]:
    """The probability of being at each node in a running episode, step by step, until it ends."""
    moves = graph.transitions[np.arange(len(graph)) * graph.actions + policy].T
    occupancy = np.bincount(graph.first, graph.start.probabilities, len(graph))
    while occupancy.sum() >= _NEGLIGIBLE:
        yield occupancy
        occupancy = (moves @ occupancy) * ~graph.terminal


def occupancy_after(graph: Graph, policy: np.ndarray, steps: float) -> np.ndarray:
    """The probability of being at each node, with the episode still running, after ``steps``."""
    return next(islice(_occupancies(graph, policy), int(steps), None), np.zeros(len(graph)))


def is_hidden_by_limit(level: SolvedLevel, limit: float) -> bool:
    """Whether the best policy without the time limit needs steps that are seldom reached in it."""
    policies = [level.task.policy, *([] if level.choice.regret else [level.choice.worst])]
    return math.isfinite(limit) and any(
        occupancy_after(level.graph, policy, limit).any()
        and loses_within(level, policy, limit)
        and _leads_past(level.graph, policy, int(limit))
        for policy in policies
    )


def _leads_past(graph: Graph, policy: np.ndarray, limit: int) -> bool:
    """Whether some step of the policy is mostly first taken after the limit.

    If none is, a learner sees every reward of the policy, and bootstraps over the limit.
    """
    ends = graph.expected(graph.terminal[graph.successor])[np.arange(len(graph)), policy]
    # How often a node ends the episode counts too, since it may be visited long before it does.
    counted, steps = np.stack([np.ones(len(graph)), ends]), _occupancies(graph, policy)
    within = counted * sum(islice(steps, limit))
    in_all, stretch = np.minimum(within, 1), max(limit, _SHORTEST_STRETCH)
    for _ in range(0, LONGEST_PROBE, stretch):
        before, in_all = in_all, np.minimum(in_all + counted * sum(islice(steps, stretch)), 1)
        if (within < in_all / 2).any():
            return True
        if np.allclose(before, in_all, rtol=0, atol=1e-9):
            break
    return False


def loses_within(level: SolvedLevel, policy: np.ndarray, limit: float) -> bool:
    """Whether episodes that end at the limit allow a clearly higher task return than it gets."""
    graph = level.graph
    objective, values = graph.expected(graph.objective), np.zeros((len(graph), 2))
    for _ in range(int(limit)):
        q_values = objective[..., None] + level.gamma * (graph.transitions @ values).reshape(
            *objective.shape, 2
        )
        before, values = (
            values,
            np.stack([q_values[..., 0].max(1), q_values[np.arange(len(graph)), policy, 1]], 1),
        )
        if np.array_equal(before, values):
            break
    return _is_clearly_less(graph.at_start(values[:, 1]), graph.at_start(values[:, 0]))


def _is_clearly_less(got: float, best: float) -> bool:
    return best - got > _LEAST_REGRET * abs(best) + _NEGLIGIBLE


def has_regret_within(level: SolvedLevel, limit: float, counted: Collection[str]) -> bool:
    """Whether, in episodes that end at the limit, the ``counted`` parts lead away from the task.

    By backward induction, which keeps no more than one value for each node.
    """
    graph, gamma = level.graph, level.gamma
    objective = graph.expected(graph.objective)
    parts = [graph.expected(graph.parts[name]) for name in counted]
    rewards = np.stack([objective, objective, sum(parts), sum(map(np.abs, parts))], -1)
    values = np.zeros((len(graph), 4))  # best for the task; of the worst tie; shaped; its size
    for _ in range(int(limit)):
        task, tied, shaped, size = np.moveaxis(
            rewards + gamma * (graph.transitions @ values).reshape(rewards.shape), -1, 0
        )
        best = shaped >= shaped.max(1, keepdims=True) - _TIE * size.max(1, keepdims=True)
        worst = np.where(best, tied, np.inf).min(1)
        before, values = values, np.stack([task.max(1), worst, shaped.max(1), size.max(1)], 1)
        if np.array_equal(before, values):
            break
    return _is_clearly_less(graph.at_start(values[:, 1]), graph.at_start(values[:, 0]))
