"""Copies of a shaped text task, in which a model plays several episodes at once."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium import spaces

from shapegym.errors import InputError
from shapegym.reward_specs import RewardEngine, RewardSpec
from shapegym.rollouts import Episode, Task
from shapegym.rollouts.playing import LONGEST_EPISODE, rollout_together
from shapegym.trl.facts import OF_REFERENCE
from shapegym.trl.player import ModelPlayer
from shapegym.wrappers import ShapeReward


class _WithinContext(gym.Wrapper):
    """Truncates an episode that the model could not go on reading, so that gates still settle."""

    has_room: Callable[[Any], bool]

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return obs, reward, terminated, truncated or not (terminated or self.has_room(obs)), info


class TextGames(ExitStack):
    """The copies share one engine, so a term that learns or has a schedule sees them all."""

    def __init__(self, task: Task, spec: RewardSpec, seed: int = 0, device: str = "cpu") -> None:
        super().__init__()
        task.require_copies()
        self._task, self._limited = task, list[_WithinContext]()
        self.envs = [first := ShapeReward(self._another(), spec, seed=seed, device=device)]
        self.engine: RewardEngine = first.engine
        own = (first.env.observation_space, first.action_space)
        if not all(isinstance(space, spaces.Text) for space in own):
            raise InputError(f"a language model needs text in and out, and {task.name} has {own}")
        if self.engine.uses & OF_REFERENCE and not first.has_wrapper_attr("solver_action"):
            raise InputError(f"the spec needs reference answers, and {task.name} has no solver")

    def _another(self) -> gym.Env:
        self._limited.append(_WithinContext(self.enter_context(self._task.open())))
        return self._limited[-1]

    def play(
        self,
        player: ModelPlayer,
        seeds: Sequence[int],
        max_steps: int = LONGEST_EPISODE,
        script: Callable[[gym.Env], str] | None = None,
    ) -> list[Episode]:
        """An episode from each seed, for a player that was just reset, or from a ``script``."""
        while len(self.envs) < len(seeds):
            self.envs.append(self.envs[0].around(self._another()))
        for slot, env in enumerate(self._limited):
            env.has_room = partial(player.has_room, slot)
        player.reference = lambda slot: str(self.envs[slot].get_wrapper_attr("solver_action")())

        def follow(steps: Any) -> dict[int, str]:
            return {k: player.follow(k, v, script(self.envs[k])) for k, v in steps.items()}  # type: ignore[misc]

        return rollout_together(self.envs, follow if script else player.act_all, seeds, max_steps)
