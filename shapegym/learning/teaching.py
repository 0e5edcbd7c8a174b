"""Design a small reward that makes a tabular task easy (ExpRD, Devidze et al. 2021)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from shapegym._util.validation import whole_between
from shapegym.audit.dynamics import Dynamics, NotExact
from shapegym.audit.level import SolvedLevel
from shapegym.audit.listing import solve_levels
from shapegym.audit.target import Target
from shapegym.errors import InputError
from shapegym.reward_specs import RewardSpec
from shapegym.rollouts import Task
from shapegym.rollouts.task import EnvLike

HORIZONS = (1, 4, 8, 16, 32)
_MOST_STATES, _MOST_REWARDED, _LARGEST_REWARD, _DIGITS = 1000, 100, 10.0, 9
_CANDIDATES = 40


@dataclass(frozen=True)
class Teaching:
    """The outcome of :func:`design_teaching_reward`. Losses are the method's; lower is better."""

    spec: RewardSpec
    task_loss: float
    losses: list[float]  # on the task's own rewarded states, and then with each state added


class _Program:
    """Minimises how far the h-step action gaps fall short of the task's own optimality gaps."""

    def __init__(self, level: SolvedLevel) -> None:
        graph, gamma, policy = level.graph, level.gamma, level.task.policy
        self.actions, nodes = graph.actions, np.arange(len(graph))
        self.reward = graph.expected(graph.objective)
        self._chosen = nodes * self.actions + policy
        self._moves = gamma * graph.transitions
        self._values = np.linalg.inv(np.eye(len(graph)) - self._moves[self._chosen].toarray())
        q_values = self.reward + (self._moves @ level.task.values).reshape(self.reward.shape)
        worse = ~level.task.optimal & ~graph.terminal[:, None]
        gaps = np.where(worse, level.task.values[:, None] - q_values, np.inf).min(1)
        self._worse, self._live = (
            np.flatnonzero(worse),
            np.flatnonzero(np.repeat(~graph.terminal, self.actions)),
        )
        self._margins = np.where(worse, gaps[:, None], 0.0).ravel()
        self._bound = max(_LARGEST_REWARD, float(abs(self.reward).max()))
        if not len(self._worse):
            raise InputError("every action of this task is optimal, so there is nothing to teach")

    def _gaps(self, rewards: np.ndarray) -> list[np.ndarray]:
        """For each horizon and then for ever: Q(s, best) - Q(s, a) under each column of rewards."""
        q_values, found = rewards, []
        for step in range(1, HORIZONS[-1] + 1):
            q_values = rewards + self._moves @ q_values[self._chosen]
            found += [q_values] * (step in HORIZONS)
        found.append(rewards + self._moves @ (self._values @ rewards[self._chosen]))
        return [np.repeat(one[self._chosen], self.actions, 0) - one for one in found]

    def shortfalls(self, rewards: np.ndarray) -> np.ndarray:
        """Each state's mean shortfall, whose mean over the states with a choice is the loss."""
        short = np.zeros((len(HORIZONS), rewards.size))
        gaps = np.array(self._gaps(rewards.reshape(-1, 1))[:-1])[:, self._worse, 0]
        short[:, self._worse] = np.maximum(self._margins[self._worse] - gaps, 0)
        return short.reshape(len(HORIZONS), -1, self.actions).max(2).mean(0)

    def loss(self, rewards: np.ndarray) -> float:
        """The objective."""
        return float(self.shortfalls(rewards)[np.unique(self._worse // self.actions)].mean())

    def solve(self, states: list[int]) -> np.ndarray:
        """The best rewards that are 0 outside ``states``, as (states, actions)."""
        rewarded = (np.array(states)[:, None] * self.actions + np.arange(self.actions)).ravel()
        units = np.zeros((self.reward.size, len(rewarded)))
        units[rewarded, np.arange(len(rewarded))] = 1
        *limited, endless = self._gaps(units)
        owners = np.unique(self._worse // self.actions, return_inverse=True)[1]
        slack = sparse.block_diag(
            [sparse.eye_array(owners.max() + 1, format="csr")[owners]] * len(HORIZONS)
        )
        short = sparse.csr_array(np.vstack([gaps[self._worse] for gaps in limited]))
        matrix = sparse.block_array([[short, slack], [sparse.csr_array(endless[self._live]), None]])
        least = np.r_[np.tile(self._margins[self._worse], len(HORIZONS)), self._margins[self._live]]
        scale = self._margins.max()  # gaps can be tiny beside the solver's tolerances
        found = linprog(
            np.r_[np.zeros(len(rewarded)), np.ones(slack.shape[1])],
            -matrix,
            -least / scale,
            bounds=[(-self._bound / scale, self._bound / scale)] * len(rewarded)
            + [(0, None)] * slack.shape[1],
        )
        if not found.success:  # the task's own reward always fits, so this is the solver's limit
            return self.reward
        return (scale * units @ found.x[: len(rewarded)]).reshape(self.reward.shape)


def design_teaching_reward(
    env: EnvLike,
    states: int = 5,
    gamma: float = 0.95,
    env_kwargs: Mapping[str, Any] | None = None,
) -> Teaching:
    """A reward, in place of the task's, that is nonzero in at most ``states`` more states.

    It may also be nonzero where the task's reward is. Its optimal policies are optimal for the
    task, and a learner that looks only a few steps ahead tells good actions from bad. The task
    must have one level, with at most 1,000 states.
    """
    whole_between("states", states, 0, _MOST_REWARDED)
    target, sparse_spec = Target(Task.of(env, env_kwargs)), RewardSpec(gamma=gamma)
    if gamma >= 1:
        raise InputError("a teaching reward needs a gamma below 1")
    try:
        dynamics, (level, *others), notes = solve_levels(target, sparse_spec, 2, _MOST_STATES)
    except NotExact as reason:
        raise InputError(f"a teaching reward needs a small tabular task, but {reason}") from None
    if others or any("levels" in note for note in notes) or target.interface.team:
        raise InputError("a teaching reward is for one agent on one level, and this task has more")
    program = _Program(level)
    rewarded = np.flatnonzero(program.reward.any(1)).tolist()
    if len(rewarded) > _MOST_REWARDED:
        raise InputError(f"the task gives reward in {len(rewarded)} states, so it is not sparse")
    best = program.solve(rewarded)
    losses, free = (
        [program.loss(best)],
        set(np.flatnonzero(~level.graph.terminal).tolist()) - set(rewarded),
    )
    while len(losses) <= states and free:
        spread = sorted(free)[:: -(-len(free) // _CANDIDATES)]  # of many, an even sample
        tried = {state: program.solve([*rewarded, state]) for state in spread}
        state = min(tried, key=lambda one: program.loss(tried[one]))
        if program.loss(tried[state]) >= losses[-1] * (1 - 1e-6):
            break
        rewarded, best, free = [*rewarded, state], tried[state], free - {state}
        losses.append(program.loss(best))
    conditions = _conditions(dynamics, level)
    terms = {
        f"state {n}": {"kind": "dense", "when": conditions[state], "value": f"{row}[action]"}
        for n, state in enumerate(rewarded, 1)
        if any(row := (best[state].round(_DIGITS) + 0.0).tolist())
    }
    description = f"A teaching reward for {target.name}, in place of its own."
    spec = RewardSpec.from_dict(
        {"description": description, "gamma": gamma, "task_weight": 0, "terms": terms}
    )
    return Teaching(spec, program.loss(program.reward), losses)


def _conditions(dynamics: Dynamics, level: SolvedLevel) -> list[str]:
    """For each node, an expression that holds on just the steps that leave it."""
    obs, info = dynamics.observe(level.graph.states)
    values, live = info.get("signals") or {"obs": obs}, ~level.graph.terminal
    names: list[str] = []

    def distinct(chosen: list[str]) -> int:
        return len(np.unique([values[name][live] for name in chosen], axis=1).T) if chosen else 1

    while distinct(names) < live.sum():
        better = max(values, key=lambda name: distinct([*names, name]))
        if distinct([*names, better]) == distinct(names):
            raise InputError("the task's signals do not tell all of its states apart")
        names.append(better)
    tests = ([f"prev({name}) == {value!r}" for value in values[name].tolist()] for name in names)
    return [" and ".join(parts) for parts in zip(*tests, strict=True)] or ["True"] * len(live)
