"""An SB3 ``VecEnv`` over any Gymnasium vector environment."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from shapegym._gym_compat import patch_batching, resets_by_mask
from shapegym.agents.observations import FlatObservation
from shapegym.envs.core import row_of
from shapegym.rollouts.infos import info_of_row
from shapegym.wrappers.episode_ends import OUTSTANDING, SETTLED
from shapegym.wrappers.vector import autoreset_mode

ENDS_AT_LIMIT = "ends_at_limit"  # in the info of a time limit that is passed on as a termination
_BATCHED_METHODS = ("action_masks", "solver_actions")  # they give a row for each environment


class SB3VecEnv(VecEnv):
    """Lets SB3 train on a vector environment in any autoreset mode.

    Only environments that end an episode get an info dict of their own, and ``reset_infos`` follows
    full resets alone, unless ``every_info`` is set. The latest batched observation, info and
    reward are in ``last_obs``, ``last_info`` and ``last_reward``.

    SB3 bootstraps at a time limit, which would count a reward that was settled there twice. From
    the first such reward on, every time limit is therefore passed on as a termination.
    """

    def __init__(self, envs: VectorEnv, every_info: bool = False) -> None:
        self.envs = envs
        self.last_info: dict[str, Any] = {}
        self.last_reward = np.zeros(envs.num_envs)
        self._every_info = every_info
        self._flat = FlatObservation(envs.single_observation_space)
        self._mode = autoreset_mode(envs)
        self._resets_itself = self._mode is AutoresetMode.NEXT_STEP and not resets_by_mask(envs)
        if self._resets_itself:
            warnings.warn(
                f"{envs} cannot reset single environments, so SB3 sees each of its reset steps as "
                "an episode of one step. Make it with the SAME_STEP autoreset mode to avoid that.",
                stacklevel=2,
            )
        self._resetting = np.zeros(envs.num_envs, np.bool_)
        self._obs: Any = None
        self._ends_at_limit = False
        patch_batching(envs)
        super().__init__(envs.num_envs, self._flat.space, envs.single_action_space)

    def reset(self) -> Any:
        obs, self.last_info = self.envs.reset(seed=self._seeds[0], options=self._options[0] or None)
        self.reset_infos = [info_of_row(self.last_info, index) for index in range(self.num_envs)]
        self._reset_seeds()
        self._reset_options()
        self._resetting[:] = False
        self._obs, self.last_obs = self._flat(obs), obs
        return self._obs

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = np.array(actions)  # SB3 stores its own after the step, which may scale it

    def step_wait(self) -> VecEnvStepReturn:
        raw, reward, terminated, truncated, info = self.envs.step(self._actions)
        self.last_info, self.last_reward = info, reward
        obs, ended = self._flat(raw), np.logical_or(terminated, truncated)
        infos: list[dict[str, Any]] = [{}] * self.num_envs
        if self._every_info:
            infos = [info_of_row(info, index) for index in range(self.num_envs)]
        selected = np.flatnonzero(ended).tolist()
        same_step = self._mode is AutoresetMode.SAME_STEP
        for index in selected:
            last = self._flat(info["final_obs"][index]) if same_step else row_of(obs, index)
            infos[index] = info_of_row(info.get("final_info", {}) if same_step else info, index)
            infos[index] |= {
                "terminal_observation": last,
                "TimeLimit.truncated": not terminated[index],
            }
        reward = np.array(reward, np.float32).reshape(self.num_envs)
        self._end_at_limit_if_settled(
            {index: infos[index] for index in selected if not terminated[index]}, reward
        )
        if self._resets_itself:
            # Truncating again keeps the jump to the new start out of every return.
            for index in np.flatnonzero(self._resetting).tolist():
                last = row_of(self._obs, index)
                infos[index] = {"terminal_observation": last, "TimeLimit.truncated": True}
                infos[index]["is_reset_step"] = True
            ended, self._resetting = ended | self._resetting, ended
        elif selected:
            if not same_step:
                raw, info = self.envs.reset(options={"reset_mask": ended.copy()})
                obs = self._flat(raw)
            for index in selected if self._every_info else ():
                self.reset_infos[index] = info_of_row(info, index)
        self._obs, self.last_obs = obs, raw
        return obs, reward, ended, infos

    def _end_at_limit_if_settled(
        self, infos: dict[int, dict[str, Any]], reward: np.ndarray
    ) -> None:
        self._ends_at_limit |= any(info.get(SETTLED) for info in infos.values())
        for index, info in infos.items() if self._ends_at_limit else ():
            info["TimeLimit.truncated"], info[ENDS_AT_LIMIT] = False, True
            reward[index] -= info.get(OUTSTANDING, 0.0)

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> Any:
        return self.envs.render()

    def _layers(self) -> Iterator[Any]:
        layer: Any = self.envs
        while layer is not None:
            yield layer
            layer = getattr(layer, "env", None)

    def _owner(self, name: str) -> Any:
        """The vector layer that has ``name``, or None if it is the sub-environments' to answer."""
        owner = next((layer for layer in self._layers() if hasattr(layer, name)), None)
        if owner is None and not hasattr(self.envs.unwrapped, "call"):
            raise AttributeError(f"{self.envs} has no attribute {name!r}")
        return owner

    def _require_all_envs(self, name: str, indices: VecEnvIndices) -> None:
        if len(set(self._get_indices(indices))) < self.num_envs:
            raise ValueError(
                f"{name} applies to every environment of {self.envs}; leave out indices"
            )

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        base: Any = self.envs.unwrapped
        owner = self._owner(attr_name)
        if owner is not None:
            values = [getattr(owner, attr_name)] * self.num_envs
        elif isinstance(base, SyncVectorEnv):  # its own get_attr calls methods
            values = [env.get_wrapper_attr(attr_name) for env in base.envs]
        elif all(base.call("has_wrapper_attr", attr_name)):  # a worker that raises is lost
            values = base.call("get_wrapper_attr", attr_name)
        else:
            raise AttributeError(f"{self.envs} has no attribute {attr_name!r}")
        return [values[index] for index in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._require_all_envs(attr_name, indices)
        base: Any = self.envs.unwrapped
        if (owner := self._owner(attr_name)) is not None:
            setattr(owner, attr_name, value)
        else:
            base.set_attr(attr_name, [value] * self.num_envs)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        base: Any = self.envs.unwrapped
        owner, selected = self._owner(method_name), list(self._get_indices(indices))
        if owner is not None:
            result = getattr(owner, method_name)(*args, **kwargs)
            return (
                [result[index] for index in selected]
                if method_name in _BATCHED_METHODS
                else [result] * len(selected)
            )
        if isinstance(base, SyncVectorEnv):
            return [method(*args, **kwargs) for method in self.get_attr(method_name, selected)]
        self._require_all_envs(method_name, indices)
        return list(base.call(method_name, *args, **kwargs))

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        wrapped = any(isinstance(layer, wrapper_class) for layer in self._layers())
        return [wrapped for _ in self._get_indices(indices)]
