"""Stages that advance on success."""

import math
from typing import Any

import numpy as np

from shapegym.curricula.base import (
    Curriculum,
    CurriculumSettings,
    Level,
    LevelResult,
    Student,
    register_curriculum,
)
from shapegym.reward_specs.fields import Number, Share, Size


class StagesSettings(CurriculumSettings):
    """The settings of `stages`."""

    threshold: Number = 0.7
    """The mean score at which the next stage begins."""
    episodes: Size = 100
    """How many recent episodes that mean is of, at least."""
    deadline: Share = 0.75
    """The share of the run after which the target is trained on, whatever the score."""


@register_curriculum("stages")
class StagesInTurn(Curriculum):
    """Trains on one stage until its recent episodes reach a threshold.

    Successes finish first, so the mean takes the same number of episodes from each environment.
    """

    settings_type, needs_stages = StagesSettings, True
    kept = (*Curriculum.kept, "stage", "recent")

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.stage = 0
        self.recent = np.full((self.count, math.ceil(self.settings.episodes / self.count)), np.nan)

    def next_level(self) -> Level:
        return Level(self.stage)

    def record(self, result: LevelResult) -> None:
        if result.level.stage != self.stage or self.stage == len(self.stages) - 1:
            return
        self.recent[result.env] = [*self.recent[result.env, 1:], result.score]
        # An episode that is still running counts as a failure. A return has no such lower bound.
        scores = np.nan_to_num(self.recent) if self.settings.score == "success" else self.recent
        if scores.mean() >= self.settings.threshold:
            self.stage, self.recent[:] = self.stage + 1, np.nan

    def between_updates(self, student: Student, steps: int, total: int) -> None:
        if steps >= self.settings.deadline * total:
            self.stage = len(self.stages) - 1
