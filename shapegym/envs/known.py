"""Signals for well-known third-party environments, worked out from their observations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from shapegym.signals import Signal, SignalValues


@dataclass
class ObservationSignals:
    """``signals_of`` takes one observation or a batch."""

    signals: tuple[Signal, ...]
    presets: tuple[str, ...]
    signals_of: Callable[[Any], dict[str, Any]]

    def read(self, obs: Any, is_reset: bool) -> dict[str, Any]:
        return SignalValues((name, float(value)) for name, value in self.signals_of(obs).items())


def _mountain_car(obs: Any) -> dict[str, Any]:
    position, velocity = np.asarray(obs, np.float64).T
    height = np.sin(3 * position)
    # Gravity changes the velocity by -0.0025 * cos(3 * position) a step.
    energy = (height + 1) / 2 + velocity**2 / 2 / (2 * 0.0025 / 3)
    return {
        "car_position": position,
        "car_velocity": velocity,
        "car_height": height,
        "car_energy": energy,
    }


def _fetch(obs: Any) -> dict[str, Any]:
    seen, thing = (
        np.asarray(obs["observation"], np.float64),
        np.asarray(obs["achieved_goal"], np.float64),
    )
    fingers = 3 if seen.shape[-1] == 10 else 9  # FetchReach has no object in its observation
    return {
        "dist_to_goal": np.linalg.norm(obs["desired_goal"] - thing, axis=-1),
        "dist_to_object": np.linalg.norm(seen[..., :3] - thing, axis=-1),
        "finger_gap": seen[..., fingers] + seen[..., fingers + 1],
    }


_CAR = ObservationSignals(
    (
        Signal("car_position", "Along the track; the flag is near 0.5.", "float", -1.21, 0.61),
        Signal("car_velocity", "Positive towards the flag.", "float", -0.071, 0.071, scale=0.03),
        Signal("car_height", "-1 in the valley, 1 on the hilltop.", "float", -1, 1),
        Signal(
            "car_energy",
            "Mechanical energy: 0 at rest in the valley, 1 on the hilltop.",
            "float",
            0,
            3,
        ),
    ),
    ("mountain_car",),
    _mountain_car,
)
_FETCH = ObservationSignals(
    (
        Signal(
            "dist_to_goal",
            "Metres from the goal to the object, or the hand.",
            "float",
            0,
            scale=0.2,
        ),
        Signal("dist_to_object", "Metres from the hand to the object.", "float", 0, scale=0.15),
        Signal("finger_gap", "Metres between the fingers.", scale=0.1),
    ),
    ("fetch",),
    _fetch,
)


def known_signals(env: gym.Env) -> ObservationSignals | None:
    """The provider for MountainCar or Fetch, unless a wrapper has changed the observation."""
    layer = env
    while isinstance(layer, gym.Wrapper):
        if (
            isinstance(layer, gym.ObservationWrapper)
            or layer.observation_space != layer.env.observation_space
        ):
            return None
        layer = layer.env
    module = type(layer).__module__
    if module.startswith("gymnasium.envs.classic_control") and module.endswith("mountain_car"):
        return _CAR
    return _FETCH if module.startswith("gymnasium_robotics.envs.fetch") else None
