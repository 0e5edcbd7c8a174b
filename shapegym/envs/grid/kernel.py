"""MiniGrid's rules, view and path distances as compiled loops.

A state is ``uint16[width * height + 3]``: the cells row by row, then the agent's cell, its
direction and the object it carries. The bits of a cell are

    0-3 type   4-6 colour   7-8 door state   9-11 colour + 1 of a key inside   12-14 marks

with MiniGrid's own codes. Marks pick out the goal, the locked door before it and that door's key.
They travel with the object and never reach the observation. A goal square without the mark ends the
episode as a failure.

Numba's cache follows this file alone, so the loops and their constants stay together.
"""

from functools import lru_cache

import numpy as np
from numpy import ndarray

from shapegym._util.compiling import compiled

EMPTY, WALL, FLOOR, DOOR, KEY, BALL, BOX, GOAL, LAVA = range(1, 10)
OPEN, SHUT, LOCKED = range(3)
LEFT, RIGHT, FORWARD, PICK_UP, DROP, TOGGLE, DONE = range(7)
COLOUR_SHIFT, STATE_SHIFT, INSIDE_SHIFT = 4, 7, 9
GOAL_MARK, DOOR_MARK, KEY_MARK = 1 << 12, 1 << 13, 1 << 14
POSITION, DIRECTION, CARRIED = -3, -2, -1
# What a step did. An event is one of these, times 128, plus the type and colour of the cell ahead.
BEGAN, IDLED, TURNED_LEFT, TURNED_RIGHT, MOVED, BUMPED = range(6)
TOOK, DROPPED, OPENED, CLOSED, UNLOCKED, RATTLED, MISSED = range(6, 13)
OBJECT_COST = 8  # extra actions counted for a loose object in the way; more than walking round
VIEW = 7
DX, DY = (1, 0, -1, 0), (0, 1, 0, -1)

SIGNAL_NAMES = (
    *("x", "y", "direction", "ahead", "dist_to_goal", "straight_dist_to_goal", "carrying"),
    *("has_key", "dist_to_key", "key_in_box", "dist_to_door", "door_open", "door_locked"),
    *("doors_open", "in_lava"),
)
_GOAL_X, _GOAL_Y, _DOOR_STATE, _DOORS_OPEN, _KEY_BOXED = range(5)
FACTS = 5
# The cached layouts; the distances and facts of each environment, then of each such layout; scratch
# space.
Surveys = tuple[ndarray, ndarray, ndarray, ndarray]
MOST_CELLS = 2**14 - 1  # twice this, the distance of what cannot be reached, must fit in 16 bits
_SALTS = np.random.default_rng(0).integers(2**32, size=MOST_CELLS + 1, dtype=np.uint32) | 1
_OUTSIDE = np.uint16(WALL | 5 << COLOUR_SHIFT)


# Nothing here allocates, so Numba's reference counting of array views is left out.
_compiled = compiled(error_model="numpy", _nrt=False)
_inlined = compiled(error_model="numpy", _nrt=False, forceinline=True)


def _sight_table() -> ndarray:
    """For the lit and the clear cells of a view row, as bits: those seen, and those lit beyond."""
    lit, clear = np.indices((128, 128))
    for _ in range(VIEW):
        passing = lit & clear
        spread = (passing | passing << 1 | passing >> 1) & 127
        lit = lit | spread
    return np.stack([lit, spread], axis=-1).astype(np.uint8)


_SIGHT = _sight_table()
# By action: the quarter turns to the right, and the event if nothing else happens.
_TURNS = np.array([3, 1, 0, 0, 0, 0, 0])
_EVENTS = np.array([TURNED_LEFT, TURNED_RIGHT, BUMPED, IDLED, IDLED, IDLED, IDLED])
# By action, a bit for each type of cell that it can act on.
_ACTS_ON = np.array(
    [
        sum(1 << kind for kind in kinds)
        for kinds in ((), (), (GOAL, LAVA), (KEY, BALL, BOX), (EMPTY,), (DOOR, BOX), ())
    ]
)
_WALKABLE = sum(1 << kind for kind in (EMPTY, FLOOR, DOOR, GOAL, LAVA))  # a door must be open


