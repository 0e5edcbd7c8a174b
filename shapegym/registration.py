"""Where environments meet wrappers: the ids behind ``gymnasium.make`` and ``make_vec``."""

import inspect
import sys
from typing import Any

import gymnasium as gym

from shapegym.envs.catalog import TASKS
from shapegym.envs.core import positive_int
from shapegym.envs.levels import FIRST_HELD_OUT_SEED, level_bank
from shapegym.envs.single import CoreEnv
from shapegym.envs.vector import CoreVectorEnv
from shapegym.errors import InputError, suggest
from shapegym.signals import SignalProvider, register_provider

_VECTOR_OPTIONS = ("render_mode", "autoreset_mode", "num_levels", "split")


def register_environments() -> None:
    """Register every task with Gymnasium, and the signals of known third-party environments."""
    register_provider(_minigrid_signals)
    for env_id in TASKS:
        gym.register(
            env_id,
            entry_point=f"{__name__}:make_env",
            vector_entry_point=f"{__name__}:make_vector_env",
            kwargs={"task": env_id},
        )


def make_env(
    task: str, reward: Any = None, render_mode: str | None = None, **settings: Any
) -> gym.Env:
    """The entry point of ``gymnasium.make``."""
    core = TASKS[task].build(1, **settings)
    core.max_steps = _time_limit_given_to_make() or core.max_steps
    env = CoreEnv(core, task, render_mode)
    if reward is None:
        return env
    from shapegym.wrappers import ShapeReward

    return ShapeReward(env, reward)


make_env.metadata = {"render_modes": ["human", "rgb_array"]}  # type: ignore[attr-defined]


def _time_limit_given_to_make() -> int | None:
    # make() hides max_episode_steps from entry points and truncates outside what they return.
    # A shaper in here would then miss the episode's end and never settle what it holds.
    caller = sys._getframe(2)
    if caller.f_code is not inspect.unwrap(gym.make).__code__:
        return None
    limit = caller.f_locals.get("max_episode_steps")
    if limit is None:
        limit = getattr(caller.f_locals.get("env_spec"), "max_episode_steps", None)
    return None if limit in (None, -1) else positive_int("max_episode_steps", limit)


def make_vector_env(
    task: str,
    num_envs: int,
    reward: Any = None,
    max_episode_steps: int | None = None,
    **settings: Any,
) -> gym.vector.VectorEnv:
    """The entry point of ``gymnasium.make_vec``."""
    options = {name: settings.pop(name) for name in _VECTOR_OPTIONS if name in settings}
    core = TASKS[task].build(positive_int("num_envs", num_envs), **settings)
    if max_episode_steps not in (None, -1):
        core.max_steps = positive_int("max_episode_steps", max_episode_steps)
    envs = CoreVectorEnv(core, task, num_envs, **options)
    if reward is None:
        return envs
    from shapegym.wrappers.vector import ShapeReward

    return ShapeReward(envs, reward)


def _minigrid_signals(env: gym.Env) -> SignalProvider | None:
    module = sys.modules.get("minigrid.minigrid_env")
    if module is None or not isinstance(env.unwrapped, module.MiniGridEnv):
        return None
    from shapegym.envs.grid.provider import MiniGridSignals

    return MiniGridSignals(env.unwrapped)


def held_out_seeds(env_id: str, count: int, **settings: Any) -> list[int]:
    """Seeds for ``reset`` whose episodes training never starts from."""
    if env_id not in TASKS:
        return list(range(FIRST_HELD_OUT_SEED, FIRST_HELD_OUT_SEED + count))
    core = gym.make(env_id, **settings).unwrapped.core  # type: ignore[attr-defined]
    return list(level_bank(core, "eval", positive_int("count", count)).seeds)


def make_any(env_id: str, **settings: Any) -> gym.Env:
    """``gymnasium.make``, but it finds MiniGrid's ids and words its failures as bad input."""
    if env_id.startswith(("MiniGrid-", "BabyAI-")):
        import minigrid  # noqa: F401  (registers its ids)
    if ":" not in env_id and env_id not in gym.registry:
        raise InputError(f"unknown environment {env_id!r}. {suggest(env_id, gym.registry)}")
    try:
        return gym.make(env_id, **settings)
    except (gym.error.Error, ImportError, TypeError) as error:
        raise InputError(f"cannot make {env_id}: {error}") from None
