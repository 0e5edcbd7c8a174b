"""What a term is handed when a spec meets an environment."""

import math
from typing import Any

import numpy as np

from shapegym.errors import KeyPath, RewardError, SpecError
from shapegym.reward_specs.batch import Array, Batch
from shapegym.reward_specs.expressions.callables import NOT_STATE
from shapegym.reward_specs.expressions.compiler import Compiler
from shapegym.reward_specs.expressions.node import Evaluate, Node


class Formula:
    """A compiled expression that gives one number a row, and knows its place in the spec."""

    def __init__(self, node: Node, path: KeyPath) -> None:
        self.node, self.path = node, path
        self._run = node.run

    def __call__(self, batch: Batch) -> Array:
        value = self.any_shape(batch)
        if value.shape == (batch.size,):
            return value
        if batch.size == 1 and not value.ndim:
            return np.array((value,))
        if value.ndim > 1 and value.size > value.shape[-1]:
            raise SpecError(
                f"gives an array of shape {value.shape[:-1]} where one number is needed; "
                "index it, or use norm() or sum()",
                self.path,
            )
        return np.full(batch.size, value.reshape(-1))

    def any_shape(self, batch: Batch) -> Array:
        """The value, which may be an array in each row."""
        try:
            return self._run(batch)
        except SpecError as error:
            raise SpecError(error.problem, self.path) from None
        except ValueError as error:
            if "callable" in self.node.uses:
                raise
            raise SpecError(f"the shapes of its arrays do not match: {error}", self.path) from None

    def holds(self, batch: Batch) -> np.ndarray:
        """The value as a condition. A NaN is an error, since it is neither true nor false."""
        value = self(batch)
        if self.node.may_be_nan:
            require_finite(value, batch, self.path, self.node.inputs)
        return value != 0


class Binder:
    """Compiles one term's expressions and names its places in episode memory."""

    def __init__(self, name: str, gamma: float, compiler: Compiler) -> None:
        self.name, self.gamma = name, gamma
        self.interface = compiler.scope.interface
        self.formulas: list[Formula] = []
        self._compiler = compiler

    def formula(self, source: Any, *key: str | int, state_only: bool = False) -> Formula:
        """Compile the expression found under ``key`` in the term."""
        path = ("terms", self.name, *key)
        try:
            node = self._compiler.compile(source, state_only)
        except SpecError as error:
            raise SpecError(error.problem, error.path or path) from None
        except ValueError as error:
            raise SpecError(f"the shapes of its arrays do not match: {error}", path) from None
        if state_only and node.uses & NOT_STATE:
            used = ", ".join(sorted(node.uses & NOT_STATE))
            raise SpecError(f"a potential may use only the state, not {used}", path)
        if node.constant is not None and not np.isfinite(node.constant).all():
            raise SpecError("the expression is infinite", path)
        self.formulas.append(Formula(node, path))
        return self.formulas[-1]

    def slot(self, what: str) -> str:
        """The key in ``batch.memory`` for one piece of this term's episode state."""
        return f"{self.name}.{what}"

    def require_finite(self, value: Array, batch: Batch) -> None:
        """Stop with this term's name and inputs if ``value`` holds NaN or infinity."""
        if math.isfinite(value.dot(value)):
            return
        inputs = {k: read for formula in self.formulas for k, read in formula.node.inputs.items()}
        require_finite(value, batch, ("terms", self.name), inputs)


def require_finite(value: Array, batch: Batch, path: KeyPath, inputs: Any) -> None:
    """Raise :class:`RewardError`, showing ``inputs`` in the first row that is not finite."""
    finite = np.isfinite(value)
    if finite.all():
        return
    row = int(np.argmin(finite))
    shown = ", ".join(f"{name} = {_show(read, batch, row)}" for name, read in inputs.items())
    moment = "at reset" if batch.is_start else "on a step"
    raise RewardError(f"is {value[row]} {moment}" + (f", with {shown}" if shown else ""), path)


def _show(read: Evaluate, batch: Batch, row: int) -> str:
    try:
        value = np.atleast_1d(read(batch))
    except SpecError:
        return "missing"
    value = value[..., min(row, value.shape[-1] - 1)]
    return np.array2string(value, precision=6, threshold=12) if value.ndim else f"{value:g}"
