"""The four errands, as tables over the errand's phase and the agent's cell."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from shapegym.envs.office.floor import NEXT_CELL, THING_AT

# For each phase: the phase that reaching a thing leads to. The one past the last is success.
ERRANDS: dict[str, tuple[dict[str, int], ...]] = {
    "coffee": ({"coffee": 1}, {"office": 2}),
    "mail": ({"mail": 1}, {"office": 2}),
    "both": ({"coffee": 1, "mail": 2}, {"mail": 3}, {"coffee": 3}, {"office": 4}),
    "patrol": ({"a": 1}, {"b": 2}, {"c": 3}, {"d": 4}),
}
FAR = 60  # more moves than any errand has left


@dataclass(frozen=True)
class Errand:
    """``next_phase`` is the phase on entering a cell; ``moves_left`` goes round the plants."""

    done: int
    next_phase: np.ndarray
    moves_left: np.ndarray


@cache
def errand_tables(name: str) -> Errand:
    """The tables of one of :data:`ERRANDS`."""
    phases = (*ERRANDS[name], {})
    next_phase = np.array(
        [[leads.get(thing, phase) for thing in THING_AT] for phase, leads in enumerate(phases)]
    )
    moves = np.full(next_phase.shape, FAR)
    for _ in range(FAR):
        moves[-1], moves[:, THING_AT == "plant"] = 0, FAR
        moves = np.minimum(moves, 1 + moves[next_phase[:, NEXT_CELL], NEXT_CELL].min(axis=2))
    moves[:, THING_AT == "plant"] = FAR
    return Errand(len(phases) - 1, next_phase, moves)
