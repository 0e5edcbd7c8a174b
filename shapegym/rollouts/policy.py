"""The one interface of whatever chooses actions, and the simplest policies."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any, NamedTuple, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np

from shapegym.errors import InputError
from shapegym.replies import POLICY_FACTS, SampledReply


class TimeStep(NamedTuple):
    """What a reset or a step gave. In a batch, the environments are on the first axis."""

    obs: Any
    info: dict[str, Any]
    number: int = 0  # of steps taken so far
    action: Any = None  # that led here; None at the reset
    reward: Any = 0.0
    batch_size: int | None = None  # None for a single environment


@runtime_checkable
class Policy(Protocol):
    """Chooses actions, and may keep state over an episode.

    One that also takes a batch of environments says so with ``takes_batches = True``.
    """

    def reset(self, seed: int) -> None:
        """Begin an episode. Any randomness in it should follow from ``seed``."""

    def act(self, step: TimeStep) -> Any:
        """The next action, or None to stop the episode."""


class FunctionPolicy(Policy):
    """A function of the time step."""

    def __init__(self, function: Callable[[TimeStep], Any]) -> None:
        self._function = function

    def reset(self, seed: int) -> None:
        pass

    def act(self, step: TimeStep) -> Any:
        return self._function(step)


class RandomPolicy(Policy):
    """Uniformly random actions or, if it ``holds``, one such action for the whole episode."""

    def __init__(self, space: gym.Space, holds: bool = False) -> None:
        self._space, self._holds = deepcopy(space), holds

    def reset(self, seed: int) -> None:
        self._space.seed(seed)

    def act(self, step: TimeStep) -> Any:
        if self._holds and step.number:
            return step.action
        return with_no_model(self._space.sample())


def with_no_model(action: Any) -> Any:
    """A scripted reply, for which the terms that read a language model get zeros."""
    is_text = isinstance(action, str)
    return SampledReply.of(action, dict.fromkeys(POLICY_FACTS, 0.0)) if is_text else action


class NoisyPolicy(Policy):
    """Another policy, with a share of its actions replaced by random ones."""

    def __init__(self, policy: Policy, space: gym.Space, share: float) -> None:
        self._policy, self._random, self._share = policy, RandomPolicy(space), share

    def reset(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._policy.reset(seed)
        self._random.reset(seed)

    def act(self, step: TimeStep) -> Any:
        action = self._policy.act(step)
        is_replaced = action is not None and self._rng.random() < self._share
        return self._random.act(step) if is_replaced else action


def as_action(space: Any, action: Any) -> Any:
    """An action from JSON or from a search, as the environment expects it."""
    if space.shape is None:
        return action
    return np.asarray(action, space.dtype) if space.shape else int(action)


def scripted(space: gym.Space, actions: Iterable[Any]) -> Policy:
    """Plays a list of actions, and then stops."""
    plan = [as_action(space, action) for action in actions]
    return FunctionPolicy(lambda step: plan[step.number] if step.number < len(plan) else None)


def solver_of(env: gym.Env) -> Policy:
    """The environment's scripted solver."""
    if not env.has_wrapper_attr("solver_action"):
        raise InputError("this environment has no solver; record a run, or the keyboard")
    solve = env.get_wrapper_attr("solver_action")
    return FunctionPolicy(lambda step: solve())
