"""Several versions of a task as one core, in which each environment is in one version."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shapegym._util.masks import Mask
from shapegym.envs.core import Core, Outcome


class StagedCore(Core):
    """The cores have equal spaces, and all the signals of the last, which describes the task."""

    def __init__(self, cores: Sequence[Core]) -> None:
        self._cores, self._target = cores, (target := cores[-1])
        self.rows, self.signals, self.presets = target.rows, target.signals, target.presets
        self.observation_space, self.action_space = target.observation_space, target.action_space
        self.max_steps, self.level_key = target.max_steps, target.level_key
        self.exported, self.info_flags = target.exported, target.info_flags
        self._stage = np.zeros(self.rows, np.intp)
        self._in_use = [0]
        names = [[signal.name for signal in core.signals] for core in cores]
        self._order = [[own.index(name) for name in names[-1]] for own in names]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self.exported:
            raise AttributeError(name)
        return getattr(self._target, name)

    def metadata(self) -> dict[str, Any]:
        return self._target.metadata()

    def generate(self, rng: np.random.Generator) -> np.ndarray:
        return self._target.generate(rng)

    def load(self, rows: np.ndarray, states: np.ndarray) -> None:
        self.load_stage(len(self._cores) - 1, rows, states)

    def load_stage(self, stage: int, rows: np.ndarray, states: np.ndarray) -> None:
        """As :meth:`load`, with states of one of the cores."""
        self._cores[stage].load(rows, states)
        self._stage[rows] = stage
        self._in_use = np.flatnonzero(np.bincount(self._stage)).tolist()

    def snapshot(self) -> np.ndarray:
        raise TypeError("the stages' states have different sizes")

    def _merged(self, read: Callable[[int], Any]) -> Any:
        """Each environment's part of what its own core gives."""
        whole = read(self._in_use[0])
        for stage in self._in_use[1:]:
            whole = _where(self._stage == stage, read(stage), whole)
        return whole

    def advance(self, actions: np.ndarray, active: Mask) -> Outcome:
        return self._merged(lambda n: self._cores[n].advance(actions, active & (self._stage == n)))

    def observe(self) -> tuple[Any, np.ndarray]:
        def read(stage: int) -> tuple[Any, np.ndarray]:
            obs, values = self._cores[stage].observe()
            return obs, values[self._order[stage]].T

        obs, values = self._merged(read)
        return obs, np.ascontiguousarray(values.T)

    def captions(self) -> np.ndarray | None:
        return self._merged(lambda stage: self._cores[stage].captions())

    def action_masks(self) -> np.ndarray:
        """For cores that export it."""
        return self._merged(lambda stage: self._cores[stage].action_masks())  # type: ignore[attr-defined]

    def render(self, row: int) -> np.ndarray:
        return self._cores[self._stage[row]].render(row)

    def solver_action(self, row: int) -> Any:
        return self._cores[self._stage[row]].solver_action(row)


def _where(rows: Mask, chosen: Any, other: Any) -> Any:
    if isinstance(chosen, dict):
        return {key: _where(rows, chosen[key], other[key]) for key in chosen}
    if isinstance(chosen, tuple):
        return tuple(_where(rows, *pair) for pair in zip(chosen, other, strict=True))
    if chosen is None:
        return None
    return np.where(rows.reshape(-1, *[1] * (chosen.ndim - 1)), chosen, other)
