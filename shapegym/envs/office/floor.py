"""The floor plan: twelve rooms, with walls that run between cells."""

import numpy as np

_PLAN = (
    "...|...|...|...",
    ".B. .*. .*. .C.",
    "...|c..|...|...",
    "- - - - - - - -",
    "...|...|...|...",
    ".*.|.o.|.m.|.*.",
    "...|...|...|...",
    "- - --- --- - -",
    "...|...|..c|...",
    ".A@ .*. .*. .D.",
    "...|...|...|...",
)
WIDTH, HEIGHT, _ROOM = 12, 9, 3
DIRECTIONS = {"up": (0, -1), "right": (1, 0), "down": (0, 1), "left": (-1, 0)}
THINGS = {"c": "coffee", "m": "mail", "o": "office", "*": "plant"} | {k: k.lower() for k in "ABCD"}


def _on_plan(x: int, y: int) -> tuple[int, int]:
    return x + x // _ROOM, y + y // _ROOM


def _step(cell: int, dx: int, dy: int) -> int:
    y, x = divmod(cell, WIDTH)
    if not (0 <= x + dx < WIDTH and 0 <= y + dy < HEIGHT):
        return cell
    column, line = _on_plan(x, y)
    return cell if _PLAN[line + dy][column + dx] in "|-" else cell + dx + dy * WIDTH


_MARKS = [_PLAN[y][x] for x, y in (_on_plan(x, y) for y in range(HEIGHT) for x in range(WIDTH))]
START = _MARKS.index("@")
THING_AT = np.array([THINGS.get(mark, "") for mark in _MARKS])
NEXT_CELL = np.array(
    [[_step(cell, *shift) for shift in DIRECTIONS.values()] for cell in range(WIDTH * HEIGHT)]
)
