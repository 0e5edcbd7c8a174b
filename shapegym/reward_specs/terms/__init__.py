"""Term kinds. Each lives in one file and adds itself to the registry."""

from shapegym.reward_specs.terms.base import BoundTerm, Term, register_term, term_kinds
from shapegym.reward_specs.terms.dense import Dense
from shapegym.reward_specs.terms.event import Event
from shapegym.reward_specs.terms.potential import Potential
from shapegym.reward_specs.terms.stages import Stage, Stages

__all__ = [
    "BoundTerm",
    "Dense",
    "Event",
    "Potential",
    "Stage",
    "Stages",
    "Term",
    "register_term",
    "term_kinds",
]
