"""The objects that a term receives when a spec is bound to an environment."""

import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shapegym.errors import KeyPath, RewardError, SpecError
from shapegym.reward_specs.backends.numpy_backend import NumpyBackend
from shapegym.reward_specs.batch import Array, Batch, Evaluate, nan_mask
from shapegym.reward_specs.program.builder import Builder, LocalBuilder
from shapegym.reward_specs.program.graph import Node
from shapegym.reward_specs.program.names import NOT_STATE
from shapegym.reward_specs.program.shapes import check_one_number
from shapegym.reward_specs.schedules import Schedule

_MAX_CAUSES = 3


@dataclass
class Context:
    """State shared by the terms of one engine."""

    seed: int = 0
    device: str = "cpu"
    clock: int = 0
    success_rate: float = 0.0  # of recent episodes, while a schedule follows it
    frozen: bool = False
    unshared: set[str] = field(default_factory=set)  # slots too large to copy on every step
    running_sums: set[str] = field(default_factory=set)  # among the terms' own slots
    bound: dict[str, Any] = field(default_factory=dict)  # every bound term, nested ones too
    weighted: dict[str, Any] = field(default_factory=dict)  # the same, with their options
    metrics: dict[str, "Formula"] = field(default_factory=dict)

    def value_of(self, schedule: Schedule) -> float:
        """Where a schedule stands now."""
        return schedule.at(self.clock, self.success_rate)


@contextmanager
def _at(path: KeyPath) -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        raise SpecError(error.problem, error.path or path) from None


class Formula:
    """A compiled expression, with its path in the spec. It gives one number per environment."""

    def __init__(self, node: Node, path: KeyPath, backend: NumpyBackend) -> None:
        self.node, self.path, self.backend = node, path, backend
        self._run = backend.lower(node)

    def __call__(self, batch: Batch) -> Array:
        value = self.any_shape(batch)
        if value.shape == (batch.size,):
            return value
        if batch.size == 1 and not value.ndim:
            return np.array((value,))
        with _at(self.path):  # the shape of an info value is known only at run time
            check_one_number(value.shape[:-1])
        return np.full(batch.size, value.reshape(-1))

    def any_shape(self, batch: Batch) -> Array:
        """The value, which may be an array for each environment."""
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
            value = require_finite(value, batch, self.path, [self])
        return value != 0


class _StrictFormula(Formula):
    """For user-defined kinds, whose code might treat a missing value as false."""

    def any_shape(self, batch: Batch) -> Array:
        value = super().any_shape(batch)
        if (lacking := batch.lacking(self.node.optional)) is not None:
            unknown = np.where(lacking & nan_mask(value, batch.size), np.nan, 0.0)
            require_finite(unknown, batch, self.path, [self])
        return value


