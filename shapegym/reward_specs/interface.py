"""What a spec may assume about an environment."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
from gymnasium import spaces

from shapegym.errors import KeyPath
from shapegym.signals import Signal

NUMERIC_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


@dataclass(frozen=True)
class EnvInterface:
    """The spaces of one row, the declared signals, and the preset folders in search order."""

    observation_space: gym.Space
    action_space: gym.Space
    signals: tuple[Signal, ...] = ()
    presets: tuple[str, ...] = ()

    @classmethod
    def of(cls, env: Any, metadata: Mapping[str, Any] | None = None) -> "EnvInterface":
        """The interface of a single or vector environment; ``metadata`` replaces its own."""
        metadata = env.metadata if metadata is None else metadata
        prefix = "single_" if isinstance(env, gym.vector.VectorEnv) else ""
        return cls(
            getattr(env, f"{prefix}observation_space"),
            getattr(env, f"{prefix}action_space"),
            tuple(metadata.get("signals", ())),
            tuple(metadata.get("presets", ())),
        )


def parts(space: gym.Space) -> Mapping[Any, gym.Space] | None:
    """The subspaces of a Dict or Tuple space by key, or None for any other space."""
    if isinstance(space, spaces.Dict):
        return space.spaces
    return dict(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else None


def numeric_leaves(space: gym.Space, path: KeyPath = ()) -> Iterator[tuple[KeyPath, gym.Space]]:
    """Every array-valued part of a space, with the keys that lead to it."""
    if isinstance(space, NUMERIC_SPACES):
        yield path, space
    for key, part in (parts(space) or {}).items():
        yield from numeric_leaves(part, (*path, key))
