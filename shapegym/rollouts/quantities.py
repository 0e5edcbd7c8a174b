"""The numbers that describe a state: declared signals, or else what can be found."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import combinations
from operator import getitem
from typing import Any

import gymnasium as gym
import numpy as np

from shapegym._util.numbers import as_floats
from shapegym.reward_specs import EnvInterface
from shapegym.reward_specs.interface import numeric_leaves
from shapegym.reward_specs.reading import label
from shapegym.rollouts.policy import TimeStep
from shapegym.rollouts.source_text import docs_of
from shapegym.signals import Signal

Getter = Callable[[TimeStep], Any]
_LONGEST_VECTOR, _MOST_POINTS = 64, 8
_OUTCOMES = ("is_success", "success")


class Quantities:
    """Reads a row of numbers at each time step. A quantity's name is its expression."""

    def __init__(self, env: gym.Env, interface: EnvInterface) -> None:
        self._declared = declared_numbers(interface)
        self._env, self._getters, self._names = env, list[Getter](), list[str]()
        self._vectors: dict[str, slice] = {}
        self._sizes: list[int] = []
        if self._declared:
            return
        first = TimeStep(*env.reset(seed=0))
        for name, getter in _places(env, interface, first):
            value = as_floats(getter(first))
            if value is None or value.ndim > 1 or not 0 < value.size <= _LONGEST_VECTOR:
                continue
            if value.size > 1:
                self._vectors[name] = slice(len(self._names), len(self._names) + value.size)
            self._names += [f"{name}[{n}]" for n in range(value.size)] if value.ndim else [name]
            self._getters.append(getter)
            self._sizes.append(value.size)

    def read(self, step: TimeStep) -> np.ndarray:
        """The row of the state that the environment is in. What is missing is NaN."""
        if self._declared:
            values = (step.info["signals"].get(signal.name, np.nan) for signal in self._declared)
            # A team has a value for each agent.
            return np.array(
                [one.mean() if isinstance(one, np.ndarray) else one for one in values], np.float64
            )
        parts = [np.zeros(0)]
        for getter, size in zip(self._getters, self._sizes, strict=True):
            value: Any = as_floats(getter(step))
            fits = value is not None and value.size == size
            parts.append(np.ravel(value) if fits else np.full(size, np.nan))
        return np.concatenate(parts)

    def described(self, episodes: Sequence[np.ndarray]) -> tuple[list[Signal], list[np.ndarray]]:
        """The quantities worth offering, and their columns of each episode's rows."""
        rows = np.vstack(episodes)
        splits = np.cumsum([len(one) for one in episodes])[:-1]
        if self._declared:
            pairs = zip(self._declared, rows.T, strict=True)
            return [replace(one, scale=_scale(column)) for one, column in pairs], list(episodes)
        docs, found = docs_of(self._env.unwrapped), dict[Signal, np.ndarray]()
        for name, column in self._columns(rows):
            is_useless = not np.isfinite(column).all() or _is_clock(np.split(column, splits))
            if not (is_useless or any(np.allclose(column, other) for other in found.values())):
                found[_signal(name, docs.get(name, ""), column)] = column
        columns = np.array(list(found.values())).reshape(len(found), len(rows)).T
        return list(found), np.split(columns, splits)

    def _columns(self, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        yield from zip(self._names, rows.T, strict=True)
        for name, column in zip(self._names, rows.T, strict=True):
            if column.min() < 0 < column.max():
                yield f"abs({name})", abs(column)
        points = {k: rows[:, at] for k, at in self._vectors.items() if at.stop - at.start <= 3}
        points = dict(list(points.items())[:_MOST_POINTS])
        for name, point in points.items():
            yield f"norm({name})", np.linalg.norm(point, axis=1)
        for (one, here), (other, there) in combinations(points.items(), 2):
            if here.shape == there.shape and not np.allclose(here, there, atol=1e-5):
                yield f"norm({one} - {other})", np.linalg.norm(here - there, axis=1)


def declared_numbers(interface: EnvInterface) -> list[Signal]:
    """The declared signals that a spec reads as one number."""
    if interface.team and not interface.team.is_stacked:  # a spec reads each agent's own value
        return [replace(signal, shape=()) for signal in interface.signals]
    return [signal for signal in interface.signals if not signal.shape]


def _places(env: gym.Env, interface: EnvInterface, first: TimeStep) -> Iterator[tuple[str, Getter]]:
    if interface.team:
        return
    for path, _ in numeric_leaves(interface.observation_space):
        yield (
            label(("obs", *path)),
            partial(lambda keys, step: reduce(getitem, keys, step.obs), path),
        )
    for signal in interface.signals:
        yield signal.name, partial(lambda key, step: step.info["signals"].get(key), signal.name)
    for key, value in first.info.items():
        if isinstance(key, str) and key not in _OUTCOMES and not isinstance(value, Mapping):
            yield label(("info", key)), partial(lambda key, step: step.info.get(key), key)
    for name, value in vars(base := env.unwrapped).items() if "env" in interface.readable else ():
        if not name.startswith("_") and isinstance(
            value, int | float | np.generic | np.ndarray | tuple | list
        ):
            yield f"env.{name}", partial(lambda name, step: getattr(base, name, None), name)


def _is_clock(episodes: Sequence[np.ndarray]) -> bool:
    """Whether it changes alike in every episode, as a constant or a count of steps does."""
    longest = max(episodes, key=len)
    return all(np.allclose(one - one[0], longest[: len(one)] - longest[0]) for one in episodes)


def _scale(column: np.ndarray) -> float:
    known = abs(column[np.isfinite(column)])
    return float(f"{known.mean():.2g}") if known.any() else 1.0


def _signal(name: str, doc: str, column: np.ndarray) -> Signal:
    if np.isin(column, (0, 1)).all():
        return Signal.flag(name, doc)
    is_count = (column == column.round()).all() and column.min() == 0
    kind: Any = "int" if is_count else "float"
    return Signal(name, doc, kind, 0 if is_count else -np.inf, scale=_scale(column))
