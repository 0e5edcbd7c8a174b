"""Rewards from data: recorded episodes, demonstrations, preferences, and tuning by training."""

from shapegym.learning.demonstrations import learn_occupancy, learn_progress, learn_stages
from shapegym.learning.imitation import learn_imitation
from shapegym.learning.preferences import learn_preferences
from shapegym.learning.recording import record
from shapegym.learning.scoring import plot_scores, score
from shapegym.learning.teachers import ModelTeacher, PersonTeacher, RankingTeacher, SimulatedTeacher
from shapegym.learning.teaching import design_teaching_reward
from shapegym.learning.tuning import learn_trust, tune
from shapegym.learning.users import UserReward, learn_users
from shapegym.learning.vision.rewards import VisionReward, learn_vision
from shapegym.rollouts import Episode
from shapegym.rollouts.datasets import Dataset, load_dataset

__all__ = [
    "Dataset",
    "Episode",
    "ModelTeacher",
    "PersonTeacher",
    "RankingTeacher",
    "SimulatedTeacher",
    "UserReward",
    "VisionReward",
    "design_teaching_reward",
    "learn_imitation",
    "learn_occupancy",
    "learn_preferences",
    "learn_progress",
    "learn_stages",
    "learn_trust",
    "learn_users",
    "learn_vision",
    "load_dataset",
    "plot_scores",
    "record",
    "score",
    "tune",
]
