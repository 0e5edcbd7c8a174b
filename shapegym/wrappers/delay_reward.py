"""Make a dense task sparse by paying late."""

from numbers import Integral
from typing import Any

import gymnasium as gym
from gymnasium.utils import RecordConstructorArgs

from shapegym.errors import InputError
from shapegym.wrappers.success import with_task_reward


class DelayReward(gym.Wrapper, RecordConstructorArgs):
    """Pay the summed reward when the episode ends, and also each ``every`` steps if given.

    The undiscounted return is unchanged. Each step's own reward is in ``info["dense_reward"]``.

    >>> env = DelayReward(gym.make("MountainCar-v0"), every=3)
    >>> _ = env.reset(seed=0)
    >>> [env.step(1)[1] for _ in range(4)]
    [0.0, 0.0, -3.0, 0.0]
    """

    def __init__(self, env: gym.Env, every: int | None = None) -> None:
        if every is not None and not (isinstance(every, Integral) and every > 0):
            raise InputError(f"every must be a positive whole number or None, not {every!r}")
        RecordConstructorArgs.__init__(self, every=every)
        gym.Wrapper.__init__(self, env)
        self._every = every
        self._owed, self._waited = 0.0, 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._owed, self._waited = 0.0, 0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._owed += float(reward)
        self._waited += 1
        paid = 0.0
        if terminated or truncated or self._waited == self._every:
            paid, self._owed, self._waited = self._owed, 0.0, 0
        return obs, paid, terminated, truncated, with_task_reward(info, paid, reward)
