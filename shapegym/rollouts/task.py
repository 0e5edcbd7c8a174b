"""A task: an environment with its arguments, its success and objective, and its identity."""

import copy
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from shapegym._util.validation import positive_int
from shapegym.envs.catalog import TASKS
from shapegym.envs.single import CoreEnv
from shapegym.errors import InputError, SpecError
from shapegym.registration import held_out_seeds, training_seeds
from shapegym.reward_specs import EnvInterface, RewardSpec, SpecLike, resolve_spec
from shapegym.reward_specs.teams import engine_for
from shapegym.rollouts.playing import LONGEST_EPISODE
from shapegym.rollouts.probing import (
    LONGEST_PROBE,
    EpisodeLengths,
    episode_lengths,
    fingerprint,
    never_ends,
)
from shapegym.rollouts.source_code import code_hashes
from shapegym.rollouts.sources import Source, Stored, is_pettingzoo, source_of
from shapegym.wrappers import ReportSuccess
from shapegym.wrappers.objective import ReportObjective, as_objective
from shapegym.wrappers.renewing import RenewOnReset
from shapegym.wrappers.symbolic_view import SymbolicView, is_minigrid

_BANK_ARGUMENTS = ("num_levels", "split")  # which only the vector form of our tasks takes


class Task:
    """An unshaped environment, and what it means to do well in it.

    ``env`` is a Gymnasium id, a class, a function that makes an environment, ``"file.py:Name"``,
    or an instance; of Gymnasium or of PettingZoo. ``success`` is an expression for when an episode
    has succeeded. ``objective`` is an expression or a spec for what is really wanted, if that is
    not the environment's reward. Every function that takes an environment takes a task too.

    >>> task = Task("Pendulum-v1", {"g": 5.0}, success="obs[0] > 0.99")
    >>> with task.open() as env:
    ...     _ = env.reset(seed=0)
    ...     env.step([0.0])[4]["is_success"]
    False
    """

    def __init__(
        self,
        env: "EnvLike",
        env_kwargs: Mapping[str, Any] | None = None,
        *,
        success: Any = None,
        objective: Any = None,
    ) -> None:
        base = env if isinstance(env, Task) else None
        self.source: Source = base.source if base else source_of(env)
        self.kwargs: dict[str, Any] = {**(base.kwargs if base else {}), **(env_kwargs or {})}
        self.success: Any = base.success if base and success is None else success
        self.objective: Any = base.objective if base and objective is None else objective
        self.objective = as_objective(self.objective)

    @classmethod
    def of(
        cls, env: "EnvLike", env_kwargs: Mapping[str, Any] | None = None, success: Any = None
    ) -> "Task":
        """``env`` itself if it is a task and nothing is added to it, and otherwise a new task."""
        is_complete = isinstance(env, Task) and not env_kwargs and success is None
        return env if is_complete else cls(env, env_kwargs, success=success)  # type: ignore[return-value]

    @classmethod
    def from_record(cls, record: Mapping[str, Any], file: Path | str, key: str = "env_id") -> Self:
        """The task that :meth:`to_record` described. A stored file never imports a module."""
        given = {name: record.get(name) for name in ("success", "objective")}
        given = {k: None if str(v).startswith("<") else v for k, v in given.items()}
        return cls(Stored(record[key], str(file)), record.get("env_kwargs"), **given)

    def on(self, env: "EnvLike") -> "Task":
        """This task, from a record, with its environment as the user has now named it."""
        named = Task.of(env)
        success = self.success if named.success is None else named.success
        return Task(named, self.kwargs | named.kwargs, success=success, objective=self.objective)

    def to_record(self, key: str = "env_id") -> dict[str, Any]:
        """What a result stores of it, beside :meth:`code_hashes`."""
        record = {key: self.name, "env_kwargs": self.kwargs, "success": _stored(self.success)}
        if isinstance(self.objective, RewardSpec):
            return record | {"objective": self.objective.to_dict()}
        return record | ({} if self.objective is None else {"objective": _stored(self.objective)})

    def code_hashes(
        self, kinds: Iterable[type] = (), imports: Iterable[str] = (), strict: bool = True
    ) -> dict[str, str]:
        """A hash of each part of the user's code behind it. There is none for a library's task."""
        env, named = self._as_written(), [*self.source.modules(), *imports]
        conditions = [one for one in (self.success, self.objective) if callable(one)]
        try:
            hashes = code_hashes(env, self.source.factory(), conditions, kinds, named, strict)
        finally:
            self._close(env)
        return hashes | ({"instance": fingerprint(self.make())} if self.source.is_instance else {})

    @property
    def name(self) -> str:
        """The id, ``module:Class`` or ``file.py:Name``."""
        return self.source.name

    @property
    def family(self) -> str | None:
        """For one of shapegym's own ids: ``grid``, ``text`` and so on."""
        return TASKS[self.source.env_id].family if self.source.env_id in TASKS else None

    @cached_property
    def library(self) -> str | None:
        """The group of Gymnasium's environments that it is or extends, such as ``mujoco``."""
        with self.open() as env:
            modules = [kind.__module__.split(".") for kind in type(env.unwrapped).__mro__]
        return next((parts[2] for parts in modules if parts[:2] == ["gymnasium", "envs"]), None)

    def __repr__(self) -> str:
        return f"Task({self.name!r}, {self.kwargs})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Task) and repr(self.to_record()) == repr(other.to_record())

    def __hash__(self) -> int:
        return hash(self.name)

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("source", "kwargs", "success", "objective")}

    def _as_written(self, **more: Any) -> Any:
        own = {k: v for k, v in self.kwargs.items() if not (self.family and k in _BANK_ARGUMENTS)}
        return self.source.make(own | more)

    def _close(self, env: Any) -> None:
        if not self.source.is_instance:
            env.close()

    def make(self, *, numeric: bool = False, renews: bool = False, **kwargs: Any) -> gym.Env:
        """One Gymnasium environment that reports its signals and success. A team acts as one.

        With ``numeric``, MiniGrid's observation is the one that policies are trained on. With
        ``renews``, each seeded reset is that of a new environment.
        """
        env = self._as_written(**kwargs)
        if is_pettingzoo(env):
            from shapegym.wrappers.joint import JointEnv

            return JointEnv(self._reporting_agents(env))
        env = RenewOnReset(env, lambda: self._as_written(**kwargs)) if renews else env
        if env.metadata.get("shaped"):
            raise InputError(
                f"{self.name} is already shaped; give the unshaped environment, and the spec as "
                "the reward"
            )
        if not isinstance(env.unwrapped, CoreEnv):
            env = SymbolicView(env) if numeric and is_minigrid(env) else env
            env = ReportSuccess(env, self.success)
        elif self.success is not None:
            raise InputError(
                f"{self.name} reports its own success; leave out the success condition"
            )
        return env if self.objective is None else ReportObjective(env, self.objective)

    def make_game(self) -> Any:
        """A team's task as a PettingZoo ``ParallelEnv`` that reports each agent's success."""
        return self._reporting_agents(self._as_written())

    def _reporting_agents(self, env: Any) -> Any:
        from shapegym.wrappers.joint import ReportAgentSuccess, as_parallel

        if self.objective is not None:
            raise InputError("an objective is for a Gymnasium environment, and this is a team's")
        return ReportAgentSuccess(as_parallel(env), self.success)

    @contextmanager
    def open(self, *, numeric: bool = False, **kwargs: Any) -> Iterator[gym.Env]:
        """As :meth:`make`, and closes it afterwards, unless it is the caller's own instance."""
        env = self.make(numeric=numeric, **kwargs)
        try:
            yield env
        finally:
            self._close(env)

    def make_vector(self, count: int, **bank: Any) -> VectorEnv:
        """``count`` copies for a learner, with same-step autoreset and a slot for each agent.

        ``bank`` replaces the level settings of one of shapegym's own tasks.
        """
        self.require_copies()
        mode, team = AutoresetMode.SAME_STEP, self.interface.team
        if self.family and self.objective is None:
            kwargs: dict[str, Any] = self.kwargs | bank | ({"view": "agents"} if team else {})
            size = count * (len(team.names) if team else 1)
            return gym.make_vec(self.source.env_id, size, autoreset_mode=mode, **kwargs)
        if team and self.family:
            raise InputError("an objective is for one agent, and this task has a team")
        if team:
            from shapegym.wrappers.parallel import AgentRows

            return AgentRows(self.make_game, count)
        return SyncVectorEnv([lambda: self.make(numeric=True)] * count, autoreset_mode=mode)

    def copy_of(self, env: gym.Env) -> gym.Env:
        """Another environment like ``env``, which :meth:`make` gave."""
        with warnings.catch_warnings(action="ignore"):  # making the first has shown them
            return copy.deepcopy(env) if self.source.is_instance else self.make()

    def require_copies(self) -> None:
        """Refuse an instance, for work that needs several environments."""
        if self.source.is_instance:
            raise InputError(
                f"training needs several copies of {self.name}, and this is one instance; give "
                "its class with env_kwargs, or a function that makes it"
            )

    @cached_property
    def interface(self) -> EnvInterface:
        """The spaces, signals and presets."""
        with self.open() as env:
            return EnvInterface.of(env)

    def resolve(self, reward: SpecLike) -> RewardSpec:
        """The spec that a preset's name, a path or a dict stands for here."""
        if isinstance(reward, RewardSpec):
            return reward
        return resolve_spec(reward, self.interface.presets)

    def held_out_seeds(self, count: int) -> list[int]:
        """Seeds for ``reset`` whose episodes training never starts from."""
        return held_out_seeds(
            self.source.env_id, positive_int("episodes", count), **self._of_levels
        )

    def training_seeds(self, count: int) -> list[int]:
        """Seeds for ``reset`` whose levels are not held out. ``num_levels`` replaces ``count``."""
        count = (self.family and self.kwargs.get("num_levels")) or count
        return training_seeds(self.source.env_id, count, **self._of_levels)

    @property
    def _of_levels(self) -> dict[str, Any]:
        return {name: value for name, value in self.kwargs.items() if name not in _BANK_ARGUMENTS}

    def as_text(self) -> "Task":
        """This task, in the text view if it is one of our text games and names no view."""
        return Task(self, {"view": "text", **self.kwargs}) if self.family == "text" else self

    def view_for(self, spec: RewardSpec) -> "Task":
        """As :meth:`as_text`, unless ``spec`` reads the numeric observation."""
        if (text := self.as_text()) == self:
            return self
        try:
            engine_for(spec, text.interface)
        except SpecError as error:
            if "obs" in error.problem:
                return self
        return text

    @cached_property
    def lengths(self) -> EpisodeLengths:
        """Its time limit or, with none declared, how episodes end under simple play."""
        with self.open() as env:
            return episode_lengths(env)

    @property
    def longest_episode(self) -> int:
        """The cap on an episode's steps where the user has set none."""
        return max(self.lengths.time_limit or 0, self.lengths.longest_seen, LONGEST_EPISODE)

    def require_episodes_end(self) -> None:
        """Refuse an environment that has no time limit, and whose episodes never end."""
        if self._never_ends:
            raise InputError(
                f"{self.name} has no time limit, and no episode ended within {LONGEST_PROBE:,} "
                "steps. Give it one, as in --env-arg max_episode_steps=500, or env_kwargs in Python"
            )

    @cached_property
    def _never_ends(self) -> bool:
        if any(self.lengths):
            return False
        with self.open() as env:
            return never_ends(env)


EnvLike = Task | Source | str | PathLike[str] | Callable[..., Any] | gym.Env


def _stored(condition: Any) -> Any:
    """A callable goes by its name here, and by its code in the hashes."""
    return f"<{getattr(condition, '__name__', 'callable')}>" if callable(condition) else condition
