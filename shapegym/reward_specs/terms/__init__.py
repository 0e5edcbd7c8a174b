"""Term kinds. Each adds itself to the registry."""

from shapegym.reward_specs.terms.base import BoundTerm, Term, register_term, term_kinds
from shapegym.reward_specs.terms.combine import Combine
from shapegym.reward_specs.terms.count import Count, EpisodeCount
from shapegym.reward_specs.terms.curiosity import Disagreement, Icm, Impact
from shapegym.reward_specs.terms.dense import Dense
from shapegym.reward_specs.terms.e3b import E3b
from shapegym.reward_specs.terms.event import Event
from shapegym.reward_specs.terms.machine import Machine
from shapegym.reward_specs.terms.neighbours import Knn, Re3
from shapegym.reward_specs.terms.oni import Oni
from shapegym.reward_specs.terms.potential import Potential
from shapegym.reward_specs.terms.recent import Recent
from shapegym.reward_specs.terms.rnd import Rnd
from shapegym.reward_specs.terms.rubric import Rubric
from shapegym.reward_specs.terms.semantic import Semantic
from shapegym.reward_specs.terms.stages import Stage, Stages
from shapegym.reward_specs.terms.subgoals import Subgoals
from shapegym.reward_specs.terms.verifier import Verifier

__all__ = [
    "BoundTerm",
    "Combine",
    "Count",
    "Dense",
    "Disagreement",
    "E3b",
    "EpisodeCount",
    "Event",
    "Icm",
    "Impact",
    "Knn",
    "Machine",
    "Oni",
    "Potential",
    "Re3",
    "Recent",
    "Rnd",
    "Rubric",
    "Semantic",
    "Stage",
    "Stages",
    "Subgoals",
    "Term",
    "Verifier",
    "register_term",
    "term_kinds",
]
