"""Draw a MuJoCo state, with or without a display."""

import atexit
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

import mujoco
import numpy as np

from shapegym._util.rendering import OPENGL_ADVICE, mujoco_backend
from shapegym.envs.robot.physics import compiled_model
from shapegym.errors import InputError

WIDTH, HEIGHT = 400, 320


@cache
def _context() -> Any:
    try:
        backend = mujoco_backend()
        source = import_module(f"mujoco.{backend}") if backend in ("egl", "osmesa") else mujoco
        context = source.GLContext(WIDTH, HEIGHT)
        context.make_current()
    except Exception as error:  # each missing library fails in its own way
        raise InputError(f"MuJoCo cannot render here ({error}). {OPENGL_ADVICE}") from None
    atexit.register(context.free)
    return context


@lru_cache(maxsize=8)
def _studio(xml: str) -> tuple[Any, ...]:
    model = compiled_model(xml)
    try:
        resources = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
    except mujoco.FatalError as error:
        raise InputError(f"MuJoCo cannot render here ({error}). {OPENGL_ADVICE}") from None
    return model, mujoco.MjData(model), mujoco.MjvScene(model, 500), resources


def photograph(xml: str, positions: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """An RGB picture from the model's first camera, with the site ``goal`` moved to ``goal``."""
    _context().make_current()
    model, data, scene, resources = _studio(xml)
    data.qpos[:] = positions
    mujoco.mj_forward(model, data)
    data.site("goal").xpos[: len(goal)] = goal
    camera, viewport = mujoco.MjvCamera(), mujoco.MjrRect(0, 0, WIDTH, HEIGHT)
    camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0
    mujoco.mjv_updateScene(
        model, data, mujoco.MjvOption(), None, camera, mujoco.mjtCatBit.mjCAT_ALL, scene
    )
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, resources)
    mujoco.mjr_render(viewport, scene, resources)
    frame = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    mujoco.mjr_readPixels(frame, None, viewport, resources)
    return frame[::-1].copy()
