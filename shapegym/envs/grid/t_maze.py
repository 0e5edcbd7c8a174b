"""The levels of the memory task: a T-maze, after Bakker 2002."""

from typing import Any

from minigrid.core.constants import COLOR_NAMES
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Ball, Goal, Key, Wall
from minigrid.minigrid_env import MiniGridEnv

_WIDTH, _HEIGHT, _CORRIDOR = 12, 7, 3
_NEAREST_JUNCTION = 8  # the agent sees 6 cells, so from here on it cannot look back at the cue


class TMaze(MiniGridEnv):
    """A key means that the left arm wins, and a ball the right one. Both arms end the episode.

    The cue lies behind a wall that the agent sees through, so it cannot be carried along.
    """

    def __init__(self, **kwargs: Any) -> None:
        mission = MissionSpace(lambda: "turn left after a key, and right after a ball")
        size = {"width": _WIDTH, "height": _HEIGHT, "max_steps": 100}
        super().__init__(mission, see_through_walls=True, **size, **kwargs)

    def _gen_grid(self, width: int, height: int) -> None:
        self.grid = Grid(width, height)
        for y in range(height):
            self.grid.horz_wall(0, y, obj_type=Wall)
        junction, is_left = self._rand_int(_NEAREST_JUNCTION, width - 1), self._rand_bool()
        for x in range(1, junction + 1):
            self.grid.set(x, _CORRIDOR, None)
        left, right = Goal(), Goal()
        self.grid.set(junction, _CORRIDOR - 1, left)
        self.grid.set(junction, _CORRIDOR + 1, right)
        self.grid.set(1, _CORRIDOR - 2, (Key if is_left else Ball)(self._rand_elem(COLOR_NAMES)))
        self.true_goal = left if is_left else right
        self.agent_pos, self.agent_dir = (1, _CORRIDOR), 0
