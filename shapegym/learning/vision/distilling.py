"""Fit a small model to a vision model's answers, so that training can afford it."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor

from shapegym.agents.judge_accuracy import share_ranked_rightly
from shapegym.errors import InputError
from shapegym.learning.bradley_terry import preference_loss
from shapegym.learning.perceptrons import Ensemble
from shapegym.reward_specs.batch import Array
from shapegym.reward_specs.fitted import RewardModel

Weights = dict[str, Array]
_MEMBERS, _WIDTH, _STEPS, _RATE = 5, 32, 600, 0.02
# The prior on the hidden path, in frames. The first leaves a linear model.
_PRIORS, _SPARSITY, _FEW_INPUTS = (100.0, 1.0, 0.2), 0.3, 5.0
_HELD_OUT, _LEAST_ANSWERS, _AS_GOOD = 5, 10, 0.02


class Answers(ABC):
    """What a vision model said of the states whose inputs these are. NaN is no answer."""

    def __init__(self, inputs: Array, answers: Array) -> None:
        self.inputs, self.answers = inputs, answers
        self.given = np.flatnonzero(np.isfinite(answers))
        if len(self.given) < _LEAST_ANSWERS:
            raise InputError(f"the model gave {len(self.given)} answers, too few to learn from")

    @abstractmethod
    def misfit(self, outputs: Tensor, rows: np.ndarray) -> Tensor:
        """Each member's loss on each of these answers, from its outputs for all the inputs."""

    @abstractmethod
    def correlation(self, outputs: Array, rows: np.ndarray) -> float:
        """That of a model's outputs with these answers."""


class Scores(Answers):
    """A score for each state."""

    def misfit(self, outputs: Tensor, rows: np.ndarray) -> Tensor:
        scores = self.answers[rows]
        wanted = torch.tensor((scores - scores.mean()) / max(scores.std(), 1e-12)).float()
        return (outputs[:, rows] - wanted).square()

    def correlation(self, outputs: Array, rows: np.ndarray) -> float:
        varies = np.ptp(outputs[rows]) and np.ptp(self.answers[rows])
        return float(np.corrcoef(outputs[rows], self.answers[rows])[0, 1]) if varies else 0.0


class Choices(Answers):
    """For each state, 1 if it was preferred to the one before it, and 0 if not."""

    def misfit(self, outputs: Tensor, rows: np.ndarray) -> Tensor:
        leads = outputs[:, rows] - outputs[:, rows - 1]
        return preference_loss(leads, torch.tensor(self.answers[rows]).float().expand_as(leads))

    def correlation(self, outputs: Array, rows: np.ndarray) -> float:
        leads = outputs[rows] - outputs[rows - 1]
        return float(np.mean(np.sign(leads) * (2 * self.answers[rows] - 1)))


def outputs_of(weights: Weights, inputs: Array) -> Array:
    """A small model's scores."""
    return RewardModel("vision", None, weights).progress(inputs)


def _fitted(said: Answers, rows: np.ndarray, prior: float, seed: int) -> Weights:
    """Weights under which the outputs for the labelled states run from 0 to 1."""
    ensemble = Ensemble(said.inputs, _MEMBERS, _WIDTH, seed)
    scores = ensemble.scores(said.inputs)

    def loss() -> Tensor:
        hidden_size, linear_size = ensemble.sizes()
        # A frame shows only some inputs, such as no velocity, so whole inputs are drawn to 0.
        by_input = ensemble.weights["w1"].square().sum(2).add(1e-8).sqrt().sum()
        penalty = prior * (hidden_size + _FEW_INPUTS * by_input) + _SPARSITY * linear_size
        return said.misfit(ensemble(scores), rows).mean(1).sum() + penalty / len(rows)

    ensemble.fit(loss, _STEPS, _RATE / max(1, said.inputs.shape[1] / 32))
    outputs = outputs_of(ensemble.arrays(), said.inputs)
    weights = ensemble.arrays(scale := 1 / max(np.ptp(outputs), 1e-9))
    return weights | {"b2": weights["b2"] - scale * outputs.min()}


def distil(said: Answers, solved: Array, unsolved: Array, seed: int) -> tuple[Weights, float]:
    """The simplest model that tells these known states apart about as well as any.

    A vision model's scores have bumps that mean nothing, and an agent would park on them. Also
    gives the correlation of such a model with answers that it was not fitted to.
    """
    fits = {prior: _fitted(said, said.given, prior, seed) for prior in _PRIORS}
    accuracies = {
        prior: share_ranked_rightly(*(outputs_of(weights, some) for some in (solved, unsolved)))
        for prior, weights in fits.items()
    }
    prior = next(one for one in _PRIORS if accuracies[one] >= max(accuracies.values()) - _AS_GOOD)
    tested = said.given[::_HELD_OUT]
    trial = _fitted(said, np.setdiff1d(said.given, tested), prior, seed)
    return fits[prior], said.correlation(outputs_of(trial, said.inputs), tested)
