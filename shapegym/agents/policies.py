"""Wherever a policy is taken, it may be a run, an SB3 model or its ``.zip``, or a function."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector.utils import iterate
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.vec_env import VecTransposeImage

from shapegym._util.devices import checked_device
from shapegym.agents.observations import FlatObservation
from shapegym.agents.runs import BEST, Run
from shapegym.agents.sb3_files import load_sb3_policy
from shapegym.agents.sb3_learner import MODEL
from shapegym.agents.sb3_policy import SB3Policy
from shapegym.errors import InputError
from shapegym.experiments.formats import RUN
from shapegym.reward_specs import EnvInterface, RewardEngine, SpecLike
from shapegym.reward_specs.batch import Memory, SingleBatch
from shapegym.reward_specs.teams import engine_for
from shapegym.rollouts import Evaluation, Policy, Task, TimeStep
from shapegym.rollouts.evaluation import Evaluator
from shapegym.rollouts.policy import FunctionPolicy
from shapegym.rollouts.task import EnvLike
from shapegym.wrappers.shaping import extended, extended_space

PolicyLike = Policy | Run | str | PathLike[str] | Callable[[Any], Any]


def load_policy(
    run: Run | str | PathLike[str], device: str = "cpu", env: EnvLike | None = None
) -> Any:
    """The trained policy of a run, or of an SB3 ``.zip``. No pickle runs and no module is imported.

    That of an SB3 algorithm is SB3's own, with ``predict``. ``env`` names the run's environment
    where that is your own code, which a stored file cannot bring in.
    """
    found = saved_policy(run)
    if isinstance(found, Path):
        return load_sb3_policy(found, checked_device(device))
    policy = _policy_of_run(found if env is None else found.on(env), device)
    return policy.model if isinstance(policy, SB3Policy) else policy


def saved_policy(given: Run | str | PathLike[str]) -> Run | Path:
    """The run at a path, or else the path of a user's own model."""
    if isinstance(given, Run):
        return given
    path = Path(given).expanduser()
    folder = path.parent if path.name == MODEL else path
    if folder.name == BEST and folder.is_dir() and (folder.parent / RUN.record).is_file():
        return replace(Run.load(folder.parent), uses_best=True)
    path = folder if (folder / RUN.record).exists() else path
    if (path / RUN.record).is_file():
        return Run.load(path)
    if file := next(filter(Path.is_file, (path, Path(f"{path}.zip"))), None):
        return file
    inside = sorted(path.glob(f"*/seed*/{RUN.record}"))
    hint = f"; one is {inside[0].parent}" if inside else ""
    raise InputError(f"{given} is not a run's folder or an SB3 .zip{hint}")


def _policy_of_run(run: Run, device: str = "cpu") -> Policy:
    with torch.random.fork_rng([]), run.request.learner(device, trains=False) as learner:
        learner.load(run.policy_folder)
        return learner.policy()


def as_policy(given: PolicyLike, env: gym.Env, deterministic: bool | None = None) -> Policy:
    """``given`` as the policy of one environment. A run's acts as it did when it was scored."""
    if isinstance(given, Run | str | PathLike):
        found = saved_policy(given)
        if isinstance(found, Run):
            return _run_in(found, env, deterministic)
        model = load_sb3_policy(found)
        _require_fit(model, env, _seen_by_one_agent(env), f"the model {found}")
        return _predicting(model, env, env.observation_space, deterministic is not False)
    if isinstance(given, Policy):
        return given
    if hasattr(given, "predict"):
        return _predicting(given, env, env.observation_space, bool(deterministic))
    if not callable(given):
        raise InputError(
            "a policy is a run's folder, an SB3 model or its .zip, a function of the observation, "
            f"or an object with reset and act; not {given!r:.80}"
        )
    if (team := env.metadata.get("team")) and team.is_stacked:  # each agent acts by itself
        return FunctionPolicy(
            lambda step: np.array([given(own) for own in iterate(env.observation_space, step.obs)])
        )
    return FunctionPolicy(lambda step: given(step.obs))


def _predicting(model: Any, env: gym.Env, space: gym.Space, deterministic: bool) -> SB3Policy:
    return SB3Policy(model, space, env.metadata.get("team"), deterministic, env)


