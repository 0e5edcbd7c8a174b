"""A teacher that is rewarded by the student's gain on the target (after SOAR, 2601.18778)."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy.special import softmax

from shapegym.curricula.base import (
    Curriculum,
    CurriculumSettings,
    Level,
    Student,
    register_curriculum,
)
from shapegym.reward_specs.fields import Number, PositiveCount, PositiveNumber, Size
from shapegym.reward_specs.stateful import State, saved

_MEMORY = 3  # rounds in the moving mean of the teacher's reward


def teacher_reward(before: float, after: Any) -> float:
    """The mean gain of the students.

    >>> round(teacher_reward(0.05, [0.1, 0.2, 0.15]), 4)
    0.1
    """
    return float(np.mean(after) - before)


def teacher_gradient(logits: np.ndarray, stages: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """REINFORCE, with the mean of the other proposals' rewards as each one's baseline (RLOO).

    >>> teacher_gradient(np.zeros(2), np.array([0, 1]), np.array([0.3, 0.1])).round(4).tolist()
    [0.1, -0.1]
    """
    advantages = rewards - (rewards.sum() - rewards) / (len(rewards) - 1)
    return advantages @ (np.eye(len(logits))[stages] - softmax(logits)) / len(rewards)


class TeacherSettings(CurriculumSettings):
    """The settings of `soar`."""

    proposals: Annotated[PositiveCount, Field(ge=2, le=64)] = 2
    """How many stages the teacher proposes in a round. A copy of the student trains on each."""
    trial_steps: PositiveCount = 25_000
    """How long each copy trains."""
    episodes: Size = 16
    """The training levels of the target that each copy is scored on."""
    learning_rate: PositiveNumber = 10.0
    """The teacher's."""
    promote_at: Number = 0.0
    """The best copy becomes the student if the moving mean of the gains is at least this."""


@register_curriculum("soar")
class GainTeacher(Curriculum):
    """The teacher is a softmax over the stages. The steps of discarded copies count too."""

    settings_type, needs_stages, needs_on_policy = TeacherSettings, True, True
    reads_scores = False
    kept = (*Curriculum.kept, "logits", "proposed", "scores", "before", "gains", "trial", "began")

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.logits, self.gains = np.zeros(len(self.stages)), np.full(_MEMORY, np.nan)
        self.before, self.trial, self.began = np.nan, 0, 0
        self.student, self.best = np.zeros((2, 0), np.uint8)
        self._propose()

    def _propose(self) -> None:
        count = self.settings.proposals
        self.proposed = self.rng.choice(len(self.stages), count, p=softmax(self.logits))
        self.scores, self.trial = np.full(count, -np.inf), 0

    def next_level(self) -> Level:
        return Level(int(self.proposed[self.trial]))

    def between_updates(self, student: Student, steps: int, total: int) -> None:
        if np.isnan(self.before):
            self.before, self.student = self._score(student), student.weights()
        length = self.settings.trial_steps
        if steps - self.began < length or total - self.began < 2 * length:
            return  # a copy that the end of the run would cut short is not begun
        if (score := self._score(student)) > self.scores.max():
            self.best = student.weights()
        self.scores[self.trial], self.trial, self.began = score, self.trial + 1, steps
        if self.trial == len(self.scores):
            self._end_round()
        student.restart(self.student)

    def _end_round(self) -> None:
        rewards = self.scores - self.before
        size = 1.0 if self.settings.score == "success" else np.abs(rewards).max() or 1.0
        step = teacher_gradient(self.logits, self.proposed, rewards / size)
        self.logits = self.logits + self.settings.learning_rate * step
        self.gains = np.append(self.gains[1:], teacher_reward(self.before, self.scores))
        if np.nanmean(self.gains) >= self.settings.promote_at:
            self.student, self.before = self.best, float(self.scores.max())
        self._propose()

    def _score(self, student: Student) -> float:
        found, team = student.evaluate(self.settings.episodes), self.stages[-1].interface.team
        steps = found.episode_length * self.settings.episodes * (len(team.names) if team else 1)
        self.extra_steps += round(steps)
        by_success = self.settings.score == "success" and found.success_rate is not None
        return (found.success_rate or 0.0) if by_success else found.task_return

    def state_dict(self) -> State:
        return super().state_dict() | {"student": self.student, "best": self.best}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        super().load_state_dict(state)
        self.student, self.best = saved(state, "student"), saved(state, "best")
