"""Curricula: what chooses the level, or the easier version of a task, that each episode plays."""

from shapegym.curricula import edge, level_replay, stages, teacher  # noqa: F401  (registers them)
from shapegym.curricula.base import (
    Curriculum,
    CurriculumSettings,
    Level,
    LevelResult,
    Student,
    register_curriculum,
)
from shapegym.curricula.envs import curriculum_envs
from shapegym.curricula.loading import make_curriculum

__all__ = [
    "Curriculum",
    "CurriculumSettings",
    "Level",
    "LevelResult",
    "Student",
    "curriculum_envs",
    "make_curriculum",
    "register_curriculum",
]
