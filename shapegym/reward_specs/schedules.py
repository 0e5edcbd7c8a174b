"""Weights and params that change over training."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from shapegym.errors import SpecError
from shapegym.reward_specs.fields import (
    Count,
    Number,
    PositiveCount,
    Share,
    SpecModel,
    keyword,
    to_expression,
    to_number,
)
from shapegym.reward_specs.program.definitions import names_in
from shapegym.reward_specs.program.names import CONSTANTS

_NOT_PARAMS = {*CONSTANTS, "nan", "NaN"}


class Schedule(SpecModel):
    """A weight that moves from `start` to `end`, with the steps taken or with success."""

    start: Number
    """The initial weight."""
    end: Number
    """The final weight."""
    steps: PositiveCount | None = None
    """How many environment steps the change takes, summed over one wrapper's environments."""
    success: Annotated[Share, Field(gt=0)] | None = None
    """In place of `steps`: the recent success rate at which it reaches `end`. It moves back if
    that rate falls."""
    delay: Count = 0
    """How many steps pass before the change begins."""
    curve: Annotated[
        Literal["linear", "cosine", "exponential"], keyword("linear", "cosine", "exponential")
    ] = "linear"
    """The interpolation between the two weights."""

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        if self.steps is None and self.success is None:
            raise SpecError("missing the key 'steps', or 'success'")
        if self.success is not None and (self.steps or self.delay):
            raise SpecError("a schedule that follows 'success' has no 'steps' or 'delay'")
        if self.curve == "exponential" and self.start * self.end <= 0:
            raise SpecError("an exponential schedule needs a start and an end of one sign, not 0")
        return self

    def at(self, clock: int, success_rate: float = 0.0) -> float:
        """The weight after ``clock`` steps, at this recent success rate.

        >>> Schedule(start=1, end=0, steps=100).at(25)
        0.75
        >>> Schedule(start=1, end=0, success=0.8).at(25, success_rate=0.4)
        0.5
        """
        done = (clock - self.delay) / self.steps if self.steps else success_rate / self.success  # type: ignore[operator]
        done = min(max(done, 0.0), 1.0)
        if self.curve == "exponential":
            return self.start * (self.end / self.start) ** done
        if self.curve == "cosine":
            done = (1 - math.cos(math.pi * done)) / 2
        return self.start * (1 - done) + self.end * done


def to_weight(value: Any) -> float | Schedule | str:
    """As :func:`to_param`, or an expression over params."""
    try:
        return to_param(value)
    except SpecError:
        with suppress(SpecError):
            if isinstance(value, str) and names_in(text := to_expression(value)) - _NOT_PARAMS:
                return text
        raise


def to_param(value: Any) -> float | Schedule:
    """A number or a schedule, from either or from a mapping."""
    if isinstance(value, Schedule):
        return value
    return Schedule(**value) if isinstance(value, Mapping) else to_number(value)


def weight_data(weight: float | Schedule | str) -> Any:
    """A weight as plain data."""
    return weight.model_dump(exclude_defaults=True) if isinstance(weight, Schedule) else weight


Weight = Annotated[
    Any,
    PlainValidator(to_weight, json_schema_input_type=float | Schedule | str),
    PlainSerializer(weight_data),
]
Param = Annotated[
    Any,
    PlainValidator(to_param, json_schema_input_type=float | Schedule),
    PlainSerializer(weight_data),
]
