"""The grid tasks. Those that MiniGrid has keep its names."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class GridTask:
    """What sets one task apart: its presets, the things in it, and its typical path length."""

    goal: str
    presets: tuple[str, ...] = ()  # folders under presets/grid, the most specific first
    features: tuple[str, ...] = ()
    scale: int = 10
    few_levels: bool = False
    generator: str | None = None  # of its levels, if MiniGrid has no task of this name
    core: str = "GridCore"

    @property
    def preset_folders(self) -> tuple[str, ...]:
        """Where to look for presets, in order."""
        return (*(f"grid/{folder}" for folder in self.presets), "grid")


_EMPTY = GridTask("Reach the green square in an empty room.")
_GAP = GridTask("Pass the gap in a wall of lava.", (), ("lava",), few_levels=True)
_CROSSING = GridTask("Cross streams of lava to the green square.", (), ("lava",), 20)
_KEY = ("key", "doors")
_DOOR_KEY = GridTask("Fetch the key, unlock the door, reach the green square.", ("door_key",), _KEY)
_CORRIDOR = GridTask(
    "Find the key behind doors, unlock a room, pick up the ball.", ("fetch", "door_key"), _KEY
)
_ROOMS = GridTask(
    "Open the doors through a chain of rooms to the green square.",
    ("rooms",),
    ("doors",),
    core="MultiRoomCore",
)

GRID_TASKS = {
    "DoorKey-5x5-v0": replace(_DOOR_KEY, scale=5),
    "DoorKey-6x6-v0": replace(_DOOR_KEY, scale=6),
    "DoorKey-8x8-v0": replace(_DOOR_KEY, presets=("door_key/8x8", "door_key")),
    "DoorKey-16x16-v0": replace(_DOOR_KEY, scale=20),
    "Empty-5x5-v0": replace(_EMPTY, scale=5, few_levels=True),
    "Empty-6x6-v0": replace(_EMPTY, scale=7, few_levels=True),
    "Empty-8x8-v0": replace(_EMPTY, few_levels=True),
    "Empty-16x16-v0": replace(_EMPTY, scale=30, few_levels=True),
    "Empty-Random-5x5-v0": replace(_EMPTY, scale=5),
    "Empty-Random-6x6-v0": replace(_EMPTY, scale=7),
    "FourRooms-v0": GridTask("Find the green square in four joined rooms.", scale=20),
    "LavaGapS5-v0": replace(_GAP, scale=6),
    "LavaGapS6-v0": replace(_GAP, scale=8),
    "LavaGapS7-v0": _GAP,
    "LavaCrossingS9N1-v0": _CROSSING,
    "LavaCrossingS9N2-v0": _CROSSING,
    "LavaCrossingS9N3-v0": _CROSSING,
    "LavaCrossingS11N5-v0": _CROSSING,
    "Unlock-v0": GridTask("Fetch the key and unlock the door.", ("door_key",), _KEY),
    "UnlockPickup-v0": GridTask(
        "Fetch the key, unlock the door, pick up the box.", ("fetch", "door_key"), _KEY
    ),
    "KeyCorridorS3R1-v0": _CORRIDOR,
    "KeyCorridorS3R2-v0": _CORRIDOR,
    "KeyCorridorS3R3-v0": _CORRIDOR,
    "MultiRoom-N2-S4-v0": _ROOMS,
    "MultiRoom-N4-S5-v0": replace(_ROOMS, scale=35),
    "MultiRoom-N6-v0": replace(_ROOMS, scale=50),
    "ObstructedMaze-2Dlh-v0": GridTask(
        "Take the right key from its box, unlock its door, pick up the blue ball.",
        ("maze", "door_key"),
        (*_KEY, "box"),
    ),
    "Memory-v0": GridTask(
        "Remember the cue to the end of a corridor: turn left after a key, right after a ball.",
        few_levels=True,
        generator="shapegym.envs.grid.t_maze:TMaze",
    ),
}
