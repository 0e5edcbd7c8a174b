"""The caption of every event that the grid kernel reports."""

import numpy as np

from shapegym.envs.grid import kernel

_COLOURS = ("red", "green", "blue", "purple", "yellow", "grey", "", "")
_THINGS = {kernel.DOOR: "door", kernel.KEY: "key", kernel.BALL: "ball", kernel.BOX: "box"}
_ARRIVALS = {kernel.GOAL: "reached the goal", kernel.LAVA: "stepped into lava"}
_PHRASES = {
    kernel.BEGAN: "began",
    kernel.IDLED: "did nothing",
    kernel.TURNED_LEFT: "turned left",
    kernel.TURNED_RIGHT: "turned right",
    kernel.MOVED: "moved forward",
    kernel.BUMPED: "bumped into {}",
    kernel.TOOK: "picked up {}",
    kernel.DROPPED: "dropped {}",
    kernel.OPENED: "opened {}",
    kernel.CLOSED: "closed {}",
    kernel.UNLOCKED: "unlocked {}",
    kernel.RATTLED: "found {} locked",
    kernel.MISSED: "reached the wrong goal",
}


def _caption(event: int, kind: int, colour: int) -> str:
    if event == kernel.MOVED and kind in _ARRIVALS:
        return _ARRIVALS[kind]
    return _PHRASES[event].format(
        f"the {_COLOURS[colour]} {_THINGS[kind]}" if kind in _THINGS else "a wall"
    )


CAPTIONS = np.array(
    [_caption(code >> 7, code & 15, code >> 4 & 7) for code in range(128 * len(_PHRASES))], object
)
