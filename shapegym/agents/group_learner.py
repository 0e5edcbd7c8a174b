"""Learners that compare whole episodes from one start, with no critic."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces

from shapegym._util.validation import number_between, positive_int, whole_between
from shapegym.agents.episodic import EpisodicSteps
from shapegym.agents.learner import Learner, TrainingHooks, register_learner
from shapegym.agents.lm_learner import LANGUAGE_LEARNERS
from shapegym.agents.observations import FlatObservation
from shapegym.agents.sb3_learner import SB3Learner
from shapegym.credit import ESTIMATORS, Groups, advantages
from shapegym.errors import InputError
from shapegym.rollouts import Policy, Task, TimeStep
from shapegym.rollouts.playing import rollout_batch

_OF_THE_NETWORK = ("net_arch", "grid", "action_scoring", "goal_zoom", "policy_kwargs")
_LEVELS, _CLIP, _LARGEST_GRADIENT = 1024, 0.2, 0.5


class GroupLearner(SB3Learner):
    """PPO's network and clipped loss, with the advantages of ``estimator``.

    With the setting ``model``, a language model is trained in its place.
    """

    algo, is_on_policy, based_on = "ppo", True, "ppo"
    estimator: ClassVar[str]
    defaults: ClassVar = {
        "group_size": 8,
        "groups": 8,
        "n_epochs": 4,
        "batch_size": 256,
        "ent_coef": 0.0,
    }
    search_space: ClassVar = {"learning_rate": {"factor": 3}, "groups": [4, 8, 16]}

    @classmethod
    def for_settings(cls, settings: Mapping[str, Any]) -> type[Learner]:
        return LANGUAGE_LEARNERS[cls.estimator] if "model" in settings else cls

    @classmethod
    def default_settings(cls, tuned: Mapping[str, Any]) -> dict[str, Any]:
        kept = (*_OF_THE_NETWORK, "steps", "learning_rate")
        own = {k: v for k, v in tuned.items() if k in kept or k.startswith("eval_")}
        return {**own, **cls.defaults, "learning_rate": 2 * own["learning_rate"]}

    @classmethod
    def optional_settings(cls) -> Collection[str]:
        return ("checkpoint_steps", "policy_kwargs", "model")

    def __init__(self, task: Task, spec: Any, settings: Mapping[str, Any], *args: Any) -> None:
        if task.interface.team:
            raise InputError(f"{self.estimator} trains one agent, and {task.name} has a team")
        if isinstance(task.interface.action_space, spaces.Text):
            raise InputError(f"{task.name} takes text, so name a language model with --model")
        size = whole_between("group_size", settings["group_size"], 2, 4096)
        count = size * positive_int("groups", settings["groups"])
        for name in ("n_epochs", "batch_size"):
            positive_int(name, settings[name])
        number_between("ent_coef", settings["ent_coef"], 0, np.inf)
        for_sb3 = {k: v for k, v in settings.items() if k not in self.defaults}
        for_sb3 |= {"num_envs": count, "n_steps": 1, "batch_size": count}
        super().__init__(task, spec, for_sb3, *args)
        self.settings = settings

    def learn(self, steps: int, hooks: TrainingHooks) -> None:
        rng, levels = (
            np.random.default_rng([self.seed or 0, self.steps]),
            self.task.training_seeds(_LEVELS),
        )
        counted, size = EpisodicSteps(self, steps, hooks), self.settings["group_size"]
        while not counted.is_done:
            seeds = rng.choice(levels, self.settings["groups"]).repeat(size).tolist()
            actor = _Actor(self.model.policy, FlatObservation(self.envs.single_observation_space))
            played = rollout_batch(
                self.envs, actor, seeds, max_steps=self.settings["eval_max_steps"]
            )
            lengths = played.lengths.tolist()
            episodes = [
                {k: v[:, row] for k, v in played.terms.items()} for row in range(len(seeds))
            ]
            seen = actor.keys(lengths) if self.estimator == "gigpo" else list(map(range, lengths))
            groups = Groups.of(episodes, seen, size, self.spec.gamma, self.engine.weights_now)
            by_turn = advantages(self.estimator, groups).reshape(len(seeds), -1)
            self._update(actor, by_turn.T, groups.is_played.reshape(by_turn.shape).T)
            hooks.logger.record("rollout/task_return", played.task_rewards.sum(0).mean())
            hooks.logger.record("rollout/shaped_return", played.rewards.sum(0).mean())
            for name, rewards in played.terms.items():
                hooks.logger.record(f"terms/{name}", rewards.sum(0).mean())
            self.engine.clock = counted.taken + sum(lengths)  # finished environments stepped on
            counted.add(sum(lengths))

    def _update(self, actor: "_Actor", by_turn: np.ndarray, is_played: np.ndarray) -> None:
        policy, rows = self.model.policy, torch.as_tensor(is_played.ravel(), device=self.device)
        obs, actions, before = (_joined(one, rows) for one in zip(*actor.turns, strict=True))
        gains = torch.as_tensor(by_turn[is_played], dtype=torch.float32, device=self.device)
        parts = max(round(len(gains) / self.settings["batch_size"]), 1)
        for _ in range(self.settings["n_epochs"]):
            for some in torch.randperm(len(gains)).to(self.device).chunk(parts):
                chances = policy.get_distribution(_joined([obs], some))
                ratio, own = (chances.log_prob(actions[some]) - before[some]).exp(), gains[some]
                gain = torch.min(ratio * own, ratio.clamp(1 - _CLIP, 1 + _CLIP) * own).mean()
                if bonus := self.settings["ent_coef"]:
                    gain = gain + bonus * chances.entropy().mean()
                policy.optimizer.zero_grad()
                (-gain).backward()
                torch.nn.utils.clip_grad_norm_(policy.parameters(), _LARGEST_GRADIENT)
                policy.optimizer.step()


def _joined(turns: Any, rows: torch.Tensor) -> Any:
    if isinstance(turns[0], dict):
        return {key: _joined([one[key] for one in turns], rows) for key in turns[0]}
    return torch.cat(list(turns))[rows]


class _Actor(Policy):
    """Samples from an SB3 network, and keeps each turn's observations, actions and their odds."""

    def __init__(self, network: Any, flat: FlatObservation) -> None:
        self._network, self._flat = network, flat

    def reset(self, seed: int) -> None:
        self.turns: list[tuple[Any, torch.Tensor, torch.Tensor]] = []

    @torch.no_grad()
    def act(self, step: TimeStep) -> np.ndarray:
        obs, space = (
            self._network.obs_to_tensor(self._flat(step.obs))[0],
            self._network.action_space,
        )
        chances = self._network.get_distribution(obs)
        self.turns.append((obs, drawn := chances.sample(), chances.log_prob(drawn)))
        actions = drawn.cpu().numpy().reshape(-1, *space.shape).astype(space.dtype)
        return actions.clip(space.low, space.high) if isinstance(space, spaces.Box) else actions

    def keys(self, lengths: list[int]) -> list[list[bytes]]:
        """Each episode's observations, as values that are equal where those are."""
        parts = [list(obs.values()) if isinstance(obs, dict) else [obs] for obs, *_ in self.turns]
        rows = [np.hstack([p.reshape(len(p), -1).cpu().numpy() for p in own]) for own in parts]
        return [[turn[n].tobytes() for turn in rows[:length]] for n, length in enumerate(lengths)]


for _estimator in ESTIMATORS:
    _name = f"{_estimator.upper()}Learner"
    _traits = {"estimator": _estimator, "__module__": __name__}
    globals()[_name] = register_learner(_estimator)(type(_name, (GroupLearner,), _traits))
