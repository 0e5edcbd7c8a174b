"""Check actions before they reach a compiled core, which trusts them."""

from typing import Any

import numpy as np
from gymnasium import spaces

from shapegym.errors import InputError


def checked_actions(space: Any, actions: Any, batch_shape: tuple[int, ...]) -> np.ndarray:
    """``actions`` as a core takes them. ``batch_shape`` is ``()`` for a single environment."""
    array = np.asarray(actions)
    if array.dtype.kind not in "iuf":
        raise InputError(f"actions must be numbers, not {actions!r}")
    if array.shape != batch_shape + space.shape:
        raise InputError(
            f"expected actions of shape {batch_shape + space.shape}, not {array.shape}"
        )
    if isinstance(space, spaces.Discrete):
        valid = (array >= 0) & (array < space.n)
        if array.dtype.kind == "f":
            valid &= array == np.floor(array)
        if np.count_nonzero(valid) < valid.size:
            bad = array[~valid].flat[0]
            raise InputError(f"an action is a whole number from 0 to {space.n - 1}, not {bad}")
        return array.astype(np.int64).reshape(-1)
    if not np.isfinite(array).all():
        raise InputError("an action holds NaN or infinity")
    return np.clip(array, space.low, space.high).astype(np.float64).reshape(-1, *space.shape)
