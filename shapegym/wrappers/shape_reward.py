"""Shape the reward of a single environment."""

from copy import copy, deepcopy
from operator import add
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import RecordConstructorArgs

from shapegym._gym_compat import is_last_step, limits_outside, resets_itself
from shapegym._util.numbers import as_reward, own_copy
from shapegym.reward_specs import SpecLike
from shapegym.reward_specs.backends.fused import FusedStep
from shapegym.reward_specs.batch import Memory, SingleBatch
from shapegym.wrappers.add_signals import AddSignals, publish_for
from shapegym.wrappers.attributes import readable_roots
from shapegym.wrappers.episode_ends import TOTALS
from shapegym.wrappers.shaping import METRICS, Shaping, spare_copy, time_limit_report


class ShapeReward(Shaping, gym.Wrapper, RecordConstructorArgs):
    """Add the terms of a spec to any environment's reward.

    ``spec`` is a preset name, a path, a dict or a ``RewardSpec``. Every step reports the parts of
    its reward in ``info["reward_terms"]``, and the unweighted task reward in
    ``info["task_reward"]``. An episode's last step has their sums in ``info["episode_terms"]``.
    The spec's metrics, if it has any, are in ``info["reward_metrics"]``.
    ``seed`` starts the random generators of learning terms, which ``reset`` leaves alone, and
    ``device`` runs their networks.

    >>> spec = {"terms": {"effort": {"kind": "dense", "value": "action != 1", "weight": -0.5}}}
    >>> env = ShapeReward(gym.make("MountainCar-v0"), spec)
    >>> _ = env.reset(seed=0)
    >>> env.step(2)[4]["reward_terms"]
    {'task': -1.0, 'effort': -0.5}
    """

    def __init__(self, env: gym.Env, spec: SpecLike, *, seed: int = 0, device: str = "cpu") -> None:
        gym.Wrapper.__init__(self, env)
        self._resets_itself, self._reset_is_due = resets_itself(env), False
        # Kept out of the wrapper chain, so that rebuilding from env.spec does not add it twice.
        is_complete = "signals" in env.metadata and not readable_roots(env)
        self._source = (
            env if is_complete or env.has_wrapper_attr("publish_attributes") else AddSignals(env)
        )
        self.observation_space = self._bind(env, spec, self._source.metadata, seed, device)
        self.metadata = {**self._source.metadata, "shaped": True}
        self._memory: Memory | None = None
        self._is_ours, self._fused = self.engine.interface.is_ours, FusedStep(self.engine, None)
        publish_for(self.engine, self._source)
        # The content is recorded, not the path: the file may change or move.
        options = {} if (seed, device) == (0, "cpu") else {"seed": seed, "device": device}
        RecordConstructorArgs.__init__(
            self, spec=self.reward_spec.to_dict(), _disable_deepcopy=True, **options
        )

    def around(self, env: gym.Env) -> "ShapeReward":
        """Another copy of the environment, shaped by this very engine and so by all it learns."""
        twin = ShapeReward(env, self.reward_spec)
        twin.engine, twin._fused = self.engine, FusedStep(self.engine, None)
        return twin

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        env_spec = copy(super().spec)
        if env_spec is None:
            return None
        env_spec.nondeterministic |= self.engine.changes_over_time
        if str(env_spec.id).startswith("shapegym/") and env_spec.kwargs.get("reward") is not None:
            env_spec.kwargs = {**env_spec.kwargs, "reward": self.reward_spec.to_dict()}
        return env_spec

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = self._source.reset(seed=seed, options=options)
        self._memory, self._reset_is_due = self.engine.start(SingleBatch(obs, info)), False
        self._limits, self._totals = limits_outside(self), [0.0] * len(self._names)
        return (self._observe(obs, self._memory) if self._adds_observations else obs), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._memory is None:
            raise gym.error.ResetNeeded("call reset() on the ShapeReward wrapper before step()")
        if self._reset_is_due:
            obs, info = self.reset()
            terms = dict.fromkeys(self._names, 0.0)
            return obs, 0.0, False, False, {**info, "reward_terms": terms, "task_reward": 0.0}
        obs, task_reward, terminated, truncated, info = self._source.step(
            action if self._is_ours else spare_copy(action)
        )
        if not self._is_ours:
            task_reward, info = as_reward(task_reward), dict(info)
        if self._limits:
            truncated = truncated or is_last_step(self._limits)
        before: Any = self._hindsight and self._hindsight.observed(self._memory)
        table = self._fused((obs, info, action, task_reward, terminated, truncated), self._memory)
        if table is None:
            batch = SingleBatch(obs, info).after(action, task_reward, terminated, truncated)
            table = self.engine.table(batch, self._memory)[:, 0].tolist()
        reward, *values = table
        self._totals = list(map(add, self._totals, values))
        info["reward_terms"], info["task_reward"] = dict(zip(self._names, values)), task_reward  # noqa: B905
        if self._metrics:
            info[METRICS] = dict(zip(self._metrics, values[len(self._names) :], strict=False))
        if self.engine.terminates:
            terminated = bool(values[-1])
        if self._hindsight:
            info["transition"] = self._hindsight.pack(before, self._memory, action)[0]
        if terminated or truncated:
            obs, info = self._last_step(obs, info, terminated)
        if self._adds_observations:
            obs = self._observe(obs, self._memory)
        return obs, reward, terminated, truncated, info

    def _last_step(self, obs: Any, info: dict[str, Any], terminated: bool) -> tuple[Any, Any]:
        self._reset_is_due, info[TOTALS] = (
            self._resets_itself,
            dict(zip(self._names, self._totals, strict=True)),
        )
        if not terminated:
            outstanding = sum(
                part.item() for part in self.engine.outstanding(self._memory or {}).values()
            )
            info |= time_limit_report(self.engine, info["reward_terms"], outstanding, info)
        # Vector environments reset before they use these, and a reset may write into them.
        return (obs, info) if self._is_ours else (deepcopy(obs), own_copy(info))

    def _unshaped_method(self, name: str) -> Any:
        own = self.env.get_wrapper_attr(name) if self.env.has_wrapper_attr(name) else None
        return own or self.metadata.get(name)

    def _observe(self, obs: Any, memory: Memory) -> dict[str, Any]:
        return self._extend(obs, {name: v[0] for name, v in self.engine.observe(memory).items()})
