"""One model for users who disagree, with a few numbers that place each user."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from shapegym.learning.bradley_terry import (
    Comparisons,
    preference_loss,
    return_differences,
    typical_scale,
)
from shapegym.learning.labels import Label
from shapegym.learning.perceptrons import minimise
from shapegym.reward_specs.batch import Array
from shapegym.reward_specs.fitted import RewardModel
from shapegym.reward_specs.networks.online import own_mode

ByUser = Mapping[str, Sequence[Label]]
_WIDTH, _LATENT, _STEPS, _RATE, _BATCH, _PRIOR = 32, 4, 600, 0.02, 64, 0.1
_CONTEXT, _KL_WEIGHT, _SAMPLES, _MOST_PROTOTYPES = 16, 0.01, 5, 4


def kl_from_prior(mean: Tensor, log_variance: Tensor) -> Tensor:
    """The KL divergence of a diagonal Gaussian from the standard one."""
    return (mean.square() + log_variance.exp() - 1 - log_variance).sum(-1) / 2


def closeness(items: Tensor, prototypes: Tensor, mixture: Tensor) -> Tensor:
    """Minus each item's distance from the ideal point, a mixture of the prototypes."""
    return -(items - mixture @ prototypes).norm(dim=-1)


class _Data:
    """Each user's pairs, with inputs on one scale."""

    def __init__(self, labels: ByUser, newcomers: Collection[str], seed: int) -> None:
        self.pairs = {name: Comparisons(own) for name, own in labels.items()}
        self.founders = [name for name in labels if name not in newcomers]
        self.inputs = np.vstack([self.pairs[name].inputs for name in self.founders])
        mean, std = self.inputs.mean(0), np.where(self.inputs.std(0) > 1e-9, self.inputs.std(0), 1)
        self.scale, self.size, self.rng = (
            {"mean": mean, "std": std},
            len(mean),
            np.random.default_rng(seed),
        )
        self._scores = {
            n: torch.tensor((p.inputs - mean) / std).float() for n, p in self.pairs.items()
        }
        self.count = sum(len(self.pairs[name]) for name in self.founders)

    def batch(self, name: str, size: int) -> tuple[Tensor, Tensor, Tensor]:
        """The steps of random pairs, the clip of each step, and the labels."""
        pairs = self.pairs[name]
        rows, clips = pairs.steps(picks := self.rng.permutation(len(pairs))[:size])
        return self._scores[name][rows], clips, pairs.first[picks]

    def misfit(self, name: str, reward: Callable[[Tensor], Tensor]) -> Tensor:
        steps, clips, first = self.batch(name, _BATCH)
        return preference_loss(return_differences(reward(steps), clips), first).mean()

    def noise(self, *shape: int) -> Tensor:
        return torch.tensor(self.rng.normal(size=shape)).float()

    def weights(self, **shapes: tuple[int, ...]) -> dict[str, Tensor]:
        with own_mode():
            return {
                k: (self.noise(*s) * s[0] ** -0.5 / 2).requires_grad_() for k, s in shapes.items()
            }

    def model(self, method: str, arrays: Mapping[str, Tensor], *outputs: str) -> RewardModel:
        """With the arrays ``outputs`` scaled so that its rewards have the usual size."""
        found: dict[str, Array] = {
            k: v.detach().double().numpy() for k, v in arrays.items()
        } | self.scale
        scale = typical_scale(RewardModel(method, None, found), self.inputs)
        return RewardModel(method, None, found | {name: scale * found[name] for name in outputs})


