"""Environments whose transitions can be listed: our cores, and toy-text tables."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from scipy.special import bdtrc

from shapegym.audit.target import Target
from shapegym.envs.core import Core
from shapegym.envs.levels import level_for_seed
from shapegym.rollouts import Episode, rollout
from shapegym.rollouts.policy import (
    FunctionPolicy,
)

_SEEDS_SCANNED, _START_SAMPLES, _TABLE_CHECK_STEPS = 300, 2000, 20_000
_TOO_UNLIKELY = 1e-9


class NotExact(Exception):
    """Why an exact audit is not possible."""


@dataclass(frozen=True)
class Start:
    """A distribution over first states, and seeds whose resets land in it."""

    states: np.ndarray
    probabilities: np.ndarray
    seeds: list[int]


@dataclass(frozen=True)
class Outcomes:
    """Every outcome of every action from some states, in order of state and then action."""

    pair: np.ndarray  # state * actions + action
    probability: np.ndarray
    states: np.ndarray
    obs: Any
    info: dict[str, Any]
    reward: np.ndarray
    objective: np.ndarray  # the hidden true reward, or else the reward
    terminated: np.ndarray


class Dynamics(ABC):
    """States are rows of an integer array."""

    actions: int
    unavailable: frozenset[str]  # what a spec cannot read here

    @abstractmethod
    def starts(self, levels: int) -> Iterator[Start]:
        """Equally likely parts of the start distribution, each to be solved alone."""

    @abstractmethod
    def observe(self, states: np.ndarray) -> tuple[Any, dict[str, Any]]:
        """The batched observation and info in ``states``."""

    @abstractmethod
    def expand(self, states: np.ndarray) -> Outcomes:
        """Try every action in every state."""

    @abstractmethod
    def current(self, obs: Any) -> np.ndarray:
        """The state that the real environment is in, having just returned ``obs``."""

    @abstractmethod
    def places(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray, tuple[int, int]] | None:
        """For a grid: the agent's cell, the rest of each state, and the grid's rows and columns."""


def dynamics_of(target: Target) -> Dynamics:
    """The dynamics of ``target``. Raises :class:`NotExact` if they cannot be listed."""
    if target.task.objective is not None:
        raise NotExact("an objective of your own is measured only in the real environment")
    if target.other_wrappers:
        raise NotExact(f"the wrapper {target.other_wrappers[0]} may change the environment")
    if not isinstance(target.env.action_space, spaces.Discrete):
        kind = type(target.env.action_space).__name__
        raise NotExact(f"the actions are a {kind} space, not a Discrete one")
    if target.core is not None:
        if target.core.not_enumerable:
            raise NotExact(target.core.not_enumerable)
        return CoreDynamics(target.core)
    if hasattr(getattr(target.base, "P", None), "__len__") and isinstance(
        target.env.observation_space, spaces.Discrete
    ):
        return TableDynamics(target)
    raise NotExact("the environment has no transition table P")


class CoreDynamics(Dynamics):
    """Loads states into a batched core and steps it."""

    unavailable = frozenset()

    def __init__(self, core: Core) -> None:
        self._live = core
        self.actions = int(core.action_space.n)  # type: ignore[attr-defined]
        self._cores: dict[int, Core] = {}

    def starts(self, levels: int) -> Iterator[Start]:
        core = self._live
        found: dict[bytes, Start] = {}
        for seed in range(_SEEDS_SCANNED if core.few_levels else levels):
            level = level_for_seed(core, seed)
            start = Start(level[None], np.ones(1), [seed])
            found.setdefault(level.tobytes() if core.few_levels else b"%d" % seed, start)
        return iter(found.values())

    def _loaded(self, states: np.ndarray) -> Core:
        size = 1 << max(len(states) - 1, 1).bit_length()  # a few sizes serve every batch
        if size not in self._cores:
            self._cores[size] = self._live.resized(size)
            self._cores[size].load(np.arange(size), np.repeat(states[:1], size, axis=0))
        self._cores[size].load(np.arange(len(states)), states)
        return self._cores[size]

    def _read(self, core: Core, success: np.ndarray) -> tuple[Any, dict[str, Any]]:
        obs, values = core.observe()
        count = len(success)
        obs = {k: v[:count] for k, v in obs.items()} if isinstance(obs, dict) else obs[:count]
        signals = {
            signal.name: row[:count] for signal, row in zip(core.signals, values, strict=True)
        }
        flags = {name: signals[name] for name in core.info_flags}
        return obs, {"is_success": success, "signals": signals, **flags}

    def observe(self, states: np.ndarray) -> tuple[Any, dict[str, Any]]:
        return self._read(self._loaded(states), np.zeros(len(states), np.bool_))

    def expand(self, states: np.ndarray) -> Outcomes:
        count = len(states) * self.actions
        core = self._loaded(np.repeat(states, self.actions, axis=0))
        pairs = np.arange(core.rows)
        core.max_steps = 2  # every state has just been loaded, so none is ever truncated
        reward, terminated, _, success = core.advance(pairs % self.actions, pairs < count)
        objective = reward if core.true_reward is None else core.true_reward
        obs, info = self._read(core, success[:count])
        after = core.snapshot()[:count]
        outcome = (reward[:count], objective[:count], terminated[:count])
        return Outcomes(pairs[:count], np.ones(count), after, obs, info, *outcome)

    def current(self, obs: Any) -> np.ndarray:
        return self._live.snapshot()[0]

    def places(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray, tuple[int, int]] | None:
        return self._live.places(states)


class TableDynamics(Dynamics):
    """Reads ``P[state][action] = [(probability, next state, reward, terminated), ...]``."""

    unavailable = frozenset(("info", "signals"))

    def __init__(self, target: Target) -> None:
        self._target, self._table = target, target.base.P
        space: Any = target.env.action_space
        if space.start != 0:
            raise NotExact("its actions do not start at 0")
        self.actions = int(space.n)
        self._start = self._start_distribution()
        self.endings: dict[int, set[bool]] = defaultdict(set)  # whether they succeeded, by state
        self.succeeds_while_running = False
        self._check_against_real_steps()

    def _outcomes(self, state: int, action: int) -> list[tuple[float, int, float, bool]]:
        try:
            listed = [
                (float(p), int(s), float(r), bool(t)) for p, s, r, t in self._table[state][action]
            ]
        except (LookupError, TypeError, ValueError):
            raise NotExact(f"P[{state}][{action}] is not a list of outcomes") from None
        if not abs(sum(p for p, *_ in listed) - 1) < 1e-6 or min(p for p, *_ in listed) < 0:
            raise NotExact(f"the probabilities in P[{state}][{action}] do not sum to 1")
        return [outcome for outcome in listed if outcome[0] > 0]

    def note_success(self, episode: Episode) -> None:
        """Remember what a real episode shows of success."""
        if episode.terminated:
            self.endings[int(episode.observations[-1])].add(bool(episode.success))
        else:
            self.succeeds_while_running |= bool(episode.success)

    def final_states(self) -> list[int]:
        """The states in which some step terminates."""
        states = self._table if isinstance(self._table, Mapping) else range(len(self._table))
        listed = (self._table[state][action] for state in states for action in range(self.actions))
        return list({int(after) for outcomes in listed for _, after, _, ends in outcomes if ends})

    def _start_distribution(self) -> np.ndarray:
        base, env = self._target.base, self._target.env
        stated: Any = getattr(base, "initial_state_distrib", getattr(base, "isd", None))
        self.sampled_start = np.ndim(stated) != 1
        if not self.sampled_start:
            return np.asarray(stated, np.float64) / np.sum(stated)
        seen = [int(env.reset(seed=seed)[0]) for seed in range(_START_SAMPLES)]
        return np.bincount(seen) / len(seen)

    def _check_against_real_steps(self) -> None:
        """A table can leave things out, as Taxi's does with a fickle passenger."""
        env, rng = self._target.env, np.random.default_rng(0)
        steps = min(_TABLE_CHECK_STEPS, 50 * len(self._table) * self.actions)
        actions, done = rng.integers(self.actions, size=steps).tolist(), 0
        seen: dict[tuple[int, int], Counter[tuple[int, bool]]] = defaultdict(Counter)
        while done < steps:
            policy = FunctionPolicy(lambda step, done=done: actions[done + step.number])  # type: ignore[misc]
            episode = rollout(env, policy, done, max_steps=steps - done)
            self.note_success(episode)
            states, done = list(map(int, episode.observations)), done + len(episode)
            if states[0] >= len(self._start) or not self._start[states[0]]:
                raise NotExact(f"reset gave state {states[0]}, which its start distribution lacks")
            for number, (action, reward) in enumerate(
                zip(episode.actions, episode.rewards, strict=True), 1
            ):
                state = states[number - 1]
                outcome = states[number], episode.terminated and number == len(episode)
                if not any(
                    (after, ends) == outcome and abs(listed - reward) <= 1e-6 * (1 + abs(listed))
                    for _, after, listed, ends in self._outcomes(state, action)
                ):
                    raise NotExact(f"a real step from state {state} is not in its table P")
                seen[state, action][outcome] += 1
        for (state, action), counts in seen.items():
            for outcome, count in counts.items():
                listed = self._outcomes(state, action)
                probability = min(sum(p for p, s, _, ends in listed if (s, ends) == outcome), 1)
                if (
                    probability < 1
                    and bdtrc(count - 1, counts.total(), probability) < _TOO_UNLIKELY
                ):
                    raise NotExact(
                        f"real steps from state {state} do not follow the probabilities in P"
                    )

    def starts(self, levels: int) -> Iterator[Start]:
        states = np.flatnonzero(self._start)
        yield Start(states[:, None], self._start[states], list(range(_SEEDS_SCANNED)))

    def observe(self, states: np.ndarray) -> tuple[Any, dict[str, Any]]:
        return states[:, 0], {}

    def expand(self, states: np.ndarray) -> Outcomes:
        rows = [
            (number * self.actions + action, *outcome)
            for number, state in enumerate(states[:, 0].tolist())
            for action in range(self.actions)
            for outcome in self._outcomes(state, action)
        ]
        pair, probability, after, reward, ends = map(np.array, zip(*rows, strict=True))
        probability = probability / np.bincount(pair, probability)[pair]
        return Outcomes(pair, probability, after[:, None], after, {}, reward, reward, ends)

    def current(self, obs: Any) -> np.ndarray:
        return np.array([obs])

    def places(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray, tuple[int, int]] | None:
        base = self._target.base
        shape = (base.nrow, base.ncol) if hasattr(base, "nrow") else getattr(base, "shape", None)
        if shape is None or np.prod(shape) != len(self._table):
            return None
        return states[:, 0], np.zeros_like(states), tuple(shape)
