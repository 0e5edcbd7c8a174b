"""Prioritized Level Replay (Jiang et al. 2021), and uniform sampling as its control."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from shapegym.curricula.base import (
    MOST_LEVELS,
    Curriculum,
    CurriculumSettings,
    Level,
    register_curriculum,
)
from shapegym.reward_specs.fields import PositiveCount, PositiveNumber, Share, keyword


def replay_probabilities(
    scores: Any, staleness: Any, temperature: float, staleness_share: float
) -> np.ndarray:
    """A mixture of ``rank ** (-1 / temperature)`` and the episodes since a level was played.

    >>> replay_probabilities([0.1, 0.5, 0.3], [3, 0, 1], 1.0, 0.1).round(4).tolist()
    [0.2386, 0.4909, 0.2705]
    """
    ranks = np.argsort(np.argsort(-np.asarray(scores), kind="stable")) + 1.0
    by_score, by_age = ranks ** (-1 / temperature), np.asarray(staleness, np.float64)
    by_age = by_age if by_age.any() else by_age + 1
    return (
        1 - staleness_share
    ) * by_score / by_score.sum() + staleness_share * by_age / by_age.sum()


class LevelSettings(CurriculumSettings):
    """The settings of a curriculum over a fixed set of levels."""

    levels: Annotated[PositiveCount, Field(le=MOST_LEVELS)] = 200
    """How many training levels of each stage there are."""


@register_curriculum("uniform")
class Uniform(Curriculum):
    """Every level of every stage equally often."""

    settings_type: ClassVar[type[CurriculumSettings]] = LevelSettings
    reads_scores = False

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.levels = self.training_levels(self.settings.levels)
        self.index = {level: number for number, level in enumerate(self.levels)}

    def next_level(self) -> Level:
        return self.levels[self.rng.integers(len(self.levels))]


class ReplaySettings(LevelSettings):
    """The settings of `plr`."""

    temperature: PositiveNumber = 0.1
    """A lower one favours the highest ranks more."""
    staleness: Share = 0.1
    """The share of replays that go by how long ago a level was played."""
    replay: Annotated[
        Literal["after_all", "proportional"], keyword("after_all", "proportional")
    ] = "after_all"
    """Play every level once first, or replay with a probability equal to the share seen."""


@register_curriculum("plr")
class LevelReplay(Uniform):
    """Replays the levels whose last episode had the largest mean absolute advantage.

    A level waits for its new score before it is played again. Otherwise every environment would
    start on the same one.
    """

    settings_type, needs_on_policy = ReplaySettings, True
    kept = (*Curriculum.kept, "scores", "last_played", "episodes")

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.scores, self.episodes = np.zeros(len(self.levels)), 0
        self.last_played = np.zeros(len(self.levels), np.int64)  # 0 for never
        self._is_scored = np.ones(len(self.levels), np.bool_)  # a checkpoint ends every episode

    def next_level(self) -> Level:
        seen, settings = np.flatnonzero(self.last_played), self.settings
        share = len(seen) / len(self.levels)
        if self.rng.random() < (share if settings.replay == "proportional" else share // 1):
            seen = seen[self._is_scored[seen]] if self._is_scored[seen].any() else seen
            staleness = self.episodes - self.last_played[seen]
            chances = replay_probabilities(
                self.scores[seen], staleness, settings.temperature, settings.staleness
            )
            number = self.rng.choice(seen, p=chances)
        else:
            number = self.rng.choice(np.flatnonzero(self.last_played == 0))
        self.episodes += 1
        self.last_played[number], self._is_scored[number] = self.episodes, False
        return self.levels[number]

    def record_advantage(self, level: Level, size: float) -> None:
        self.scores[self.index[level]], self._is_scored[self.index[level]] = size, True
