"""Train on the levels at the edge of the agent's ability (after XLand, Stooke et al. 2021)."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from shapegym.curricula.base import Curriculum, Level, LevelResult, register_curriculum
from shapegym.curricula.level_replay import LevelSettings, Uniform
from shapegym.reward_specs.fields import Number, PositiveCount, Share
from shapegym.rollouts import RandomPolicy, rollout


def filter_measures(
    agent: Any, control: Any, mark: float, margin: float
) -> tuple[float, float, float]:
    """How often the agent reaches the mark, how often it leads the control, and the control's mean.

    >>> filter_measures([0, 2, 3, 9], [0, 0, 1, 0], mark=5, margin=2)
    (0.25, 0.75, 0.25)
    """
    agent, control = np.asarray(agent), np.asarray(control)
    rates = ((agent >= mark).mean(), (agent - control >= margin).mean())
    return float(rates[0]), float(rates[1]), float(control.mean())


class EdgeSettings(LevelSettings):
    """The settings of `xland`."""

    episodes: Annotated[PositiveCount, Field(le=100)] = 4
    """The episodes of the agent, and of a random policy, that a level is judged on."""
    trials: Share = 0.25
    """The share of episodes that try a level which is not kept."""
    mark: Number = 1.0
    """A high score."""
    most_at_mark: Share = 0.75
    """A level is dropped if the agent reaches the mark more often than this."""
    margin: Number = 1.0
    """By how much the agent must beat the random policy."""
    least_ahead: Share = 0.25
    """A level is dropped if the agent does so less often than this."""
    most_for_random: Number = 0.5
    """A level is dropped if the random policy's mean score is above this."""


@register_curriculum("xland")
class EdgeOfAbility(Uniform):
    """Keeps the levels that the agent sometimes solves and a random policy seldom does.

    The agent's trials are training episodes. While no level is kept, every episode is a trial.
    """

    settings_type, reads_scores = EdgeSettings, True
    kept = (*Curriculum.kept, "agent", "control", "is_kept", "on_trial", "trials_left")

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.agent, self.control = np.full((2, len(self.levels), self.settings.episodes), np.nan)
        self.is_kept, self.on_trial, self.trials_left = np.zeros(len(self.levels), np.bool_), 0, 0

    def next_level(self) -> Level:
        if self.is_kept.any() and self.rng.random() >= self.settings.trials:
            return self.levels[self.rng.choice(np.flatnonzero(self.is_kept))]
        if not self.trials_left:
            self.on_trial = int(self.rng.integers(len(self.levels)))
            self.trials_left = self.settings.episodes
        self.trials_left -= 1
        return self.levels[self.on_trial]

    def record(self, result: LevelResult) -> None:
        scores = self.agent[number := self.index[result.level]]
        scores[np.isnan(scores).argmax()] = result.score
        if not np.isnan(scores).any():
            self.is_kept[number], scores[:] = self._passes(number), np.nan

    def _passes(self, number: int) -> bool:
        scores, bar = self.agent[number], self.settings
        is_hopeless = bar.score == "success" and bar.margin > 0 and not scores.any()
        if (scores >= bar.mark).mean() > bar.most_at_mark or (is_hopeless and bar.least_ahead):
            return False  # so the control need not be played
        if np.isnan(self.control[number, 0]):
            self.control[number] = self._random_scores(self.levels[number])
        _, ahead, by_chance = filter_measures(scores, self.control[number], bar.mark, bar.margin)
        return ahead >= bar.least_ahead and by_chance <= bar.most_for_random

    def _random_scores(self, level: Level) -> list[float]:
        task, scores = self.stages[level.stage], []
        agents = len(team.names) if (team := task.interface.team) else 1
        with task.open() as env:
            for _ in range(self.settings.episodes):
                policy = _Reseeded(env.action_space, int(self.rng.integers(2**31)))
                episode = rollout(env, policy, level.seed or 0, max_steps=task.longest_episode)
                self.extra_steps += agents * len(episode)
                by_success = self.settings.score == "success"
                scores.append(float(bool(episode.success)) if by_success else sum(episode.rewards))
        return scores


class _Reseeded(RandomPolicy):
    """Its actions do not follow from the level's seed, so a level's episodes differ."""

    def __init__(self, space: Any, seed: int) -> None:
        super().__init__(space)
        self._seed = seed

    def reset(self, seed: int) -> None:
        super().reset(self._seed)
