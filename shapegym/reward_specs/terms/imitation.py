"""The ``gail`` and ``airl`` terms."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from shapegym._util.masks import Mask
from shapegym.errors import SpecError
from shapegym.reward_specs.batch import Array, Batch
from shapegym.reward_specs.binder import Binder
from shapegym.reward_specs.fields import Number, PositiveNumber, Size, keyword
from shapegym.reward_specs.inputs import Inputs
from shapegym.reward_specs.terms.base import BoundTerm, register_term
from shapegym.reward_specs.terms.from_file import FromFile
from shapegym.reward_specs.terms.neural import NetworkSettings

_REMEMBERED_STEPS = 4096  # over which the learner's rate of terminating is averaged


class Imitation(NetworkSettings, FromFile):
    """The settings of a reward from a discriminator between the learner and demonstrations."""

    keeps_optimal_policy = False
    state = "none"
    learns = pure_when_frozen = True
    methods = ("demonstrations",)
    example: ClassVar = {"file": "examples/door_key_demonstrations.npz", "batch_size": 16}

    learning_rate: PositiveNumber = 3e-3
    """Adam's step size."""
    batch_size: Size = 256
    """The discriminator takes one gradient step for this many of the learner's steps."""
    absorbing: bool = True
    """Treat termination as entering a state that is rewarded for ever (Kostrikov et al. 2019).
    Without it, a positive reward favours surviving and a negative one ending, whatever the task."""
    gradient_penalty: Annotated[Number, Field(ge=0)] = 1.0
    """The weight of a penalty on slopes above 1, between the two kinds of sample."""
    constant: bool = False
    """For a control: the discriminator says 0.5 of everything."""

    def reward_for(self, logits: Array) -> Array:
        """The reward where the log-odds of a demonstration are ``logits``."""
        return logits

    def network(self, binder: Binder, expert: Any, actions: Inputs) -> Any:
        """The untrained discriminator."""
        raise NotImplementedError

    def bind(self, binder: Binder) -> BoundTerm:
        if self.absorbing and binder.gamma >= 1:
            raise SpecError("an absorbing state needs a gamma below 1", (*binder.path, "absorbing"))
        return _BoundImitation(self, binder)


@register_term
class Gail(Imitation):
    """Rewards steps that a discriminator `D` takes for a demonstration's (Ho and Ermon 2016).

    It takes the file of `shapegym learn gail`, and `D` learns as the policy trains.
    """

    kind: Literal["gail"] = "gail"
    form: Annotated[
        Literal["logit", "positive", "negative"], keyword("logit", "positive", "negative")
    ] = "logit"
    """`positive` is `-log(1 - D)`, `negative` is `log(D)`, and `logit` is their sum."""

    def reward_for(self, logits: Array) -> Array:
        if self.form == "logit":
            return logits
        return np.logaddexp(0, logits) if self.form == "positive" else -np.logaddexp(0, -logits)

    def network(self, binder: Binder, expert: Any, actions: Inputs) -> Any:
        from shapegym.reward_specs.networks.adversaries import GailDiscriminator

        return GailDiscriminator(self, binder, expert)


@register_term
class Airl(Imitation):
    """Rewards `g(s) + gamma * h(s') - h(s) - log pi(a | s)`, a discriminator's logit.

    Our reading of Fu et al. 2018: a term cannot see the learner, so `pi` is a network that imitates
    the learner's recent steps. It takes the file of `shapegym learn airl`.
    """

    kind: Literal["airl"] = "airl"
    form: Annotated[Literal["logit", "state"], keyword("logit", "state")] = "logit"
    """`state` rewards `g(s)` alone: the part to take from a finished run to other dynamics."""

    def network(self, binder: Binder, expert: Any, actions: Inputs) -> Any:
        from shapegym.reward_specs.networks.adversaries import AirlDiscriminator

        return AirlDiscriminator(self, binder, expert, actions.is_one_class)


class _BoundImitation(BoundTerm):
    kept = ("model", "_ending_rate")

    def __init__(self, term: Imitation, binder: Binder) -> None:
        demonstrations, self._read = term.open(binder, state_only=True)
        expert, self._actions = demonstrations.arrays, Inputs(None, binder, "action")
        if self._actions.size != expert["actions"].shape[1]:
            raise SpecError(
                f"{term.file} has other actions than this environment", (*binder.path, "file")
            )
        self._term, self._before = term, binder.slot("inputs")
        self.model = term.network(binder, expert, self._actions)
        self._ending_rate = self._expert_rate = expert["terminated"].mean().item()
        self._least_rate = 0.5 / len(expert["terminated"])  # as if half an ending had been seen
        self._forever = binder.gamma / (1 - binder.gamma) if term.absorbing else 0.0

    def start(self, batch: Batch, weight: float) -> None:
        batch.memory[self._before] = self._read(batch).T

    def _absorbing_logit(self) -> float:
        """Each termination counts as one sample, so the best discriminator is a ratio of rates."""
        return np.log(
            (self._expert_rate + self._least_rate) / (self._ending_rate + self._least_rate)
        )

    def pay(self, batch: Batch, weight: float, allowed: Mask | None) -> Array:
        term, before, after = self._term, batch.memory[self._before].T, self._read(batch)
        batch.memory[self._before] = after.T
        step = (before, self._actions.features(batch), after, batch.terminated.astype(np.float64))
        logits = np.zeros(batch.size) if term.constant else self.model.rewarded(*step)
        absorbed = term.reward_for(np.array(0.0 if term.constant else self._absorbing_logit()))
        if not (self.frozen or term.constant):
            self.model.show(*step)
            share = min(batch.size / _REMEMBERED_STEPS, 1)
            self._ending_rate += share * (step[3].mean().item() - self._ending_rate)
        return weight * (term.reward_for(logits) + step[3] * self._forever * absorbed)
