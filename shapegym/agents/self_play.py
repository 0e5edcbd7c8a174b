"""PPO against a pool of its own past policies, scored against fixed opponents."""

from collections.abc import Collection, Mapping
from copy import deepcopy
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from stable_baselines3.common.callbacks import BaseCallback

from shapegym._util.validation import number_between, whole_between
from shapegym.agents.learner import TrainingHooks, register_learner
from shapegym.agents.models import ALGORITHMS
from shapegym.agents.observations import FlatObservation
from shapegym.agents.opponents import OneSeat, Opponent, fixed_opponent
from shapegym.agents.sb3_learner import SB3Learner
from shapegym.errors import InputError
from shapegym.reward_specs.stateful import under, within
from shapegym.rollouts import Task
from shapegym.rollouts.evaluation import Evaluator

_IN_A_ROLLOUT = 2  # past policies that new games are drawn from; each costs a forward pass a step


@register_learner("self_play")
class SelfPlay(SB3Learner):
    """Steps are those of the learner's seat, so the opponents' moves are free."""

    algo, based_on, is_on_policy = "ppo", "ppo", True
    search_space = ALGORITHMS["ppo"].search_space
    defaults: ClassVar = {"pool": 20, "latest": 0.3, "opponents": None, "train_against": None}

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._size = whole_between("pool", self.settings["pool"], 0, 1000)
        self._latest_share = number_between("latest", self.settings["latest"], 0, 1)
        self._blank, self._pool = deepcopy(self.model.policy), list[Any]()
        self._latest, self._hand = self._as_opponent(self.model.policy), list[Opponent]()
        self._scored_against(self.envs)  # a wrong name stops it here

    @classmethod
    def task_for(cls, task: Task) -> Task:
        if not (team := task.interface.team) or len(team.names) < 2:
            raise InputError(
                f"self_play needs a game of two or more agents, and {task.name} is not"
            )
        return task

    @classmethod
    def optional_settings(cls) -> Collection[str]:
        return set(super().optional_settings()) - {"barfi", "curriculum"}

    @cached_property
    def _agents(self) -> int:
        return len(self.task.interface.team.names)  # type: ignore[union-attr]

    def as_seen(self, envs: VectorEnv) -> VectorEnv:
        if (name := self.settings["train_against"]) is None:
            return OneSeat(envs, self._agents, self._draw)
        fixed = fixed_opponent(name, envs)
        return OneSeat(envs, self._agents, lambda game, rng: fixed)

    def _draw(self, game: int, rng: np.random.Generator) -> Opponent:
        if not self._hand or rng.random() < self._latest_share:
            return self._latest
        return self._hand[rng.integers(len(self._hand))]

    def _as_opponent(self, policy: Any) -> Opponent:
        flat = FlatObservation(self.envs.single_observation_space)
        player = self.for_own_observations(policy)
        return lambda obs, *_: player.predict(flat(obs))[0]

    def _keep(self, weights: Mapping[str, Any]) -> None:
        self._pool.append(past := deepcopy(self._blank))
        past.load_state_dict(weights)

    def _before_rollout(self) -> None:
        if len(self._pool) < self.steps * (self._size + 1) // self.settings["steps"]:
            self._keep(self.model.policy.state_dict())
        rng = np.random.default_rng([self.seed or 0, self.steps])
        picks = rng.permutation(len(self._pool))[:_IN_A_ROLLOUT]
        self._hand = [self._as_opponent(self._pool[number]) for number in picks]

    def callbacks(self, steps: int, hooks: TrainingHooks) -> list[BaseCallback]:
        return [*super().callbacks(steps, hooks), _BeforeRollout(self._before_rollout)]

    def _scored_against(self, envs: VectorEnv) -> VectorEnv:
        names = self.settings["opponents"] or [*envs.metadata.get("opponents", ["random"])]
        fixed = [fixed_opponent(one, envs) for one in (names if type(names) is list else [names])]
        return OneSeat(envs, self._agents, lambda n, rng: fixed[n // self._agents % len(fixed)])

    @cached_property
    def _evaluator(self) -> Evaluator:
        evaluator = super()._evaluator
        evaluator.view = self._scored_against
        return evaluator

    def checkpoint(self) -> dict[str, Any]:
        arrays = super().checkpoint()
        for number, past in enumerate(self._pool):
            weights = {name: value.cpu().numpy() for name, value in past.state_dict().items()}
            arrays |= under(f"pool/{number}", weights)
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray], steps: int) -> None:
        super().restore(arrays, steps)
        while weights := within(f"pool/{len(self._pool)}", arrays):
            self._keep({name: torch.tensor(value) for name, value in weights.items()})


class _BeforeRollout(BaseCallback):
    def __init__(self, call: Any) -> None:
        super().__init__()
        self._call = call

    def _on_rollout_start(self) -> None:
        self._call()

    def _on_step(self) -> bool:
        return True
