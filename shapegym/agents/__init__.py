"""Stable-Baselines3 baselines: the adapter, training, evaluation and run folders."""

from shapegym.agents.evaluation import Evaluation, evaluate
from shapegym.agents.reward_logger import RewardLogger
from shapegym.agents.runs import Run, RunRequest
from shapegym.agents.training import load_policy, train
from shapegym.agents.vec_env import SB3VecEnv

__all__ = [
    "Evaluation",
    "RewardLogger",
    "Run",
    "RunRequest",
    "SB3VecEnv",
    "evaluate",
    "load_policy",
    "train",
]
