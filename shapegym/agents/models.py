"""Build an SB3 model from settings."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import TQC, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import CombinedExtractor, NatureCNN
from stable_baselines3.common.vec_env import VecEnv, VecNormalize, VecTransposeImage

from shapegym._util.devices import checked_device
from shapegym._util.validation import positive_int
from shapegym.agents.action_scoring import SCORING_POLICIES
from shapegym.agents.features import GoalFeatures, GridFeatures, ScaledFeatures
from shapegym.agents.gap_dqn import GapDQN
from shapegym.agents.goal_buffer import GoalReplayBuffer
from shapegym.agents.multi_critic import AdopsPPO, MultiCriticPPO
from shapegym.agents.normalising import NORMALISING_POLICIES, FlatFloats
from shapegym.agents.recurrence import LstmPolicy
from shapegym.agents.replay_buffers import buffer_class
from shapegym.errors import InputError


class Algorithm(NamedTuple):
    """An SB3 class. It starts from the tuned settings of the algorithm that it is ``based_on``."""

    model: Any
    search_space: Mapping[str, Any]
    actions: tuple[type[spaces.Space], ...] = (spaces.Space,)
    based_on: str | None = None

    @property
    def is_on_policy(self) -> bool:
        """Whether it learns only from its latest steps."""
        return issubclass(self.model, OnPolicyAlgorithm)


_CHOICES = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_RATE = {"learning_rate": {"factor": 3}}
_ON_POLICY = _RATE | {"ent_coef": {"factor": 3}, "gae_lambda": [0.8, 0.9, 0.95]}
_SOFT = _RATE | {"tau": {"factor": 3}, "ent_coef": {"factor": 3}}
ALGORITHMS = {
    "ppo": Algorithm(PPO, _ON_POLICY),
    "a2c": Algorithm(A2C, _ON_POLICY),
    "recurrent_ppo": Algorithm(RecurrentPPO, _ON_POLICY, based_on="ppo"),
    "maskable_ppo": Algorithm(MaskablePPO, _ON_POLICY, _CHOICES, "ppo"),
    "slim": Algorithm(MultiCriticPPO, _ON_POLICY, based_on="ppo"),
    "adops": Algorithm(AdopsPPO, _ON_POLICY, based_on="ppo"),
    "dqn": Algorithm(
        DQN, _RATE | {"exploration_fraction": {"factor": 2}, "n_steps": {"factor": 2}}, _CHOICES[:1]
    ),
    "sac": Algorithm(SAC, _SOFT, (spaces.Box,)),
    "td3": Algorithm(TD3, _RATE | {"tau": {"factor": 3}, "noise": {"factor": 2}}, (spaces.Box,)),
    "tqc": Algorithm(TQC, _SOFT, (spaces.Box,), "sac"),
}
_OUR_KEYS = (
    *("steps", "num_envs", "net_arch", "grid", "action_scoring", "goal_zoom", "lstm", "her"),
    *("barfi", "checkpoint_steps", "normalise", "anneal", "noise", "policy_kwargs", "gamma"),
    *("curriculum", "prior", "prior_width", "prior_fade"),
)


def has_pixels(space: spaces.Space) -> bool:
    """Whether SB3 takes any part of an observation for an image."""
    return any(map(is_image_space, space.values() if isinstance(space, spaces.Dict) else [space]))


def policy_device(device: str, observation_space: Any) -> str:
    """``auto`` takes a GPU only for pixels; small networks run faster on the CPU."""
    if checked_device(device) == "auto":
        return "cuda" if has_pixels(observation_space) and torch.cuda.is_available() else "cpu"
    return device


def build_model(
    algo: str, env: VecEnv, settings: Mapping[str, Any], gamma: float, seed: int | None, device: str
) -> BaseAlgorithm:
    """An untrained model. Settings that SB3 rejects raise :class:`InputError`."""
    algorithm, space, actions = ALGORITHMS[algo], env.observation_space, env.action_space
    if not isinstance(actions, algorithm.actions):
        needed = " or ".join(kind.__name__ for kind in algorithm.actions)
        raise InputError(f"{algo} needs {needed} actions, not {actions}; use ppo")
    if settings.get("normalise") and has_pixels(space):
        env = VecTransposeImage(env)
    policy, policy_kwargs = _policy(algo, env.observation_space, settings)
    if settings.get("normalise"):  # clipped rewards would no longer cancel under a potential
        env = VecNormalize(FlatFloats(env), gamma=gamma, clip_reward=np.inf)
    options = {
        k: v for k, v in settings.items() if k not in _OUR_KEYS and not k.startswith("eval_")
    }
    options |= {"gamma": gamma, "seed": seed, "device": policy_device(device, space)}
    if "noise" in settings:
        zeros = np.zeros(actions.shape or ())
        options["action_noise"] = NormalActionNoise(zeros, zeros + settings["noise"])
    if not algorithm.is_on_policy:
        options |= _buffer(space, options, bool(settings.get("her")))
    build = algorithm.model
    own = {key: options.pop(key) for key in ("action_gap", "longest_repeat") if key in options}
    if build is DQN and (
        own.get("action_gap") or "longest_repeat" in own or "width" in policy_kwargs
    ):
        positive_int("longest_repeat", own.get("longest_repeat", 1))
        build = partial(GapDQN, **own)
    try:
        return build(policy, env, policy_kwargs=policy_kwargs, **options)
    except (AssertionError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{algo} cannot use these settings or spaces: {error}") from None


def _policy(algo: str, space: spaces.Space, settings: Mapping[str, Any]) -> tuple[Any, Any]:
    """The policy's class or name, and its arguments."""
    algo = "ppo" if issubclass(ALGORITHMS[algo].model, MultiCriticPPO) else algo
    kwargs = {"net_arch": settings["net_arch"]}
    policy: Any = "MultiInputPolicy" if isinstance(space, spaces.Dict) else "MlpPolicy"
    if algo == "recurrent_ppo":
        policy, kwargs["lstm_hidden_size"] = LstmPolicy, settings["lstm"]
    if algo != "a2c":
        epsilon = 1e-5 if ALGORITHMS[algo].is_on_policy else 1e-8  # SB3's own
        kwargs["optimizer_kwargs"] = {"eps": epsilon, "fused": True}
    kwargs |= settings.get("policy_kwargs") or {}
    if settings.get("normalise"):
        return NORMALISING_POLICIES[algo], kwargs | {"raw_space": space}
    if settings.get("action_scoring"):
        if algo not in SCORING_POLICIES:
            raise InputError(f"{algo} cannot use action_scoring; set it to 0")
        return SCORING_POLICIES[algo], kwargs | {"width": settings["action_scoring"]}
    extractor: Any = ScaledFeatures
    if settings["grid"]:
        extractor, kwargs["features_extractor_kwargs"] = GridFeatures, settings["grid"]
        kwargs["activation_fn"] = torch.nn.ReLU
    elif settings.get("goal_zoom"):
        extractor = GoalFeatures
        kwargs["features_extractor_kwargs"] = {"zoom": settings["goal_zoom"]}
    elif has_pixels(space):
        extractor = CombinedExtractor if isinstance(space, spaces.Dict) else NatureCNN
        policy = "CnnPolicy" if policy == "MlpPolicy" else policy
    return policy, kwargs | {"features_extractor_class": extractor}


def _buffer(space: spaces.Space, options: Mapping[str, Any], her: bool) -> dict[str, Any]:
    """The options that give an off-policy model one of our replay buffers."""
    n_steps = positive_int("n_steps", options.get("n_steps", 1))
    if her and n_steps > 1:
        raise InputError(
            "hindsight replay relabels single steps; set n_steps to 1, or her to false"
        )
    if her:
        return {"replay_buffer_class": GoalReplayBuffer}
    own = {"n_steps": n_steps, "gamma": options["gamma"], "seed": options["seed"]}
    return {"replay_buffer_class": buffer_class(space), "replay_buffer_kwargs": own, "n_steps": 1}
