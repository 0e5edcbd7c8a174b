"""The tasks that only the course needs. Importing this module registers the first two."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from shapegym import Signal
from shapegym.envs.office.core import Office
from shapegym.envs.single import CoreEnv

MAZE = (
    "###########",
    "#TTS......#",
    "#TT#####..#",
    "#####.....#",
    "#G..#..####",
    "#......####",
    "###########",
)
_MOVES = ((0, -1), (1, 0), (0, 1), (-1, 0))
_PIXELS = 16


def cell_of(mark: str) -> tuple[int, int]:
    """The column and row of the first ``mark`` in the maze."""
    row = next(number for number, line in enumerate(MAZE) if mark in line)
    return MAZE[row].index(mark), row


class NoisyTV(gym.Env):
    """Walk from S to G. In the room marked T, a television shows new static on every step."""

    metadata: ClassVar = {
        "render_modes": [],
        "signals": (
            Signal("x", "The agent's column, from the left.", "int", 0, len(MAZE[0]) - 1),
            Signal("y", "The agent's row, from the top.", "int", 0, len(MAZE) - 1),
        ),
    }

    def __init__(self, tv: bool = True) -> None:
        self._tv = tv
        self.action_space = spaces.Discrete(len(_MOVES))
        self.observation_space = spaces.Dict(
            {
                "place": spaces.MultiDiscrete([len(MAZE[0]), len(MAZE)]),
                "screen": spaces.Box(0, 1, (_PIXELS,), np.float32),
            }
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self._x, self._y = cell_of("S")
        return self._look()

    def step(self, action: int) -> tuple[dict, float, bool, bool, dict]:
        dx, dy = _MOVES[action]
        if MAZE[self._y + dy][self._x + dx] != "#":
            self._x, self._y = self._x + dx, self._y + dy
        obs, info = self._look()
        return obs, float(info["is_success"]), info["is_success"], False, info

    def _look(self) -> tuple[dict, dict]:
        mark, screen = MAZE[self._y][self._x], np.zeros(_PIXELS, np.float32)
        if self._tv and mark == "T":
            screen[:] = self.np_random.random(_PIXELS) < 0.5
        info = {"is_success": mark == "G", "signals": {"x": self._x, "y": self._y}}
        return {"place": np.array([self._x, self._y]), "screen": screen}, info


class ForgetfulOffice(Office):
    """An Office errand in which nothing shows how far the errand has come."""

    _KEPT: ClassVar = [signal.name not in ("phase", "moves_left") for signal in Office.signals]
    signals = tuple(s for s, kept in zip(Office.signals, _KEPT, strict=True) if kept)

    def __init__(self, rows: int, errand: str, max_steps: int) -> None:
        super().__init__(rows, errand, max_steps=max_steps)
        self.settings, self.presets = {"errand": errand, "max_steps": max_steps}, ()
        self.observation_space = spaces.MultiDiscrete(self.observation_space.nvec[:2])

    def observe(self) -> tuple[np.ndarray, np.ndarray]:
        views, signals = super().observe()
        return views[:, :2], signals[self._KEPT]


def make_forgetful_office(
    errand: str = "mail", max_steps: int = 200, render_mode: str | None = None
) -> gym.Env:
    """The entry point of ``gymnasium.make``. As a core, it can be audited exactly."""
    return CoreEnv(ForgetfulOffice(1, errand, max_steps), "ForgetfulOffice", render_mode)


class Courier(gym.Env):
    """Fetch the parcel from the depot, and hand it to the customer. It may also be put back.

    The observation is ``x + 9 * y + 81 * carrying``. Actions 0 to 3 move, and 4 handles the parcel.
    """

    SIZE, DEPOT, CUSTOMER = 9, (8, 1), (1, 8)
    observation_space, action_space = spaces.Discrete(2 * SIZE**2), spaces.Discrete(5)

    def __init__(self) -> None:
        # As in Gymnasium's toy-text tasks, this table lets the audit be exact.
        self.P = {
            state: {action: [(1.0, *self._next(state, action)[:3])] for action in range(5)}
            for state in range(self.observation_space.n)
        }

    def _next(self, state: int, action: int) -> tuple[int, float, bool, dict]:
        carrying, y, x = map(int, np.unravel_index(state, (2, self.SIZE, self.SIZE)))
        aim, (dx, dy) = self.CUSTOMER if carrying else self.DEPOT, (*_MOVES, (0, 0))[action]
        to_x, to_y = np.clip((x + dx, y + dy), 0, self.SIZE - 1).tolist()
        at_depot, delivered = action == 4 and (x, y) == self.DEPOT, action == 4 and (x, y) == aim
        closer = abs(x - aim[0]) + abs(y - aim[1]) - abs(to_x - aim[0]) - abs(to_y - aim[1])
        parts = {
            "reward_closer": 0.1 * closer,
            "reward_pickup": 1.0 * (at_depot and not carrying),
            "reward_delivery": 5.0 * (delivered := bool(delivered and carrying)),
        }
        after = to_x + self.SIZE * (to_y + self.SIZE * (carrying ^ at_depot))
        return after, sum(parts.values()), delivered, {"is_success": delivered, **parts}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self.s = 0
        return self.s, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict]:
        self.s, reward, delivered, info = self._next(self.s, int(action))
        return self.s, reward, delivered, False, info


gym.register("course/NoisyTV-v0", NoisyTV, max_episode_steps=50)
gym.register("course/ForgetfulOffice-v0", make_forgetful_office)
