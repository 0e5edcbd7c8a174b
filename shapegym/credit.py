"""Advantage estimators that compare the episodes of a group, and use no critic.

A group is several episodes from one start. In an array of returns it lies on the last axis, and in
an array of rewards on the last but one, before the turns. Rewards are 0 past an episode's end.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shapegym._util.validation import one_of
from shapegym.errors import InputError

__all__ = ["bnpo", "dr_grpo", "gdpo", "gigpo", "grpo", "per_turn", "returns_to_go", "rloo"]

Array = NDArray[np.float64]
_EPSILON, _LARGEST_FACTOR = 1e-6, 1e6


def _groups_of(values: ArrayLike, axis: int = -1) -> Array:
    array = np.asarray(values, np.float64)
    if array.ndim < -axis or array.shape[axis] < 2:
        raise InputError("a group needs two episodes or more, since each is compared with the rest")
    if not np.isfinite(array).all():
        raise InputError("a reward is NaN or infinite")
    return array


def dr_grpo(returns: ArrayLike) -> Array:
    """``R - mean(R)`` (Dr. GRPO, Liu et al. 2025).

    >>> dr_grpo([1, 0, 0, 0]).tolist()
    [0.75, -0.25, -0.25, -0.25]
    """
    shifted = (array := _groups_of(returns)) - array[..., :1]  # equal returns give exactly 0
    return shifted - shifted.mean(-1, keepdims=True)


def grpo(returns: ArrayLike) -> Array:
    """``(R - mean(R)) / (std(R) + 1e-6)``, with the sample deviation (Shao et al. 2024)."""
    centred = dr_grpo(returns)
    return centred / (centred.std(-1, ddof=1, keepdims=True) + _EPSILON)


def rloo(returns: ArrayLike) -> Array:
    """``R`` minus the mean of the other episodes (Ahmadian et al. 2024)."""
    size = (centred := dr_grpo(returns)).shape[-1]
    return centred * size / (size - 1)


def bnpo(returns: ArrayLike) -> Array:
    """``(R - p) / f(p)``, where ``p`` is a group's mean (BNPO, Xiao et al. 2025).

    ``f`` is a Beta density fitted to the batch's values of ``p``, or 1 if they are all equal. The
    paper has returns of 0 and 1; others are first mapped onto that range over the batch.
    """
    from scipy.stats import beta

    array = _groups_of(returns)
    if (span := np.ptp(array)) <= _EPSILON:
        return dr_grpo(array)
    rates = (shares := (array - array.min()) / span).mean(-1, keepdims=True)
    mean, variance = rates.mean(), rates.var(ddof=1) if rates.size > 1 else 0.0
    strength = mean * (1 - mean) / variance - 1 if variance > _EPSILON**2 else 0.0
    density = beta.pdf(rates, *(max(1, 1 + strength * one / 3) for one in (mean, 1 - mean)))
    return dr_grpo(shares) / np.maximum(density, 1 / _LARGEST_FACTOR)


def gdpo(terms: ArrayLike, weights: ArrayLike = 1.0, over_batch: bool = True) -> Array:
    """``sum(weight * grpo(term))``, then standardised ``over_batch`` (GDPO, Liu et al. 2026).

    ``terms`` holds each term's returns, on its first axis. A factor inside a term would cancel.
    """
    total = (np.asarray(weights, np.float64) * np.moveaxis(grpo(terms), 0, -1)).sum(-1)
    return grpo(total.ravel()).reshape(total.shape) if over_batch else total


def returns_to_go(rewards: ArrayLike, gamma: float) -> Array:
    """``G[t] = r[t] + gamma * G[t + 1]``, along the last axis."""
    returns = np.array(rewards, np.float64)
    for turn in reversed(range(returns.shape[-1] - 1)):
        returns[..., turn] += gamma * returns[..., turn + 1]
    return returns


def per_turn(rewards: ArrayLike, gamma: float) -> Array:
    """Each turn's return to go, minus the group's mean for that turn."""
    returns = returns_to_go(_groups_of(rewards, -2), gamma)
    return dr_grpo(returns.swapaxes(-1, -2)).swapaxes(-1, -2)


def gigpo(
    rewards: ArrayLike,
    observations: Sequence[Sequence[Hashable]],
    gamma: float,
    omega: float = 1.0,
    divides: bool = False,
) -> Array:
    """The episode's advantage plus ``omega`` times the turn's, for one group (Feng et al. 2025).

    A turn's return to go is centred among the turns that began from the same observation, so a
    turn with no match gets 0. ``divides`` also divides both parts by their deviations.

    >>> gigpo([[0, 1], [0, 0]], [["a", "b"], ["a", "c"]], 0.9).tolist()
    [[0.95, 0.5], [-0.95, -0.5]]
    """
    array, centre = _groups_of(rewards, -2), grpo if divides else dr_grpo
    returns, matches = returns_to_go(array, gamma), dict[Hashable, list[tuple[int, int]]]()
    for episode, own in enumerate(observations):
        for turn, observation in enumerate(own):
            matches.setdefault(observation, []).append((episode, turn))
    of_turns = np.zeros_like(array)
    for places in (tuple(zip(*one, strict=True)) for one in matches.values() if one[1:]):
        of_turns[places] = centre(returns[places])
    return centre(array.sum(-1))[:, None] + omega * of_turns


@dataclass(frozen=True)
class Groups:
    """A batch of groups. Each term's rewards are weighted, as (groups, episodes, turns)."""

    terms: Mapping[str, Array]
    observations: Sequence[Sequence[Sequence[Hashable]]]  # before each turn that was played
    gamma: float = 1.0
    weights: Mapping[str, float] = field(default_factory=dict)  # those that are in `terms`, or 1

    @classmethod
    def of(
        cls,
        episodes: Sequence[Mapping[str, Any]],
        observations: Sequence[Sequence[Hashable]],
        size: int,
        gamma: float,
        weights: Mapping[str, float],
    ) -> "Groups":
        """From each episode's rewards by term, with the ``size`` episodes of a group together."""
        longest = max(map(len, observations))
        terms = {name: np.zeros((len(episodes), longest)) for name in episodes[0]}
        for number, (own, seen) in enumerate(zip(episodes, observations, strict=True)):
            for name, rewards in own.items():
                terms[name][number, : len(seen)] = rewards[: len(seen)]
        grouped = [observations[first : first + size] for first in range(0, len(episodes), size)]
        return cls(
            {k: v.reshape(-1, size, longest) for k, v in terms.items()}, grouped, gamma, weights
        )

    @property
    def rewards(self) -> Array:
        """The sum of the terms."""
        return np.sum(list(self.terms.values()), 0)

    @property
    def is_played(self) -> NDArray[np.bool_]:
        """False past an episode's end."""
        lengths = np.array([list(map(len, group)) for group in self.observations])
        return np.arange(self.rewards.shape[-1]) < lengths[..., None]


