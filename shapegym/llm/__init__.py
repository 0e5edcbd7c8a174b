"""Language models as reward designers and as players. Judges are term kinds."""

from shapegym.llm.designer import design, replay
from shapegym.llm.factors import propose_factors
from shapegym.llm.outcome import Candidate, Confirmation, Design
from shapegym.llm.player import TextPlayer
from shapegym.llm.priors import PriorProposal, propose_prior
from shapegym.llm.safety import learn_safety_note
from shapegym.model_clients import LanguageModel, open_model

__all__ = [
    "Candidate",
    "Confirmation",
    "Design",
    "LanguageModel",
    "PriorProposal",
    "TextPlayer",
    "design",
    "learn_safety_note",
    "open_model",
    "propose_factors",
    "propose_prior",
    "replay",
]