@lru_cache(8)
def view_table(width: int, height: int) -> ndarray:
    """For each pose, the cells in view as the image orders them; ``width * height`` outside."""
    y, x, direction, column, depth = np.ogrid[:height, :width, :4, -3:4, VIEW - 1 : -1 : -1]
    ahead_x, ahead_y = np.take(DX, direction), np.take(DY, direction)
    x, y = x + ahead_x * depth - ahead_y * column, y + ahead_y * depth + ahead_x * column
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    return np.where(inside, y * width + x, width * height).astype(np.uint16).reshape(-1, VIEW**2)


@_inlined
def _door_state(cell: int) -> int:
    return (cell >> STATE_SHIFT) & 3


@_inlined
def _entry_cost(cell: int) -> int:
    """The actions needed to step onto a cell; 0 where a path may not go."""
    kind = cell & 15
    if kind in (EMPTY, FLOOR):
        return 1
    if kind == DOOR:
        return 1 if _door_state(cell) == OPEN else 2
    return 1 + OBJECT_COST if KEY <= kind <= BOX else 0


@_compiled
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


@_compiled
def _survey(state: ndarray, width: int, fields: ndarray, facts: ndarray, work: ndarray) -> None:
    """Work out all that depends on the cells alone. Turning and walking leave it valid."""
    facts[:] = 0
    facts[_GOAL_X], facts[_DOOR_STATE] = -1, SHUT
    for at in range(len(state) - 3):
        cell = state[at]
        if cell & GOAL_MARK:
            facts[_GOAL_Y], facts[_GOAL_X] = divmod(at, width)
        if cell & DOOR_MARK:
            facts[_DOOR_STATE] = _door_state(cell)
        facts[_DOORS_OPEN] += cell & 15 == DOOR and _door_state(cell) == OPEN
        facts[_KEY_BOXED] |= cell & KEY_MARK != 0 and cell & 15 == BOX
    facts[_KEY_BOXED] |= state[CARRIED] & KEY_MARK != 0 and state[CARRIED] & 15 == BOX
    for target in range(fields.shape[1]):
        _distances(state, width, GOAL_MARK << target, work[2], work)
        for pose in range(len(fields)):  # a pose's distances lie together, in one cache line
            fields[pose, target] = work[2, pose]


@_inlined
def _copy(source: ndarray, target: ndarray) -> None:
    for at in range(len(source)):  # many times faster than Numba's slice assignment
        target[at] = source[at]


@_inlined
def _same_layout(state: ndarray, other: ndarray) -> bool:
    same = state[CARRIED] == other[CARRIED]
    for at in range(len(state) - 3):
        same &= state[at] == other[at]
    return same


@_inlined
def _layout_hash(state: ndarray) -> np.uint32:
    total = np.uint32(state[CARRIED])
    for at in range(len(state) - 3):  # a sum of products, which the compiler vectorises
        total = np.uint32(total + np.uint32(state[at]) * _SALTS[at])
    return np.uint32(total * _SALTS[-1]) >> np.uint32(8)


@_compiled
def _resurvey(row: int, states: ndarray, width: int, surveys: Surveys) -> None:
    """Give one environment the survey of its cells. A few layouts recur, so they are cached."""
    layouts, fields, facts, work = surveys
    entry = np.int64(_layout_hash(states[row])) % len(layouts)
    kept = len(states) + entry
    if not _same_layout(states[row], layouts[entry]):
        _survey(states[row], width, fields[kept], facts[kept], work)
        _copy(states[row], layouts[entry])
    _copy(fields[kept].reshape(-1), fields[row].reshape(-1))
    _copy(facts[kept], facts[row])


@_compiled
def load(
    rows: ndarray, new: ndarray, states: ndarray, stale: ndarray, width: int, surveys: Surveys
) -> None:
    """Put the environments ``rows`` in the states ``new``."""
    for number, row in enumerate(rows):
        _copy(new[number], states[row])
        stale[row] = True
        _resurvey(row, states, width, surveys)


@_inlined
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


