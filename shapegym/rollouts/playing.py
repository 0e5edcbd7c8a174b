"""Play an episode in one environment, or one episode in each of a batch."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from shapegym._util.masks import Mask
from shapegym._util.numbers import as_reward, own_copy
from shapegym.reward_specs.batch import Array
from shapegym.rollouts.episode import Episode
from shapegym.rollouts.infos import reward_terms, task_rewards
from shapegym.rollouts.policy import Policy, TimeStep
from shapegym.wrappers.objective import objective_reader
from shapegym.wrappers.success import successes

LONGEST_EPISODE = 10_000
OnStep = Callable[[TimeStep], object]


def rollout(
    env: gym.Env,
    policy: Policy,
    seed: int,
    *,
    max_steps: int = LONGEST_EPISODE,
    deadline: float = math.inf,
    on_step: OnStep | None = None,
    keeps_states: bool = True,
) -> Episode:
    """One episode from ``reset(seed=seed)``, until it ends or the policy or a cap stops it.

    ``deadline`` is a time of ``time.monotonic``. ``on_step`` is called after the reset and after
    each step. Without ``keeps_states``, the episode holds no observations, infos or actions.

    >>> from shapegym.rollouts.policy import solver_of
    >>> env = gym.make("shapegym/Empty-5x5-v0")
    >>> episode = rollout(env, solver_of(env), seed=0)
    >>> len(episode), episode.success
    (5, True)
    """
    read_objective = objective_reader(env)
    step, episode = TimeStep(*env.reset(seed=seed)), Episode(seed, [], [])
    objectives = episode.objectives = [] if read_objective else None
    policy.reset(seed)
    while True:
        if keeps_states:
            episode.observations.append(own_copy(step.obs))
            episode.infos.append(own_copy(step.info))
        if on_step:
            on_step(step)
        is_late = step.number and time.monotonic() > deadline
        if episode.has_ended or step.number >= max_steps or is_late:
            return episode
        if (action := policy.act(step)) is None:
            return episode
        action = own_copy(action)
        obs, reward, terminated, truncated, info = env.step(own_copy(action))
        step = TimeStep(obs, info, step.number + 1, action, as_reward(reward))
        episode.actions += [action] * keeps_states
        episode.rewards.append(step.reward)
        episode.terminated, episode.truncated = bool(terminated), bool(truncated)
        if read_objective and objectives is not None:
            objectives.append(read_objective().item())


def rollout_together(
    envs: Sequence[gym.Env],
    act: Callable[[Mapping[int, TimeStep]], Mapping[int, Any]],
    seeds: Sequence[int],
    max_steps: int = LONGEST_EPISODE,
) -> list[Episode]:
    """One episode from each seed, side by side. ``act`` is given those still running, by index."""
    steps = {n: TimeStep(*envs[n].reset(seed=seed)) for n, seed in enumerate(seeds)}
    episodes = [
        Episode(seeds[n], [own_copy(step.obs)], [own_copy(step.info)]) for n, step in steps.items()
    ]
    while steps:
        actions, steps = act(steps), {}
        for n, action in actions.items():
            episode, (obs, reward, *ends, info) = episodes[n], envs[n].step(action)
            episode.observations.append(own_copy(obs))
            episode.infos.append(own_copy(info))
            episode.actions.append(action)
            episode.rewards.append(as_reward(reward))
            episode.terminated, episode.truncated = map(bool, ends)
            if read_objective := objective_reader(envs[n]):
                episode.objectives = [*(episode.objectives or ()), read_objective().item()]
            if not episode.has_ended and len(episode) < max_steps:
                steps[n] = TimeStep(obs, info, len(episode), action, episode.rewards[-1])
    return episodes


@dataclass(frozen=True)
class EpisodeBatch:
    """One episode of each environment. Rewards are (steps, environments), and 0 past its end."""

    actions: list[np.ndarray]
    rewards: Array
    task_rewards: Array
    terms: dict[str, Array]
    objectives: Array | None  # the hidden objective, if there is one
    lengths: np.ndarray
    terminated: Mask
    successes: Mask
    reports_success: bool
    is_late: bool  # the deadline stopped it


def rollout_batch(
    envs: VectorEnv,
    policy: Policy,
    seeds: Sequence[int],
    *,
    max_steps: int = LONGEST_EPISODE,
    deadline: float = math.inf,
    on_step: OnStep | None = None,
) -> EpisodeBatch:
    """One episode in each environment, from its own seed. The policy is given batches.

    ``on_step`` is called after each step.
    """
    size, read_objective = envs.num_envs, objective_reader(envs)
    step = TimeStep(*envs.reset(seed=list(seeds)), batch_size=size)  # type: ignore[arg-type]
    policy.reset(0)
    running, lengths = np.ones(size, np.bool_), np.zeros(size, np.int64)
    ended, won = np.zeros((2, size), np.bool_)
    reports_success, is_late = False, False
    actions: list[np.ndarray] = []
    series: dict[object, list[Array]] = defaultdict(list)
    while running.any() and step.number < max_steps:
        if is_late := bool(step.number and time.monotonic() > deadline):
            break
        actions.append(action := np.array(policy.act(step)))
        obs, reward, terminated, truncated, info = envs.step(action.copy())
        values = {"reward": reward, "task reward": task_rewards(info, reward)}
        values |= {"objective": read_objective()} if read_objective else {}
        for name, value in values.items():
            series[name].append(np.where(running, value, 0.0))
        for name, value in reward_terms(info, reward).items():
            series["term", name].append(np.where(running, value, 0.0))
        flags, told = successes(info, size)
        won = np.where(told := told & running, flags, won)
        reports_success |= bool(told.any())
        lengths += running
        ended |= running & terminated
        running = running & ~(terminated | truncated)
        step = TimeStep(obs, info, step.number + 1, action, reward, size)
        if on_step:
            on_step(step)
    arrays = {key: np.array(rows) for key, rows in series.items()}
    terms = {key[1]: value for key, value in arrays.items() if isinstance(key, tuple)}
    by_step = (arrays["reward"], arrays["task reward"], terms, arrays.get("objective"))
    return EpisodeBatch(actions, *by_step, lengths, ended, won, reports_success, is_late)
