"""The file that holds a shaper's clock, weights and learned state."""

import os
import zipfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from shapegym.errors import InputError

STATE_FORMAT_VERSION = 1


def write_state(path: str | PathLike[str], state: Mapping[str, Any]) -> None:
    """Write a NumPy ``.npz`` archive. A failure leaves an older file as it was."""
    path = Path(path)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            np.savez_compressed(file, format_version=STATE_FORMAT_VERSION, **state)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_state(path: str | PathLike[str]) -> dict[str, np.ndarray]:
    """What :func:`write_state` wrote. Nothing is unpickled."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            state = dict(archive)
        version = int(state.pop("format_version"))
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a readable shaper state: {error}") from None
    if version > STATE_FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}; upgrade shapegym to read it")
    return state