@_compiled
def advance(
    actions: ndarray,
    active: ndarray,
    states: ndarray,
    steps: ndarray,
    events: ndarray,
    stale: ndarray,
    surveys: Surveys,
    width: int,
    max_steps: int,
    time_cost: float,
    reward: ndarray,
    flags: ndarray,
) -> None:
    """Step the active environments.

    It writes into zeroed ``reward`` and ``flags`` (terminated, truncated, won).
    """
    for row in range(len(actions)):
        if not active[row]:
            continue
        action, direction = actions[row], np.int64(states[row, DIRECTION])
        ahead = states[row, POSITION] + DX[direction] + DY[direction] * width
        cell, carried = np.int64(states[row, ahead]), np.int64(states[row, CARRIED])
        kind, after, won = cell & 15, cell, False
        # Turning and walking take no branch, since a processor cannot predict an agent's actions.
        turn = _TURNS[action]
        moves = (action == FORWARD) & (_WALKABLE >> kind) & (_door_state(cell) == OPEN)
        states[row, DIRECTION] = (direction + turn) & 3
        states[row, POSITION] += moves * (ahead - states[row, POSITION])
        stale[row] |= turn | moves != 0
        event = _EVENTS[action] + moves * (MOVED - BUMPED)
        if _ACTS_ON[action] >> kind & 1:
            if action == FORWARD:
                won, flags[0, row] = kind == GOAL and cell & GOAL_MARK != 0, True
                event = MISSED if kind == GOAL and not won else event
            elif action == PICK_UP and carried == EMPTY:
                after, states[row, CARRIED], event = np.int64(EMPTY), cell, TOOK
                won = cell & GOAL_MARK != 0
            elif action == DROP and carried != EMPTY:
                after, states[row, CARRIED], event = carried, EMPTY, DROPPED
            elif action == TOGGLE:
                after = _toggled(cell, carried)
                won = kind == DOOR and cell & GOAL_MARK != 0 and after != cell
                event = (CLOSED if kind == DOOR else OPENED, OPENED, UNLOCKED)[_door_state(cell)]
                event = event if after != cell else RATTLED
        events[row] = 128 * event + ((after if event == DROPPED else cell) & 127)
        if after != cell:
            states[row, ahead], stale[row] = after, True
            _resurvey(row, states, width, surveys)
        steps[row] += 1
        flags[1, row] = steps[row] >= max_steps
        if won:
            flags[0, row] = flags[2, row] = True
            reward[row] = 1 - time_cost * (steps[row] / max_steps)


@_inlined
def _look(state: ndarray, in_view: ndarray, x_ray: bool, cells: ndarray, image: ndarray) -> None:
    """Write one agent's 7x7x3 view into ``image``, which runs by column, from far to near."""
    for at in range(3 * VIEW * VIEW):
        image[at] = 0
    lit = np.int64(1 << 3)  # a bit for each column
    for depth in range(VIEW):
        clear = 0
        for column in range(VIEW):
            place = in_view[np.uint64(VIEW * column + VIEW - 1 - depth)]
            found = state[place]
            cells[column] = cell = found if place < len(state) - 3 else _OUTSIDE
            clear |= ((cell & 15 != WALL) & (_door_state(cell) == OPEN)) << column
        if depth == 0:
            cells[3] = state[CARRIED]
        sight = _SIGHT[np.uint64(lit), np.uint64(clear)]
        seen, lit = np.int64(sight[0] | 127 * x_ray), np.int64(sight[1] | 127 * x_ray)
        for column in range(VIEW):
            shown, at = cells[column] * (seen >> column & 1), 3 * (VIEW * column + VIEW - 1 - depth)
            image[np.uint64(at)] = shown & 15
            image[np.uint64(at + 1)] = (shown >> COLOUR_SHIFT) & 7
            image[np.uint64(at + 2)] = _door_state(shown)
        if not lit:  # in a small room, most of the view is behind a wall
            break


