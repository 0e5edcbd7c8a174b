"""Step many MuJoCo states at once, on threads."""

import os
import re
from functools import lru_cache
from pathlib import Path

import mujoco
import numpy as np
from mujoco.rollout import Rollout

from shapegym._util.cores import usable_threads
from shapegym._util.validation import positive_int
from shapegym.errors import SimulationError

_ROWS_A_THREAD = 8
_TOTAL_MASS = re.compile(r'settotalmass="(.*?)"')


def model_text(name: str, scene: str = "") -> str:
    """One of our MJCF files, with ``scene`` added to its world."""
    text = (Path(__file__).parent / "models" / f"{name}.xml").read_text(encoding="utf-8")
    return text.replace("<!-- scene -->", scene)


def compiled_model(xml: str) -> mujoco.MjModel:
    """The model of MJCF text. MuJoCo warns of ``settotalmass``, so that is applied here."""
    total_mass = _TOTAL_MASS.search(xml)
    model = mujoco.MjModel.from_xml_string(_TOTAL_MASS.sub("", xml))
    if total_mass:
        mujoco.mj_setTotalmass(model, float(total_mass[1]))
        mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


@lru_cache(maxsize=4)
def _pool(threads: int, process: int) -> Rollout:
    # Keyed by process, since threads do not survive a fork.
    return Rollout(nthread=threads if threads > 1 else 0)


class Physics:
    """A model without state. Each step starts from positions and velocities alone."""

    def __init__(self, xml: str, substeps: int, threads: int | None, rows: int = 1) -> None:
        """By default the number of ``threads`` follows the cores and the number of ``rows``."""
        if threads is None:
            threads = max(1, min(usable_threads(), rows // _ROWS_A_THREAD))
        self.model = compiled_model(xml)
        self.substeps, self._threads = substeps, positive_int("threads", threads)
        self._data = [mujoco.MjData(self.model) for _ in range(threads)]
        self.size = self.model.nq + self.model.nv
        self._full_size = mujoco.mj_stateSize(self.model, mujoco.mjtState.mjSTATE_FULLPHYSICS.value)

    def arguments(self, states: np.ndarray, controls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The initial states and controls as ``mujoco.rollout`` takes them."""
        initial = np.zeros((len(states), self._full_size))
        initial[:, 1 : 1 + self.size] = states
        return initial, np.repeat(controls[:, None], self.substeps, axis=1)

    def roll(self, initial: np.ndarray, controls: np.ndarray) -> np.ndarray:
        """The bare call: the full state after each substep."""
        pool = _pool(self._threads, os.getpid())
        return pool.rollout(self.model, self._data, initial, controls)[0]

    def step(self, states: np.ndarray, controls: np.ndarray) -> np.ndarray:
        """Rows of positions and velocities, one control step later."""
        last = self.roll(*self.arguments(states, controls))[:, -1]
        # On a warning MuJoCo resets the state and stops, so the clock falls short.
        sound = last[:, 0] > (self.substeps - 0.5) * self.model.opt.timestep
        sound &= np.abs(last).max(1) < 1e6
        if not sound.all():
            raise SimulationError(
                f"the simulation became unstable in {np.count_nonzero(~sound)} of {len(sound)} "
                "environments. No step was taken; reset them."
            )
        return last[:, 1 : 1 + self.size]
