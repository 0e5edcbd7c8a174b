"""Each row's latest keys in this episode."""

import numpy as np

from shapegym.masks import Mask
from shapegym.reward_specs.batch import Array, Batch
from shapegym.reward_specs.binder import Binder


class History:
    """A ring of ``size`` keys a row, in episode memory. Keys are not negative."""

    def __init__(self, size: int, binder: Binder) -> None:
        self._size, self._seen, self._length = size, binder.slot("seen"), binder.slot("length")
        self._context = binder.context
        self._context.unshared.add(self._seen)

    def start(self, batch: Batch) -> None:
        """Begin with no keys."""
        batch.memory[self._seen] = np.full((self._size, batch.size), -1.0)
        batch.memory[self._length] = np.zeros(batch.size)

    def visit(self, keys: Array, batch: Batch, allowed: Mask | None = None) -> Array:
        """Add a key in the allowed rows, and give how often each row has now had its key."""
        seen, length = batch.memory[self._seen], batch.memory[self._length]
        if self._context.frozen:  # only an audit tries several steps from one memory
            seen = seen.copy()
        visits = 1.0 + (seen[: int(length.max())] == keys).view(np.uint8).sum(0, np.uint32)
        rows = np.arange(batch.size) if allowed is None else np.flatnonzero(allowed)
        seen[length[rows].astype(np.intp) % self._size, rows] = keys[rows]
        batch.memory[self._seen] = seen
        batch.memory[self._length] = length + (1 if allowed is None else allowed)
        return visits

    def of_row(self, row: int, batch: Batch) -> list[float]:
        """One row's keys, the oldest first."""
        ring = np.roll(batch.memory[self._seen][:, row], -int(batch.memory[self._length][row]))
        return ring[ring >= 0].tolist()
