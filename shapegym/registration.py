"""Where environments meet wrappers: the ids behind ``gymnasium.make`` and ``make_vec``."""

import inspect
import sys
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

from shapegym._gym_compat import time_limit_given_to_make
from shapegym._util import user_modules
from shapegym._util.validation import one_of, positive_int
from shapegym.envs.catalog import GAMES, NAMESPACE, TASKS
from shapegym.envs.known import known_signals
from shapegym.envs.levels import Split, level_bank, seeds_in
from shapegym.envs.single import CoreEnv
from shapegym.envs.vector import CoreVectorEnv
from shapegym.errors import InputError, how_to_install, suggest
from shapegym.signals import SignalProvider, register_provider

_VECTOR_OPTIONS = ("render_mode", "autoreset_mode", "num_levels", "split")
_REASONING, OPENENV = f"{NAMESPACE}ReasoningGym-v0", f"{NAMESPACE}OpenEnv-v0"


def register_environments() -> None:
    """Register every task with Gymnasium, and the signals of known third-party environments."""
    register_provider(_minigrid_signals)
    register_provider(known_signals)
    for env_id in TASKS:
        gym.register(
            env_id,
            entry_point=f"{__name__}:make_env",
            vector_entry_point=f"{__name__}:make_vector_env",
            kwargs={"task": env_id},
        )
    gym.register(f"{NAMESPACE}TextWorld-v0", f"{__name__}:make_textworld")
    gym.register(_REASONING, f"{__name__}:make_reasoning_gym")
    gym.register(OPENENV, f"{__name__}:make_openenv")


def make_env(
    task: str, reward: Any = None, render_mode: str | None = None, **settings: Any
) -> gym.Env:
    """The entry point of ``gymnasium.make``."""
    core = TASKS[task].build(1, **settings)
    core.max_steps = time_limit_given_to_make() or core.max_steps
    return _shaped(CoreEnv(core, task, render_mode), reward)


def make_textworld(reward: Any = None, **settings: Any) -> gym.Env:
    """The entry point of the TextWorld adapter."""
    from shapegym.envs.text.textworld_adapter import TextWorldEnv

    env = TextWorldEnv(**settings)
    env.max_steps = time_limit_given_to_make() or env.max_steps
    return _shaped(env, reward)


def make_reasoning_gym(reward: Any = None, **settings: Any) -> gym.Env:
    """The entry point of the reasoning-gym adapter."""
    from shapegym.envs.text.reasoning_adapter import ReasoningEnv

    return _shaped(ReasoningEnv(**settings), reward)


def make_openenv(reward: Any = None, **settings: Any) -> gym.Env:
    """The entry point of the OpenEnv adapter."""
    from shapegym.envs.text.openenv_adapter import OpenEnvClient

    return _shaped(OpenEnvClient(**settings), reward)


def _shaped(env: gym.Env, reward: Any) -> gym.Env:
    if reward is None:
        return env
    from shapegym.wrappers import ShapeReward

    return ShapeReward(env, reward)


make_env.metadata = {"render_modes": ["ansi", "human", "rgb_array"]}  # type: ignore[attr-defined]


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


def parallel_env(
    env_id: str, reward: Any = None, render_mode: str | None = None, **settings: Any
) -> Any:
    """A multi-agent task as a PettingZoo ``ParallelEnv``."""
    from shapegym.envs.multiagent.parallel import TeamParallelEnv
    from shapegym.wrappers.parallel import ShapeReward

    known = [task.id for task in TASKS.values() if task.family == "multiagent"]
    if one_of("multi-agent task", env_id, [*known, *GAMES]) in GAMES:
        env = _make_game(env_id, render_mode=render_mode, **settings)
    else:
        core: Any = TASKS[env_id].build(1, **settings)
        env = TeamParallelEnv(core, env_id, render_mode)
    return env if reward is None else ShapeReward(env, reward)


def _make_game(env_id: str, **settings: Any) -> Any:
    game = load_env_creator(GAMES[env_id].core)
    known = list(inspect.signature(game).parameters)
    for name in (name for name in settings if name not in known):
        raise InputError(f"{env_id} has no setting {name!r}. {suggest(name, known)}")
    return game(**settings)


def aec_env(env_id: str, reward: Any = None, **settings: Any) -> Any:
    """A multi-agent task as a PettingZoo ``AECEnv``, whose agents choose in turn."""
    from pettingzoo.utils import parallel_to_aec

    return parallel_to_aec(parallel_env(env_id, reward, **settings))


def _minigrid_signals(env: gym.Env) -> SignalProvider | None:
    module = sys.modules.get("minigrid.minigrid_env")
    if module is None or not isinstance(env.unwrapped, module.MiniGridEnv):
        return None
    from shapegym.envs.grid.provider import MiniGridSignals

    return MiniGridSignals(env.unwrapped)


def held_out_seeds(env_id: str, count: int, **settings: Any) -> list[int]:
    """Seeds for ``reset`` whose episodes training never starts from."""
    return _seeds_of("eval", env_id, count, settings)


def training_seeds(env_id: str, count: int, **settings: Any) -> list[int]:
    """Seeds for ``reset`` whose levels are not held out."""
    return _seeds_of("train", env_id, count, settings)


def _seeds_of(split: Split, env_id: str, count: int, settings: dict[str, Any]) -> list[int]:
    count = positive_int("count", count)
    if env_id not in (*TASKS, _REASONING):
        return seeds_in(split, count, lambda seed: None)
    base: Any = gym.make(env_id, **settings).unwrapped
    if env_id == _REASONING:
        return seeds_in(split, count, lambda seed: base.reset(seed=seed)[0].encode())
    return list(level_bank(base.core, split, count).seeds)


def make_any(env_id: str, **settings: Any) -> gym.Env:
    """``gymnasium.make``, but it finds MiniGrid's ids and words its failures as bad input."""
    if env_id in GAMES:
        return _make_game(env_id, **settings)
    if env_id.startswith(("MiniGrid-", "BabyAI-")):
        import minigrid  # noqa: F401  (registers its ids)
    if env_id.startswith("Fetch") and env_id not in gym.registry:
        _register_fetch()
    if ":" not in env_id and env_id not in gym.registry:
        advice = suggest(env_id, gym.registry)
        if not env_id.startswith(NAMESPACE):
            advice += f" If another package registers it, write 'its_module:{env_id}'"
        raise InputError(f"unknown environment {env_id!r}. {advice}")
    import_environment(env_id)
    try:
        return gym.make(env_id, **settings)
    except InputError:
        raise
    except (gym.error.Error, ImportError, TypeError, ValueError, KeyError, AssertionError) as error:
        raise InputError(f"cannot make {env_id}: {type(error).__name__}: {error}") from None


def import_environment(env_id: str) -> None:
    """Import the module that the user has named in an id such as ``my_envs:Maze-v0``."""
    try:
        user_modules.import_for(env_id)
    except InputError:
        raise
    except Exception as error:  # it is the user's code
        raise InputError(f"cannot make {env_id}: {type(error).__name__}: {error}") from None


def _register_fetch() -> None:
    advice = f"{how_to_install('fetch')}, which also takes mujoco below 3.12"
    try:
        import gymnasium_robotics  # noqa: F401  (registers its ids)
        import mujoco
    except ImportError:
        raise InputError(f"Fetch needs Gymnasium-Robotics; {advice}") from None
    if tuple(map(int, mujoco.__version__.split(".")[:2])) >= (3, 12):
        raise InputError(f"Fetch does not run on mujoco {mujoco.__version__}; {advice}")
