"""Score a policy on the task, over a fixed set of held-out episodes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from shapegym._gym_compat import wrappers_of
from shapegym.errors import RewardError
from shapegym.reward_specs import RewardSpec
from shapegym.rollouts.episode import Episode
from shapegym.rollouts.playing import rollout, rollout_batch
from shapegym.rollouts.policy import Policy
from shapegym.rollouts.task import Task
from shapegym.wrappers import ReportSuccess, ShapeReward, vector


@dataclass(frozen=True)
class Evaluation:
    """Undiscounted means over the episodes. ``success_rate`` is None if success cannot be told."""

    success_rate: float | None
    task_return: float
    shaped_return: float
    episode_length: float
    terms: dict[str, float]
    true_return: float | None = None  # of the hidden objective, where the task has one
    success_goes_by_return: bool = False
    """Success means only that the return passed a registered threshold, which may be out of reach.
    Policies are then ranked by the return."""

    def __post_init__(self) -> None:
        if not np.isfinite(self.task_return):
            problem = "the environment's own reward is not finite, so no policy can be scored on it"
            raise RewardError(problem, ("task_reward",))


def with_silence_as_failure(curves: Sequence[dict[int, Evaluation]]) -> None:
    """Some environments mention success only when it happens, so their silence means none."""
    if any(point.success_rate is not None for curve in curves for point in curve.values()):
        for curve in curves:
            curve |= {n: replace(p, success_rate=p.success_rate or 0.0) for n, p in curve.items()}


class Evaluator(ExitStack):
    """Plays one whole episode from each held-out seed, so that quick successes are not favoured."""

    def __init__(
        self,
        task: Task,
        spec: RewardSpec,
        episodes: int | list[int],
        device: str = "cpu",
        skipped: int = 0,
    ) -> None:
        """``episodes`` is a count, or a list of other seeds to play."""
        super().__init__()
        self.view: Callable[[VectorEnv], VectorEnv] = lambda envs: envs  # what a batch plays in
        # The task's episodes are scored whole, so that specs can be compared.
        self._task, self._spec, self._device = task, spec.without_terminate(), device
        if not isinstance(episodes, list):
            episodes = task.held_out_seeds(skipped + episodes)[skipped:]
        self._seeds = episodes

    @cached_property
    def env(self) -> ShapeReward:
        """The single shaped environment."""
        plain = self.enter_context(self._task.open(numeric=True))
        return ShapeReward(plain, self._spec, device=self._device)

    @cached_property
    def _envs(self) -> vector.ShapeReward:
        envs = self._task.make_vector(count := len(self._seeds), split="eval", num_levels=count)
        self.callback(envs.close)
        return vector.ShapeReward(envs, self._spec, device=self._device)

    def __call__(
        self, policy: Policy, max_steps: int, state: Mapping[str, np.ndarray] | None = None
    ) -> Evaluation:
        """``state`` is that of the engine in training: its weights and what its terms learned."""
        is_batched = getattr(policy, "takes_batches", False) and not self._task.source.is_instance
        shaped = self._envs if is_batched else self.env
        shaped.freeze()
        if state is not None:
            shaped.engine.load_state_dict(state)
        if is_batched:
            score = self._in_a_batch(policy, max_steps)
        else:
            played = (rollout(self.env, policy, seed, max_steps=max_steps) for seed in self._seeds)
            score = mean_of(list(map(score_of, played)))
        by_return = score.success_rate is not None and self._success_goes_by_return
        return replace(score, success_goes_by_return=by_return)

    @cached_property
    def _success_goes_by_return(self) -> bool:
        if self._task.family:
            return False
        with self._task.open(numeric=True) as env:
            layers = [one for one in wrappers_of(env) if isinstance(one, ReportSuccess)]
            if any(one.goes_by_return for one in layers):  # unless it reports success itself
                env.reset(seed=self._seeds[0])
                env.action_space.seed(0)
                env.step(env.action_space.sample())
            return any(one.goes_by_return for one in layers)

    def _in_a_batch(self, policy: Policy, max_steps: int) -> Evaluation:
        envs = self.view(self._envs)
        seeds = np.repeat(self._seeds, envs.num_envs // len(self._seeds)).tolist()  # by team
        played = rollout_batch(envs, policy, seeds, max_steps=max_steps)
        terms = {name: float(values.sum(0).mean()) for name, values in played.terms.items()}
        return Evaluation(
            float(played.successes.mean()) if played.reports_success else None,
            float(played.task_rewards.sum(0).mean()),
            sum(terms.values()),
            float(played.lengths.mean()),
            terms,
            None if played.objectives is None else float(played.objectives.sum(0).mean()),
        )


def score_of(episode: Episode) -> Evaluation:
    """That of one episode of a shaped environment."""
    steps = episode.infos[1:]
    return Evaluation(
        None if episode.success is None else float(episode.success),
        sum(info["task_reward"] for info in steps),
        sum(episode.rewards),
        len(episode),
        {name: sum(rewards) for name, rewards in episode.term_rewards().items()},
        None if episode.objectives is None else sum(episode.objectives),
    )


def mean_of(scores: Sequence[Evaluation]) -> Evaluation:
    """The mean of single episodes' scores."""

    def mean(name: str) -> Any:
        values = [getattr(score, name) for score in scores]
        return None if set(values) == {None} else fmean(value or 0.0 for value in values)

    names = dict.fromkeys(name for score in scores for name in score.terms)
    terms = {name: fmean(score.terms.get(name, 0.0) for score in scores) for name in names}
    means = map(mean, ("success_rate", "task_return", "shaped_return", "episode_length"))
    return Evaluation(*means, terms, mean("true_return"))  # type: ignore[call-arg]
