"""The ``stages`` term."""

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from gymnasium import spaces
from pydantic import Field, model_validator

from shapegym._util.masks import any_true
from shapegym.errors import SpecError
from shapegym.reward_specs.backends.straight_line import Value
from shapegym.reward_specs.backends.trace import Trace
from shapegym.reward_specs.batch import Array, Batch, Memory
from shapegym.reward_specs.binder import Binder, Formula
from shapegym.reward_specs.fields import Expression, PositiveNumber, SpecModel
from shapegym.reward_specs.terms.base import BoundTerm, Term, register_term
from shapegym.reward_specs.terms.potential import BoundPotential


class Stage(SpecModel):
    """One stage of a task."""

    until: Expression | None = None
    """The stage is over once this holds. Only the last stage may leave it out."""
    minimise: Expression | None = None
    """What should decrease during the stage. `minimize` is read as the same key."""
    scale: PositiveNumber | None = None
    """The typical size of `minimise`. By default that of the signal, or 1 for a formula."""

    @model_validator(mode="after")
    def _check_not_empty(self) -> Self:
        if self.until is None and self.minimise is None:
            raise SpecError("a stage needs 'until', 'minimise' or both")
        return self


@register_term
class Stages(Term):
    """A potential that rises through an ordered list of stages.

    In stage `k` of `n`, counted from 0, it is `(k + progress) / n`, and 1 after the last.
    With `x` the value of `minimise`, `progress = (1 - x / (scale + abs(x))) / 2`, which lies
    between 0 and 1, so a later stage always ranks above an earlier one.
    """

    keeps_optimal_policy = True
    state = "finite"
    example: ClassVar = {
        "stages": [
            {"until": "has_key", "minimise": "dist_to_key"},
            {"until": "door_open", "minimise": "dist_to_door"},
            {"minimise": "dist_to_goal"},
        ]
    }

    kind: Literal["stages"] = "stages"
    stages: Annotated[list[Stage], Field(min_length=1)]
    """The stages in order, each with `until`, `minimise` and optionally `scale`."""
    latch: bool = True
    """Whether a completed stage stays completed. If false, the stage is the one after the last
    `until` that holds now, so undoing progress is penalised."""
    observe: bool = False
    """Add the number of the current stage to the observation, under the term's name."""

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        for number, stage in enumerate(self.stages[:-1]):
            if stage.until is None:
                raise SpecError("only the last stage may leave out 'until'", ("stages", number))
        return self

    def remembers(self) -> bool:
        return self.latch

    def bind(self, binder: Binder) -> BoundTerm:
        return BoundStages(self, binder)


class BoundStages(BoundPotential):
    """Follows each episode through the stages. ``state_slot`` holds the one that it is in."""

    can_be_traced = True

    def __init__(self, term: Stages, binder: Binder) -> None:
        super().__init__(binder, self._potential)
        self._latch, self._count = term.latch, len(term.stages)
        self.state_slot = binder.slot("stage")
        self._ends: list[Formula] = []
        self._aims: list[tuple[int, Formula, float]] = []
        for number, stage in enumerate(term.stages):
            place = ("stages", number)
            if stage.until is not None:
                self._ends.append(binder.formula(stage.until, *place, "until", state_only=True))
            if stage.minimise is not None:
                aim = binder.formula(stage.minimise, *place, "minimise", state_only=True)
                self._aims.append((number, aim, stage.scale or aim.node.scale))
        if term.observe:
            self.observation_space = spaces.Discrete(len(self._ends) + 1)

    def _potential(self, batch: Batch) -> Array:
        fresh = batch.is_start or not self._latch
        stage = np.zeros(batch.size) if fresh else batch.memory[self.state_slot]
        for number, end in enumerate(self._ends):
            over = end.holds(batch)
            if self._latch:
                stage = stage + (over & (stage == number))
            else:
                stage = np.where(over, number + 1.0, stage)
        batch.memory[self.state_slot] = stage
        height = stage
        for number, aim, scale in self._aims:
            current = stage == number
            if any_true(current):
                x = aim(batch)
                height = np.where(current, number + (1 - x / (scale + np.abs(x))) / 2, height)
        return height / self._count

    def observe(self, memory: Memory) -> np.ndarray:
        return memory[self.state_slot].astype(np.int64)

    def traced_phi(self, trace: Trace) -> Value:
        stage = trace.zero if trace.is_start or not self._latch else trace.memory[self.state_slot]
        for number, end in enumerate(self._ends):
            over = trace.holds(end)
            stage = (
                stage + (over & stage.equals(number))
                if self._latch
                else over.choose(number + 1, stage)
            )
        trace.memory[self.state_slot] = height = stage
        for number, aim, scale in self._aims:
            x = trace.one(aim)
            height = stage.equals(number).choose(number + (1 - x / (scale + abs(x))) / 2, height)
        return height / self._count
