"""The errors that shapegym raises, and help with wording them."""

import sys
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import Any

KeyPath = tuple[str | int, ...]


class InputError(ValueError):
    """Something the caller supplied cannot be used."""


class SpecError(InputError):
    """A reward spec is malformed, or does not fit the environment.

    ``path`` is the chain of keys to the fault; ``place`` is ``file:line`` where that is known.
    """

    def __init__(self, problem: str, path: KeyPath = (), place: str | None = None) -> None:
        super().__init__(problem, path, place)
        self.problem, self.path, self.place = problem, path, place

    def __str__(self) -> str:
        keys = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.path)
        return ": ".join(part for part in (self.place, keys.lstrip("."), self.problem) if part)


class RewardError(SpecError):
    """A term gave NaN or infinity on a real transition."""


class JudgeError(RewardError):
    """A judge's model failed, so a reward is unknown."""


class UselessJudge(InputError):
    """A judge did no better than chance on examples whose outcome is known."""


class ModelError(RuntimeError):
    """A language model gave no usable reply."""


class ModelUnavailable(ModelError):
    """A language model could not be asked: its server is down or busy, or the budget is spent."""


class SimulationError(RuntimeError):
    """A physics step gave no trustworthy result."""


def require_extra(module: str, extra: str) -> Any:
    """Import a module of an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        needs = f"this needs the extra {extra!r} ({error})"
        raise InputError(f"{needs}; {how_to_install(extra)}") from None


def how_to_install(extra: str) -> str:
    """The command that adds an extra. It names this Python, which has shapegym already."""
    command = f'{sys.executable} -m pip install "shapegym[{extra}]"'
    return f'run {command}, or in a checkout pip install ".[{extra}]"'


def suggest(name: object, known: Iterable[object]) -> str:
    """Name the nearest of ``known``, or list them when none is near.

    >>> suggest("potental", ["dense", "potential"])
    "Did you mean 'potential'?"
    """
    by_lower = {str(option).lower(): str(option) for option in known}
    near = get_close_matches(str(name).lower(), by_lower, n=1, cutoff=0.6)
    if near:
        return f"Did you mean {by_lower[near[0]]!r}?"
    if not by_lower:
        return "There are none to choose from."
    options = list(by_lower.values())
    return f"Choose from: {', '.join(options[:30])}{', ...' if len(options) > 30 else ''}."
