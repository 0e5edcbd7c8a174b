"""A language model that plays the text tasks."""

from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
from gymnasium import spaces

from shapegym.errors import InputError, ModelError, ModelUnavailable
from shapegym.model_clients import LanguageModel, Question
from shapegym.model_clients.backend import object_of
from shapegym.model_clients.prompts import as_data, chat
from shapegym.reward_specs import SpecLike
from shapegym.rollouts import Policy, Task, TimeStep, rollout
from shapegym.rollouts.policy import FunctionPolicy
from shapegym.wrappers import ShapeReward

_HISTORY, _LONGEST_COMMAND = 6, 200


@dataclass
class TextEpisode:
    """One episode. A reply that could not be used costs its turn, and is in ``failures``."""

    seed: int
    commands: list[str] = field(default_factory=list)
    task_return: float = 0.0
    shaped_return: float = 0.0
    success: bool = False
    failures: list[str] = field(default_factory=list)


class TextPlayer:
    """Reads the observation and picks one of the commands that the game offers."""

    def __init__(self, model: LanguageModel, note: str = "", temperature: float = 0.7) -> None:
        self.model, self.note, self._temperature = model, note, temperature

    def act(self, situation: str, commands: list[str], history: list[str], seed: int = 0) -> str:
        """The next command. With no ``commands`` to pick from, the model writes one."""
        choice = {"enum": commands} if commands else {"maxLength": _LONGEST_COMMAND}
        messages = chat(
            "agent_play",
            note=self.note or "none",
            history=as_data(", ".join(history[-_HISTORY:]) or "none"),
            situation=as_data(situation),
            commands=as_data(", ".join(commands) or "any that the game understands"),
        )
        schema = object_of(command={"type": "string", **choice})
        command = self.model.ask(Question(messages, schema, 80, self._temperature), seed).get(
            "command"
        )
        if not isinstance(command, str):
            raise ModelError("the reply has no 'command'")
        return command

    def policy(self, env: gym.Env, failures: list[str]) -> Policy:
        """The model as a policy. A reply that cannot be used takes its turn, and is listed."""
        if not all(isinstance(s, spaces.Text) for s in (env.observation_space, env.action_space)):
            raise InputError("a language model plays text; make a text task with view='text'")
        offered: Any = getattr(env.unwrapped, "available_commands", list)
        history: list[str] = []

        def choose(step: TimeStep) -> str:
            history[:] = [*history, step.action] if step.number else []
            try:
                return self.act(step.obs, offered(), history, step.number)
            except ModelUnavailable:
                raise
            except ModelError as error:
                failures.append(str(error))
                return ""

        return FunctionPolicy(choose)

    def play(self, env: gym.Env, seed: int = 0) -> TextEpisode:
        """One episode of a shaped or unshaped environment with text in and out."""
        episode = rollout(env, self.policy(env, failures := list[str]()), seed)
        steps = zip(episode.infos[1:], episode.rewards, strict=True)
        returns = (
            sum(info.get("task_reward", reward) for info, reward in steps),
            sum(episode.rewards),
        )
        return TextEpisode(seed, episode.actions, *returns, bool(episode.success), failures)


def play_held_out(
    player: TextPlayer, task: Task, reward: SpecLike, episodes: int
) -> list[TextEpisode]:
    """Episodes from the held-out seeds of a text environment."""
    task = task.as_text()
    with task.open() as plain:
        env = ShapeReward(plain, task.resolve(reward))
        return [player.play(env, seed) for seed in task.held_out_seeds(episodes)]
