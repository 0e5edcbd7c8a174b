"""Shape the reward of a vector environment."""

from functools import reduce
from operator import add
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from shapegym._gym_compat import patch_batching, wrap_each
from shapegym._util.masks import Mask, any_true, constant_mask
from shapegym._util.validation import one_of
from shapegym.errors import InputError
from shapegym.reward_specs import RewardEngine, SpecLike
from shapegym.reward_specs.backends.buffer import Step
from shapegym.reward_specs.backends.fused import FusedStep
from shapegym.reward_specs.batch import Array, Batch, Memory, Rows, merge_rows
from shapegym.signals import find_provider
from shapegym.wrappers.add_signals import AddSignals, publish_for
from shapegym.wrappers.early_ends import EarlyEnds
from shapegym.wrappers.episode_ends import OUTSTANDING, SETTLED, TOTALS
from shapegym.wrappers.failed_simulations import FailureWatch, made_finite
from shapegym.wrappers.final_batch import FinalBatch
from shapegym.wrappers.shaping import METRICS, Shaping, spare_copy
from shapegym.wrappers.split_reward import VectorSplitReward as SplitReward

__all__ = ["ShapeReward", "SplitReward"]


def autoreset_mode(envs: VectorEnv) -> AutoresetMode:
    """The mode that ``envs`` declares. A guess would misplace rewards, so there is no default."""
    if "autoreset_mode" not in envs.metadata:
        raise InputError(f"{envs} does not say how it resets; set its metadata['autoreset_mode']")
    return AutoresetMode(envs.metadata["autoreset_mode"])


