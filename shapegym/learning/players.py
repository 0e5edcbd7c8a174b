"""Who plays a recorded episode: the solver, chance, a trained policy or a person."""

from copy import deepcopy
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from shapegym.agents import Run, load_policy
from shapegym.agents.observations import FlatObservation
from shapegym.errors import InputError, suggest
from shapegym.learning.episodes import Player
from shapegym.learning.keyboard import keyboard_player

SOURCES = ("solver", "random", "keyboard")


def policy_player(policy: Any, env: gym.Env, deterministic: bool = False) -> Player:
    """Anything with SB3's ``predict``."""
    flat, team = FlatObservation(env.observation_space), env.metadata.get("team")

    def act(obs: Any) -> Any:
        action = policy.predict(flat(obs), deterministic=deterministic)[0]
        return team.join(action) if team else action[()]

    return act


def player_for(source: str | PathLike[str], env: gym.Env, seed: int, noise: float) -> Player:
    """The player that ``source`` names. ``noise`` is its share of random actions."""
    space, rng = deepcopy(env.action_space), np.random.default_rng(seed)
    space.seed(seed)
    chosen = _named(source, env, space)
    return lambda obs: space.sample() if rng.random() < noise else chosen(obs)


def _named(source: str | PathLike[str], env: gym.Env, space: gym.Space) -> Player:
    if source == "random":
        return lambda obs: space.sample()
    if source == "keyboard":
        return keyboard_player(env)
    if source == "solver":
        if not env.has_wrapper_attr("solver_action"):
            raise InputError("this environment has no solver; record a run, or the keyboard")
        return lambda obs: env.get_wrapper_attr("solver_action")()
    if not Path(source).is_dir():
        raise InputError(f"{source} is not a run's folder. {suggest(source, SOURCES)}")
    run = Run.load(source)
    policy, team = load_policy(run), env.metadata.get("team")
    own = FlatObservation(team.observation_space if team else env.observation_space).space
    if (policy.observation_space, policy.action_space) != (own, (team or env).action_space):
        raise InputError(
            f"the policy in {source} was trained on {run.request.env_id} with other spaces, or "
            "with terms that add to the observation, so it cannot play here"
        )
    return policy_player(policy, env, run.request.settings["eval_deterministic"])
