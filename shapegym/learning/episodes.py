"""Episodes as data for a reward model: playing them, and reading a model's inputs along them."""

from collections.abc import Sequence

import gymnasium as gym

from shapegym.agents.policies import PolicyLike, as_policy
from shapegym.errors import InputError
from shapegym.reward_specs import EnvInterface
from shapegym.rollouts import Episode, rollout
from shapegym.rollouts.playing import LONGEST_EPISODE
from shapegym.rollouts.readings import StateReader


def play(
    env: gym.Env, player: PolicyLike, seed: int, longest: int = LONGEST_EPISODE
) -> Episode | None:
    """One episode, truncated after ``longest`` steps; or None if the policy gave up."""
    episode = rollout(env, as_policy(player, env), seed, max_steps=longest)
    episode.truncated |= len(episode) == longest and not episode.terminated
    return episode if episode.has_ended else None


class Features(StateReader):
    """A model's inputs along an episode, read by the same code that will read them in training."""

    def __init__(
        self,
        interface: EnvInterface,
        over: Sequence[str] | None,
        state_only: bool = False,
        encoder: str | None = None,
    ) -> None:
        if interface.team:
            raise InputError("rewards are learned for one agent at a time, and this is a team")
        super().__init__("the model's inputs", interface, over, state_only, encoder)

    __call__ = StateReader.along
