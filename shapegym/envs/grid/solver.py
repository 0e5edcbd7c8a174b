"""A scripted solver: best-first search, guided by the path distances."""

import heapq
from itertools import count

import numpy as np

from shapegym.envs.core import Core
from shapegym.envs.grid.kernel import GOAL_MARK

_MOST_EXPANSIONS = 20_000
_STAGE = 10_000  # more than any distance, so that finishing a stage always comes first


def plan(scratch: Core, start: np.ndarray) -> dict[bytes, int]:
    """The action for each state on a way to success; empty if the level can no longer be won.

    ``scratch`` has one row for each action to try.
    """
    if not (start & GOAL_MARK).any():  # a box that was the goal has been opened
        return {}
    actions = np.arange(scratch.rows)
    names = [signal.name for signal in scratch.signals]
    came_from: dict[bytes, tuple[bytes, int] | None] = {start.tobytes(): None}
    order = count()
    frontier = [(0.0, next(order), start.tobytes())]
    while frontier and len(came_from) < _MOST_EXPANSIONS:
        state = heapq.heappop(frontier)[2]
        scratch.load(actions, np.frombuffer(state, start.dtype))
        _, terminated, _, success = scratch.advance(actions, np.ones(len(actions), np.bool_))
        if success.any():
            way = {state: int(success.argmax())}
            while (step := came_from[state]) is not None:
                state, way[step[0]] = step
            return way
        remaining = _remaining(dict(zip(names, scratch.observe()[1], strict=True)))
        for action, after in enumerate(map(np.ndarray.tobytes, scratch.snapshot())):
            if not terminated[action] and after not in came_from:
                came_from[after] = (state, action)
                heapq.heappush(frontier, (remaining[action], next(order), after))
    return {}


def _remaining(signals: dict[str, np.ndarray]) -> np.ndarray:
    if "has_key" not in signals:
        return signals["dist_to_goal"]
    to_key = 2 * _STAGE + signals["dist_to_key"] + signals.get("key_in_box", 0)
    to_key = to_key + _STAGE * signals["carrying"]
    unlocking = np.where(signals["has_key"], _STAGE + signals["dist_to_door"], to_key)
    return np.where(signals["door_locked"], unlocking, signals["dist_to_goal"])