class ShapeReward(Shaping, VectorWrapper):
    """Add the terms of a spec to any vector environment's reward, in any autoreset mode.

    ``info["reward_terms"]`` holds an array for each term and covers every environment. A step that
    only resets an environment gives it a reward of 0. ``info["episode_terms"]`` has the sums of the
    environments that end an episode.

    With ``on_nan="end"``, an environment whose reward, observation or info holds a NaN terminates
    with a reward of 0, and the others go on. ``info["is_nan"]`` marks it, and ``nan_episodes``
    counts them.

    >>> spec = {"terms": {"lean": {"kind": "dense", "value": "-abs(obs[2])"}}}
    >>> envs = ShapeReward(gym.make_vec("CartPole-v1", 4), spec)
    >>> _ = envs.reset(seed=0)
    >>> envs.step(np.zeros(4, int))[4]["reward_terms"]["lean"].shape
    (4,)
    """

    def __init__(
        self,
        env: VectorEnv,
        spec: SpecLike,
        *,
        seed: int = 0,
        device: str = "cpu",
        on_nan: str = "raise",
    ) -> None:
        VectorWrapper.__init__(self, env)
        metadata = {**env.metadata, **_add_signals_to_envs(env)}
        space = self._bind(env, spec, metadata, seed, device)
        if self._adds_observations:
            self.single_observation_space = space
            self.observation_space = batch_space(space, env.num_envs)
        self.metadata = {**metadata, "shaped": True}
        self.engine.require_room(env.num_envs)
        patch_batching(env)
        self._same_step = autoreset_mode(env) is AutoresetMode.SAME_STEP
        self._next_step = autoreset_mode(env) is AutoresetMode.NEXT_STEP
        self._size, self._fused = (
            env.num_envs,
            FusedStep(self.engine, env.num_envs, self._next_step),
        )
        reported = ["reward_terms", "task_reward", *["transition"] * bool(self._hindsight)]
        reported += [METRICS] * bool(self._metrics)
        self._masks = {f"_{key}": constant_mask(self._size, True) for key in reported}
        self._height = 1 + len(self._names) + len(self._metrics) + self.engine.terminates
        self._memory: Memory | None = None
        self._resetting: Mask | None = None
        survives = one_of("on_nan", on_nan, ("raise", "end")) == "end"
        if survives and self.engine.interface.agents:
            raise InputError("on_nan='end' is for environments of one agent")
        self._watch, self.nan_episodes = FailureWatch(self.engine) if survives else None, 0
        self._early = (
            EarlyEnds(env, autoreset_mode(env)) if survives or self.engine.terminates else None
        )
        self._is_ours = self.engine.interface.is_ours and not self._early
        _publish_attributes(self.engine, env)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        mask = (options or {}).get("reset_mask")  # read first: the environment removes it
        obs, info = self.env.reset(seed=seed, options=options)
        if mask is None or np.all(mask):
            self._start_all(obs, info)
        else:
            self._start(obs, info, np.flatnonzero(mask))
            if self._resetting is not None:
                self._resetting = self._resetting & ~mask
        if self._early:
            self._early.due &= False if mask is None else ~mask
        return self._observe(obs), info

    def step(self, actions: Any) -> tuple[Any, Array, Mask, Mask, dict[str, Any]]:
        if (memory := self._memory) is None:
            memory = self.episode_state
        if self._is_ours:  # its info already holds a copy of the reward
            obs, task_reward, terminated, truncated, info = self.env.step(actions)
            unweighted, ended = info["reward_terms"]["task"], terminated | truncated
        else:
            obs, task_reward, terminated, truncated, info = (self._early or self.env).step(
                spare_copy(actions)
            )
            task_reward, info = self._one_reward_each(task_reward), dict(info)
            unweighted, ended = task_reward.copy(), np.logical_or(terminated, truncated)
        step = (obs, info, actions, task_reward, terminated, truncated)
        any_ended = any_true(ended)
        final = ended if any_ended and self._same_step else None
        before: Any = self._hindsight and self._hindsight.observed(memory)
        failed = self._failed(step, final) if self._watch else None
        table = self._fused(step, memory, self._resetting, final) if failed is None else None
        if table is None:
            table = self._evaluate(step, final, failed)
        self._totals += table
        reported = {"reward_terms": dict(zip(self._names, table[1:])), "task_reward": unweighted}  # noqa: B905
        if self._metrics:
            reported[METRICS] = dict(
                zip(self._metrics, table[1 + len(self._names) :], strict=False)
            )
        if self._hindsight:
            reported["transition"] = self._hindsight.pack(before, memory, actions)
        if self._early:
            terminated = table[-1] != 0 if self.engine.terminates else np.asarray(terminated)
            if failed is not None:
                terminated, unweighted[failed] = terminated | failed, 0.0
            if any_true(forced := terminated & ~ended):
                (obs, info), ended, any_ended = (
                    self._early.end(forced, obs, info),
                    ended | forced,
                    True,
                )
            if failed is not None:
                obs = self._report_failures(obs, info, reported, failed)
        if any_ended:
            self._end_episodes(obs, info, reported, ended, terminated)
        if self._next_step:
            self._resetting = ended if any_ended else None
        info |= reported
        info |= self._masks
        if self._adds_observations:
            obs = self._observe(obs)
        return obs, table[0], terminated, truncated, info

    def _batch(self, step: Step, final: Mask | None, indices: Rows | None = None) -> Batch:
        obs, info, *outcome = step
        if final is not None:
            return FinalBatch(obs, info, final).after(*outcome)
        if indices is not None:
            return Batch(obs, info, len(indices), indices).after(*outcome)
        batch = Batch(obs, info, self._size)
        return batch.after_ours(*outcome) if self._is_ours else batch.after(*outcome)

    def _failed(self, step: Step, final: Mask | None) -> Mask | None:
        failed = self._watch.failed(self._batch(step, final))  # type: ignore[union-attr]
        failed = failed if self._resetting is None else failed & ~self._resetting
        return failed if any_true(failed) else None

    def _report_failures(
        self, obs: Any, info: dict[str, Any], reported: dict[str, Any], failed: Mask
    ) -> Any:
        self.nan_episodes += int(failed.sum())
        reported["is_nan"] = info["_is_nan"] = failed
        if not self._same_step:
            return made_finite(obs, failed)
        final = info["final_obs"] = info["final_obs"].copy()
        for index in np.flatnonzero(failed):
            final[index] = made_finite(final[index])
        return obs

    def _evaluate(self, step: Step, final: Mask | None, failed: Mask | None) -> Array:
        """The engine's table, by the NumPy backend. No term sees a step that is only a reset."""
        memory, resetting = self.episode_state, self._resetting
        indices = None if resetting is None else (~resetting).nonzero()[0]
        batch = self._batch(step, final, indices)
        if failed is not None:
            batch.ignored = failed if indices is None else failed[indices]
        if resetting is None or indices is None:
            table = self.engine.table(batch, memory)
        else:
            table, own = (
                np.zeros((self._height, self._size)),
                {k: v.take(indices, -1) for k, v in memory.items()},
            )
            if len(indices):
                table[:, indices] = self.engine.table(batch, own)
                self._store(own, indices)
            self._start(*step[:2], resetting.nonzero()[0])
        if failed is not None:
            table[:, failed] = 0.0
        return table

    def _one_reward_each(self, rewards: Any) -> Array:
        if np.size(rewards) != self._size:
            shape = np.shape(rewards)
            raise InputError(f"{self._size} environments gave rewards of the shape {shape}")
        return np.asarray(rewards, np.float64).reshape(self._size)

    def _end_episodes(
        self, obs: Any, info: dict[str, Any], reported: dict[str, Any], ended: Mask, terminated: Any
    ) -> None:
        last = dict(info.get("final_info", {})) if self._same_step else info
        finished = np.zeros((len(self._names), self._size))
        flags = ended.tobytes()
        rows = flags.index(1) if flags.count(1) == 1 else ended  # the usual case, and far cheaper
        finished[:, rows], self._totals[:, rows] = self._totals[1 : 1 + len(finished), rows], 0.0
        totals = {TOTALS: dict(zip(self._names, finished, strict=True))}
        _report(last, totals, ended)
        if any_true(at_limit := ended > terminated):
            _report(last, self._time_limit_report(reported["reward_terms"], last), at_limit)
        if self._same_step:
            _report(last, reported, ended)
            _report(info, totals, ended)
            info["final_info"] = last
            self._extend_final_observations(info, ended)
            self._start(obs, info, ended.nonzero()[0])

    def _time_limit_report(self, parts: dict[str, Array], last: dict[str, Any]) -> dict[str, Any]:
        """The batched form of ``shaping.time_limit_report``."""
        report: dict[str, Any] = {}
        if self.engine.settling or SETTLED in last:
            by_task = np.asarray(last.get(SETTLED, False), np.bool_) & bool(
                self.reward_spec.task_weight
            )
            given = [parts[name] != 0 for name in self.engine.settling]
            report[SETTLED] = np.any([np.broadcast_to(by_task, self._size), *given], axis=0)
        if outstanding := self.engine.outstanding(self.episode_state):
            report[OUTSTANDING] = reduce(add, outstanding.values())
        return report

    @property
    def episode_state(self) -> Memory:
        """The terms' state in the current episodes, with the environments on the last axis."""
        if self._memory is None:
            raise gym.error.ResetNeeded("reset every environment of the ShapeReward wrapper first")
        return self._memory

    def _start_all(self, obs: Any, info: dict[str, Any]) -> None:
        self._memory = self.engine.start(Batch(obs, info, self._size))
        self._resetting, self._totals = None, np.zeros((self._height, self._size))

    def _start(self, obs: Any, info: dict[str, Any], indices: Rows) -> None:
        if len(indices):
            self._store(self.engine.start(Batch(obs, info, len(indices), indices)), indices)
        self._totals[:, indices] = 0.0

    def _store(self, update: Memory, indices: Rows) -> None:
        memory = self.episode_state
        for key, value in update.items():
            # Any other entry may share its array with another.
            whole = memory[key] if key in self.engine.unshared else memory[key].copy()
            memory[key] = merge_rows(whole, indices, value)

    def _unshaped_method(self, name: str) -> Any:
        base: Any = self.env.unwrapped
        if isinstance(base, SyncVectorEnv) and base.envs[0].has_wrapper_attr(name):
            return base.envs[0].get_wrapper_attr(name)
        if isinstance(base, AsyncVectorEnv) and base.call("has_wrapper_attr", name)[0]:
            return lambda *args: base.call(name, *args)[0]
        return getattr(base, name, None) or self.metadata.get(name)

    def _observe(self, obs: Any) -> Any:
        if not self._adds_observations:
            return obs
        return self._extend(obs, self.engine.observe(self.episode_state))

    def _extend_final_observations(self, info: dict[str, Any], ended: Mask) -> None:
        if self._adds_observations:
            added = self.engine.observe(self.episode_state)
            final = info["final_obs"] = info["final_obs"].copy()
            for index in np.flatnonzero(ended):
                final[index] = self._extend(
                    final[index], {name: v[index] for name, v in added.items()}
                )


def _report(info: dict[str, Any], reported: dict[str, Any], present: Mask) -> None:
    """Add keys to an info with Gymnasium's masks, which say which environments have each key."""
    for key, value in reported.items():
        info[key], info["_" + key] = value, present


def _add_signals_to_envs(envs: VectorEnv) -> dict[str, Any]:
    """Give shipped signals to sub-environments that live in this process; return what they add."""
    base = envs.unwrapped
    if not isinstance(base, SyncVectorEnv):
        return {}
    if find_provider(base.envs[0]):
        wrap_each(base, AddSignals)
    own = AddSignals(base.envs[0]).metadata
    return {key: value for key, value in own.items() if key not in envs.metadata}


def _publish_attributes(engine: RewardEngine, envs: VectorEnv) -> None:
    base = envs.unwrapped
    is_local = engine.attributes and isinstance(base, SyncVectorEnv)
    if is_local and not base.envs[0].has_wrapper_attr("publish_attributes"):  # type: ignore[attr-defined]
        wrap_each(base, AddSignals)  # type: ignore[arg-type]
    publish_for(engine, envs)
