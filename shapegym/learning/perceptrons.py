"""Train the small ensembles that reward model files hold."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from shapegym.reward_specs.batch import Array
from shapegym.reward_specs.networks.online import own_mode


def minimise(loss: Callable[[], Tensor], weights: list[Tensor], steps: int, rate: float) -> None:
    """Adam, with a learning rate that falls to 0."""
    with own_mode(gradients=True):
        optimiser = torch.optim.Adam(weights, fused=True)
        for step in range(steps):
            optimiser.param_groups[0]["lr"] = rate * (1 - step / steps)
            optimiser.zero_grad()
            loss().backward()
            optimiser.step()


class Ensemble:
    """Perceptrons of one hidden layer, each beside a linear path, over standardised inputs."""

    def __init__(self, inputs: Array, members: int, width: int, seed: int) -> None:
        self._mean, std, size = inputs.mean(0), inputs.std(0), inputs.shape[1]
        self._std = np.where(std > 1e-9, std, 1.0)
        draw = np.random.default_rng(seed).normal
        first = {
            # An input that never varied carries no information, so its weights start at 0.
            "w1": draw(0, size**-0.5, (members, size, width)) * (std > 1e-9)[:, None],
            "b1": draw(0, 0.5, (members, width)),
            "w2": draw(0, 0.1 * width**-0.5, (members, width)),
            "skip": np.zeros((members, size)),
            "b2": np.zeros(members),
        }
        with own_mode():
            self.weights = {k: torch.tensor(v).float().requires_grad_() for k, v in first.items()}

    def scores(self, inputs: Array) -> Tensor:
        """Standardised inputs, as the members take them."""
        return torch.tensor((inputs - self._mean) / self._std).float()

    def __call__(self, scores: Tensor) -> Tensor:
        """Each member's output, for (batch, features) or for (members, batch, features)."""
        w = self.weights
        hidden = torch.relu(scores @ w["w1"] + w["b1"][:, None])
        return (hidden @ w["w2"][..., None] + scores @ w["skip"][..., None])[..., 0] + w["b2"][
            :, None
        ]

    def sizes(self) -> tuple[Tensor, Tensor]:
        """For regularisation: the hidden path's squared L2 norm, and the linear path's L1 norm."""
        w = self.weights
        return w["w1"].square().sum() + w["w2"].square().sum(), w["skip"].abs().sum()

    def fit(self, loss: Callable[[], Tensor], steps: int, rate: float, *others: "Ensemble") -> None:
        """Minimise ``loss``. ``others`` train along with it."""
        minimise(loss, [w for one in (self, *others) for w in one.weights.values()], steps, rate)

    def arrays(self, scale: float = 1.0) -> dict[str, Array]:
        """The weights as a file holds them, with every output multiplied by ``scale``."""
        found = {name: weight.detach().double().numpy() for name, weight in self.weights.items()}
        found |= {name: scale * found[name] for name in ("w2", "skip", "b2")}
        return {"mean": self._mean, "std": self._std, **found}
