"""MiniGrid's rules, view and path distances as compiled loops.

A state is ``uint16[width * height + 3]``: the cells row by row, then the agent's cell, its
direction and the object it carries. The bits of a cell are

    0-3 type   4-6 colour   7-8 door state   9-11 colour + 1 of a key inside   12-14 marks

with MiniGrid's own codes. Marks pick out the goal, the locked door before it and that door's key.
They travel with the object and never reach the observation.

Numba's cache follows this file alone, so the loops and their constants stay together.
"""

import numpy as np
from numba import njit
from numpy import ndarray

EMPTY, WALL, FLOOR, DOOR, KEY, BALL, BOX, GOAL, LAVA = range(1, 10)
OPEN, SHUT, LOCKED = range(3)
LEFT, RIGHT, FORWARD, PICK_UP, DROP, TOGGLE, DONE = range(7)
COLOUR_SHIFT, STATE_SHIFT, INSIDE_SHIFT = 4, 7, 9
GOAL_MARK, DOOR_MARK, KEY_MARK = 1 << 12, 1 << 13, 1 << 14
POSITION, DIRECTION, CARRIED = -3, -2, -1
OBJECT_COST = 8  # extra actions charged for a loose object in the way; more than walking round
VIEW = 7
DX, DY = (1, 0, -1, 0), (0, 1, 0, -1)

SIGNAL_NAMES = (
    *("x", "y", "direction", "ahead", "dist_to_goal", "straight_dist_to_goal", "carrying"),
    *("has_key", "dist_to_key", "key_in_box", "dist_to_door", "door_open", "door_locked"),
    *("doors_open", "in_lava"),
)
_GOAL_AT, _DOOR_STATE, _DOORS_OPEN, _KEY_BOXED = range(4)
FACTS = 4


def _sight_table() -> ndarray:
    """For the lit and the clear cells of a view row, as bits: those seen, and those lit beyond."""
    lit, clear = np.indices((128, 128))
    for _ in range(VIEW):
        passing = lit & clear
        spread = (passing | passing << 1 | passing >> 1) & 127
        lit = lit | spread
    return np.stack([lit, spread], axis=-1).astype(np.uint8)


_SIGHT = _sight_table()


@njit(cache=True, inline="always")
def _door_state(cell: int) -> int:
    return (cell >> STATE_SHIFT) & 3


@njit(cache=True, inline="always")
def _entry_cost(cell: int) -> int:
    """The actions needed to step onto a cell; 0 where a path may not go."""
    kind = cell & 15
    if kind in (EMPTY, FLOOR):
        return 1
    if kind == DOOR:
        return 1 if _door_state(cell) == OPEN else 2
    return 1 + OBJECT_COST if KEY <= kind <= BOX else 0


@njit(cache=True)
def _distances(state: ndarray, width: int, mark: int, field: ndarray, work: ndarray) -> None:
    """Fill ``field[4 * cell + direction]`` with the fewest actions to a marked cell."""
    cells, poses = len(state) - 3, len(field)
    if state[CARRIED] & mark:
        field[:] = 0
        return
    field[:] = 2 * cells
    queue, queued = work[0], work[1]  # a ring; each pose is in it once at most
    head = waiting = 0
    for cell in range(cells):
        if state[cell] & mark:
            for pose in range(4 * cell, 4 * cell + 4):
                field[pose], queue[waiting], queued[pose] = 0, pose, 1
                waiting += 1
    while waiting:
        pose = queue[head]
        head = head + 1 if head + 1 < poses else 0
        waiting -= 1
        queued[pose] = 0
        cell, direction = pose >> 2, pose & 3
        for way in range(3):
            if way < 2:
                source, cost = 4 * cell + ((direction + 1 + 2 * way) & 3), 1
            else:
                behind = cell - DX[direction] - DY[direction] * width
                cost = 1 if state[cell] & mark else _entry_cost(state[cell])
                if cost == 0 or not 0 <= behind < cells or state[behind] & 15 == WALL:
                    continue
                source = 4 * behind + direction
            if field[pose] + cost < field[source]:
                field[source] = field[pose] + cost
                if not queued[source]:
                    tail = head + waiting
                    queue[tail if tail < poses else tail - poses], queued[source] = source, 1
                    waiting += 1


@njit(cache=True)
def _survey(state: ndarray, width: int, fields: ndarray, facts: ndarray, work: ndarray) -> None:
    """Work out all that depends on the cells alone. Turning and walking leave it valid."""
    facts[:] = 0
    facts[_GOAL_AT], facts[_DOOR_STATE] = -1, SHUT
    for at in range(len(state) - 3):
        cell = state[at]
        if cell & GOAL_MARK:
            facts[_GOAL_AT] = at
        if cell & DOOR_MARK:
            facts[_DOOR_STATE] = _door_state(cell)
        facts[_DOORS_OPEN] += cell & 15 == DOOR and _door_state(cell) == OPEN
        facts[_KEY_BOXED] |= cell & KEY_MARK != 0 and cell & 15 == BOX
    facts[_KEY_BOXED] |= state[CARRIED] & KEY_MARK != 0 and state[CARRIED] & 15 == BOX
    for target in range(len(fields)):
        _distances(state, width, GOAL_MARK << target, fields[target], work)


@njit(cache=True)
def survey(
    rows: ndarray, states: ndarray, width: int, fields: ndarray, facts: ndarray, work: ndarray
) -> None:
    """Bring the distance fields of ``rows`` up to date with their states."""
    for row in rows:
        _survey(states[row], width, fields[row], facts[row], work)


