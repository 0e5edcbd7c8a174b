"""The options that rework any term's value: ``normalise``, ``cap`` and ``invariant``."""

import numpy as np

from shapegym.masks import Mask, any_true
from shapegym.reward_specs.batch import Array, Batch
from shapegym.reward_specs.binder import Binder
from shapegym.reward_specs.stateful import Stateful
from shapegym.reward_specs.statistics import RunningMoments


class Normaliser(Stateful):
    """Divides by the running standard deviation of the value, or of its discounted sum."""

    kept = ("_moments",)

    def __init__(self, form: str, binder: Binder) -> None:
        self._form, self._binder = form, binder
        self._sum = binder.slot("discounted")
        self._moments = RunningMoments(zeros=form != "z")

    def start(self, batch: Batch) -> None:
        """Begin an episode."""
        if self._form == "return":
            batch.memory[self._sum] = np.zeros(batch.size)

    def __call__(self, value: Array, batch: Batch, allowed: Mask | None) -> Array:
        seen = value if allowed is None else np.where(allowed, value, 0.0)
        self._binder.require_finite(seen, batch)
        if self._form == "return":
            seen = batch.memory[self._sum] = self._binder.gamma * batch.memory[self._sum] + seen
        if not self._binder.context.frozen:
            self._moments.add(seen if allowed is None else seen[allowed])
        return (value - self._moments.mean if self._form == "z" else value) / self._moments.std


class Cap:
    """Keeps an episode's sum within ``[-limit, limit]``."""

    def __init__(self, limit: float, binder: Binder) -> None:
        self._limit, self._binder, self._sum = limit, binder, binder.running_sum("capped")

    def start(self, batch: Batch) -> None:
        """Begin an episode."""
        batch.memory[self._sum] = np.zeros(batch.size)

    def __call__(self, value: Array, batch: Batch) -> Array:
        self._binder.require_finite(value, batch)
        before = batch.memory[self._sum]
        after = batch.memory[self._sum] = np.minimum(
            np.maximum(before + value, -self._limit), self._limit
        )
        return np.where(abs(after) < self._limit, value, after - before)


class Repayment:
    """Takes each bonus back with interest, so that an episode's discounted sum is 0.

    With a ``delay`` D, ``F_t = b_t - b_(t-D) / gamma**D`` (GRM); with none, all is taken back at
    the end (PBIM). The last step pays no bonus and settles the debt (Forbes et al. 2024).
    """

    def __init__(self, delay: int | None, binder: Binder) -> None:
        self._delay, self._binder, self._owed = delay, binder, binder.slot("owed")

    def start(self, batch: Batch) -> None:
        """Begin with no debt."""
        batch.memory[self._owed] = np.zeros((self._delay or 1, batch.size))

    def __call__(self, bonus: Array, batch: Batch) -> Array:
        self._binder.require_finite(bonus, batch)
        owed = batch.memory[self._owed] / self._binder.gamma
        if self._delay is None:
            paid, batch.memory[self._owed] = bonus, owed + bonus
        else:
            paid, batch.memory[self._owed] = bonus - owed[0], np.vstack([owed[1:], bonus])
        ended = batch.terminated | batch.truncated
        return np.where(ended, -owed.sum(0), paid) if any_true(ended) else paid
