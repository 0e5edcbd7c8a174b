"""Every place where shapegym works around Gymnasium, or reads its private state."""

import inspect
import sys
from collections.abc import Callable
from contextlib import closing
from copy import deepcopy
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.wrappers import TimeLimit

from shapegym._util.numbers import as_reward
from shapegym._util.validation import positive_int
from shapegym.errors import InputError

_FITTING = {("d", 1, float), ("l", 1, int), ("?", 1, bool)}  # the usual cases, checked first
_CANNOT_HOLD = {"b": "iuf", "i": "f", "u": "f"}  # by NumPy's dtype kinds


def wrappers_of(env: gym.Env) -> list[gym.Wrapper]:
    """The wrappers of ``env``, outermost first."""
    return [env, *wrappers_of(env.env)] if isinstance(env, gym.Wrapper) else []


def resets_itself(env: gym.Env) -> bool:
    """Whether Gymnasium's ``Autoreset`` is among the wrappers of ``env``."""
    return any(isinstance(one, gym.wrappers.Autoreset) for one in wrappers_of(env))


def time_limits(wrappers: list[Any]) -> list[int]:
    """The limit of each ``TimeLimit`` among these wrappers."""
    return [one._max_episode_steps for one in wrappers if isinstance(one, TimeLimit)]


def time_limit_given_to_make() -> int | None:
    """In an entry point: the ``max_episode_steps`` that ``gymnasium.make`` hides from it."""
    caller = sys._getframe(2)
    if caller.f_code is not inspect.unwrap(gym.make).__code__:
        return None
    limit = caller.f_locals.get("max_episode_steps")
    if limit is None:
        limit = getattr(caller.f_locals.get("env_spec"), "max_episode_steps", None)
    return None if limit in (None, -1) else positive_int("max_episode_steps", limit)


def limits_outside(wrapper: gym.Env) -> list[TimeLimit]:
    """The ``TimeLimit`` wrappers through which ``wrapper`` is being reset.

    ``gym.make`` adds one around whatever an entry point returns. A wrapper has no link to those
    outside it, so they are found among the callers.
    """
    found, frame = [], sys._getframe(1)
    while frame := frame.f_back:  # type: ignore[assignment]
        if frame.f_code is TimeLimit.reset.__code__ and _wraps(frame.f_locals["self"], wrapper):
            found.append(frame.f_locals["self"])
    return found


def _wraps(layer: Any, inner: gym.Env) -> bool:
    while layer is not inner and isinstance(layer, gym.Wrapper):
        layer = layer.env
    return layer is inner


def is_last_step(limits: list[Any]) -> bool:
    """Whether one of these limits will truncate the step that is being taken."""
    return any(limit._elapsed_steps + 1 >= limit._max_episode_steps for limit in limits)


def resets_by_mask(envs: VectorEnv) -> bool:
    """Whether ``reset_mask`` works. Other vector environments ignore it and reset everything."""
    base = envs.unwrapped
    if not (isinstance(base, SyncVectorEnv | AsyncVectorEnv) or base.metadata.get("partial_reset")):
        return False
    try:
        envs.reset()
        envs.reset(options={"reset_mask": np.arange(envs.num_envs) == 0})
    except (AssertionError, ValueError):  # how wrappers such as NormalizeObservation refuse it
        return False
    return True


def wrap_each(envs: SyncVectorEnv, wrapper: Callable[[gym.Env], gym.Env]) -> None:
    """Wrap the sub-environments of a vector environment that is already made."""
    envs.envs[:] = map(wrapper, envs.envs)


def patch_batching(envs: VectorEnv) -> None:
    """Make a sync or async environment batch infos and rewards without loss, in place."""
    base: Any = envs.unwrapped
    if not isinstance(base, SyncVectorEnv | AsyncVectorEnv) or "_add_info" in vars(base):
        return
    if isinstance(base, SyncVectorEnv):
        base._rewards = base._rewards.view(_Rewards)
    elif base.autoreset_mode is AutoresetMode.SAME_STEP and not base.metadata.get("shaped"):
        _require_last_step_survives_reset(base)
    base._add_info = partial(add_info, base)  # type: ignore[method-assign]


class _Rewards(np.ndarray):
    """Takes a reward of shape (1,), which NumPy refuses to store as one number."""

    def __setitem__(self, index: Any, reward: Any) -> None:
        super().__setitem__(index, as_reward(reward))


def _require_last_step_survives_reset(envs: AsyncVectorEnv) -> None:
    """A worker resets before it sends the last step, so what a reset overwrites never arrives."""
    with closing(envs.env_fns[0]()) as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        obs, *_, info = env.step(env.action_space.sample())
        expected = deepcopy((obs, info))
        env.reset(seed=1)
        if not data_equivalence(expected[0], obs, exact=True) or repr(expected[1]) != repr(info):
            raise InputError(
                f"{env.unwrapped} writes a reset into the observation or info that its last step "
                "returned, so AsyncVectorEnv loses that step under same-step autoreset. Use the "
                "next-step mode or SyncVectorEnv, or shape each environment inside its worker"
            )


def add_info(envs: VectorEnv, batched: dict[str, Any], info: dict[str, Any], index: int) -> Any:
    """Gymnasium's ``_add_info``, for environments whose values differ in type or are reused.

    Gymnasium takes a key's type from the first environment that reports it, so 0 and then 0.7 give
    [0, 0], and None beside a number raises. Here the array widens, and such a None is left out.
    """
    fitted = {}
    for key, value in info.items():
        if _makes_room(batched, key, value):
            is_kept_as_it_is = key == "final_obs" or type(value) is list
            fitted[key] = deepcopy(value) if is_kept_as_it_is else value
    return VectorEnv._add_info(envs, batched, fitted, index)


def _makes_room(batched: dict[str, Any], key: str, value: Any) -> bool:
    """Let the entry of ``key`` hold ``value``. False if it is a None that has no place there."""
    if (held := batched.get(key)) is None or key == "final_obs":
        return True
    if type(held) is np.ndarray and (held.dtype.char, held.ndim, type(value)) in _FITTING:
        return True
    is_boxed = isinstance(held, np.ndarray) and held.dtype == object
    if value is None:
        return is_boxed
    if is_boxed and all(item is None for item in held):
        del batched[key], batched[f"_{key}"]
    elif isinstance(held, np.ndarray) and not is_boxed:
        kind = (
            np.asarray(value).dtype.kind if np.isscalar(value) or hasattr(value, "dtype") else "O"
        )
        if kind not in "biuf" or np.shape(value) != held.shape[1:]:
            batched[key] = np.fromiter(held, object, len(held))
        elif kind in _CANNOT_HOLD.get(held.dtype.kind, ""):
            batched[key] = held.astype(np.float64)
    return True
