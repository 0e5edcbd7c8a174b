"""Gymnasium environments with built-in reward specification.

Importing the package registers every ``shapegym/`` environment id.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shapegym._util import safe_path  # noqa: F401
from shapegym.errors import InputError, RewardError, SimulationError, SpecError
from shapegym.registration import (
    aec_env,
    held_out_seeds,
    parallel_env,
    register_environments,
    training_seeds,
)
from shapegym.signals import Signal

if TYPE_CHECKING:
    from shapegym.reward_specs import RewardSpec
    from shapegym.rollouts import Task

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "RewardError",
    "RewardSpec",
    "Signal",
    "SimulationError",
    "SpecError",
    "Task",
    "aec_env",
    "held_out_seeds",
    "parallel_env",
    "training_seeds",
]

_LAZY = {"RewardSpec": "reward_specs", "Task": "rollouts"}
_SUBPACKAGES = (
    *("agents", "audit", "benchmark", "curricula", "envs", "experiments", "grading", "learning"),
    *("llm", "model_clients", "play", "reward_specs", "rollouts", "wrappers"),
    *("credit", "replies", "serving", "trl"),
)


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that importing shapegym costs little more than Gymnasium.
    if name in _LAZY:
        return getattr(import_module(f"shapegym.{_LAZY[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"shapegym.{name}")
    raise AttributeError(f"module 'shapegym' has no attribute {name!r}")


register_environments()
