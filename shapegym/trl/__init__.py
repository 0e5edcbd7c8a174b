"""Train language models on a task and a spec with TRL. It needs the extra ``trl``."""

from typing import TYPE_CHECKING, Any

from shapegym.trl.multi_turn import grpo_arguments
from shapegym.trl.one_turn import reward_funcs

if TYPE_CHECKING:
    from shapegym.trl.trainer import EstimatorTrainer

__all__ = ["EstimatorTrainer", "grpo_arguments", "reward_funcs"]


def __getattr__(name: str) -> Any:
    if name == "EstimatorTrainer":  # TRL is slow to load, and reward functions do not need it
        from shapegym.trl.trainer import EstimatorTrainer

        return EstimatorTrainer
    raise AttributeError(f"module 'shapegym.trl' has no attribute {name!r}")
