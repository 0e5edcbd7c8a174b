"""Tell shaping that guides from a constant, a vanishing weight or a rescaled task reward."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shapegym.reward_specs import RewardSpec
from shapegym.rollouts import Episode, Policy, RandomPolicy, Task, rollout
from shapegym.rollouts.examples import find_examples
from shapegym.rollouts.policy import NoisyPolicy, scripted, solver_of
from shapegym.wrappers import ShapeReward

_LEVELS, _RANDOM, _LONGEST, _EXPLORED, _NOISE = 4, 12, 200, 20_000, 0.3
_ROUNDING = 1e-9
_FAINTEST = 1e-4  # of the largest task reward


def _players(task: Task, env: Any) -> Iterator[tuple[Policy, int]]:
    """Successes first, then noisy and random play."""
    seeds, space = task.training_seeds(_RANDOM), env.action_space
    if env.has_wrapper_attr("solver_action"):
        yield from ((solver_of(env), seed) for seed in seeds[:_LEVELS])
        yield from ((NoisyPolicy(solver_of(env), space, _NOISE), seed) for seed in seeds)
    elif not task.interface.team:
        with task.open(numeric=True) as plain:
            found = find_examples(task, plain, 1, 2, _EXPLORED).won
        yield from ((scripted(space, one.episode.actions), one.episode.seed or 0) for one in found)
    yield from ((RandomPolicy(space), seed) for seed in seeds)


class GuidanceSample:
    """A spec's rewards over varied play, ``steps`` into training."""

    def __init__(self, task: Task, spec: RewardSpec, steps: int) -> None:
        with task.open(numeric=True) as plain:
            env, played = ShapeReward(plain, spec), list[Episode]()
            for policy, seed in _players(task, plain):
                env.engine.clock = steps
                played.append(rollout(env, policy, seed, max_steps=_LONGEST))
        infos = [info for one in played for info in one.infos[1:]]
        self._terms = {k: np.array([i["reward_terms"][k] for i in infos]) for k in spec.terms}
        ends = [
            (is_last and one.terminated, is_last and one.truncated)
            for one in played
            for is_last in np.arange(len(one)) == len(one) - 1
        ]
        own = np.array([info["task_reward"] for info in infos], np.float64)
        # In place of a dense reward, a spec is a port of it, and is expected to follow it.
        is_port = not spec.task_weight and own[~np.any(ends, axis=1)].any()
        self._known = np.column_stack([np.ones(len(own)), own * (not is_port), ends])
        # With no success in the sample, a term may only be waiting for what never happened.
        self._is_telling = any(one.success for one in played) or not env.engine.bound.input_paths()
        rewards = np.array([reward for one in played for reward in one.rewards])
        self._size = max(np.abs(rewards).max(), np.abs(own).max())

    def guides(self, *terms: str) -> bool:
        """Whether these terms together say more than the task reward and the episode's end do."""
        shaping = sum((self._terms[name] for name in terms), np.zeros(len(self._known)))
        rest = shaping - self._known @ np.linalg.lstsq(self._known, shaping)[0]
        change = np.abs(rest).max()
        is_flat = change <= _ROUNDING * np.abs(shaping).max()
        return bool(change > _FAINTEST * self._size or (is_flat and not self._is_telling))
