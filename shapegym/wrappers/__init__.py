"""The reward engine behind Gymnasium's interfaces. Vector forms are in ``wrappers.vector``."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shapegym.wrappers import vector
from shapegym.wrappers.add_frames import AddFrames
from shapegym.wrappers.add_signals import AddSignals
from shapegym.wrappers.delay_reward import DelayReward
from shapegym.wrappers.read_replies import ReadReplies
from shapegym.wrappers.shape_reward import ShapeReward
from shapegym.wrappers.split_reward import SplitReward
from shapegym.wrappers.success import ReportSuccess, Sparsify

if TYPE_CHECKING:
    from shapegym.wrappers import mjlab, parallel, torch_reward

__all__ = [
    "AddFrames",
    "AddSignals",
    "DelayReward",
    "ReadReplies",
    "ReportSuccess",
    "ShapeReward",
    "Sparsify",
    "SplitReward",
    "mjlab",
    "parallel",
    "torch_reward",
    "vector",
]


def __getattr__(name: str) -> Any:
    if name in ("parallel", "torch_reward", "mjlab"):  # importing PettingZoo or torch is slow
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
