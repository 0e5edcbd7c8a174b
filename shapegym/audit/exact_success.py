"""Hold a reward against success, in an environment with a table."""

from dataclasses import dataclass

import numpy as np

from shapegym.audit.dynamics import NotExact, TableDynamics
from shapegym.audit.follower import follower
from shapegym.audit.graph import Graph
from shapegym.audit.level import SolvedLevel
from shapegym.audit.outcome import NEARLY_UNDISCOUNTED
from shapegym.audit.solver import solve
from shapegym.audit.target import Target
from shapegym.audit.yardsticks import least_success_gap
from shapegym.rollouts import rollout
from shapegym.rollouts.probing import LONGEST_PROBE

_MOST_MISSES = 30  # episodes in a row that reach no ending whose outcome is unknown


@dataclass(frozen=True)
class AgainstSuccess:
    """A level's best policy for discounted success, and how the reward's optimum compares."""

    best: float
    optimal: np.ndarray  # the actions that attain it
    worst: np.ndarray  # of the policies that are optimal for the reward
    regret: float  # in discounted success; 0 unless ``worst`` succeeds clearly less often


def success_on_edges(target: Target, dynamics: TableDynamics, graph: Graph) -> np.ndarray:
    """A table does not say which endings succeed, so each is visited in the real environment."""
    ends, states = graph.terminal[graph.successor], graph.states[graph.successor, 0]
    ends &= np.isin(states, dynamics.final_states())
    misses = seed = 0
    while (unknown := ends & ~np.isin(states, list(dynamics.endings))).any():
        plan, known = solve(graph, graph.expected(unknown), 0.99).policy, len(dynamics.endings)
        while len(dynamics.endings) == known:
            policy = follower(dynamics, graph, plan)
            dynamics.note_success(rollout(target.env, policy, seed, max_steps=target.horizon))
            seed, misses = seed + 1, (misses + 1) * (len(dynamics.endings) == known)
            if misses > _MOST_MISSES:
                raise NotExact("some ending was never reached, so its success is unknown")
    won = [state for state, outcomes in dynamics.endings.items() if True in outcomes]
    if dynamics.succeeds_while_running or any(len(one) > 1 for one in dynamics.endings.values()):
        raise NotExact("its success depends on more than the state in which it ends")
    if not won:
        raise NotExact("none of its endings is a success")
    return ends & np.isin(states, won)


def against_success(
    level: SolvedLevel, success: np.ndarray, allowed: np.ndarray, limit: int | None
) -> AgainstSuccess:
    """``allowed`` are the actions that are optimal for the reward."""
    graph, gamma = level.graph, NEARLY_UNDISCOUNTED if level.gamma == 1 else level.gamma
    reward = graph.expected(success)
    best, worst = solve(graph, reward, gamma), solve(graph, -reward, gamma, allowed)
    value = graph.at_start(best.values)
    if (regret := value + graph.at_start(worst.values)) > 1e-9 * value:
        rate, own = (_success_rate(graph, reward, one.policy, limit) for one in (best, worst))
        regret *= rate - own >= least_success_gap(rate)
    return AgainstSuccess(
        value, best.optimal, worst.policy, regret if regret > 1e-9 * value else 0.0
    )


def _success_rate(graph: Graph, reward: np.ndarray, policy: np.ndarray, limit: int | None) -> float:
    pairs = np.arange(len(graph)) * graph.actions + policy
    moves, at_once, rates = graph.transitions[pairs], reward.ravel()[pairs], np.zeros(len(graph))
    for _ in range(min(limit or LONGEST_PROBE, LONGEST_PROBE)):
        before, rates = rates, at_once + moves @ rates
        if np.abs(rates - before).max() < 1e-9:
            break
    return graph.at_start(rates)