def fit_vpl(labels: ByUser, newcomers: Collection[str], seed: int) -> dict[str, RewardModel]:
    """An encoder maps a user's pairs to a Gaussian latent, which the reward reads too.

    VPL (Poddar et al. 2024). A user's ensemble is the reward under samples of their latent.
    """
    data = _Data(labels, newcomers, seed)
    w = data.weights(
        **{"read": (data.size, _WIDTH), "pair": (_WIDTH, _WIDTH), "latent": (_WIDTH, 2 * _LATENT)},
        **{"w1": (data.size, _WIDTH), "b1": (_LATENT + 1, _WIDTH), "w2": (_LATENT + 1, _WIDTH)},
        skip=(_LATENT + 1, data.size),
    )

    def posterior(name: str, pairs: int) -> tuple[Tensor, ...]:
        steps, clips, first = data.batch(name, pairs)
        preferred = return_differences(torch.tanh(steps @ w["read"]).T, clips) * (2 * first - 1)
        return (torch.tanh(preferred.T @ w["pair"]).mean(0) @ w["latent"]).chunk(2)

    def perceptrons(latent: tuple[Tensor, ...], count: int) -> dict[str, Tensor]:
        mean, log_variance = latent
        latents = mean + (log_variance / 2).exp() * data.noise(count, _LATENT)
        with_one = torch.cat([latents, torch.ones(count, 1)], 1)
        return {name: with_one @ w[name] for name in ("b1", "w2", "skip")}

    def user_loss(name: str) -> Tensor:
        own = perceptrons(latent := posterior(name, _CONTEXT), 1)

        def reward(steps: Tensor) -> Tensor:
            return torch.relu(steps @ w["w1"] + own["b1"]) @ own["w2"][0] + steps @ own["skip"][0]

        return data.misfit(name, reward) + _KL_WEIGHT * kl_from_prior(*latent)

    def loss() -> Tensor:
        size = sum(w[name].square().sum() for name in ("w1", "w2", "skip"))
        return torch.stack(list(map(user_loss, data.founders))).mean() + _PRIOR * size / data.count

    minimise(loss, list(w.values()), _STEPS, _RATE)
    shared = {"w1": w["w1"].expand(_SAMPLES, -1, -1), "b2": torch.zeros(_SAMPLES)}
    return {
        name: data.model(
            "preferences", shared | perceptrons(posterior(name, len(own)), _SAMPLES), "w2", "skip"
        )
        for name, own in labels.items()
    }


def fit_pal(labels: ByUser, newcomers: Collection[str], seed: int) -> dict[str, RewardModel]:
    """Each user prefers steps whose embedding is nearer to their ideal point.

    PAL (Chen et al. 2024). The points are mixtures of shared prototypes, and a newcomer fits only
    their mixture. A distance is never a reward, so the model learns an offset too, which says
    whether ending an episode is good.
    """
    data = _Data(labels, newcomers, seed)
    count = min(len(data.founders), _MOST_PROTOTYPES)
    w = data.weights(w1=(data.size, _WIDTH), b1=(_WIDTH,), embed=(_WIDTH, _LATENT))
    w |= data.weights(prototypes=(count, _LATENT), offsets=(count,))
    logits = data.weights(**dict.fromkeys(labels, (count,)))

    def user_loss(name: str) -> Tensor:
        def reward(steps: Tensor) -> Tensor:
            items, mixture = (
                torch.relu(steps @ w["w1"] + w["b1"]) @ w["embed"],
                logits[name].softmax(0),
            )
            return closeness(items, w["prototypes"], mixture) + mixture @ w["offsets"]

        return data.misfit(name, reward)

    def loss() -> Tensor:
        size = w["w1"].square().sum() + w["embed"].square().sum()
        return torch.stack(list(map(user_loss, data.founders))).mean() + _PRIOR * size / data.count

    minimise(loss, [*w.values(), *(logits[name] for name in data.founders)], _STEPS, _RATE)
    for name in newcomers:
        minimise(partial(user_loss, name), [logits[name]], _STEPS // 4, 10 * _RATE)

    def own_model(mixture: Tensor) -> RewardModel:
        own = w | {"ideal": mixture @ w["prototypes"], "b2": mixture @ w["offsets"]}
        arrays = {name: own[name][None] for name in ("w1", "b1", "embed", "ideal", "b2")}
        return data.model("ideal_point", arrays, "embed", "ideal", "b2")

    return {name: own_model(logits[name].softmax(0)) for name in labels}


METHODS = {"vpl": fit_vpl, "pal": fit_pal}
