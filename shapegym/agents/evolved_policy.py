"""A network of one hidden layer, with its own weights for each environment of a batch."""

from copy import copy
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from shapegym.agents.features import ScaledFeatures
from shapegym.agents.normalising import Flatten
from shapegym.agents.observations import FlatObservation
from shapegym.errors import InputError
from shapegym.rollouts import Policy, TimeStep


class EvolvedPolicy(Policy):
    """It is deterministic, and has ``size`` weights."""

    takes_batches = True

    def __init__(self, observations: gym.Space, actions: Any, hidden: int) -> None:
        is_bounded = isinstance(actions, spaces.Box) and actions.is_bounded()
        if not (is_bounded or isinstance(actions, spaces.Discrete)):
            raise InputError(f"serene needs Discrete or bounded Box actions, not {actions}")
        self._flat, self._actions = FlatObservation(observations), actions
        self._flatten, bounds = Flatten(self._flat.space), ScaledFeatures(self._flat.space)
        self._middle, self._radius = bounds.middle.numpy(), bounds.radius.numpy()
        outputs = actions.low.size if is_bounded else int(actions.n)
        self._shapes = ((hidden, len(self._middle) + 1), (outputs, hidden + 1))
        self.size = sum(rows * columns for rows, columns in self._shapes)
        self._layers: list[np.ndarray] = []

    def with_weights(self, weights: np.ndarray) -> Self:
        """A copy with a row of weights for each environment, or one row for all."""
        parts, twin = np.split(weights, [np.prod(self._shapes[0])], axis=1), copy(self)
        pairs = zip(parts, self._shapes, strict=True)
        twin._layers = [part.reshape(-1, *shape) / np.sqrt(shape[1]) for part, shape in pairs]
        return twin

    def reset(self, seed: int) -> None:
        pass

    def act(self, step: TimeStep) -> Any:
        values = (np.atleast_2d(self._flatten(self._flat(step.obs))) - self._middle) / self._radius
        for layer in self._layers:
            values = np.tanh((layer[..., :-1] @ values[..., None])[..., 0] + layer[..., -1])
        space = self._actions
        if isinstance(space, spaces.Discrete):
            actions = space.start + values.argmax(1)
        else:
            shares = (values.reshape(-1, *space.shape) + 1) / 2
            actions = (space.low + shares * (space.high - space.low)).astype(space.dtype)
        return actions[0] if step.batch_size is None else actions
