"""What the single and vector shaping wrappers have in common."""

import zipfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from shapegym.errors import InputError, SpecError
from shapegym.reward_specs import EnvInterface, Schedule, SpecLike, resolve_spec
from shapegym.reward_specs.interface import is_goal_space
from shapegym.reward_specs.teams import engine_for
from shapegym.wrappers.hindsight import Hindsight

STATE_FORMAT_VERSION = 1


class Shaping:
    """Holds the engine and offers its controls on the wrapper."""

    def _bind(self, env: Any, spec: SpecLike, metadata: Mapping[str, Any]) -> gym.Space:
        """Build the engine, and give the observation space of one row."""
        if metadata.get("shaped"):
            raise InputError(
                "the environment is already shaped, and a second spec would take the first one's "
                "terms for the task reward. Put all the terms in one spec."
            )
        interface = EnvInterface.of(env, metadata)
        self.reward_spec = resolve_spec(spec, interface.presets)
        self.engine = engine_for(self.reward_spec, interface)
        relabels = is_goal_space(interface.observation_space)
        self._hindsight = Hindsight(self.engine) if relabels else None
        added, space = self.engine.observation_spaces(), interface.observation_space
        self._adds_observations = bool(added)
        if not added:
            return space
        own = dict(space.spaces) if isinstance(space, spaces.Dict) else {"observation": space}
        for name in added.keys() & own.keys():
            raise SpecError("the observation already has a part of this name", ("terms", name))
        return spaces.Dict({**own, **added})

    def _extend(self, obs: Any, added: Mapping[str, Any]) -> dict[str, Any]:
        is_dict = isinstance(self.engine.interface.observation_space, spaces.Dict)
        return {**(obs if is_dict else {"observation": obs}), **added}

    def _unshaped_method(self, name: str) -> Any:
        """A method of the environment under the wrapper, or None."""
        raise NotImplementedError

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
        """For hindsight replay: the shaped reward of transitions, had the goal been another."""
        if self._hindsight is None:
            raise InputError("compute_reward needs achieved_goal and desired_goal observations")
        return self._hindsight.compute_reward(
            self._unshaped_method, achieved_goal, desired_goal, info
        )

    def set_weight(self, name: str, weight: float | Schedule | Mapping[str, Any]) -> None:
        """Replace the weight of one term from the next step on."""
        self.engine.set_weight(name, weight)

    def freeze(self, frozen: bool = True) -> None:
        """Stop (or resume) learning and schedules, as an evaluation should."""
        self.engine.frozen = frozen

    def save_state(self, path: str | PathLike[str]) -> None:
        """Write the schedule clock, weights and learned state as a NumPy ``.npz`` archive."""
        state: dict[str, Any] = self.engine.state_dict()
        with Path(path).open("wb") as file:
            np.savez_compressed(file, format_version=STATE_FORMAT_VERSION, **state)

    def load_state(self, path: str | PathLike[str]) -> None:
        """Take up what :meth:`save_state` wrote. Nothing is unpickled."""
        try:
            with np.load(path, allow_pickle=False) as archive:
                state = dict(archive)
            version = int(state.pop("format_version"))
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is not a readable shaper state: {error}") from None
        if version > STATE_FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}; upgrade shapegym to read it")
        self.engine.load_state_dict(state)
