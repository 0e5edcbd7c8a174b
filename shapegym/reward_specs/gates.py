"""Gates: rules that hold a term's pay back."""

from typing import Annotated, Literal

import numpy as np

from shapegym.reward_specs.batch import Array, Batch
from shapegym.reward_specs.binder import Binder
from shapegym.reward_specs.fields import Expression, SpecModel, keyword


class OutcomeGate(SpecModel):
    """Hold the term's pay until the episode ends, and release the sum only on a good outcome."""

    kind: Annotated[Literal["outcome"], keyword("outcome")]
    """The sort of gate."""
    condition: Expression = "task_reward > 0"
    """Read on the last step, whether the episode is terminated or truncated."""


class BoundOutcomeGate:
    """An outcome gate at work on one term."""

    def __init__(self, gate: OutcomeGate, binder: Binder) -> None:
        self._binder = binder
        self._condition = binder.formula(gate.condition, "gate", "condition")
        self._held = binder.slot("held")

    def start(self, batch: Batch) -> None:
        """Begin with nothing held."""
        batch.memory[self._held] = np.zeros(batch.size)

    def release(self, earned: Array, batch: Batch) -> Array:
        """Add ``earned`` to what is held, and give what is paid now."""
        self._binder.require_finite(earned, batch)
        held = batch.memory[self._held] = batch.memory[self._held] + earned
        ended = batch.terminated | batch.truncated
        if not ended.any():
            return np.zeros(batch.size)
        outcome = np.where(ended, self._condition(batch), 0.0)
        self._binder.require_finite(outcome, batch)
        return np.where(outcome, held, 0.0)
