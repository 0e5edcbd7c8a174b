"""Score many behaviours from one seeded reset, using only ``reset`` and ``step``."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapegym.audit.target import Target
from shapegym.reward_specs import RewardSpec
from shapegym.wrappers import vector

# From the step number and the batched observation, an action for every row.
Controller = Callable[[int, Any], np.ndarray]
_SHORTEST_HORIZON, _LONGEST_HORIZON = 500, 2000


@dataclass(frozen=True)
class Scored:
    """One behaviour, with discounted returns that continue past a cut at the rate it had kept up."""

    actions: np.ndarray
    terms: dict[str, float]  # without the terms that keep the optimal policy
    shaped: float  # their sum
    guided: float  # with them too, as paid: a smoother guide to success
    objective: float
    success: bool


class Rollouts:
    """Runs a population in the rows of a vector environment."""

    def __init__(self, target: Target, spec: RewardSpec) -> None:
        self.envs = vector.ShapeReward(target.rows(), spec)
        self.envs.freeze()
        self.rows, self.gamma = self.envs.num_envs, spec.gamma
        self.reports_success = False
        self.episodes = 0
        needed = np.log(0.01) / np.log(min(spec.gamma, 1 - 1e-9))
        self.horizon = int(np.clip(needed, _SHORTEST_HORIZON, _LONGEST_HORIZON))
        self.horizon = min(self.horizon, target.time_limit or self.horizon)
        self._core = getattr(self.envs.unwrapped, "core", None)
        self._hidden = target.has_hidden_objective
        # A potential adds the same to every policy; all it could add to a cut episode is error.
        self._counted = ["task", *(k for k, term in spec.terms.items() if not term.guarantee()[0])]
        self._space: Any = target.env.action_space

    def run(self, seed: int, control: Controller, deadline: float = np.inf) -> list[Scored]:
        """One episode a row, or nothing if the deadline passes first."""
        obs, _ = self.envs.reset(seed=[seed] * self.rows)
        running = np.ones(self.rows, np.bool_)
        length, ended, success = np.zeros((3, self.rows), np.int64)
        taken = []
        pay: dict[Any, list[np.ndarray]] = defaultdict(list)
        for step in range(self.horizon):
            if time.monotonic() > deadline:
                return []
            actions = np.asarray(control(step, obs), self._space.dtype)
            taken.append(actions)
            obs, reward, terminated, truncated, info = self.envs.step(actions.copy())
            pay["guided"].append(reward * running)
            pay["objective"].append(self._objective(info) * running)
            for name in self._counted:
                pay[name, "term"].append(info["reward_terms"][name] * running)
            if "is_success" in info:
                self.reports_success = True
                success = np.where(running, np.asarray(info["is_success"]).astype(bool), success)
            length += running
            ended |= running & terminated
            running = running & ~(terminated | truncated)
            if not running.any():
                break
        self.episodes += self.rows
        sums = {key: self._returns(np.array(steps), length, ended) for key, steps in pay.items()}
        played = np.stack(taken, axis=1)
        scored = []
        for row in range(self.rows):
            terms = {name: sums[name, "term"][row] for name in self._counted}
            returns = (sum(terms.values()), sums["guided"][row], sums["objective"][row])
            scored.append(Scored(played[row, : length[row]], terms, *returns, bool(success[row])))
        return scored

    def _objective(self, info: dict[str, Any]) -> np.ndarray:
        if not self._hidden:
            return info["task_reward"]
        if self._core is not None:
            return self._core.true_reward
        return np.concatenate([env.unwrapped.core.true_reward for env in self.envs.unwrapped.envs])  # type: ignore[attr-defined]

    def _returns(self, pay: np.ndarray, length: np.ndarray, ended: np.ndarray) -> list[float]:
        total = self.gamma ** np.arange(len(pay)) @ pay
        if self.gamma < 1:
            # A learner bootstraps where an episode is cut. The lower of the last two quarters'
            # rates keeps a late burst from passing for a lasting income.
            sums, rows = np.cumsum(np.vstack([0 * pay[:1], pay]), 0), np.arange(self.rows)
            quarter = np.maximum(length // 4, 1)
            marks = [sums[np.maximum(length - k * quarter, 0), rows] for k in range(3)]
            rate = np.minimum(marks[0] - marks[1], marks[1] - marks[2]) / quarter
            total = total + (ended == 0) * rate * self.gamma**length / (1 - self.gamma)
        return total.tolist()

    def play(self, seed: int, plans: np.ndarray, deadline: float = np.inf) -> list[Scored]:
        """Run action sequences of the full horizon, one a row."""
        return self.run(seed, lambda step, obs: plans[:, step], deadline)
