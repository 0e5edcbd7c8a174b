"""A batch of transitions, as the engine reads it.

Every value is a float64 array with the rows on its **last** axis. NumPy's broadcasting and
indexing then act on each row as Python's would on one, whatever the shapes are. A number that is
the same in every row, as all are in a batch of one, may be a NumPy scalar: that is far cheaper.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapegym.errors import KeyPath, SpecError, suggest
from shapegym.masks import Mask, constant_mask

Array = NDArray[np.float64]
Rows = NDArray[np.intp]
Memory = dict[str, Array]
_FLOAT = np.dtype(np.float64)
_NOTHING: Mapping[str, Any] = {}


class Batch(dict[Any, Array]):
    """The state after a step (or after a reset) for ``size`` rows, loaded on demand.

    ``memory`` holds each row's episode state. Terms replace its arrays and never write into them.
    """

    size: int
    memory: Memory
    task_reward: Array
    terminated: Mask
    truncated: Mask
    is_start = True

    def __init__(self, obs: Any, info: Mapping[str, Any], size: int, rows: Rows | None = None):
        """``obs`` and ``info`` are a vector environment's; ``rows`` picks ``size`` of its rows."""
        self.roots: dict[Any, Any] = {"obs": obs, "info": info}
        self.size, self.rows = size, rows

    def after(self, action: Any, task_reward: Any, terminated: Any, truncated: Any) -> "Batch":
        """Record the step that led to this state."""
        self.roots["action"] = action
        self.task_reward = np.array(task_reward, np.float64)
        self.terminated = np.asarray(terminated, np.bool_)
        self.truncated = np.asarray(truncated, np.bool_)
        if (rows := self.rows) is not None:
            self.task_reward = self.task_reward[rows]
            self.terminated, self.truncated = self.terminated[rows], self.truncated[rows]
        self.is_start = False
        return self

    def signal(self, name: str) -> Array:
        """One of the environment's signals. These are the most read values, and need no copy."""
        value = self.roots["info"].get("signals", _NOTHING).get(name)
        if type(value) is not np.ndarray or value.dtype is not _FLOAT or value.ndim != 1:
            return self["info", "signals", name]
        if self.rows is None:
            return value
        return value[self.rows[0] if self.size == 1 else self.rows]

    def __missing__(self, path: KeyPath) -> Array:
        self[path] = value = self.load(path)
        return value

    def load(self, path: KeyPath) -> Array:
        """A copy of one part of the observation, info or action; environments reuse arrays."""
        return self.gather(self.roots, path, self.rows)

    def texts(self, path: KeyPath) -> list[str]:
        """The text of each row at one place in the observation or info."""
        return self.gather_texts(self.roots, path, self.rows)

    def gather_texts(self, roots: Mapping[Any, Any], path: KeyPath, rows: Rows | None) -> list[str]:
        """Some rows of batched text."""
        value = self.find(roots, path)[0]
        if not hasattr(value, "__len__") or isinstance(value, Mapping):
            raise SpecError(f"{label(path)} is not text")
        return as_texts(list(value) if rows is None else [value[row] for row in rows], path)

    def gather(self, roots: Mapping[Any, Any], path: KeyPath, rows: Rows | None) -> Array:
        """Some rows of one part of batched data, all of which must have reported it."""
        value, holder = self.find(roots, path)
        if path[0] == "info":
            present = holder.get(f"_{path[-1]}")
            if present is not None and not (present if rows is None else present[rows]).all():
                raise SpecError(f"{label(path)} is missing in some rows {self._moment()}")
        array = as_floats(value if rows is None else np.asarray(value)[rows], path)
        return array if array.ndim == 1 else np.moveaxis(array, 0, -1)

    def find(self, roots: Mapping[Any, Any], path: KeyPath) -> tuple[Any, Any]:
        """The value at ``path`` under ``roots``, and what holds it."""
        value: Any = roots
        for key in path:
            try:
                holder, value = value, value[key]
            except (KeyError, IndexError, TypeError):
                known = value if isinstance(value, Mapping) else ()
                hint = suggest(key, (name for name in known if not str(name).startswith("_")))
                raise SpecError(f"{label(path)} is missing {self._moment()}. {hint}") from None
        return value, holder

    def _moment(self) -> str:
        return "at reset, where potentials and prev() read it" if self.is_start else "after a step"


class SingleBatch(Batch):
    """A batch of one, over the unbatched values of a single environment."""

    size = 1

    def __init__(self, obs: Any, info: Mapping[str, Any]) -> None:
        self.roots = {"obs": obs, "info": info}

    def after(self, action: Any, task_reward: Any, terminated: Any, truncated: Any) -> "Batch":
        self.roots["action"] = action
        self.task_reward = np.array(task_reward, np.float64, ndmin=1)
        self.terminated = _TRUE if terminated else _FALSE
        self.truncated = _TRUE if truncated else _FALSE
        self.is_start = False
        return self

    def signal(self, name: str) -> Array:
        value = self.roots["info"].get("signals", _NOTHING).get(name)
        return np.float64(value) if type(value) is float else self["info", "signals", name]  # type: ignore[return-value]

    def texts(self, path: KeyPath) -> list[str]:
        return as_texts([self.find(self.roots, path)[0]], path)

    def load(self, path: KeyPath) -> Array:
        value = self.find(self.roots, path)[0]
        if isinstance(value, (float, int, np.number)):
            return np.float64(value)  # type: ignore[return-value]
        return as_floats(value, path)[..., None]


_TRUE, _FALSE = constant_mask(1, True), constant_mask(1, False)


def as_floats(value: Any, path: KeyPath) -> Array:
    """A float64 copy of ``value``."""
    try:
        if isinstance(value, np.ndarray) and value.dtype == object:
            value = value.tolist()
        if value is None or isinstance(value, str):
            raise TypeError
        return np.array(value, np.float64)
    except (TypeError, ValueError):
        raise SpecError(f"{label(path)} is not a number or an array of numbers") from None


def as_texts(values: list[Any], path: KeyPath) -> list[str]:
    """``values``, if all are text."""
    if not all(isinstance(value, str) for value in values):
        raise SpecError(f"{label(path)} is not text in every row")
    return values


def label(path: KeyPath) -> str:
    """A path as a spec writes it, such as ``obs['image']``."""
    return str(path[0]) + "".join(f"[{key!r}]" for key in path[1:])
