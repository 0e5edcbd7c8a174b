"""One solved level: its best policy for the task, and the worst that the shaped reward allows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shapegym.audit.graph import Graph
from shapegym.audit.solver import Solution, policy_values, precision, require_bounded, solve
from shapegym.reward_specs import RewardSpec

_NO_REGRET = 1e-9  # relative to the task return
_MOST_CROSSINGS = 60


@dataclass(frozen=True)
class Choice:
    """The optimum of a shaped reward, and the policy among its ties that is worst for the task."""

    shaped: Solution
    worst: np.ndarray
    regret: float


class SolvedLevel:
    """A graph with the expected reward of each term, solved for the task."""

    def __init__(self, graph: Graph, spec: RewardSpec) -> None:
        self.graph, self.gamma = graph, spec.gamma
        self._potentials = {name for name, term in spec.terms.items() if term.guarantee()[0]}
        self._objective = graph.expected(graph.objective)
        self._parts = {name: graph.expected(rewards) for name, rewards in graph.parts.items()}
        if self.gamma == 1:
            require_bounded(graph, sum(self._parts.values()), "shaped reward")  # type: ignore[arg-type]
            require_bounded(graph, self._objective, "task reward")
        self.task = solve(graph, self._objective, self.gamma)
        self.best_return = graph.at_start(self.task.values)
        self.choice = self.choose({})

    def _shaped(self, factors: Mapping[str, float]) -> tuple[np.ndarray, np.ndarray]:
        parts = np.array([factors.get(name, 1.0) * part for name, part in self._parts.items()])
        return parts.sum(0), np.abs(parts).sum(0)

    def choose(self, factors: Mapping[str, float]) -> Choice:
        """What the shaped reward leads to, with some terms multiplied by ``factors``."""
        graph, gamma = self.graph, self.gamma
        reward, size = self._shaped(factors)
        shaped = solve(graph, reward, gamma, size=size)
        worst = solve(graph, -self._objective, gamma, shaped.optimal)
        regret = self.best_return + graph.at_start(worst.values)
        if regret <= _NO_REGRET * graph.at_start(self.task.sizes + worst.sizes):
            return Choice(shaped, worst.policy, 0.0)
        # A huge potential's rounding error can exceed the task reward. It provably changes nothing.
        noise = 10 * precision(gamma) / max(1 - gamma, 1e-4) * shaped.sizes.max()
        if regret <= noise and any(factors.get(name, 1.0) for name in self._potentials):
            return self.choose({**factors, **dict.fromkeys(self._potentials, 0.0)})
        return Choice(shaped, worst.policy, regret)

    def returns(self, policy: np.ndarray) -> dict[str, float]:
        """Each term's return under a policy, from the start."""
        values = policy_values(self.graph, policy, self.gamma, *self._parts.values())
        return dict(zip(self._parts, map(self.graph.at_start, values), strict=True))

    def intended(self, factors: Mapping[str, float], among: np.ndarray | None = None) -> np.ndarray:
        """The best-rewarded policy among some actions, by default those optimal for the task."""
        reward, size = self._shaped(factors)
        allowed = self.task.optimal if among is None else among
        return solve(self.graph, reward, self.gamma, allowed, size).policy

    def safe_factor(self, term: str, factor: float) -> float | None:
        """Nearly the largest multiple of ``term``, up to ``factor``, that leaves no regret.

        A policy's shaped return is linear in the multiple. Each round moves to just below where
        the exploit's line crosses the intended policy's (Dinkelbach's method).
        """
        for _ in range(_MOST_CROSSINGS):
            choice = self.choice if factor == 1 else self.choose({term: factor})
            if not choice.regret:
                return factor
            if not factor:
                break
            bad, good = self.returns(choice.worst), self.returns(self.intended({term: factor}))
            factor = min(crossing(bad, good, term), factor) * (1 - 1e-4)
        return None if self.choose({term: 0.0}).regret else 0.0


def crossing(exploit: Mapping[str, float], intended: Mapping[str, float], term: str) -> float:
    """The multiple of ``term`` at which two behaviours have equal returns, or 0 if none exists."""
    gain = exploit[term] - intended[term]
    loss = sum(intended[name] - exploit[name] for name in intended if name != term)
    return loss / gain if gain > 0 and loss > 1e-12 * gain else 0.0
