"""Turn a typed graph into Python closures over NumPy."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from shapegym.errors import SpecError
from shapegym.reward_specs.backends import callables, inputs, state, texts
from shapegym.reward_specs.batch import Array, Batch, Evaluate
from shapegym.reward_specs.budget import MemoryBudget
from shapegym.reward_specs.program.graph import Node
from shapegym.reward_specs.program.operators import NEW_AXIS
from shapegym.reward_specs.program.semantics import COMPARISONS, ONE, OPERATORS, where
from shapegym.reward_specs.program.shapes import largest_size

_NEED_ARRAYS = ("index", "gather", "entropy", "of_length", "matmul")


class NumpyBackend:
    """Compiles each node to a function of a batch. A node that is used twice is compiled once."""

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget
        self._lowered: dict[Node, Evaluate] = {}

    def lower(self, node: Node) -> Evaluate:
        """The function that evaluates ``node``."""
        if node not in self._lowered:
            self._lowered[node] = self._build(node, list(map(self.lower, node.args)))
        return self._lowered[node]

    def _build(self, node: Node, args: list[Evaluate]) -> Evaluate:
        if node.op == "if" and _can_skip_a_branch(node):
            return _skipping_a_branch(*args)
        if node.op in OPERATORS and NEW_AXIS in node.uses and not node.is_sized:
            return _calling(partial(self._within_budget, node, _function(node)), node.args, args)
        if node.op in OPERATORS:
            return _calling(_function(node), node.args, args)
        if node.op in state.READERS:
            return state.READERS[node.op](node, *args)
        if node.op == "callable":
            return callables.calling(node, self.lower)
        if node.op == "text":
            return texts.reader(node)
        if node.op == "get":
            return _or_default(node.args[0].optional, *args)
        if node.op == "shared":
            return _cached(node, *args)
        if node.op == "ahead":
            return lambda batch: self.lower(node.params["of"][node.params["name"]])(batch)
        return inputs.reader(node, self._budget)

    def _within_budget(self, node: Node, function: Callable[..., Array], *args: Array) -> Array:
        self._budget.grow(f"node {id(node)}", largest_size([arg.shape[:-1] for arg in args]))
        return function(*args)


def _function(node: Node) -> Callable[..., Any]:
    """The operator's function, or a cheaper one if the graph rules out NaNs and shape errors."""
    op, (first, *_), last = node.op, node.args, node.args[-1]
    if op in COMPARISONS and not node.may_be_nan:
        holds = COMPARISONS[op]
        return lambda a, b: ONE * holds(a, b)
    if op == "if" and not first.may_be_nan:
        return where
    if op == "and" and node.is_flag and not last.may_be_nan:
        return operator.mul
    if op == "pow" and last.constant is not None and last.constant.all():
        return operator.pow
    function = partial(OPERATORS[op], **node.params) if node.params else OPERATORS[op]
    needs_an_array = op in _NEED_ARRAYS or "axis" in node.params
    return _or_missing(function) if needs_an_array and node.optional else function


def _or_missing(function: Callable[..., Array]) -> Callable[..., Array]:
    """Wrap ``function`` to accept a missing array, which is a NaN of the wrong shape."""

    def tolerant(*arrays: Array) -> Array:
        try:
            return function(*arrays)
        except SpecError:
            if not (missing := [one for one in arrays if np.isnan(one).all()]):
                raise
            return np.full(missing[0].shape[-1:], np.nan)

    return tolerant


def _calling(
    function: Callable[..., Array], args: tuple[Node, ...], runs: list[Evaluate]
) -> Evaluate:
    # With one environment, Python calls are most of the cost, so the common cases avoid some.
    if len(args) > 2:
        return lambda batch: function(*[run(batch) for run in runs])
    first, last = runs[0], runs[-1]
    if len(args) == 1:
        return lambda batch: function(first(batch))
    left, right = args[0].constant, args[1].constant
    # A constant is cheaper as an array when combined with an array, and otherwise as a scalar.
    if left is not None:
        array = np.asarray(left)
        return lambda batch: function(array if batch.size > 1 else left, last(batch))
    if right is not None:
        array = np.asarray(right)
        return lambda batch: function(first(batch), array if batch.size > 1 else right)
    return lambda batch: function(first(batch), last(batch))


def _can_skip_a_branch(node: Node) -> bool:
    test = node.args[0]
    return node.is_sized and not (node.shape or test.may_be_nan) and test.constant is None


def _skipping_a_branch(test: Evaluate, first: Evaluate, second: Evaluate) -> Evaluate:
    def choose(batch: Batch) -> Array:
        holds = test(batch)
        if holds.ndim:
            return np.where(holds, first(batch), second(batch))
        return first(batch) if holds else second(batch)

    return choose


def _or_default(names: frozenset[str], read: Evaluate, default: Evaluate) -> Evaluate:
    def get(batch: Batch) -> Array:
        value, lacking = read(batch), batch.lacking(names)
        return value if lacking is None else np.where(lacking, default(batch), value)

    return get


def _cached(node: Node, run: Evaluate) -> Evaluate:
    def read(batch: Batch) -> Array:
        if node not in batch:
            batch[node] = run(batch)
        return batch[node]

    return read
