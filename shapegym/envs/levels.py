"""Banks of levels, split into a training part and a held-out part.

The split goes by a level's content, not its seed: small tasks give one layout under many seeds.
"""

import hashlib
from collections.abc import Callable, Hashable
from itertools import count
from typing import Literal, NamedTuple

import numpy as np
from gymnasium.utils import seeding

from shapegym.envs.core import Core
from shapegym.errors import InputError

Split = Literal["train", "eval"]
FIRST_HELD_OUT_SEED = 2_000_000_000
_ONE_HELD_OUT_IN = 5
_BANKS_KEPT = 8


class Bank(NamedTuple):
    """Levels, each with the seed that gives it in the single environment."""

    seeds: tuple[int, ...]
    levels: np.ndarray


_banks: dict[Hashable, Bank] = {}


def level_for_seed(core: Core, seed: int) -> np.ndarray:
    """The level that ``reset(seed=seed)`` starts a single environment in."""
    return core.generate(seeding.np_random(seed)[0])


def split_of(identity: bytes) -> Split:
    """The part that a level belongs to."""
    digest = hashlib.blake2b(identity, digest_size=4).digest()
    return "eval" if int.from_bytes(digest) % _ONE_HELD_OUT_IN == 0 else "train"


def seeds_in(split: Split, size: int, identify: Callable[[int], bytes | None]) -> list[int]:
    """The first ``size`` seeds of a part. A level whose identity is None is in both parts."""
    if split not in ("train", "eval"):
        raise InputError(f"split must be 'train' or 'eval', not {split!r}")
    found: list[int] = []
    for tried, seed in enumerate(count(FIRST_HELD_OUT_SEED if split == "eval" else 0)):
        if (identity := identify(seed)) is None or split_of(identity) == split:
            found.append(seed)
        if len(found) == size:
            break
        if tried > 1000 and not found:
            raise InputError(f"these settings give too few levels for a {split!r} part")
    return found


def level_bank(core: Core, split: Split, size: int) -> Bank:
    """The first ``size`` levels of a part."""
    key, levels = (core.level_key, split, size), {}

    def identify(seed: int) -> bytes | None:
        levels[seed] = level_for_seed(core, seed)
        return None if core.few_levels else core.identity(levels[seed])

    if key not in _banks:
        seeds = seeds_in(split, size, identify)
        if len(_banks) == _BANKS_KEPT:
            del _banks[next(iter(_banks))]
        _banks[key] = Bank(tuple(seeds), np.stack([levels[seed] for seed in seeds]))
    return _banks[key]
