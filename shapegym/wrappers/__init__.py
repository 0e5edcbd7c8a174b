"""The reward engine behind Gymnasium's interfaces. Vector forms are in ``wrappers.vector``."""

from shapegym.wrappers import vector
from shapegym.wrappers.add_signals import AddSignals
from shapegym.wrappers.delay_reward import DelayReward
from shapegym.wrappers.shape_reward import ShapeReward
from shapegym.wrappers.success import ReportSuccess, Sparsify

__all__ = ["AddSignals", "DelayReward", "ReportSuccess", "ShapeReward", "Sparsify", "vector"]
