"""Which actions an environment offers, by any of the three usual conventions."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from shapegym.agents.vec_env import SB3VecEnv
from shapegym.errors import InputError

KEY, METHOD = "action_mask", "action_masks"


def mask_method(env: gym.Env) -> Callable[[], Any] | None:
    """sb3-contrib's convention. It needs one environment, so the observation's mask comes first."""
    is_observed = KEY in getattr(env.observation_space, "spaces", ())
    return (
        env.get_wrapper_attr(METHOD) if not is_observed and env.has_wrapper_attr(METHOD) else None
    )


def reported_mask(obs: Any, info: Mapping[str, Any]) -> np.ndarray:
    """The mask in the observation, as in PettingZoo, or in the info, as in Gymnasium's Taxi."""
    for holder in (obs, info):
        if isinstance(holder, Mapping) and KEY in holder:
            return np.asarray(holder[KEY], np.bool_)
    raise InputError(
        f"maskable_ppo needs the environment to say which actions it offers: by an {METHOD}() "
        f"method, or under {KEY!r} in its observation or info"
    )


class OfferMasks(VecEnvWrapper):
    """Gives the method that sb3-contrib calls to an environment that reports its mask."""

    def __init__(self, env: SB3VecEnv) -> None:
        super().__init__(env)
        self._adapter = env

    def reset(self) -> Any:
        self._obs = self.venv.reset()
        return self._obs

    def step_wait(self) -> VecEnvStepReturn:
        self._obs, *_ = step = self.venv.step_wait()
        return step

    def has_attr(self, attr_name: str) -> bool:
        return attr_name == METHOD or super().has_attr(attr_name)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != METHOD:
            return super().env_method(method_name, *args, indices=indices, **kwargs)
        masks = reported_mask(self._obs, self._adapter.last_info)
        return list(masks[list(self._get_indices(indices))])
