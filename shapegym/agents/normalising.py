"""Running standard scores of observations, kept in the policy so as to be saved with it."""

from typing import Any

import gymnasium as gym
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.preprocessing import preprocess_obs

from shapegym.agents.features import ScaledFeatures

_BOUND, _FLOOR = 10.0, 1e-8  # those of SB3's VecNormalize


class RunningFeatures(ScaledFeatures):
    """Flattens the observation, and standardises it by all that :meth:`watch` was shown."""

    sums: torch.Tensor

    def __init__(self, observation_space: gym.Space) -> None:
        super().__init__(observation_space)
        self.register_buffer("sums", torch.zeros(3, self.features_dim, dtype=torch.float64))

    def forward(self, obs: Any) -> torch.Tensor:
        return super().forward(obs).clamp(-_BOUND, _BOUND)

    def watch(self, flat: torch.Tensor) -> None:
        """Count in flattened observations."""
        self.sums += torch.stack([flat.double().pow(power).sum(0) for power in range(3)])
        mean, square = self.sums[1:] / self.sums[0]
        self.middle.copy_(mean)
        self.radius.copy_(((square - mean**2).clamp(min=0) + _FLOOR).sqrt())


class TrackObservations(BaseCallback):
    """Shows the policy's :class:`RunningFeatures` each observation before it acts on it."""

    def _on_step(self) -> bool:
        policy: Any = self.model.policy
        obs = preprocess_obs(
            policy.obs_to_tensor(self.locals["new_obs"])[0], policy.observation_space
        )
        policy.features_extractor.watch(policy.features_extractor.flattened(obs))
        return True
