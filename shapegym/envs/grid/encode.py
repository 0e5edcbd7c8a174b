"""Read a live MiniGrid environment into the core's state format."""

from typing import Any

import numpy as np

from shapegym.envs.grid import kernel

Marks = dict[int, int]  # from the id of a MiniGrid object to its mark bits


def find_marks(env: Any) -> Marks:
    """Pick out the goal, the locked door nearest to it, and the keys of that door."""
    things = [thing for thing in env.grid.grid if thing is not None]
    goals = _goals(env, things)
    marks = {id(goal): kernel.GOAL_MARK for goal in goals}
    locked = [thing for thing in things if thing.type == "door" and thing.is_locked]
    if not locked:
        return marks
    door = locked[0] if len(locked) == 1 else _first_lock(env, marks) or locked[0]
    marks[id(door)] = marks.get(id(door), 0) | kernel.DOOR_MARK
    for thing in things:
        key = thing.contains if thing.type == "box" else thing
        if key is not None and key.type == "key" and key.color == door.color:
            for marked in (thing, key):
                marks[id(marked)] = marks.get(id(marked), 0) | kernel.KEY_MARK
    return marks


def _goals(env: Any, things: list[Any]) -> list[Any]:
    if hasattr(env, "true_goal"):
        return [env.true_goal]
    if squares := [thing for thing in things if thing.type == "goal"]:
        return squares
    instruction = getattr(env, "instrs", None)  # BabyAI
    if hasattr(instruction, "desc"):
        return list(instruction.desc.obj_set)  # type: ignore[union-attr]
    for name in ("obj", "door"):
        if any(thing is getattr(env, name, None) for thing in things):
            return [getattr(env, name)]
    if hasattr(env, "targetType") and hasattr(env, "targetColor"):
        return [t for t in things if (t.type, t.color) == (env.targetType, env.targetColor)]
    return [env.grid.get(*env.target_pos)] if hasattr(env, "target_pos") else []


def _first_lock(env: Any, goals: Marks) -> Any:
    cells, width = env.grid.grid, env.grid.width
    queue = [at for at, thing in enumerate(cells) if id(thing) in goals]
    seen = set(queue)
    for at in queue:
        thing = cells[at]
        if thing is not None and thing.type == "door" and thing.is_locked:
            return thing
        if thing is None or thing.type != "wall":
            near = [n for n in (at + 1, at + width, at - 1, at - width) if n not in seen]
            queue.extend(n for n in near if 0 <= n < len(cells))
            seen.update(near)
    return None


def encode(env: Any, marks: Marks) -> np.ndarray:
    """The state of ``env`` now."""
    x, y = env.agent_pos
    cells = [kernel.EMPTY if thing is None else _cell(thing, marks) for thing in env.grid.grid]
    carried = kernel.EMPTY if env.carrying is None else _cell(env.carrying, marks)
    return np.array([*cells, y * env.grid.width + x, env.agent_dir, carried], np.uint16)


def _cell(thing: Any, marks: Marks) -> int:
    kind, colour, state = thing.encode()
    cell = kind | colour << kernel.COLOUR_SHIFT | state << kernel.STATE_SHIFT
    if kind == kernel.BOX and thing.contains is not None and thing.contains.type == "key":
        cell |= (thing.contains.encode()[1] + 1) << kernel.INSIDE_SHIFT
    return cell | marks.get(id(thing), 0)
