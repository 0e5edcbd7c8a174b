"""A person as the player: keys in a window, or commands at the terminal."""

import sys
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from shapegym.errors import InputError
from shapegym.learning.episodes import Player

_GRID = {"left": "turn left", "right": "turn right", "up": "forward", "p": "pick up", "d": "drop"}
_GRID |= {"space": "toggle"}
# By the last of a task's folders of presets, which is its family: the key of each action, in order.
_KEYS = {
    "grid": _GRID,
    "pitfalls": dict.fromkeys(("up", "down", "left", "right"), ""),
    "office": dict.fromkeys(("up", "right", "down", "left"), ""),
}
_AXES = (("left", "right"), ("down", "up"), ("s", "w"), ("a", "d"), ("f", "r"), ("g", "t"))


def keyboard_player(env: gym.Env) -> Player:
    """Escape, or the end of input, gives up the episode."""
    space = env.action_space
    if isinstance(space, spaces.Text):
        return _typed
    family = (env.metadata.get("presets") or [""])[-1]
    if isinstance(space, spaces.Discrete) and (family in _KEYS or space.n <= 10):
        return _Keys(env, _KEYS.get(family) or {str(n): "" for n in range(space.n)})
    if isinstance(space, spaces.Box) and space.is_bounded() and np.prod(space.shape) <= len(_AXES):
        return _Axes(env, space)
    raise InputError(f"there are no keys for the actions {space}; for a text task use view=text")


def _typed(obs: Any) -> str | None:
    print(f"\n{obs}\n> ", end="", file=sys.stderr, flush=True)
    return line.strip() if (line := sys.stdin.readline()) else None


class _Keys:
    """One step for each key press."""

    def __init__(self, env: Any, keys: dict[str, str]) -> None:
        from shapegym.learning.window import Window

        self._env, self._keys, self._window = env, keys, Window("shapegym record")
        self._help = ",  ".join(f"{key}: {does}" if does else key for key, does in keys.items())

    def _pressed(self, frame: np.ndarray, fps: float) -> str | None:
        self._window.show([frame], [self._help, "escape: stop"], fps)
        return self._window.key()

    def __call__(self, obs: Any) -> Any:
        frame = self._env.render()
        while (key := self._pressed(frame, 60)) != "escape":
            if key in self._keys:
                return int(self._env.action_space.start) + list(self._keys).index(str(key))
        return None


class _Axes(_Keys):
    """A pair of keys for each number of the action. Time stands still while none is down."""

    def __init__(self, env: gym.Env, space: spaces.Box) -> None:
        self._space, self._axes = space, _AXES[: int(np.prod(space.shape))]
        keys = {"/".join(pair): f"axis {n}" for n, pair in enumerate(self._axes, 1)}
        super().__init__(env, {**keys, "space": "wait"})

    def __call__(self, obs: Any) -> Any:
        frame, fps, space = (
            self._env.render(),
            self._env.metadata.get("render_fps", 20),
            self._space,
        )
        while (key := self._pressed(frame, fps)) != "escape":
            down = [[key == k or self._window.is_held(k) for k in pair] for pair in self._axes]
            if np.any(down) or key == "space" or self._window.is_held("space"):
                share = (1 + np.diff(np.array(down, float)).reshape(space.shape)) / 2
                return (space.low + share * (space.high - space.low)).astype(space.dtype)
        return None
