"""Two players and one ball on a small grid (after Littman 1994)."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding
from pettingzoo import ParallelEnv

from shapegym._util.validation import positive_int, whole_between
from shapegym.envs.display import Display
from shapegym.envs.drawing import GOAL, WALL
from shapegym.envs.multiagent.drawing import draw_game
from shapegym.errors import InputError
from shapegym.signals import Signal

WIDTH, HEIGHT, _GOAL_ROWS = 7, 4, (1, 2)
WAIT, UP, DOWN, BACK, FORWARD = range(5)
_MOVES = ((0, 0), (0, -1), (0, 1), (-1, 0), (1, 0))
_NAMES = ("agent_0", "agent_1")
_PARTS = np.cumsum([0, WIDTH, HEIGHT, WIDTH, HEIGHT])  # where each one-hot part begins


def _read(obs: np.ndarray) -> tuple[int, int, int, int, bool]:
    x, y, rival_x, rival_y = (np.flatnonzero(obs[: _PARTS[-1]]) - _PARTS[:-1]).tolist()
    return x, y, rival_x, rival_y, bool(obs[_PARTS[-1]])


def _towards_row(y: int, row: int) -> int:
    return DOWN if row > y else UP


def runner(obs: np.ndarray) -> int:
    """With the ball it runs for the goal. Without, it gets ahead of the rival, in its row."""
    x, y, rival_x, rival_y, has_ball = _read(obs)
    if has_ball:
        return FORWARD if y in _GOAL_ROWS else _towards_row(y, _GOAL_ROWS[0])
    if x >= rival_x:
        return BACK
    return WAIT if y == rival_y else _towards_row(y, rival_y)


def keeper(obs: np.ndarray) -> int:
    """With the ball it steps around the rival. Without, it guards its goal line."""
    x, y, rival_x, rival_y, has_ball = _read(obs)
    if has_ball and y == rival_y and 0 < rival_x - x <= 2:
        return _towards_row(y, sum(_GOAL_ROWS) - y)
    if has_ball:
        return runner(obs)
    row = min(max(rival_y, _GOAL_ROWS[0]), _GOAL_ROWS[-1])
    return _towards_row(y, row) if y != row and x < rival_x else BACK if x else WAIT


class Soccer(ParallelEnv):
    """Carrying the ball into the rival's goal gives 1, and the rival -1.

    The two moves are made in random order, and a player who runs into the other loses the ball.
    Each sees the pitch as if it played from left to right.
    """

    metadata: ClassVar[dict[str, Any]] = {
        "name": "shapegym/Soccer-v0",
        "render_modes": ["human", "rgb_array"],
        "render_fps": 5,
        "is_parallelizable": True,
        "opponents": {"runner": runner, "keeper": keeper},
        "signals": (
            Signal.flag("has_ball", "This player has the ball."),
            Signal("dist_to_goal", "Moves from here into the rival's goal.", "int", 1, WIDTH + 1),
            Signal("dist_to_rival", "Moves from here to the rival.", "int", 1, WIDTH + HEIGHT),
        ),
    }

    def __init__(self, max_steps: int = 50, render_mode: str | None = None) -> None:
        self.max_steps, self.render_mode = positive_int("max_steps", max_steps), render_mode
        self.possible_agents, self.agents = list(_NAMES), list[str]()
        self._display = Display(render_mode, self.metadata, self.metadata["name"])
        seen = (int(_PARTS[-1]) + 3,)
        self.observation_spaces = {name: spaces.Box(-1, 1, seen, np.float32) for name in _NAMES}
        self.action_spaces = {name: spaces.Discrete(len(_MOVES)) for name in _NAMES}
        self._rng = seeding.np_random()[0]

    def observation_space(self, agent: str) -> gym.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gym.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        self._rng = self._rng if seed is None else seeding.np_random(seed)[0]
        *numbers, self._carrier = self._rng.integers([3, HEIGHT, 3, HEIGHT, 2]).tolist()
        self._places = [tuple(numbers[:2]), tuple(numbers[2:])]  # each from its own goal line
        self.agents, self._steps = list(_NAMES), 0
        return self._report(None)

    def _rival_of(self, player: int) -> tuple[int, int]:
        x, y = self._places[1 - player]
        return WIDTH - 1 - x, y

    def _move(self, player: int, action: int) -> bool:
        """Whether it scores."""
        (x, y), (dx, dy) = self._places[player], _MOVES[action]
        if (ahead := (x + dx, y + dy)) == self._rival_of(player):
            self._carrier = 1 - player
        elif 0 <= ahead[0] < WIDTH and 0 <= ahead[1] < HEIGHT:
            self._places[player] = ahead
        return ahead[0] == WIDTH and y in _GOAL_ROWS and self._carrier == player

    def step(self, actions: dict[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        if not self.agents:
            raise gym.error.ResetNeeded("call reset() first")
        if set(actions) != set(_NAMES):
            raise InputError(f"expected actions for {self.agents}, not for {list(actions)}")
        chosen = [whole_between("an action", np.asarray(actions[n]).item(), 0, 4) for n in _NAMES]
        order = (0, 1) if self._rng.random() < 0.5 else (1, 0)
        winner = next((player for player in order if self._move(player, chosen[player])), None)
        self._steps += 1
        ends = (winner is not None, self._steps >= self.max_steps)
        self.agents = [] if any(ends) else self.agents
        rewards = {name: ends[0] * (1.0 if n == winner else -1.0) for n, name in enumerate(_NAMES)}
        obs, infos = self._report(winner)
        return obs, rewards, *(dict.fromkeys(_NAMES, end) for end in ends), infos  # type: ignore[return-value]

    def _report(self, winner: int | None) -> tuple[Any, Any]:
        obs, infos = {}, {}
        for player, name in enumerate(_NAMES):
            (x, y), (rival_x, rival_y) = self._places[player], self._rival_of(player)
            has_ball, seen = self._carrier == player, np.zeros(_PARTS[-1] + 3, np.float32)
            seen[_PARTS[:-1] + (x, y, rival_x, rival_y)] = 1  # noqa: RUF005
            seen[-3:] = has_ball, (rival_x - x) / WIDTH, (rival_y - y) / HEIGHT
            signals = {"has_ball": has_ball, "dist_to_goal": WIDTH - x + (y not in _GOAL_ROWS)}
            signals["dist_to_rival"] = abs(rival_x - x) + abs(rival_y - y)
            obs[name], infos[name] = seen, {"is_success": winner == player, "signals": signals}
        if self.render_mode == "human":
            self.render()
        return obs, infos

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        ends = [(x, y) for x in (0, WIDTH + 1) for y in range(HEIGHT)]
        tiles = [(at, GOAL if at[1] in _GOAL_ROWS else WALL, "") for at in ends]
        places = np.add([self._places[0], self._rival_of(0)], (1, 0))
        tiles.append((places[self._carrier], (245, 210, 60), ""))
        frame = draw_game((WIDTH + 2, HEIGHT), tiles, places)
        return self._display.show(frame) if self.render_mode == "human" else frame

    def close(self) -> None:
        self._display.close()
