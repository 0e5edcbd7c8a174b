"""A spec's whole step as one compiled call, for a wrapper with a fixed number of environments.

It takes only the ordinary step. Wherever a value is missing or not finite it changes nothing and
says so, and the NumPy backend takes that step and words the error.
"""

from typing import Any

import numpy as np

from shapegym._util.masks import Mask
from shapegym.errors import SpecError
from shapegym.reward_specs.backends.buffer import ShapeChanged, Step
from shapegym.reward_specs.backends.kernel import Kernel
from shapegym.reward_specs.batch import Memory
from shapegym.reward_specs.engine import RewardEngine

_MAX_KERNELS = 8  # for an environment whose arrays keep changing shape


class FusedStep:
    """Compiles on the first step, when the shapes in the info are known.

    ``size`` is None for a single environment, whose values have no batch axis. With ``restarts``,
    some environments of a step may be reset in place of stepping.
    """

    def __init__(self, engine: RewardEngine, size: int | None, restarts: bool = False) -> None:
        self._engine, self._size, self._restarts = engine, size, restarts
        self.kernel: Kernel | None = None
        self._builds_left = _MAX_KERNELS * (
            bool(engine.spec.terms) and not engine.bound.obstacles()
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return FusedStep, (self._engine, self._size, self._restarts)

    def __call__(
        self,
        step: Step,
        memory: Memory,
        starting: Mask | None = None,
        final: Mask | None = None,
    ) -> Any:
        """The rows of :meth:`RewardEngine.table`, or None. Advances ``memory`` unless it is None.

        A single environment's is a list. The environments in
        ``starting`` were reset, and get rewards of 0. Those in ``final`` are read from the final
        observation and info.
        """
        if self._engine.follows_success and (np.any(step[4]) or np.any(step[5])):
            return None  # the NumPy backend counts the outcomes
        if self.kernel:
            try:
                return self.kernel.run(step, memory, starting, final)
            except ShapeChanged:
                self.kernel = None
        if not self._builds_left:
            return None
        self._builds_left -= 1
        stored = {key: value.shape[:-1] for key, value in memory.items()}
        try:
            self.kernel = Kernel(self._engine, self._size, self._restarts, step, stored)
        except SpecError:  # the NumPy backend runs it, or reports it
            return None
        return self(step, memory, starting, final)
