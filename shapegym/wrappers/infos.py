"""Batch infos without losing fractions."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

_CANNOT_HOLD = {"b": "iuf", "i": "f", "u": "f"}  # by NumPy's dtype kinds


def add_info(envs: VectorEnv, batched: dict[str, Any], info: dict[str, Any], row: int) -> Any:
    """Gymnasium's ``_add_info``, but a float widens the array of an earlier row's integer.

    Gymnasium takes a key's dtype from the first row that reports it, so 0 and then 0.7 give [0, 0].
    """
    _widen(batched, info)
    return VectorEnv._add_info(envs, batched, info, row)


def _widen(batched: dict[str, Any], info: dict[str, Any]) -> None:
    for key, value in info.items():
        held = batched.get(key)
        if isinstance(held, dict) and isinstance(value, dict):
            _widen(held, value)
        elif isinstance(held, np.ndarray) and (lost := _CANNOT_HOLD.get(held.dtype.kind)):
            batched[key] = held.astype(np.float64) if np.asarray(value).dtype.kind in lost else held