@njit(cache=True, inline="always")
def _toggled(cell: int, carried: int) -> int:
    if cell & 15 == BOX:
        inside = (cell >> INSIDE_SHIFT) & 7
        return KEY | (inside - 1) << COLOUR_SHIFT | cell & KEY_MARK if inside else EMPTY
    if cell & 15 != DOOR:
        return cell
    fits = carried & 127 == KEY | cell & (7 << COLOUR_SHIFT)
    if _door_state(cell) == LOCKED and not fits:
        return cell
    after = SHUT if _door_state(cell) == OPEN else OPEN
    return cell & ~(3 << STATE_SHIFT) | after << STATE_SHIFT


@njit(cache=True)
def advance(
    actions: ndarray,
    active: ndarray,
    states: ndarray,
    steps: ndarray,
    fields: ndarray,
    facts: ndarray,
    work: ndarray,
    width: int,
    max_steps: int,
    time_cost: float,
    reward: ndarray,
    flags: ndarray,
) -> None:
    """Step the active rows into zeroed ``reward`` and ``flags`` (terminated, truncated, won)."""
    for row in range(len(actions)):
        if not active[row]:
            continue
        action, direction = actions[row], np.int64(states[row, DIRECTION])
        ahead = states[row, POSITION] + DX[direction] + DY[direction] * width
        cell, carried = np.int64(states[row, ahead]), np.int64(states[row, CARRIED])
        kind, after, won = cell & 15, cell, False
        if action <= RIGHT:
            states[row, DIRECTION] = (direction + (3 if action == LEFT else 1)) & 3
        elif action == FORWARD:
            if kind in (EMPTY, FLOOR, GOAL, LAVA) or (kind == DOOR and _door_state(cell) == OPEN):
                states[row, POSITION] = ahead
            won, flags[0, row] = kind == GOAL, kind == LAVA
        elif action == PICK_UP and KEY <= kind <= BOX and carried == EMPTY:
            after, states[row, CARRIED], won = np.int64(EMPTY), cell, cell & GOAL_MARK != 0
        elif action == DROP and kind == EMPTY:
            after, states[row, CARRIED] = carried, EMPTY
        elif action == TOGGLE:
            after = _toggled(cell, carried)
            won = kind == DOOR and cell & GOAL_MARK != 0 and after != cell
        if after != cell:
            states[row, ahead] = after
            _survey(states[row], width, fields[row], facts[row], work)
        steps[row] += 1
        flags[1, row] = steps[row] >= max_steps
        if won:
            flags[0, row] = flags[2, row] = True
            reward[row] = 1 - time_cost * (steps[row] / max_steps)


@njit(cache=True)
def look(states: ndarray, width: int, x_ray: bool, image: ndarray, facing: ndarray) -> None:
    """Write each agent's 7x7x3 view into ``image``, which starts at 0 (unseen)."""
    height = (states.shape[1] - 3) // width
    line = np.empty(VIEW, np.int64)
    for row in range(len(states)):
        direction = facing[row] = states[row, DIRECTION]
        y, x = divmod(np.int64(states[row, POSITION]), width)
        ahead_x, ahead_y = DX[direction], DY[direction]
        lit = 1 << 3
        for depth in range(VIEW):
            clear = 0
            for column in range(VIEW):
                cx = x + ahead_x * depth - ahead_y * (column - 3)
                cy = y + ahead_y * depth + ahead_x * (column - 3)
                cell = WALL | 5 << COLOUR_SHIFT
                if 0 <= cx < width and 0 <= cy < height:
                    cell = states[row, cy * width + cx]
                line[column] = cell
                clear |= ((cell & 15 != WALL) & (_door_state(cell) == OPEN)) << column
            if depth == 0:
                line[3] = states[row, CARRIED]
            seen, lit = (127, 127) if x_ray else (_SIGHT[lit, clear, 0], _SIGHT[lit, clear, 1])
            for column in range(VIEW):
                cell = line[column] * ((seen >> column) & 1)
                image[row, column, VIEW - 1 - depth, 0] = cell & 15
                image[row, column, VIEW - 1 - depth, 1] = (cell >> COLOUR_SHIFT) & 7
                image[row, column, VIEW - 1 - depth, 2] = _door_state(cell)
            if not lit:
                break


@njit(cache=True)
def measure(
    states: ndarray, width: int, fields: ndarray, facts: ndarray, wanted: ndarray, out: ndarray
) -> None:
    """Write the signals numbered in ``wanted`` into ``out[signal, row]``."""
    cells, has_lock = states.shape[1] - 3, fields.shape[1] > 1
    for row in range(len(states)):
        at, direction = np.int64(states[row, POSITION]), np.int64(states[row, DIRECTION])
        y, x = divmod(at, width)
        pose, carried, goal = 4 * at + direction, states[row, CARRIED], facts[row, _GOAL_AT]
        ahead = (at + DX[direction] + DY[direction] * width) % cells
        straight = abs(goal % width - x) + abs(goal // width - y)
        if goal < 0:
            straight = 0 if carried & GOAL_MARK else width + cells // width
        values = (  # in the order of SIGNAL_NAMES
            np.float64(x),
            np.float64(y),
            np.float64(direction),
            np.float64(states[row, ahead] & 15),
            np.float64(fields[row, 0, pose]),
            np.float64(straight),
            np.float64(carried != EMPTY),
            np.float64(carried & KEY_MARK != 0 and carried & 15 == KEY),
            np.float64(fields[row, 2, pose] if has_lock else 0),
            np.float64(facts[row, _KEY_BOXED]),
            np.float64(fields[row, 1, pose] if has_lock else 0),
            np.float64(facts[row, _DOOR_STATE] == OPEN),
            np.float64(facts[row, _DOOR_STATE] == LOCKED),
            np.float64(facts[row, _DOORS_OPEN]),
            np.float64(states[row, at] & 15 == LAVA),
        )
        for slot in range(len(wanted)):
            out[slot, row] = values[wanted[slot]]
