"""The ``success_potential`` term."""

from typing import ClassVar, Literal

import numpy as np

from shapegym._util.masks import Mask, any_true
from shapegym.reward_specs.batch import Array, Batch
from shapegym.reward_specs.binder import Binder
from shapegym.reward_specs.episode_sample import EpisodeSample
from shapegym.reward_specs.fields import Expression, Expressions, Size
from shapegym.reward_specs.inputs import Inputs
from shapegym.reward_specs.terms.base import BoundTerm, Term, register_term
from shapegym.reward_specs.terms.neural import NetworkSettings
from shapegym.reward_specs.terms.potential import BoundPotential


@register_term
class SuccessPotential(NetworkSettings, Term):
    """A potential: the probability of success from a state, as learned from finished episodes.

    After PAV (Setlur et al. 2024) and our reading of MRT (Qu et al. 2025). The prover is the
    learner's recent policy, so it only repeats what the critic knows. The paper's gain needs
    another prover: load the `state` that this term learned under that policy, and set `fixed`.
    """

    keeps_optimal_policy = True
    state = "unbounded"
    learns = pure_when_frozen = True
    example: ClassVar = {"over": ["has_key", "door_open", "dist_to_goal"], "batch_size": 16}

    kind: Literal["success_potential"] = "success_potential"
    over: Expressions | None = None
    """What the predictor sees of the state. By default the whole observation."""
    success: Expression = "task_reward > 0"
    """Read on an episode's last step."""
    fixed: bool = False
    """Keep the predictor as the spec's `state` has it."""
    batch_size: Size = 256
    """States per gradient step of the predictor. An episode contributes at most 16."""

    def bind(self, binder: Binder) -> BoundTerm:
        return _BoundSuccessPotential(self, binder)


class _BoundSuccessPotential(BoundPotential):
    kept = ("model", "_sample")

    def __init__(self, term: SuccessPotential, binder: Binder) -> None:
        from shapegym.reward_specs.networks.outcomes import Classifier

        super().__init__(binder, self._probability)
        self._inputs = Inputs(term.over, binder, state_only=True)
        self._is_fixed = term.fixed
        self._success = binder.formula(term.success, "success")
        self.model = Classifier(term, binder, self._inputs.size)
        self._sample = EpisodeSample(self._inputs.size, binder)

    def _probability(self, batch: Batch) -> Array:
        inputs = self._inputs.features(batch)
        if not (self.frozen or self._is_fixed):
            self.model.watch(inputs)
            self._sample.offer(inputs, batch)
        return (1 + np.tanh(self.model.logits(inputs) / 2)) / 2

    def start(self, batch: Batch, weight: float) -> None:
        self._sample.start(batch)
        super().start(batch, weight)

    def pay(self, batch: Batch, weight: float, allowed: Mask | None) -> Array:
        reward, ended = super().pay(batch, weight, allowed), batch.terminated | batch.truncated
        if any_true(ended) and not (self.frozen or self._is_fixed):
            outcome = self._binder.require_finite(np.where(ended, self._success(batch), 0.0), batch)
            states, steps = self._sample.of(ended, batch)
            won, used = np.broadcast_to(outcome[ended, None] != 0, steps.shape), steps > 0
            self.model.show(states[used], won[used].astype(np.float64), steps[used])
        return reward
