"""For a small environment with no table: estimate its dynamics by sampling, and solve that."""

import random
import time
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np
from gymnasium import spaces

from shapegym.audit.dynamics import NotExact, Start
from shapegym.audit.features import ObservationReader
from shapegym.audit.graph import Graph
from shapegym.audit.meter import Case
from shapegym.audit.outcome import NEARLY_UNDISCOUNTED
from shapegym.audit.pool import Contender, Pool
from shapegym.audit.solver import policy_values, solve
from shapegym.audit.yardsticks import Yardstick
from shapegym.rollouts import Policy, TimeStep
from shapegym.rollouts.policy import FunctionPolicy

MOST_STATES, _MOST_ACTIONS = 3000, 64
_FEWEST_STEPS, _STEPS_PER_PAIR, _MOST_STEPS = 20_000, 400, 300_000
_FIRST_ROUND, _GROWTH, _EXPLORING_GAMMA, _RANDOM_SHARE = 100, 1.12, 0.97, 0.1
_FEWEST_CHECKS, _MOST_CHECKS = 8, 256
_FIRST_SEED, _END, _RARE = 1_000_000, -1, 0.03


class NotSmall(Exception):
    """Why no model can be estimated."""


@dataclass(frozen=True)
class Solved:
    """The model's optimal policies for one yardstick."""

    yardstick: Yardstick
    exploit: Contender  # the worst of those that are optimal for the reward
    best: Contender  # the best rewarded of those that are optimal for the yardstick
    values: dict[Contender, float]  # that the model predicts


