"""Stable-Baselines3's algorithms as learners."""

import gc
import inspect
import io
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium.spaces import Box
from gymnasium.vector import VectorEnv
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import TrainFreq, TrainFrequencyUnit
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv

from shapegym.agents.action_masks import METHOD, OfferMasks, reported_mask
from shapegym.agents.barfi import LearnTrust
from shapegym.agents.curriculum_callback import FollowCurriculum
from shapegym.agents.learner import Learner, TrainingHooks, register_learner
from shapegym.agents.models import ALGORITHMS, build_model
from shapegym.agents.multi_critic import AdopsPPO
from shapegym.agents.normalising import TrackObservations
from shapegym.agents.prior_masks import PRIOR_DEFAULTS, PriorMask, Unmasked, score_executed_actions
from shapegym.agents.reward_logger import RewardLogger
from shapegym.agents.sb3_files import load_weights
from shapegym.agents.sb3_policy import SB3Policy
from shapegym.agents.vec_env import SB3VecEnv
from shapegym.envs.levels import FIRST_HELD_OUT_SEED
from shapegym.rollouts.evaluation import Evaluator
from shapegym.wrappers.reward_replay import RewardReplay

MODEL = "model.zip"
_REPLAYED_CALLS_A_STEP, _LONGEST_ROUND = 8, 64
_NOT_SETTINGS = {"policy", "env", "seed", "device", "tensorboard_log", "verbose", "action_noise"}


