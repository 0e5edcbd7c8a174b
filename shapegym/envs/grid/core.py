"""The batched core of the grid tasks."""

from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any

import gymnasium as gym
import minigrid  # noqa: F401  (registers the ids whose generators we use)
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec, load_env_creator

from shapegym._util.compiling import for_types_of
from shapegym._util.masks import Mask
from shapegym._util.validation import positive_int, whole_between
from shapegym.envs.core import Core, OneStep, Outcome
from shapegym.envs.grid import kernel
from shapegym.envs.grid.board import Board, grid_signals
from shapegym.envs.grid.captions import CAPTIONS
from shapegym.envs.grid.drawing import draw_grid
from shapegym.envs.grid.encode import encode, find_marks
from shapegym.envs.grid.pixels import TILE, to_pixels
from shapegym.envs.grid.solver import plan
from shapegym.envs.grid.tasks import GRID_TASKS
from shapegym.errors import InputError

_DIRECTIONS = tuple(np.arange(4))
_PREPARED = (
    "_batch_call",
    "_single_call",
    "_restart_call",
)  # they hold views, which a copy would detach


@cache
def _generator(name: str, **changes: Any) -> Any:
    own = GRID_TASKS[name].generator
    spec: Any = EnvSpec(name, own) if own else gym.registry[f"MiniGrid-{name}"]
    env: Any = load_env_creator(spec.entry_point)(**spec.kwargs | changes)
    env.gen_obs = dict  # reset() would spend half its time on a view that nobody reads
    return env


