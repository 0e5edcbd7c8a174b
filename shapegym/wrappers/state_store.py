"""Batched observations and infos, kept at numbered places and read back in any order."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from shapegym.errors import InputError, KeyPath
from shapegym.reward_specs.batch import Rows
from shapegym.reward_specs.reading import label

_MOST_BYTES = 4 * 2**30


def _is_text(values: np.ndarray) -> bool:
    return all(value is None or isinstance(value, str) for value in values.flat)


class StateStore:
    """Holds a column for each leaf of a nested mapping. Keys may come and go between steps.

    A leaf of one number or text for each environment is always kept, and any other if ``wanted``.
    Where a key was absent it reads as zero, so Gymnasium's mask for it reads as false.
    """

    def __init__(self, places: int, wanted: Callable[[KeyPath], bool]) -> None:
        self._places, self._wanted = places, wanted
        self._columns: dict[KeyPath, np.ndarray] = {}
        self._tuples: set[KeyPath] = set()

    def put(self, places: Rows, tree: Mapping[Any, Any], rows: Rows) -> None:
        """Keep the environments ``rows`` of ``tree`` at ``places``."""
        leaves = dict(self._leaves(tree, ()))
        for path in self._columns.keys() - leaves.keys():
            self._columns[path][places] = 0
        for path, leaf in leaves.items():
            values = leaf[rows] if leaf.ndim else np.full(len(rows), leaf)
            if values.dtype == object and not _is_text(
                values
            ):  # an environment may go on to change it
                values = deepcopy(values)
            self._column_for(path, values)[places] = values

    def _leaves(self, value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, np.ndarray]]:
        is_text = isinstance(value, tuple) and all(isinstance(item, str) for item in value)
        if isinstance(value, tuple) and not is_text:
            self._tuples.add(path)
            value = dict(enumerate(value))
        if isinstance(value, Mapping):
            for key, item in value.items():
                yield from self._leaves(item, (*path, key))
            return
        leaf = np.asarray(value, object if is_text else None)
        is_small = leaf.ndim < 2 and (leaf.dtype != object or _is_text(leaf))
        if is_small or self._wanted(path):
            yield path, leaf

    def _column_for(self, path: KeyPath, values: np.ndarray) -> np.ndarray:
        column = self._columns.get(path)
        if column is None:
            if self._places * values[:1].nbytes > _MOST_BYTES:
                raise InputError(
                    f"recomputing rewards would keep over {_MOST_BYTES // 2**30} GiB of "
                    f"{label(path)}; lower buffer_size"
                )
            column = np.zeros((self._places, *values.shape[1:]), values.dtype)
        elif column.shape[1:] != values.shape[1:]:
            raise InputError(f"{label(path)} changes shape, so its rewards cannot be recomputed")
        elif column.dtype != values.dtype:
            column = column.astype(np.result_type(column, values), copy=False)
        self._columns[path] = column
        return column

    def take(self, places: Rows) -> dict[Any, Any]:
        """The batch that has one environment for each of ``places``."""
        tree: dict[Any, Any] = {}
        for path, column in self._columns.items():
            holder = tree
            for key in path[:-1]:
                holder = holder.setdefault(key, {})
            holder[path[-1]] = column.take(places, 0)
        return self._with_tuples(tree, ()) if self._tuples else tree

    def _with_tuples(self, value: Any, path: KeyPath) -> Any:
        if not isinstance(value, dict):
            return value
        items = {key: self._with_tuples(item, (*path, key)) for key, item in value.items()}
        return tuple(map(items.get, range(max(items) + 1))) if path in self._tuples else items