class SB3Learner(Learner):
    """``model`` is the SB3 model, and ``envs`` its shaped environments."""

    algo: ClassVar[str]
    is_on_policy: ClassVar[bool]

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        count = self.settings["num_envs"]
        self.envs = self.make_vector(
            count, 0 if self.is_on_policy else self.settings["buffer_size"]
        )
        adapter = SB3VecEnv(self.as_seen(self.envs), every_info=bool(self.settings.get("her")))
        env, self._own_space = self._for_masks(adapter), adapter.observation_space
        if self._has_prior:
            env = PriorMask(env, self.settings, lambda: self.steps)
        for_sb3 = {
            name: value for name, value in self.settings.items() if name not in self.defaults
        }
        model: Any = build_model(
            self.algo, env, for_sb3, self.spec.gamma, self.seed, self._terms_device
        )
        self.model, self.device = model, str(model.device)
        if self._has_prior:
            score_executed_actions(model.policy)
        if isinstance(model, AdopsPPO):
            model.run_length = self.settings["steps"]
        if self.settings.get("her"):  # it samples from finished episodes alone
            model.learning_starts = max(model.learning_starts, count * self._longest())
        if isinstance(self.envs, RewardReplay):
            self._replay_rewards(self.envs)
        # SB3 gives environment i the seed s + i, so neighbouring runs would share most of theirs.
        env.seed((self.seed or 0) * count % (FIRST_HELD_OUT_SEED // 2))

    @property
    def _has_prior(self) -> bool:
        return self.settings.get("prior") is not None

    def as_seen(self, envs: VectorEnv) -> VectorEnv:
        """The shaped environments as the model trains in them."""
        return envs

    def for_own_observations(self, policy: Any) -> Any:
        """One of the model's policies, with a ``predict`` that needs no prior."""
        return Unmasked(policy, self._own_space) if self._has_prior else policy

    def _longest(self) -> int:
        return self.task.lengths.time_limit or self.task.lengths.longest_seen

    def _for_masks(self, adapter: SB3VecEnv) -> VecEnv:
        takes_masks = self.algo == "maskable_ppo" and not isinstance(adapter.action_space, Box)
        if not takes_masks or adapter.has_attr(METHOD):
            return adapter
        with self.task.open(numeric=True) as env:
            if not self.task.interface.team:
                reported_mask(*env.reset(seed=0))  # raises if there is none
        return OfferMasks(adapter)

    def _replay_rewards(self, replay: RewardReplay) -> None:
        """Replaying episodes takes a call for each step of one, so it is shared by many updates."""
        model = self.model
        model.replay_buffer.replay, (between, unit) = replay, model.train_freq
        if replay.needs_episodes and unit is TrainFrequencyUnit.STEP:
            rounds = max(
                min(self._longest() // _REPLAYED_CALLS_A_STEP, _LONGEST_ROUND) // between, 1
            )
            model.train_freq = TrainFreq(between * rounds, unit)
            model.gradient_steps *= rounds if model.gradient_steps > 0 else 1

    @classmethod
    def default_settings(cls, tuned: Mapping[str, Any]) -> dict[str, Any]:
        return {**tuned, **cls.defaults}

    @classmethod
    def optional_settings(cls) -> Collection[str]:
        own = {"anneal", "curriculum", "prior", *PRIOR_DEFAULTS}
        own |= {"checkpoint_steps", "normalise"} if cls.is_on_policy else set()
        own |= {"barfi"} if cls.algo in ("ppo", "a2c") else set()
        own |= {"longest_repeat"} if cls.algo == "dqn" else set()
        own |= {"slim": {"critic_weights"}, "adops": {"fade_in"}}.get(cls.algo, set())
        model = ALGORITHMS["ppo" if cls.algo in ("slim", "adops") else cls.algo].model
        return own | set(inspect.signature(model).parameters) - _NOT_SETTINGS

    def callbacks(self, steps: int, hooks: TrainingHooks) -> list[BaseCallback]:
        """Those of the next ``steps`` of training."""
        callbacks: list[BaseCallback] = [RewardLogger()]
        callbacks += [LearnTrust(self.engine)] if self.settings.get("barfi") else []
        callbacks += [TrackObservations()] if self.settings.get("normalise") else []
        callbacks.append(_CallHooks(self, hooks))
        if self.curriculum:
            callbacks.append(FollowCurriculum(self.curriculum, self, hooks, self.steps + steps))
        return callbacks

    def learn(self, steps: int, hooks: TrainingHooks) -> None:
        if not self.is_on_policy:
            gc.collect()  # earlier runs' replay buffers are in reference cycles, and would pile up
        callbacks = self.callbacks(steps, hooks)
        self.model.set_logger(hooks.logger)
        if self.settings.get("anneal"):  # SB3's progress runs up to the end of this stretch
            rate, done = self.model.learning_rate, (self.steps + steps) / self.settings["steps"]
            self.model.lr_schedule = LinearSchedule(rate, rate * max(1 - done, 0), 1.0)
        # Off-policy models count the log interval in episodes, which end by the thousand.
        interval = 1 if self.is_on_policy else 4 * self.envs.num_envs
        self.model.learn(steps, callbacks, interval, reset_num_timesteps=not self.steps)

    def policy(self) -> SB3Policy:
        return self.policy_for(self._evaluator)

    def policy_for(self, evaluator: Evaluator) -> SB3Policy:
        """As :meth:`policy`, with the action masks of this evaluator's environment."""
        space, team = self.envs.single_observation_space, self.task.interface.team
        env = evaluator.env if self.algo == "maskable_ppo" else None
        model = self.for_own_observations(self.model.policy)
        return SB3Policy(model, space, team, self.settings["eval_deterministic"], env)

    def files(self) -> dict[str, bytes]:
        self.model.save(content := io.BytesIO())
        return {MODEL: content.getvalue()}

    def load(self, folder: Path) -> None:
        load_weights(self.model.policy, folder / MODEL)

    def parameters(self) -> np.ndarray:
        """The networks and their optimisers, as bytes."""
        torch.save(self.model.get_parameters(), weights := io.BytesIO())
        return np.frombuffer(weights.getvalue(), np.uint8)

    def set_parameters(self, content: np.ndarray) -> None:
        """The reverse of :meth:`parameters`."""
        weights = io.BytesIO(content.tobytes())
        self.model.set_parameters(torch.load(weights, "cpu", weights_only=True))

    def checkpoint(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {"torch": self.parameters()}
        if scaler := self.model.get_vec_normalize_env():
            arrays["returns"] = [scaler.ret_rms.mean, scaler.ret_rms.var, scaler.ret_rms.count]
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray], steps: int) -> None:
        """What follows depends on the run's seed and its steps so far alone."""
        model = self.model
        self.set_parameters(arrays["torch"])
        self.steps = model.num_timesteps = steps
        if scaler := model.get_vec_normalize_env():
            scaler.ret_rms.mean, scaler.ret_rms.var, scaler.ret_rms.count = arrays["returns"]
        rng = np.random.default_rng([self.seed or 0, steps])
        model.set_random_seed(int(rng.integers(FIRST_HELD_OUT_SEED // 2)))
        model._last_obs = None  # SB3 resets the environments when it has no observation


class _CallHooks(BaseCallback):
    def __init__(self, learner: SB3Learner, hooks: TrainingHooks) -> None:
        super().__init__()
        self._learner, self._hooks = learner, hooks

    def _on_rollout_start(self) -> None:
        self._hooks.between_updates()

    def _on_step(self) -> bool:
        self._learner.steps = self.num_timesteps
        self._hooks.progress(self.num_timesteps)
        return True


for _algo, _algorithm in ALGORITHMS.items():
    _name = f"{_algo.upper()}Learner"
    _traits = {"algo": _algo, "is_on_policy": _algorithm.is_on_policy, "__module__": __name__}
    _traits |= {"based_on": _algorithm.based_on, "search_space": _algorithm.search_space}
    globals()[_name] = register_learner(_algo)(type(_name, (SB3Learner,), _traits))
