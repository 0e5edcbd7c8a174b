"""Publish the signals that shapegym ships for third-party environments."""

from typing import Any, SupportsFloat

import gymnasium as gym
from gymnasium.utils import RecordConstructorArgs

from shapegym.signals import find_provider


class AddSignals(gym.Wrapper, RecordConstructorArgs):
    """Add ``info["signals"]`` to an environment that shapegym knows, such as any MiniGrid one.

    Other environments pass through unchanged. ``ShapeReward`` does this itself, except inside an
    asynchronous vector environment: there, give ``wrappers=[AddSignals]`` to ``make_vec``.
    """

    def __init__(self, env: gym.Env) -> None:
        RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        self._provider = find_provider(env)
        if self._provider:
            declared = {"signals": self._provider.signals, "presets": self._provider.presets}
            self.metadata = {**env.metadata, **declared}
            if hasattr(self._provider, "signals_of"):
                self.metadata["signals_of"] = self._provider.signals_of

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        if self._provider:
            info = {**info, "signals": self._provider.read(obs, is_reset=True)}
        return obs, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        if self._provider:
            info = {**info, "signals": self._provider.read(obs, is_reset=False)}
        return obs, reward, terminated, truncated, info
