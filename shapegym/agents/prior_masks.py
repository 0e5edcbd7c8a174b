"""Keep actions near a prior's early in training, and ever less often (CAMEL, Zhao et al. 2025)."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, cast

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from shapegym._util.validation import number_between
from shapegym.agents.vec_env import SB3VecEnv
from shapegym.reward_specs import EnvInterface
from shapegym.reward_specs.batch import Batch
from shapegym.rollouts.priors import Prior
from shapegym.wrappers.add_signals import publish_for
from shapegym.wrappers.shaping import extended, extended_space

WINDOW = "prior_window"
PRIOR_DEFAULTS = {"prior_width": 0.3, "prior_fade": 0.2}


def window_around(prior: Any, width: float) -> np.ndarray:
    """The lower bounds and then the upper ones, where the actions range from -1 to 1."""
    centre = np.clip(prior, -1, 1)
    return np.concatenate([centre - width, centre + width], axis=-1).clip(-1, 1)


def executed(output: Any, window: Any) -> Any:
    """Map an actor's output, from -1 to 1, onto a window. It takes arrays or tensors.

    >>> executed(np.array([[-1.0], [0.0], [1.0]]), window_around([0.9], 0.3)).ravel().round(4)
    array([0.6, 0.8, 1. ])
    """
    low, high = window[..., : (size := window.shape[-1] // 2)], window[..., size:]
    return low + (output + 1) / 2 * (high - low)


def masking_probability(steps: int, total: int, fade: float) -> float:
    """It falls from 1 to 0 over the share ``fade`` of training.

    >>> masking_probability(100, 1000, 0.2)
    0.5
    """
    return max(1 - steps / (fade * total), 0.0) if fade else 0.0


def _open_window(space: Any) -> np.ndarray:
    if isinstance(space, spaces.Discrete):
        return np.ones(space.n, np.float32)
    return np.repeat(np.float32([-1, 1]), space.low.size)  # type: ignore[arg-type]


class PriorMask(VecEnvWrapper):
    """Shows the learner each step's window, and keeps its action inside.

    For discrete actions the window marks those allowed, and any other becomes a random one of them.
    """

    def __init__(self, env: VecEnv, settings: Mapping[str, Any], steps: Callable[[], int]) -> None:
        self._adapter = cast(SB3VecEnv, env.unwrapped)
        self._prior = Prior(settings["prior"], EnvInterface.of(self._adapter.envs))
        publish_for(self._prior.reading.engine, self._adapter.envs)
        self._width = number_between("prior_width", settings["prior_width"], 0, 2)
        fade = number_between("prior_fade", settings["prior_fade"], 0, 1)
        self._probability = lambda: masking_probability(steps(), settings["steps"], fade)
        self._open, self._rng = _open_window(env.action_space), np.random.default_rng(0)
        added = {WINDOW: spaces.Box(-1, 1, self._open.shape, np.float32)}
        super().__init__(env, extended_space(env.observation_space, added))

    def seed(self, seed: int | None = None) -> Any:
        self._rng = np.random.default_rng(seed)
        return super().seed(seed)

    def _with_window(self, obs: Any) -> Any:
        self._window = np.tile(self._open, (self.num_envs, 1))
        if (masked := self._rng.random(self.num_envs) < self._probability()).any():
            batch = Batch(self._adapter.last_obs, self._adapter.last_info, self.num_envs)
            if self._prior.is_discrete:
                self._window[masked] = self._prior.allowed(batch)[masked]
            else:
                self._window[masked] = window_around(self._prior.scaled(batch), self._width)[masked]
        return extended(self.venv.observation_space, obs, {WINDOW: self._window})

    def reset(self) -> Any:
        return self._with_window(self.venv.reset())

    def step_async(self, actions: np.ndarray) -> None:
        space: Any = self.action_space
        if self._prior.is_discrete:
            is_allowed = self._window[np.arange(self.num_envs), actions - space.start] > 0
            others = (self._window * (1 + self._rng.random(self._window.shape))).argmax(1)
            return self.venv.step_async(np.where(is_allowed, actions, others + space.start))
        outputs = self._prior.to_scaled(actions)
        return self.venv.step_async(self._prior.from_scaled(executed(outputs, self._window)))

    def step_wait(self) -> VecEnvStepReturn:
        obs, rewards, ended, infos = self.venv.step_wait()
        for info in (infos[index] for index in np.flatnonzero(ended)):
            last, space = info["terminal_observation"], self.venv.observation_space
            info["terminal_observation"] = extended(space, last, {WINDOW: self._open})
        return self._with_window(obs), rewards, ended, infos


def score_executed_actions(policy: Any) -> None:
    """Have an off-policy model's critics value the action that an output stands for."""

    def on_executed(forward: Any, obs: Any, outputs: Any) -> Any:
        return forward(obs, executed(outputs, obs[WINDOW]))

    for critic in (getattr(policy, name, None) for name in ("critic", "critic_target")):
        for name in (name for name in ("forward", "q1_forward") if hasattr(critic, name)):
            setattr(critic, name, partial(on_executed, getattr(critic, name)))


class Unmasked:
    """A policy that was trained under a prior, with its window wide open."""

    def __init__(self, policy: Any, space: Any) -> None:
        self.policy, self.observation_space = policy, space
        self.action_space, self._open = policy.action_space, _open_window(policy.action_space)

    def predict(self, observation: Any, *args: Any, **kwargs: Any) -> Any:
        """As SB3's, for the environment's own observations."""
        space, part = self.observation_space, observation
        if isinstance(space, spaces.Dict):
            key = next(iter(space))
            space, part = space[key], observation[key]
        batch = np.shape(part)[: np.ndim(part) - len(space.shape)]
        added = {WINDOW: np.tile(self._open, (*batch, 1))}
        seen = extended(self.observation_space, observation, added)
        return self.policy.predict(seen, *args, **kwargs)
