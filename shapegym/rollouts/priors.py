"""A policy that is written as an expression."""

from typing import Any

import numpy as np
from gymnasium import spaces

from shapegym._util.masks import Mask
from shapegym.errors import InputError, RewardError
from shapegym.reward_specs import EnvInterface
from shapegym.reward_specs.batch import Array, Batch
from shapegym.rollouts.readings import StateReader


class Prior:
    """An expression over the state that gives an action or, if discrete, a flag for each action."""

    def __init__(self, source: Any, interface: EnvInterface, what: str = "the prior") -> None:
        space: Any = interface.action_space
        self.space = space
        self.is_discrete, self._what = isinstance(self.space, spaces.Discrete), what
        is_bounded = isinstance(self.space, spaces.Box) and self.space.is_bounded()
        if not (self.is_discrete or is_bounded):
            raise InputError(f"{what} needs Discrete or bounded Box actions, not {self.space}")
        self.reading = StateReader(what, interface, source)
        sizes = {1, int(space.n)} if self.is_discrete else {space.low.size}
        if self.reading.size not in sizes:
            needed = " or ".join(map(str, sorted(sizes)))
            raise InputError(
                f"{what} gives {self.reading.size} numbers, and {self.space} needs {needed}"
            )

    def allowed(self, batch: Batch) -> Mask:
        """For each environment, a flag for each action. Where it allows none, all are allowed."""
        values = self.reading.at(batch)
        if self.reading.size > 1:
            return (values != 0) | ~values.any(1, keepdims=True)
        flags = values == self.space.start + np.arange(self.space.n)
        if not (is_action := flags.any(1)).all():
            wrong = values[~is_action].flat[0]
            raise RewardError(f"{self._what} gave {wrong:g}, which is no action of {self.space}")
        return flags

    def scaled(self, batch: Batch) -> Array:
        """Each environment's continuous action, where -1 and 1 are the bounds."""
        return self.to_scaled(self.reading.at(batch))

    def to_scaled(self, actions: np.ndarray) -> Array:
        """Flat rows from -1 to 1."""
        low, high = self.space.low.ravel(), self.space.high.ravel()
        span = np.where(high > low, high - low, 1)
        return (2 * (actions.reshape(len(actions), -1) - low) / span - 1).clip(-1, 1)

    def from_scaled(self, rows: Array) -> np.ndarray:
        """The reverse of :meth:`to_scaled`."""
        low, high = self.space.low, self.space.high
        actions = low + (rows.reshape(-1, *low.shape) + 1) / 2 * (high - low)
        return actions.astype(self.space.dtype).clip(low, high)

    def actions(self, batch: Batch, rng: np.random.Generator) -> np.ndarray:
        """What it does by itself, choosing at random among the actions that it allows."""
        if not self.is_discrete:
            return self.from_scaled(self.scaled(batch))
        flags = self.allowed(batch)
        return self.space.start + (flags * (1 + rng.random(flags.shape))).argmax(1)
