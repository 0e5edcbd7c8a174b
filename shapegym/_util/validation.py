"""Check the arguments that a user gives."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from shapegym.errors import InputError, suggest


def positive_int(name: str, value: Any) -> int:
    """``value``, if it is a whole number above 0."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} must be a positive whole number, not {value!r}")
    return int(value)


def whole_between(name: str, value: Any, low: int, high: int) -> int:
    """``value``, if it is a whole number within the inclusive bounds."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return int(value)


def number_between(name: str, value: Any, low: float, high: float) -> float:
    """``value``, if it is a number within the inclusive bounds."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name} must be a number from {low} to {high}, not {value!r}")
    return float(value)


def flag(name: str, value: Any) -> bool:
    """``value``, if it is true or false."""
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}")
    return value


def one_of(name: str, value: Any, options: Collection[str]) -> str:
    """``value``, if it is among ``options``."""
    if not isinstance(value, str) or value not in options:
        raise InputError(f"unknown {name} {value!r}. {suggest(value, options)}")
    return value