class Binder:
    """Compiles one term's expressions and names its slots in episode memory."""

    def __init__(
        self, name: str, gamma: float, builder: Builder, backend: NumpyBackend, context: Context
    ) -> None:
        self.name, self.gamma, self.backend, self.context = name, gamma, backend, context
        self.also_reads: set[str] = set()  # in addition to what its formulas read
        self.path: KeyPath = ("terms", name)
        self.scope, self.interface = builder.scope, builder.scope.interface
        self.formulas: list[Formula] = []
        self.builder = builder
        self.passes_on_nan = True  # true of the built-in kinds; unknown for a user's

    def formula(self, source: Any, *key: str | int, state_only: bool = False) -> Formula:
        """Compile the expression found under ``key`` in the term. It must give one number."""
        formula = self.array(source, *key, state_only=state_only)
        with _at(formula.path):
            check_one_number(formula.node.shape if formula.node.is_sized else ())
        return formula

    def array(self, source: Any, *key: str | int, state_only: bool = False) -> Formula:
        """As :meth:`formula`, for a value that may be an array. Read it with ``any_shape``."""
        with _at(path := (*self.path, *key)):
            node = self.builder.build(source, state_only)
        if state_only and node.uses & NOT_STATE:
            used = ", ".join(sorted(node.uses & NOT_STATE))
            raise SpecError(f"a potential may use only the state, not {used}", path)
        if node.constant is not None and not np.isfinite(node.constant).all():
            raise SpecError("the expression is infinite", path)
        kind = Formula if self.passes_on_nan else _StrictFormula
        self.formulas.append(kind(node, path, self.backend))
        return self.formulas[-1]

    def reads_text(self) -> None:
        """Declare that the term reads text, which hindsight replay and exact audits lack."""
        self.also_reads.add("text")

    def reserve(self, each: int = 0, shared: int = 0) -> None:
        """Declare, before allocating, how many numbers it stores per environment and shared."""
        self.scope.budget.reserve(each, shared, self.path)

    def slot(self, what: str) -> str:
        """The key in ``batch.memory`` for one piece of this term's episode state."""
        return f"{self.name}.{what}"

    def slot_of(self, sibling: str, what: str) -> str:
        """The slot of a sibling term."""
        return f"{self.name.removesuffix(str(self.path[-1]))}{sibling}.{what}"

    def running_sum(self, what: str) -> str:
        """A slot for a sum that may grow for as long as the episode lasts."""
        self.context.running_sums.add(self.slot(what))
        return self.slot(what)

    def rng(self) -> np.random.Generator:
        """A random generator for this term, seeded by the wrapper's seed and the term's name."""
        return np.random.default_rng([self.context.seed, zlib.crc32(self.name.encode())])

    def inner(self, section: str, name: str) -> "Binder":
        """The binder of a term that is nested in this one."""
        binder = copy(self)
        binder.name, binder.path = f"{self.name}/{name}", (*self.path, section, name)
        return binder

    def variable(self, name: str) -> tuple[str, Node]:
        """A value that the term will put in each batch under this key. At a reset it is 0."""
        key = self.slot(f"value of {name}")
        facts: dict[str, Any] = {"label": name, "uses": frozenset(["part"]), "may_be_nan": True}
        return key, Node("variable", params={"key": key}, **facts)

    def with_locals(self, names: dict[str, Node]) -> "Binder":
        """This binder, with more names in scope."""
        binder = copy(self)
        binder.builder = LocalBuilder(self.builder, f"{self.name}[{len(names)}]", dict(names))
        return binder

    def require_finite(self, value: Array, batch: Batch) -> Array:
        """Apply :func:`require_finite`, reporting errors with this term's name and inputs."""
        return require_finite(value, batch, self.path, self.formulas)


def require_finite(
    value: Array, batch: Batch, path: KeyPath, formulas: Sequence[Formula] = ()
) -> Array:
    """``value``, with NaN or infinity set to 0 in ignored environments. Elsewhere they raise.

    The error names the missing value that caused it, or else shows the formulas' inputs.
    """
    if math.isfinite(value.dot(value)):  # the cheapest way to check every element
        return value
    finite = np.isfinite(value)
    accepted = finite if batch.ignored is None else finite | batch.ignored
    if accepted.all():
        return np.where(finite, value, 0.0)
    index = int(np.argmin(accepted))
    optional = sorted(set[str]().union(*(formula.node.optional for formula in formulas)))
    gaps = {name: batch.gaps[name] for name in optional if name in batch.gaps}
    if causes := [batch.explain(name, gap) for name, gap in gaps.items() if gap.rows[index]]:
        raise SpecError(" ".join(causes[:_MAX_CAUSES]), path)
    inputs = {n.label: f.backend.lower(n) for f in formulas for n in f.node.labelled()}
    shown = ", ".join(f"{name} = {_show(read, batch, index)}" for name, read in inputs.items())
    moment = "at reset" if batch.is_start else "on a step"
    raise RewardError(f"is {value[index]} {moment}" + (f", with {shown}" if shown else ""), path)


def _show(read: Evaluate, batch: Batch, index: int) -> str:
    try:
        value = np.atleast_1d(read(batch))
    except SpecError:
        return "missing"
    value = value[..., min(index, value.shape[-1] - 1)]
    return np.array2string(value, precision=6, threshold=12) if value.ndim else f"{value:g}"