@_inlined
def _measure(
    state: ndarray,
    x: int,
    y: int,
    width: int,
    height: int,
    fields: ndarray,
    facts: ndarray,
    out: ndarray,
) -> None:
    """Write one environment's signals into ``out``, in the order of SIGNAL_NAMES."""
    at, direction, carried = y * width + x, np.int64(state[DIRECTION]), state[CARRIED]
    pose, last = 4 * at + direction, fields.shape[1] - 1
    ahead = at + DX[direction] + DY[direction] * width
    straight = abs(facts[_GOAL_X] - x) + abs(facts[_GOAL_Y] - y)
    if facts[_GOAL_X] < 0:
        straight = 0 if carried & GOAL_MARK else width + height
    out[0], out[1], out[2] = x, y, direction
    out[3] = state[ahead] & 15 if 0 <= ahead < width * height else WALL
    out[4], out[5], out[6] = fields[pose, 0], straight, carried != EMPTY
    out[7] = carried & KEY_MARK != 0 and carried & 15 == KEY
    out[8], out[9], out[10] = fields[pose, last], facts[_KEY_BOXED], fields[pose, last // 2]
    out[11], out[12] = facts[_DOOR_STATE] == OPEN, facts[_DOOR_STATE] == LOCKED
    out[13], out[14] = facts[_DOORS_OPEN], state[at] & 15 == LAVA


@_compiled
def refresh(
    states: ndarray,
    stale: ndarray,
    surveys: Surveys,
    views: ndarray,
    width: int,
    x_ray: bool,
    wanted: ndarray,
    scratch: ndarray,
    image: ndarray,
    values: ndarray,
) -> None:
    """Redo the view, and the signals numbered in ``wanted``, where the state has changed."""
    _, fields, facts, work = surveys
    measured, height = work[0], (states.shape[1] - 3) // width
    cells, changed, count = scratch[: VIEW * VIEW], scratch[VIEW * VIEW :], 0
    for row in range(len(states)):  # listed first, to spare a branch that cannot be predicted
        changed[count] = row
        count += stale[row]
        stale[row] = False
    for row in changed[:count]:
        state = states[row]
        y = np.int64(np.uint32(state[POSITION]) // np.uint32(width))  # faster than in 64 bits
        x = state[POSITION] - y * width
        _look(state, views[4 * (y * width + x) + state[DIRECTION]], x_ray, cells, image[row])
        _measure(state, x, y, width, height, fields[row], facts[row], measured)
        for place in range(len(wanted)):
            values[place, row] = measured[wanted[place]]


@_compiled
def step(
    actions: ndarray,
    active: ndarray,
    max_steps: int,
    reward: ndarray,
    flags: ndarray,
    directions: ndarray,
    fixed: tuple,
) -> None:
    """:func:`advance`, then :func:`refresh`. ``fixed`` has the arguments that never change."""
    (
        counts,
        time_cost,
        states,
        stale,
        surveys,
        views,
        width,
        x_ray,
        wanted,
        scratch,
        image,
        values,
    ) = fixed
    reward[:], flags[:] = 0, False
    steps, events = counts[0], counts[1]
    advance(
        actions,
        active,
        states,
        steps,
        events,
        stale,
        surveys,
        width,
        max_steps,
        time_cost,
        reward,
        flags,
    )
    refresh(states, stale, surveys, views, width, x_ray, wanted, scratch, image, values)
    for row in range(len(states)):
        directions[row] = states[row, DIRECTION]


@_compiled
def step_one(actions: ndarray, max_steps: int, spare: tuple, fixed: tuple) -> tuple:
    """:func:`step` for one environment. Gives its outcome, its direction and its event."""
    active, reward, flags, directions = spare
    step(actions, active, max_steps, reward, flags, directions, fixed)
    return reward[0], flags[0, 0], flags[1, 0], flags[2, 0], directions[0], fixed[0][1, 0]


@_compiled
def restart(running: ndarray, chances: ndarray, levels: ndarray, fixed: tuple) -> None:
    """Put each environment that is not running on the level that the next of ``chances`` picks."""
    counts, _, states, stale, surveys, _, width = fixed[:7]
    used = 0
    for row in range(len(running)):
        if not running[row]:
            _copy(levels[np.int64(chances[used] * len(levels))], states[row])
            counts[0, row], counts[1, row], stale[row], used = 0, 0, True, used + 1
            _resurvey(row, states, width, surveys)