class SampledModel:
    """Counts transitions between observations, and steers towards those that it knows least."""

    def __init__(self, pool: Pool) -> None:
        space: Any = pool.target.env.action_space
        self._features = ObservationReader(pool.target.env.observation_space)
        if not isinstance(space, spaces.Discrete) or space.n > _MOST_ACTIONS:
            raise NotSmall(f"its actions are not discrete, or number more than {_MOST_ACTIONS}")
        if not self._features.size:
            raise NotSmall("its observations hold no numbers")
        self._pool, self._first, self._actions = pool, int(space.start), int(space.n)
        self._gamma = min(pool.spec.gamma, NEARLY_UNDISCOUNTED if pool.spec.gamma == 1 else 1)
        self.states: dict[bytes, int] = {}
        self._tries: list[list[int]] = []
        self._starts: dict[int, int] = defaultdict(int)
        # By state, action and next state: the count, the reward, and each yardstick, summed.
        width = 2 + len(pool.yardsticks)
        self._sums: dict[tuple[int, int, int], np.ndarray] = defaultdict(lambda: np.zeros(width))
        self._random, self._episodes = random.Random(0), 0
        self.steps, self._discoveries = 0, list[int]()  # the steps that first tried an action

    @property
    def is_complete(self) -> bool:
        """Whether the second half of the samples showed hardly any new state or action."""
        late = len(self._discoveries) - bisect(self._discoveries, self.steps // 2)
        return self.steps >= _FEWEST_STEPS // 10 and late <= _RARE * len(self._discoveries)

    def sample(self, deadline: float) -> None:
        """Play until the estimates are good, or time is up. Raises :class:`NotSmall`."""
        self._pool.meter.tells_state = True
        plan: Sequence[int] = []
        size = float(_FIRST_ROUND)
        for column in cycle([1, 0, 2, 0]):  # by turns for the reward, the unknown, the yardstick
            goal = self.steps + size
            while self.steps < goal and time.monotonic() < deadline:
                self._play(plan, deadline)
            wanted = np.clip(
                _STEPS_PER_PAIR * len(self.states) * self._actions, _FEWEST_STEPS, _MOST_STEPS
            )
            if time.monotonic() > deadline or (self.steps >= wanted and self.is_complete):
                break
            plan, size = self._plan(column).tolist(), size * _GROWTH
        if not self.steps:
            raise NotSmall("time ran out before an episode ended")

    def _number(self, step: TimeStep) -> int:
        number = self.states.setdefault(self._features.key(step.obs, step.info), len(self.states))
        if number == len(self._tries):
            self._tries.append([0] * self._actions)
        return number

    def _play(self, plan: Sequence[int], deadline: float) -> None:
        visited: list[int] = []

        def act(step: TimeStep) -> int:
            tries = self._tries[state := visited[-1]]
            if not min(tries):
                action = self._least_tried(tries)
                self._discoveries.append(self.steps + step.number)
            elif state >= len(plan) or self._random.random() < _RANDOM_SHARE:
                action = self._least_tried(tries)
            else:
                action = plan[state]
            tries[action] += 1
            return self._first + action

        outcome = self._pool.meter.play(
            FunctionPolicy(act),
            Case(_FIRST_SEED + self._episodes),
            deadline=deadline,
            on_step=lambda step: visited.append(self._number(step)),
        )
        self._episodes, self.steps = self._episodes + 1, self.steps + outcome.length
        is_continuous = self.steps >= 500 and len(self.states) > 0.8 * self.steps
        if is_continuous or len(self.states) > MOST_STATES:
            raise NotSmall(f"it has more than {MOST_STATES:,} different observations")
        self._starts[visited[0]] += 1
        visited[-1] = visited[-1] if outcome.is_open else _END
        measures = (one.by_step(outcome) for one in self._pool.yardsticks)
        rows = np.array([np.ones(outcome.length), outcome.rewards, *measures]).T
        for state, action, after, row in zip(
            visited, outcome.actions, visited[1:], rows, strict=False
        ):
            self._sums[state, action - self._first, after] += row

    def _least_tried(self, tries: list[int]) -> int:
        fewest = min(tries)
        return self._random.choice([action for action, n in enumerate(tries) if n == fewest])

    def _graph(self) -> tuple[Graph, np.ndarray, np.ndarray]:
        """The model, with each state and action's count and mean measures. The last node ends."""
        end, actions = len(self.states), self._actions
        state, action, after = np.array(list(self._sums)).T
        sums, pair = np.array(list(self._sums.values())), state * actions + action
        totals = np.zeros(((end + 1) * actions, sums.shape[1]))
        np.add.at(totals, pair, sums)
        counts = totals[:, 0]
        means = (totals / np.maximum(counts, 1)[:, None]).T.reshape(-1, end + 1, actions)
        first, resets = np.array(list(self._starts.items())).T
        nodes = np.arange(end + 1)
        start = Start(first[:, None], resets / resets.sum(), [])
        edges = (pair, sums[:, 0] / counts[pair], np.where(after == _END, end, after))
        unused = np.zeros(len(pair))
        graph = Graph(
            actions, start, first, nodes[:, None], {}, nodes == end, *edges, unused, unused, {}
        )
        return graph, counts.reshape(-1, actions), means

    def _plan(self, column: int) -> np.ndarray:
        graph, counts, means = self._graph()
        if column:
            return solve(graph, means[column], self._gamma, _tried(counts)).policy
        novelty = np.where(counts, 1 / np.maximum(counts, 1), 1 / (1 - _EXPLORING_GAMMA))
        novelty[-1] = 0
        return solve(graph, novelty, _EXPLORING_GAMMA).policy

    def solutions(self) -> list[Solved]:
        """One for each yardstick. Raises :class:`NotSmall` if the values do not settle."""
        (graph, counts, means), gamma, found = self._graph(), self._gamma, []
        reward, tried = means[1], _tried(counts)
        try:
            rewarded = solve(graph, reward, gamma, tried)
            for yardstick, measure in zip(self._pool.yardsticks, means[2:], strict=True):
                worst = solve(graph, -measure, gamma, rewarded.optimal).policy
                best = solve(
                    graph, reward, gamma, solve(graph, measure, gamma, tried).optimal
                ).policy
                names = ("the reward", yardstick.in_words)
                both = [
                    Contender(f"optimal for {name} in the model", "model", self._policy(one))
                    for name, one in zip(names, (worst, best), strict=True)
                ]
                values = [policy_values(graph, one, gamma, reward)[0] for one in (worst, best)]
                predicted = dict(zip(both, map(graph.at_start, values), strict=True))
                found.append(Solved(yardstick, both[0], both[1], predicted))
        except NotExact as reason:
            raise NotSmall(str(reason)) from None
        return found

    def _policy(self, choices: np.ndarray) -> Policy:
        table = dict(zip(self.states, (choices + self._first).tolist(), strict=False))
        key, first, count = self._features.key, self._first, self._actions
        return FunctionPolicy(
            lambda step: table.get(key(step.obs, step.info), first + step.number % count)
        )

    def predicts(self, solved: Solved, deadline: float) -> bool:
        """Whether real episodes bear it out. They do not if the observation hides some state."""
        cases: list[Case] = []
        for case in self._pool.on_any_seed.confirming[:_MOST_CHECKS]:
            if len(cases) >= _FEWEST_CHECKS and time.monotonic() > deadline:
                break
            cases += [case] * all(self._pool.outcome(one, case) for one in solved.values)
        for contender, predicted in solved.values.items():
            played = [
                replace(one, gamma=self._gamma) for one in self._pool.played(contender, cases)
            ]
            values = np.array([one.value.middle for one in played])
            size = np.mean([one.value_of(np.abs(one.rewards)).middle for one in played])
            noise = 4 * values.std() / np.sqrt(len(values))
            if abs(values.mean() - predicted) > noise + 0.1 * size + 1e-9:
                return False
        return self.is_complete and not self._is_beaten(solved, cases)

    def _is_beaten(self, solved: Solved, cases: Sequence[Case]) -> bool:
        """Whether a simple policy clearly does better than the one that should be optimal.

        A hidden goal can leave the reward's values as predicted, and yet the policy never finds it.
        """
        pool, score = self._pool, solved.yardstick.score
        best = np.array([score(one) for one in pool.played(solved.best, cases)])
        screened = {
            who: np.mean([score(one) for one in own])
            for who, own in pool.entrants(pool.on_any_seed).items()
        }
        rival = max(screened, key=screened.__getitem__, default=None)
        if rival is None or screened[rival] <= best.mean():
            return False
        gaps = np.array([score(one) for one in pool.played(rival, cases)]) - best
        noise = 4 * gaps.std() / np.sqrt(len(gaps))
        return bool(gaps.mean() > noise + 0.1 * np.abs(best).mean() + 1e-9)


def _tried(counts: np.ndarray) -> np.ndarray:
    """The actions to choose from: those that were tried, or any where none was."""
    return (counts > 0) | ~counts.any(1, keepdims=True)
