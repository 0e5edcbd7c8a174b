"""Term kinds. Each adds itself to the registry."""

from shapegym.reward_specs.terms.base import BoundTerm, Term, register_term, term_kinds
from shapegym.reward_specs.terms.combine import Combine
from shapegym.reward_specs.terms.count import Count, EpisodeCount
from shapegym.reward_specs.terms.curiosity import Disagreement, Icm, Impact
from shapegym.reward_specs.terms.decomposition import Decomposition
from shapegym.reward_specs.terms.dense import Dense
from shapegym.reward_specs.terms.e3b import E3b
from shapegym.reward_specs.terms.event import Event
from shapegym.reward_specs.terms.imitation import Airl, Gail
from shapegym.reward_specs.terms.implicit import Implicit
from shapegym.reward_specs.terms.machine import Machine
from shapegym.reward_specs.terms.neighbours import Knn, Re3
from shapegym.reward_specs.terms.occupancy import Occupancy
from shapegym.reward_specs.terms.oni import Oni
from shapegym.reward_specs.terms.potential import Potential
from shapegym.reward_specs.terms.preference import Preference
from shapegym.reward_specs.terms.progress import Progress
from shapegym.reward_specs.terms.recent import Recent
from shapegym.reward_specs.terms.rnd import Rnd
from shapegym.reward_specs.terms.rubric import Rubric
from shapegym.reward_specs.terms.semantic import Semantic
from shapegym.reward_specs.terms.stages import Stage, Stages
from shapegym.reward_specs.terms.subgoals import Subgoals
from shapegym.reward_specs.terms.success_potential import SuccessPotential
from shapegym.reward_specs.terms.verifier import Verifier
from shapegym.reward_specs.terms.vision import Vision

__all__ = [
    "Airl",
    "BoundTerm",
    "Combine",
    "Count",
    "Decomposition",
    "Dense",
    "Disagreement",
    "E3b",
    "EpisodeCount",
    "Event",
    "Gail",
    "Icm",
    "Impact",
    "Implicit",
    "Knn",
    "Machine",
    "Occupancy",
    "Oni",
    "Potential",
    "Preference",
    "Progress",
    "Re3",
    "Recent",
    "Rnd",
    "Rubric",
    "Semantic",
    "Stage",
    "Stages",
    "Subgoals",
    "SuccessPotential",
    "Term",
    "Verifier",
    "Vision",
    "register_term",
    "term_kinds",
]
