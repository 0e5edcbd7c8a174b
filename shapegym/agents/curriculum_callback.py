"""Keep a curriculum informed while an SB3 model trains, and count the steps that it spends."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from shapegym.agents.learner import TrainingHooks
from shapegym.curricula import Curriculum, Level
from shapegym.rollouts import Evaluation
from shapegym.rollouts.evaluation import Evaluator

if TYPE_CHECKING:
    from shapegym.agents.sb3_learner import SB3Learner


class FollowCurriculum(BaseCallback):
    """It is also the curriculum's ``Student``. The stretch of training ends at ``goal`` steps."""

    def __init__(
        self, curriculum: Curriculum, learner: "SB3Learner", hooks: TrainingHooks, goal: int
    ) -> None:
        super().__init__()
        self._curriculum, self._learner, self._hooks, self._goal = curriculum, learner, hooks, goal
        self._sums, self._counts = np.zeros((2, curriculum.count))  # of each episode's advantages

    def weights(self) -> np.ndarray:
        return self._learner.parameters()

    def restart(self, weights: np.ndarray) -> None:
        self._learner.set_parameters(weights)
        self.model._last_obs = self.training_env.reset()  # type: ignore[assignment]
        self.model._last_episode_starts = np.ones(self.training_env.num_envs, np.bool_)
        self._sums[:] = self._counts[:] = 0

    def evaluate(self, episodes: int) -> Evaluation:
        learner, seeds = self._learner, self._learner.task.training_seeds(episodes)[:episodes]
        with Evaluator(learner.task, learner.spec, seeds, learner.engine.device) as evaluator:
            policy, longest = learner.policy_for(evaluator), learner.settings["eval_max_steps"]
            return evaluator(policy, longest, learner.engine.state_dict())

    @cached_property
    def _rollout_steps(self) -> int:
        model: Any = self.model
        each = model.n_steps if self._learner.is_on_policy else model.train_freq.frequency
        return each * model.n_envs

    def _on_rollout_start(self) -> None:
        curriculum, learner, size = self._curriculum, self._learner, self._rollout_steps
        curriculum.between_updates(self, learner.steps, learner.settings["steps"])
        # Its steps cost whole rollouts, so that every seed is scored at the same points.
        while curriculum.extra_steps > 0 and learner.steps + size < self._goal:
            curriculum.extra_steps -= size
            learner.steps = self.model.num_timesteps = learner.steps + size
            self._hooks.between_updates()
        self._levels: list[list[Level]] = [list(curriculum.playing)]
        self._ended: list[np.ndarray] = []

    def _on_step(self) -> bool:
        self._levels.append(list(self._curriculum.playing))
        self._ended.append(self.locals["dones"].reshape(self._curriculum.count, -1).all(1))
        return True

    def _on_rollout_end(self) -> None:
        curriculum = self._curriculum
        self.logger.record("curriculum/stage", np.mean([one.stage for one in curriculum.playing]))
        if not self._learner.is_on_policy:
            return
        advantages = np.abs(self.model.rollout_buffer.advantages)  # type: ignore[attr-defined]
        for levels, ended, sizes in zip(self._levels, self._ended, advantages, strict=False):
            self._sums += sizes.reshape(curriculum.count, -1).mean(1)
            self._counts += 1
            for env in np.flatnonzero(ended).tolist():
                curriculum.record_advantage(levels[env], self._sums[env] / self._counts[env])
            self._sums[ended] = self._counts[ended] = 0