def _of_returns(function: Callable[[Array], Array]) -> Callable[[Groups], Array]:
    return lambda groups: function(groups.rewards.sum(-1))[..., None]


def _gdpo_of(groups: Groups) -> Array:
    weights = np.array([abs(groups.weights.get(name, 1.0)) for name in groups.terms])
    pairs = zip(groups.terms.values(), weights, strict=True)
    return gdpo([term.sum(-1) / (weight or 1) for term, weight in pairs], weights)[..., None]


def _gigpo_of(groups: Groups) -> Array:
    pairs = zip(groups.rewards, groups.observations, strict=True)
    return np.array([gigpo(rewards, seen, groups.gamma) for rewards, seen in pairs])


class Estimator(NamedTuple):
    """How a learner turns a batch of groups into advantages."""

    compute: Callable[[Groups], Array]
    divides: bool = False  # by a spread, so that small differences can count as much as large ones
    is_per_turn: bool = False


ESTIMATORS = {
    "grpo": Estimator(_of_returns(grpo), divides=True),
    "dr_grpo": Estimator(_of_returns(dr_grpo)),
    "rloo": Estimator(_of_returns(rloo)),
    "bnpo": Estimator(_of_returns(bnpo), divides=True),
    "gdpo": Estimator(_gdpo_of, divides=True),
    "per_turn": Estimator(lambda groups: per_turn(groups.rewards, groups.gamma), is_per_turn=True),
    "gigpo": Estimator(_gigpo_of, is_per_turn=True),
}


def advantages(estimator: str, groups: Groups) -> Array:
    """Each turn's advantage under one of ``ESTIMATORS``, and 0 past an episode's end."""
    return ESTIMATORS[one_of("estimator", estimator, ESTIMATORS)].compute(groups) * groups.is_played
