"""Replay buffers with n-step returns for any observation, and with rewards that are never stale."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer
from stable_baselines3.common.type_aliases import DictReplayBufferSamples, ReplayBufferSamples

from shapegym.agents.vec_env import ENDS_AT_LIMIT
from shapegym.reward_specs.batch import Rows
from shapegym.wrappers.reward_replay import RewardReplay

_USES_OF_A_STEP = 4  # on average, before other episodes are replayed


class FreshRewards(ReplayBuffer):
    """Once given a ``replay``, it can bring the rewards of its steps up to date."""

    replay: RewardReplay | None = None

    def add(self, obs: Any, next_obs: Any, action: Any, reward: Any, done: Any, infos: Any) -> None:
        super().add(obs, next_obs, action, reward, done, infos)
        if self.replay:
            self.replay.settle(np.array([info.get(ENDS_AT_LIMIT, False) for info in infos]))

    def refresh(self, places: Rows) -> None:
        """Recompute the rewards at these indices of the flattened buffer."""
        if self.replay:
            newest = self.replay.count - 1
            steps = newest - (newest - places) % self.rewards.size
            self.rewards.flat[places] = self.replay.rewards_now(steps)


class NStepBuffer(FreshRewards):
    """Samples returns of up to ``n_steps`` steps, which stop at an episode's end."""

    def __init__(self, *args: Any, n_steps: int, gamma: float, seed: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.optimize_memory_usage:
            raise ValueError("optimize_memory_usage loses the last observation of each episode")
        self._powers, self._rng = gamma ** np.arange(n_steps + 1), np.random.default_rng(seed)
        self._pool, self._pooled_at, self._drawn = np.zeros(0, np.intp), (-1, -1), 0

    def _draw(self, count: int) -> Rows:
        if not (self.replay and self.replay.needs_episodes):
            return self._rng.integers(self.size() * self.n_envs, size=count)
        moment = self.replay.count, self.replay.engine.version
        if moment != self._pooled_at or self._drawn > _USES_OF_A_STEP * len(self._pool):
            steps, rewards = self.replay.some_episodes(self._rng)
            self._pool, self._pooled_at, self._drawn = steps % self.rewards.size, moment, 0
            self.rewards.flat[self._pool] = rewards
        self._drawn += count
        return self._rng.choice(self._pool, count)

    def sample(self, batch_size: int, env: Any = None) -> Any:
        first, ahead = self._draw(batch_size), np.arange(len(self._powers) - 1)
        window = (first[:, None] + ahead * self.n_envs) % self.rewards.size
        stops = self.dones.take(window) != 0
        stops |= window // self.n_envs == (self.pos - 1) % self.buffer_size
        stops[:, -1] = True
        lengths = stops.argmax(1) + 1
        counted, last = ahead < lengths[:, None], window[np.arange(batch_size), lengths - 1]
        if self.replay and not self.replay.needs_episodes:
            self.refresh(window[counted])
        columns = (
            self.dones.take(last) * (1 - self.timeouts.take(last)),
            (self.rewards.take(window) * counted) @ self._powers[:-1],
            self._powers[lengths],
        )
        is_dict = isinstance(self.observations, dict)
        return (DictReplayBufferSamples if is_dict else ReplayBufferSamples)(
            self._tensors(self.observations, first),
            self._tensors(self.actions, first),
            self._tensors(self.next_observations, last),
            *(self.to_torch(column[:, None].astype(np.float32), copy=False) for column in columns),
        )

    def _tensors(self, kept: Any, places: Rows) -> Any:
        if isinstance(kept, dict):
            return {key: self._tensors(part, places) for key, part in kept.items()}
        return self.to_torch(kept.reshape(-1, *kept.shape[2:]).take(places, 0), copy=False)


class NStepDictBuffer(NStepBuffer, DictReplayBuffer):
    """The same for Dict observations."""


def buffer_class(space: spaces.Space) -> type[NStepBuffer]:
    """The one for these observations."""
    return NStepDictBuffer if isinstance(space, spaces.Dict) else NStepBuffer
