"""Check actions before they reach a compiled core, which trusts them."""

from typing import Any

import numpy as np
from gymnasium import spaces

from shapegym.errors import InputError
from shapegym.masks import any_true


class ActionCheck:
    """Gives actions as a core takes them. ``batch_shape`` is ``()`` for a single environment."""

    def __init__(self, space: Any, batch_shape: tuple[int, ...]) -> None:
        self._space, self._shape = space, batch_shape + space.shape
        self._choices = np.array(space.n, np.uint64) if isinstance(space, spaces.Discrete) else None

    def __call__(self, actions: Any) -> np.ndarray:
        array = np.asarray(actions)
        kind, space = array.dtype.kind, self._space
        if kind not in "iuf":
            raise InputError(f"actions must be numbers, not {actions!r}")
        if array.shape != self._shape:
            raise InputError(f"expected actions of shape {self._shape}, not {array.shape}")
        if kind == "f" and not np.isfinite(array).all():
            raise InputError("an action holds NaN or infinity")
        if self._choices is None:
            return array.clip(space.low, space.high).astype(np.float64).reshape(-1, *space.shape)
        whole = np.array(array.clip(-1, space.n) if kind == "f" else array, np.int64, ndmin=1)
        invalid = whole.view(np.uint64) >= self._choices  # a negative number reads as a huge one
        if kind == "f":
            invalid |= array != whole
        if any_true(invalid):
            bad = array.reshape(-1)[invalid][0]
            raise InputError(f"an action is a whole number from 0 to {space.n - 1}, not {bad}")
        return whole
