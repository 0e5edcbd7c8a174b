"""Baselines: learners, training, run folders, saved policies and the SB3 adapter."""

from shapegym.agents import (  # noqa: F401  (registers them)
    go_explore,
    group_learner,
    self_play,
    serene,
    tabular_learner,
)
from shapegym.agents.divergence import Divergence
from shapegym.agents.judge_accuracy import JudgeCheck
from shapegym.agents.judge_checks import check_judges
from shapegym.agents.learner import Learner, TrainingHooks, register_learner
from shapegym.agents.multi_critic import AdopsPPO, MultiCriticPPO
from shapegym.agents.policies import as_policy, evaluate, load_policy
from shapegym.agents.reward_logger import RewardLogger
from shapegym.agents.reward_watch import RewardWatch
from shapegym.agents.runs import Run, RunRequest
from shapegym.agents.tabular import QLearner
from shapegym.agents.training import TrainingJob, train
from shapegym.agents.vec_env import SB3VecEnv
from shapegym.rollouts import Evaluation

__all__ = [
    "AdopsPPO",
    "Divergence",
    "Evaluation",
    "JudgeCheck",
    "Learner",
    "MultiCriticPPO",
    "QLearner",
    "RewardLogger",
    "RewardWatch",
    "Run",
    "RunRequest",
    "SB3VecEnv",
    "TrainingHooks",
    "TrainingJob",
    "as_policy",
    "check_judges",
    "evaluate",
    "load_policy",
    "register_learner",
    "train",
]
