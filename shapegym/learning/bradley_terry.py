"""Fit a reward to preferences, and find the pairs that it is least sure of."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn import functional

from shapegym.errors import InputError
from shapegym.learning.labels import Clip, Label
from shapegym.learning.perceptrons import Ensemble
from shapegym.reward_specs.batch import Array
from shapegym.reward_specs.fitted import RewardModel

_MEMBERS, _WIDTH, _STEPS, _RATE, _BATCH = 3, 32, 400, 0.03, 128
_ERROR_RATE = 0.2  # the share of labels assumed to be random; Christiano et al. 2017 take 0.1
_WEIGHT_DECAY, _SPARSITY = (
    4.0,
    1.0,
)  # priors on the hidden and the linear path, worth this many labels
_DIRECT_PRIOR, _STATE_PRIOR = 3.0, 2.0  # beside a function of the state
_TYPICAL_REWARD = 0.03


def preference_loss(difference: Tensor, first: Tensor, error_rate: float = _ERROR_RATE) -> Tensor:
    """The cross-entropy of P(first is better) = sigmoid(the difference of the two returns)."""
    probability = (1 - error_rate) * torch.sigmoid(difference) + error_rate / 2
    return functional.binary_cross_entropy(probability, first, reduction="none")


class Comparisons:
    """Labelled pairs, with the inputs of all their steps in one array."""

    def __init__(self, labels: Sequence[Label]) -> None:
        used = [label for label in labels if label.first is not None]
        clips = [np.array(inputs) for label in used for inputs in label.inputs]
        if len({clip.shape[1] for clip in clips}) != 1:
            raise InputError(
                "the labels have different numbers of inputs, so some are from elsewhere"
            )
        self.inputs, self._lengths = np.vstack(clips), np.array(list(map(len, clips)))
        self.lasts = self._lengths.cumsum() - 1  # each clip's last row
        self.starts = self.lasts + 1 - self._lengths
        self.first = torch.tensor([label.first for label in used]).float()

    def __len__(self) -> int:
        return len(self.first)

    def steps(self, picks: np.ndarray) -> tuple[Tensor, Tensor]:
        """The rows of these pairs' steps, and the clip of each, counted over ``picks``."""
        clips = (2 * picks[:, None] + (0, 1)).ravel()
        lengths = self._lengths[clips]
        offsets = np.repeat(self.starts[clips] - lengths.cumsum() + lengths, lengths)
        owners = np.repeat(np.arange(len(clips)), lengths)
        return torch.from_numpy(offsets + np.arange(len(owners))), torch.from_numpy(owners)


def return_differences(rewards: Tensor, clips: Tensor) -> Tensor:
    """Each pair's first return less its second, from rewards with the steps on the last axis."""
    returns = rewards.new_zeros(*rewards.shape[:-1], int(clips[-1]) + 1).index_add(
        -1, clips, rewards
    )
    return returns[..., ::2] - returns[..., 1::2]


def typical_scale(model: RewardModel, inputs: Array) -> float:
    """The factor that gives its rewards the usual standard deviation."""
    return _TYPICAL_REWARD / max(model.members(inputs).mean(0).std(), 1e-9)


def _with_differences(direct: dict[str, Array], of_state: dict[str, Array]) -> dict[str, Array]:
    """One perceptron for ``g(x, dx) + h(x) - h(x - dx)``, from those of ``g`` and of ``h``."""
    members = {name: np.repeat(of_state[name], _MEMBERS, 0) for name in ("w1", "b1", "w2", "skip")}
    of_state = of_state | members
    raw = of_state["w1"] / of_state["std"][:, None]
    bias = of_state["b1"] - of_state["mean"] @ raw
    after, before = (np.concatenate([raw, part], 1) for part in (0 * raw, -raw))
    slope = of_state["skip"] / of_state["std"]
    units, skip = np.concatenate([after, before], 2), np.hstack([0 * slope, slope])
    mean, std = direct["mean"], direct["std"]
    return direct | {
        "w1": np.concatenate([direct["w1"], units * std[:, None]], 2),
        "b1": np.hstack([direct["b1"], np.tile(bias, 2) + mean @ units]),
        "w2": np.hstack([direct["w2"], of_state["w2"], -of_state["w2"]]),
        "skip": direct["skip"] + skip * std,
        "b2": direct["b2"] + skip @ mean,
    }


def fit(labels: Sequence[Label], seed: int, has_changes: bool = False) -> dict[str, Array]:
    """An ensemble's weights. Each member sees its own resample of the labels.

    A clip that is shorter because its episode ended has no more rewards. That fixes the additive
    constant which clips of equal length would leave free, and so whether ending is good.

    With ``has_changes``, the second half of the inputs is the change in the first. The reward then
    includes the change in a function of the state, which no cycle can earn from, and the priors
    favour that part. The members share it, since doubt about it would only penalise moving.
    """
    pairs, rng = Comparisons(labels), np.random.default_rng(seed)
    direct, count = Ensemble(pairs.inputs, _MEMBERS, _WIDTH, seed), len(pairs)
    scores, of_state = direct.scores(pairs.inputs), None
    resampled = torch.tensor(rng.multinomial(count, np.full(count, 1 / count), _MEMBERS)).float()
    if has_changes:
        after, change = np.split(pairs.inputs, 2, 1)
        of_state = Ensemble(after, 1, _WIDTH, seed + 1)
        # Over a clip the changes add up to the last value less the first.
        ends = of_state.scores(after[pairs.lasts]), of_state.scores((after - change)[pairs.starts])

    def loss() -> Tensor:
        rows, clips = pairs.steps(picks := rng.permutation(count)[:_BATCH])
        differences = return_differences(direct(scores[rows]), clips)
        hidden_size, linear_size = direct.sizes()
        prior = _WEIGHT_DECAY * hidden_size + _SPARSITY * linear_size
        if of_state:
            picked = (2 * picks[:, None] + (0, 1)).ravel()
            gains = of_state(ends[0][picked]) - of_state(ends[1][picked])
            differences = differences + gains[:, ::2] - gains[:, 1::2]
            prior = _DIRECT_PRIOR * prior + _STATE_PRIOR * sum(of_state.sizes())
        misfits = preference_loss(differences, pairs.first[picks].expand_as(differences))
        return (misfits * resampled[:, picks]).mean(1).sum() + prior / count

    direct.fit(loss, _STEPS, _RATE, *([of_state] if of_state else []))

    def arrays(scale: float = 1.0) -> dict[str, Array]:
        own = direct.arrays(scale)
        return _with_differences(own, of_state.arrays(scale)) if of_state else own

    return arrays(typical_scale(RewardModel("preferences", None, arrays()), pairs.inputs))


def most_disputed(model: RewardModel, pairs: Sequence[tuple[Clip, Clip]]) -> list[int]:
    """The pairs' indices, in order of how much the members' answers vary."""
    differences = np.array(
        [model.members(a.inputs).sum(1) - model.members(b.inputs).sum(1) for a, b in pairs]
    )
    spread = expit(differences / _TYPICAL_REWARD).std(1)
    return np.argsort(-spread, kind="stable").tolist()
