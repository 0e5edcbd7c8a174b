"""Reward specs: the schema, the expression language and the batched engine."""

from shapegym.reward_specs.batch import Batch
from shapegym.reward_specs.binder import Binder
from shapegym.reward_specs.engine import RewardEngine
from shapegym.reward_specs.fields import Expression, Number
from shapegym.reward_specs.gates import OutcomeGate
from shapegym.reward_specs.interface import EnvInterface
from shapegym.reward_specs.machines.edges import Edge
from shapegym.reward_specs.machines.goals import Goal
from shapegym.reward_specs.presets import SpecLike, preset_names, resolve_spec
from shapegym.reward_specs.schedules import Schedule
from shapegym.reward_specs.spec import RewardSpec
from shapegym.reward_specs.terms import (
    BoundTerm,
    Dense,
    Event,
    Machine,
    Potential,
    Stage,
    Stages,
    Term,
    register_term,
    term_kinds,
)

__all__ = [
    "Batch",
    "Binder",
    "BoundTerm",
    "Dense",
    "Edge",
    "EnvInterface",
    "Event",
    "Expression",
    "Goal",
    "Machine",
    "Number",
    "OutcomeGate",
    "Potential",
    "RewardEngine",
    "RewardSpec",
    "Schedule",
    "SpecLike",
    "Stage",
    "Stages",
    "Term",
    "preset_names",
    "register_term",
    "resolve_spec",
    "term_kinds",
]
