"""The functions that an expression may call."""

import inspect
import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from shapegym.errors import SpecError
from shapegym.reward_specs.program import geometry, texts
from shapegym.reward_specs.program.graph import Node, constant
from shapegym.reward_specs.program.operators import apply, fixed_value, whole
from shapegym.reward_specs.program.tolerance import tolerance

Argument = Node | str | None
_TAKE_TEXT, _TAKE_NONE = ("sigmoid", "order"), ("axis", "low", "high")


def _of_one(op: str) -> Callable[..., Node]:
    return lambda x: apply(op, x)


def _of_two(op: str) -> Callable[..., Node]:
    return lambda a, b: apply(op, a, b)


def _reduced(op: str, x: Node, axis: Node | None, keepdims: Node | None, **more: int) -> Node:
    options: dict[str, Any] = {"keepdims": True} if keepdims and whole(keepdims) else {}
    if axis is not None:
        options["axis"] = tuple(whole(constant(one)) for one in fixed_value(axis).ravel())
    return apply(op, x, **options, **more)


def _reduction(op: str) -> Callable[..., Node]:
    return lambda x, axis=None, *, keepdims=None: _reduced(op, x, axis, keepdims)


def _spread(op: str, default: int) -> Callable[..., Node]:
    return lambda x, axis=None, *, ddof=None, keepdims=None: _reduced(
        op, x, axis, keepdims, ddof=default if ddof is None else whole(ddof)
    )


def _extreme(pairwise: str, reduction: str) -> Callable[..., Node]:
    def build(
        first: Node, *others: Node, axis: Node | None = None, keepdims: Node | None = None
    ) -> Node:
        if others and (axis or keepdims):
            raise SpecError(f"{reduction} takes an axis only with one array")
        if others:
            return reduce(partial(apply, pairwise), others, first)
        return _reduced(reduction, first, axis, keepdims)

    return build


def _quantifier(reduction: str) -> Callable[..., Node]:
    return lambda x, axis=None, *, keepdims=None: _reduced(
        reduction, apply("ne", x, constant(0)), axis, keepdims
    )


def _clip(x: Node, low: Node | None, high: Node | None) -> Node:
    least, most = (None if end is None else end.constant for end in (low, high))
    clipped = x if low is None else apply("maximum", x, low)
    clipped = clipped if high is None else apply("minimum", clipped, high)
    if least is not None and most is not None and np.any(least > most):
        raise SpecError("clip: the lower bound is above the upper bound")
    return clipped


def _gaussian(x: Node, center: Node, size: Node) -> Node:
    if size.constant is not None and (size.constant <= 0).any():
        raise SpecError("gaussian: every size must be positive")
    return apply("gaussian", x, center, size)


_OF_ONE = (
    *("abs", "sign", "floor", "ceil", "round", "sin", "cos", "tan", "tanh", "sqrt", "exp", "log"),
    *("asin", "acos", "atan", "square", "isnan", "isfinite", "log1p"),
    *("sigmoid", "log_sigmoid", "geomean", "entropy"),
)
_BUILDERS: dict[str, Callable[..., Node]] = {
    **{name: _of_one(name) for name in _OF_ONE},
    **{f"arc{name}": _of_one(f"a{name}") for name in ("sin", "cos", "tan")},
    **{name: _of_two(name) for name in ("minimum", "maximum", "dot")},
    **{name: _reduction(name) for name in ("sum", "mean", "prod", "argmin", "argmax")},
    **dict.fromkeys(("atan2", "arctan2"), lambda y, x: apply("atan2", y, x)),
    "radians": lambda x: apply("mul", x, constant(math.pi / 180)),
    "degrees": lambda x: apply("mul", x, constant(180 / math.pi)),
    "norm": lambda x, *, axis=None, keepdims=None: _reduced("norm", x, axis, keepdims),
    "var": _spread("var", 1),
    "std": _spread("std", 0),
    "min": _extreme("minimum", "min"),
    "max": _extreme("maximum", "max"),
    "any": _quantifier("max"),
    "all": _quantifier("min"),
    "where": lambda condition, a, b: apply("if", condition, a, b),
    "clip": _clip,
    "gaussian": _gaussian,
    "tolerance": tolerance,
    "cross": geometry.cross,
    "quat_angle": geometry.quat_angle,
    "quat_rotate": geometry.quat_rotate,
    "quat_rotate_inverse": geometry.quat_rotate_inverse,
}
OVER_EPISODE = {"total": "add", "highest": "maximum", "lowest": "minimum", "initial": "first"}
NAMES = (*_BUILDERS, "prev", "ema", "window", *OVER_EPISODE, *texts.FUNCTIONS)


def call(name: str, args: list[Argument], keywords: dict[str, Argument]) -> Node:
    """Apply the function ``name``."""
    builder = _BUILDERS[name]
    signature = inspect.signature(builder)
    try:
        bound = signature.bind(*args, **keywords)
    except TypeError as error:
        raise SpecError(f"{name}({', '.join(signature.parameters)}): {error}") from None
    for parameter, value in bound.arguments.items():
        for item in value if isinstance(value, tuple) else [value]:
            if isinstance(item, str) != (parameter in _TAKE_TEXT):
                wanted = "a name in quotes" if parameter in _TAKE_TEXT else "a number, not text"
                raise SpecError(f"{name}: {parameter} must be {wanted}")
            if item is None and parameter not in _TAKE_NONE:
                raise SpecError(f"{name}: {parameter} must be a number, not None")
    return builder(*args, **keywords)