def _added_by(engine: RewardEngine) -> dict[str, gym.Space]:
    """What the terms add to one agent's observation."""
    return RewardEngine.observation_spaces(engine)


def _added_in(env: gym.Env) -> dict[str, gym.Space]:
    return _added_by(env.get_wrapper_attr("engine")) if env.metadata.get("shaped") else {}


def _seen_by_one_agent(env: gym.Env) -> gym.Space:
    if not (team := env.metadata.get("team")):
        return env.observation_space
    return extended_space(team.observation_space, _added_in(env))


def _run_in(run: Run, env: gym.Env, deterministic: bool | None) -> Policy:
    policy, seen, space = _policy_of_run(run), _seen_by_one_agent(env), env.observation_space
    terms, engine = run.request.spec.terms.values(), None
    if not _added_in(env) and any(getattr(term.expanded(), "observe", False) for term in terms):
        engine = engine_for(run.request.spec.as_left_in(run.folder), EnvInterface.of(env))
        engine.frozen, seen = True, extended_space(seen, _added_by(engine))
        space = extended_space(space, engine.observation_spaces())
    if isinstance(policy, SB3Policy):
        _require_fit(policy.model, env, seen, f"the policy in {run.folder}")
        chosen = (
            run.request.settings["eval_deterministic"] if deterministic is None else deterministic
        )
        policy = _predicting(policy.model, env, space, chosen)
    return _SeeingItsTerms(policy, engine, env.observation_space) if engine else policy


def _require_fit(model: Any, env: gym.Env, seen: gym.Space, what: str) -> None:
    trained = getattr(model, "raw_space", model.observation_space), model.action_space
    here = (
        _channels_first(FlatObservation(seen).space),
        (env.metadata.get("team") or env).action_space,
    )
    if trained != here:
        raise InputError(
            f"{what} was trained with other spaces, or with terms that add to the observation, so "
            f"it cannot play here: it has {trained[0]} and {trained[1]}, and here are {here[0]} "
            f"and {here[1]}"
        )


def _channels_first(space: Any) -> gym.Space:
    """``space`` as SB3 hands it to a policy."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict({key: _channels_first(part) for key, part in space.items()})
    if is_image_space(space) and not is_image_space_channels_first(space):
        return VecTransposeImage.transpose_space(space)
    return space


class _SeeingItsTerms(Policy):
    """A policy that is given what its own spec adds to the observation, where nothing adds it."""

    def __init__(self, policy: Policy, engine: RewardEngine, space: gym.Space) -> None:
        self._policy, self._engine, self._space = policy, engine, space
        self._memory: Memory = {}

    def reset(self, seed: int) -> None:
        self._policy.reset(seed)

    def act(self, step: TimeStep) -> Any:
        batch, reward = SingleBatch(step.obs, step.info), step.info.get("task_reward", step.reward)
        if step.number:
            self._engine.evaluate(batch.after(step.action, reward, False, False), self._memory)
        else:
            self._memory = self._engine.start(batch)
        added = {name: rows[0] for name, rows in self._engine.observe(self._memory).items()}
        return self._policy.act(step._replace(obs=extended(self._space, step.obs, added)))


def evaluate(
    policy: PolicyLike,
    env_id: EnvLike,
    reward: SpecLike = "sparse",
    episodes: int = 100,
    *,
    deterministic: bool | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    success: str | None = None,
    max_steps: int | None = None,
) -> Evaluation:
    """Score a policy on held-out episodes. ``reward`` decides only which terms are reported.

    By default a run acts as it was scored in training, a ``.zip`` takes its likeliest action, and
    a model in memory samples. ``max_steps`` caps the episodes of an environment that never ends.

    >>> evaluate(lambda obs: 2 * (obs[1] >= 0), "MountainCar-v0", episodes=3).success_rate
    1.0
    """
    task = Task.of(env_id, env_kwargs, success)
    if max_steps is None:
        task.require_episodes_end()
    with Evaluator(task, task.resolve(reward), episodes) as evaluator:
        longest = max_steps or task.longest_episode
        return evaluator(as_policy(policy, evaluator.env, deterministic), longest)
