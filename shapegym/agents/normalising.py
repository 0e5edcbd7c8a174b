"""Train behind SB3's ``VecNormalize``, with a policy that carries the statistics and needs none."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import ActorCriticPolicy, BaseModel, BasePolicy
from stable_baselines3.common.preprocessing import get_flattened_obs_dim, preprocess_obs
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from shapegym.agents.features import ScaledFeatures
from shapegym.agents.recurrence import LstmPolicy

_BOUND, _FLOOR = 10.0, 1e-8  # those of VecNormalize


class RunningFeatures(ScaledFeatures):
    """Flattens the observation, and standardises it by saved statistics."""

    sums: torch.Tensor  # of the observations' powers 0, 1 and 2

    def __init__(self, observation_space: gym.Space) -> None:
        super().__init__(observation_space)
        self.register_buffer("sums", torch.zeros(3, self.features_dim, dtype=torch.float64))

    def forward(self, obs: Any) -> torch.Tensor:
        return super().forward(obs).clamp(-_BOUND, _BOUND)


class _ForStandardised(RunningFeatures):
    """Holds the statistics, and passes on what they have already been applied to."""

    def __init__(self, flat_space: gym.Space, raw_space: gym.Space) -> None:
        super().__init__(raw_space)

    def forward(self, obs: Any) -> torch.Tensor:
        return obs


class Flatten:
    """One observation or many as flat float32 vectors, with Discrete parts one-hot."""

    def __init__(self, space: gym.Space) -> None:
        self._reader, self._features = BaseModel(space, space), ScaledFeatures(space)

    def __call__(self, obs: Any) -> np.ndarray:
        tensors, is_batch = self._reader.obs_to_tensor(obs)
        flat = self._features.flattened(preprocess_obs(tensors, self._reader.observation_space))
        return flat.numpy() if is_batch else flat.numpy()[0]


class FlatFloats(VecEnvWrapper):
    """SB3's buffer keeps the space's dtype, and would round standardised integer values."""

    def __init__(self, env: VecEnv) -> None:
        size = get_flattened_obs_dim(env.observation_space)
        super().__init__(env, gym.spaces.Box(-np.inf, np.inf, (size,), np.float32))
        self._flatten = Flatten(env.observation_space)

    def reset(self) -> np.ndarray:
        return self._flatten(self.venv.reset())

    def step_wait(self) -> VecEnvStepReturn:
        obs, rewards, ended, infos = self.venv.step_wait()
        for info in (infos[index] for index in np.flatnonzero(ended)):
            info["terminal_observation"] = self._flatten(info["terminal_observation"])
        return self._flatten(obs), rewards, ended, infos


class _Normalising(BasePolicy):
    """Learns from standardised observations, while ``predict`` takes the environment's own."""

    def __init__(self, *args: Any, raw_space: gym.Space, **kwargs: Any) -> None:
        kwargs["features_extractor_class"] = _ForStandardised
        kwargs["features_extractor_kwargs"] = {"raw_space": raw_space}
        super().__init__(*args, **kwargs)
        self.raw_space, self._flatten = raw_space, Flatten(raw_space)

    def predict(self, observation: Any, *args: Any, **kwargs: Any) -> Any:
        features: Any = self.features_extractor
        centred = self._flatten(observation) - features.middle.cpu().numpy()
        scores = (centred / features.radius.cpu().numpy()).clip(-_BOUND, _BOUND)
        return super().predict(scores, *args, **kwargs)


class NormalisingPolicy(_Normalising, ActorCriticPolicy):
    """That of PPO and A2C."""


class NormalisingLstmPolicy(_Normalising, LstmPolicy):
    """That of recurrent PPO."""


class NormalisingMaskablePolicy(_Normalising, MaskableActorCriticPolicy):
    """That of maskable PPO."""


NORMALISING_POLICIES = {
    "ppo": NormalisingPolicy,
    "a2c": NormalisingPolicy,
    "recurrent_ppo": NormalisingLstmPolicy,
    "maskable_ppo": NormalisingMaskablePolicy,
}


class TrackObservations(BaseCallback):
    """Keeps the policy's statistics equal to ``VecNormalize``'s, across checkpoints too."""

    def _init_callback(self) -> None:
        scaler: Any = self.model.get_vec_normalize_env()
        self._running, self._features = scaler.obs_rms, self.model.policy.features_extractor
        count, total, squares = self._features.sums.cpu().numpy()  # type: ignore[operator]
        if count[0]:
            mean = total / count
            self._running.count, self._running.mean = count[0], mean
            self._running.var = (squares / count - mean**2).clip(0)

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        features: Any = self._features
        mean, variance = torch.tensor(self._running.mean), torch.tensor(self._running.var)
        powers = torch.stack([torch.ones_like(mean), mean, variance + mean**2])
        features.sums.copy_(self._running.count * powers)
        features.middle.copy_(mean)
        features.radius.copy_((variance + _FLOOR).sqrt())