class GridCore(Core):
    """Steps MiniGrid's rules on levels from MiniGrid's own generators.

    Success gives 1, or with ``time_discounted`` MiniGrid's ``1 - 0.9 * steps / max_steps``.
    """

    _changes: Mapping[str, int] = {}  # to the arguments of its generator

    def __init__(
        self,
        rows: int,
        name: str,
        max_steps: int | None = None,
        time_discounted: bool = False,
        pixels: bool = False,
    ) -> None:
        for setting, flag in (("time_discounted", time_discounted), ("pixels", pixels)):
            if not isinstance(flag, bool):
                raise InputError(f"{setting} must be True or False, not {flag!r}")
        task, source = GRID_TASKS[name], _generator(name, **self._changes)
        self.rows, self.name, self.level_key = rows, name, (name, *self._changes.items())
        if time_discounted:
            self.not_enumerable = "with time_discounted the reward depends on the step count"
        self.width, self.height = source.width, source.height
        self.few_levels = task.few_levels
        self.max_steps = positive_int(
            "max_steps", source.max_steps if max_steps is None else max_steps
        )
        self.signals = grid_signals(self.width, self.height, task.features, task.scale)
        self.presets = task.preset_folders
        self.action_space = spaces.Discrete(7)
        # The codes stop at 10. Declaring 255 would make SB3 take them for pixels.
        image = spaces.Box(0, 10, (kernel.VIEW, kernel.VIEW, 3), np.uint8)
        if pixels:
            image = spaces.Box(0, 255, (kernel.VIEW * TILE, kernel.VIEW * TILE, 3), np.uint8)
        self._pixels = pixels
        self.observation_space = spaces.Dict({"image": image, "direction": spaces.Discrete(4)})
        self._board = Board(rows, self.width, self.height, self.signals, source.see_through_walls)
        self._counts = np.zeros((2, rows), np.int64)  # the steps taken, and the last event
        self._time_cost = 0.9 if time_discounted else 0.0
        self._plans: dict[int, dict[bytes, int]] = {}

    def generate(self, rng: np.random.Generator) -> np.ndarray:
        source = _generator(self.name, **self._changes)
        source.np_random = rng
        source.reset()
        return encode(source, find_marks(source))

    def load(self, rows: np.ndarray, states: np.ndarray) -> None:
        self._board.load(rows, states)
        self._counts[:, rows] = 0

    def snapshot(self) -> np.ndarray:
        return self._board.states.copy()

    def advance(self, actions: np.ndarray, active: Mask) -> Outcome:
        board, rows = self._board, self.rows
        reward, flags = np.zeros(rows), np.zeros((3, rows), np.bool_)
        kernel.advance(
            actions,
            active,
            board.states,
            *self._counts,
            board.stale,
            board.surveys,
            self.width,
            self.max_steps,
            self._time_cost,
            reward,
            flags,
        )
        return reward, flags[0], flags[1], flags[2]

    def observe(self) -> tuple[Any, np.ndarray]:
        image, values = self._board.read()
        direction = self._board.states[:, kernel.DIRECTION].astype(np.int64)
        return {
            "image": to_pixels(image) if self._pixels else image,
            "direction": direction,
        }, values

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _PREPARED}

    def _outputs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return (
            np.empty(self.rows),
            np.empty((3, self.rows), np.bool_),
            np.empty(self.rows, np.int64),
        )

    @cached_property
    def _batch_call(self) -> tuple[Any, ...]:
        board, active = self._board, np.ones(self.rows, np.bool_)
        fixed = (self._counts, self._time_cost, *board.arguments)
        run = for_types_of(kernel.step, self._counts[0], active, 1, *self._outputs(), fixed)
        return run, fixed, board.image.reshape(-1, kernel.VIEW, kernel.VIEW, 3), board.values

    @cached_property
    def _single_call(self) -> tuple[Any, ...]:
        board, spare = self._board, (np.ones(1, np.bool_), *self._outputs())
        fixed = (self._counts, self._time_cost, *board.arguments)
        run = for_types_of(kernel.step_one, self._counts[0], 1, spare, fixed)
        return (
            run,
            spare,
            fixed,
            board.image.reshape(kernel.VIEW, kernel.VIEW, 3),
            board.values[:, 0],
        )

    @cached_property
    def _restart_call(self) -> Any:
        running, levels = np.ones(self.rows, np.bool_), self._board.states.copy()
        levels.flags.writeable = False
        return for_types_of(kernel.restart, running, np.ones(1), levels, self._batch_call[1])

    def restart(self, running: Mask, chances: np.ndarray, levels: np.ndarray) -> None:
        self._restart_call(running, chances, levels, self._batch_call[1])

    def step(self, actions: np.ndarray, active: Mask) -> tuple[Outcome, Any, np.ndarray]:
        run, fixed, image, values = self._batch_call
        reward, flags, directions = self._outputs()
        run(actions, active, self.max_steps, reward, flags, directions, fixed)
        obs = {"image": to_pixels(image) if self._pixels else image.copy(), "direction": directions}
        return (reward, flags[0], flags[1], flags[2]), obs, values.copy()

    def step_one(self, actions: np.ndarray) -> OneStep:
        run, spare, fixed, image, values = self._single_call
        reward, terminated, truncated, won, direction, event = run(
            actions, self.max_steps, spare, fixed
        )
        seen = to_pixels(image[None])[0] if self._pixels else image.copy()
        obs = {"image": seen, "direction": _DIRECTIONS[direction]}
        return reward, terminated, truncated, won, obs, values.tolist(), CAPTIONS[event]

    def captions(self) -> np.ndarray:
        return CAPTIONS.take(self._counts[1])

    def render(self, row: int) -> np.ndarray:
        seen = self._board.read()[0][row, :, :, 0] > 0
        return draw_grid(self._board.states[row], self.width, seen)

    def places(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray, tuple[int, int]]:
        rest = np.delete(states, [kernel.POSITION, kernel.DIRECTION], axis=1)
        return states[:, kernel.POSITION], rest, (self.height, self.width)

    def approaches(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from scipy.ndimage import label

        clear = state[: kernel.POSITION].reshape(self.height, self.width) & 15 != kernel.WALL
        regions = label(clear)[0].ravel()  # some levels have floor outside their rooms
        cells = np.flatnonzero(regions == regions[state[kernel.POSITION]])
        states, facing = np.tile(state, (len(cells), 1)), state[kernel.DIRECTION]
        states[:, kernel.POSITION] = cells - kernel.DX[facing] - kernel.DY[facing] * self.width
        return states, np.full(len(cells), kernel.FORWARD)

    def solver_action(self, row: int) -> int:
        state = self._board.states[row]
        if state.tobytes() not in self._plans.get(row, {}):
            self._plans[row] = plan(GridCore(kernel.DONE, self.name), state)
        return self._plans[row].get(state.tobytes(), kernel.DONE)


class MultiRoomCore(GridCore):
    """A chain of ``rooms``, each at most ``room_size`` cells across, if not the id's own."""

    def __init__(
        self,
        rows: int,
        name: str,
        max_steps: int | None = None,
        time_discounted: bool = False,
        pixels: bool = False,
        rooms: int | None = None,
        room_size: int | None = None,
    ) -> None:
        changes = {}
        if rooms is not None:
            changes["minNumRooms"] = changes["maxNumRooms"] = whole_between("rooms", rooms, 1, 6)
        if room_size is not None:
            changes["maxRoomSize"] = whole_between("room_size", room_size, 4, 10)
        self._changes = changes
        super().__init__(rows, name, max_steps, time_discounted, pixels)
