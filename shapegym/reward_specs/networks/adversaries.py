"""Discriminators between the learner's transitions and those of demonstrations."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional

from shapegym.reward_specs.batch import Array
from shapegym.reward_specs.binder import Binder
from shapegym.reward_specs.networks.online import OnlineNetwork, own_mode, to_array

if TYPE_CHECKING:
    from shapegym.reward_specs.terms.imitation import Airl, Imitation

COLUMNS = ("before", "actions", "after", "terminated")
_LEAST_LOG_CHANCE, _LOG_DEVIATIONS = -10.0, (-3.0, 1.0)


class _Adversary(OnlineNetwork):
    """Inputs are scaled by the demonstrations' and the learner's states together."""

    kept = ("_moments", "_rng")

    def __init__(self, term: "Imitation", binder: Binder, expert: Mapping[str, Array]) -> None:
        super().__init__(binder, expert["before"].shape[1], term.learning_rate, term.batch_size)
        self._expert, self._rng = [expert[name] for name in COLUMNS], binder.rng()
        self._penalty = term.gradient_penalty

    def _tensors(self, before: Array, actions: Array, after: Array, ends: Array) -> list[Tensor]:
        return [
            self.standardised(before),
            self.tensor(actions),
            self.standardised(after),
            self.tensor(ends),
        ]

    def _logits(self, before: Tensor, actions: Tensor, after: Tensor, ends: Tensor) -> Tensor:
        raise NotImplementedError

    def _slopes(self, own: list[Tensor], expert: list[Tensor]) -> Tensor:
        raise NotImplementedError

    @own_mode()
    def rewarded(self, *step: Array) -> Array:
        """The log-odds that each transition is a demonstration's."""
        return to_array(self._logits(*self._tensors(*step)))

    def _steepness(
        self, network: Callable[[Tensor], Tensor], own: Tensor, expert: Tensor
    ) -> Tensor:
        """How far its slope exceeds 1, between pairs of samples (Gulrajani et al. 2017)."""
        between = own.lerp(expert, self.tensor(self._rng.random((len(own), 1)))).requires_grad_()
        (slopes,) = torch.autograd.grad(network(between).sum(), between, create_graph=True)
        return (slopes.norm(dim=1) - 1).relu().square().mean()

    def loss(self, *samples: Array) -> Tensor:
        chosen = self._rng.integers(len(self._expert[0]), size=len(samples[0]))
        shown = [column[chosen] for column in self._expert]
        for states in (samples[0], shown[0]):
            self.watch(states)
        own, expert = self._tensors(*samples), self._tensors(*shown)
        misfit = functional.softplus(self._logits(*own)) + functional.softplus(
            -self._logits(*expert)
        )
        return misfit.mean() + (self._penalty * self._slopes(own, expert) if self._penalty else 0)


class GailDiscriminator(_Adversary):
    """One network over a state and its action."""

    def __init__(self, term: "Imitation", binder: Binder, expert: Mapping[str, Array]) -> None:
        super().__init__(term, binder, expert)
        size = expert["before"].shape[1] + expert["actions"].shape[1]
        self._network = self.add("discriminator", size, term.width, term.width, 1, silent=True)

    def _logits(self, before: Tensor, actions: Tensor, after: Tensor, ends: Tensor) -> Tensor:
        return self._network(torch.cat([before, actions], 1))[:, 0]

    def _slopes(self, own: list[Tensor], expert: list[Tensor]) -> Tensor:
        return self._steepness(self._network, torch.cat(own[:2], 1), torch.cat(expert[:2], 1))


class AirlDiscriminator(_Adversary):
    """A reward ``g``, a potential ``h``, and a copy of the learner's policy."""

    def __init__(
        self, term: "Airl", binder: Binder, expert: Mapping[str, Array], is_discrete: bool
    ) -> None:
        super().__init__(term, binder, expert)
        hidden, actions = (
            (expert["before"].shape[1], term.width, term.width),
            expert["actions"].shape[1],
        )
        self._reward, self._potential = (self.add(name, *hidden, 1, silent=True) for name in "gh")
        self._policy = self.add("policy", *hidden, actions * (1 if is_discrete else 2), silent=True)
        self._gamma, self._is_discrete, self._form = binder.gamma, is_discrete, term.form

    def _log_chance(self, states: Tensor, actions: Tensor) -> Tensor:
        outputs = self._policy(states)
        if self._is_discrete:
            return (outputs.log_softmax(-1) * actions).sum(-1)
        mean, log_deviation = outputs.chunk(2, -1)
        deviation = log_deviation.clamp(*_LOG_DEVIATIONS).exp()
        return (
            torch.distributions.Normal(mean, deviation, validate_args=False)
            .log_prob(actions)
            .sum(-1)
        )

    def _logits(self, before: Tensor, actions: Tensor, after: Tensor, ends: Tensor) -> Tensor:
        shaping = (
            self._gamma * (1 - ends) * self._potential(after)[:, 0] - self._potential(before)[:, 0]
        )
        chance = self._log_chance(before, actions).detach().clamp(min=_LEAST_LOG_CHANCE)
        return self._reward(before)[:, 0] + shaping - chance

    @own_mode()
    def rewarded(self, *step: Array) -> Array:
        """The logit, or in the form ``state`` the reward ``g`` alone."""
        if self._form == "logit":
            return super().rewarded(*step)
        return to_array(self._reward(self.standardised(step[0]))[:, 0])

    def _slopes(self, own: list[Tensor], expert: list[Tensor]) -> Tensor:
        return self._steepness(self._reward, own[0], expert[0])

    def loss(self, *samples: Array) -> Tensor:
        imitation = -self._log_chance(self.standardised(samples[0]), self.tensor(samples[1])).mean()
        return imitation + super().loss(*samples)
