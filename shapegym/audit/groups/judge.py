"""The advantages that an estimator gives to attempts under one spec."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from shapegym.audit.groups.players import Attempt
from shapegym.audit.groups.report import GroupMember
from shapegym.audit.groups.sample import GROUP_SIZE
from shapegym.credit import Array, Groups, advantages
from shapegym.reward_specs import RewardEngine
from shapegym.rollouts.episode import replay

_GROUPS_BESIDE = 7  # the rest of a batch, which BNPO and GDPO read


class Pairing(NamedTuple):
    """Two attempts in one group, and their advantages on the turn where they part."""

    first: Attempt
    second: Attempt
    advantages: tuple[float, float]

    @property
    def lead(self) -> float:
        """That of the first over the second."""
        return self.advantages[0] - self.advantages[1]


class AdvantageJudge:
    """``batch`` holds the groups of an untrained policy."""

    def __init__(
        self, engine: RewardEngine, estimator: str, batch: Sequence[Sequence[Attempt]]
    ) -> None:
        self.engine, self.estimator, self.batch = engine, estimator, batch
        self.rewards = cache(lambda attempt: replay(engine, attempt.episode))
        self._seen = cache(lambda attempt: list(map(_key, attempt.episode.observations[:-1])))

    def totals(self, attempt: Attempt) -> dict[str, float]:
        """Each term's plain sum."""
        return {name: rewards.sum().item() for name, rewards in self.rewards(attempt).items()}

    def total(self, attempt: Attempt) -> float:
        """The return that the learner sees."""
        return sum(self.totals(attempt).values())

    def advantages(
        self, groups: Sequence[Sequence[Attempt]], scales: Mapping[str, float] = {}
    ) -> Array:
        """As (groups, episodes, turns). ``scales`` multiply the weights of some terms."""
        attempts = [one for group in groups for one in group]
        episodes = [
            {k: v * scales.get(k, 1) for k, v in self.rewards(one).items()} for one in attempts
        ]
        weights = {k: v * scales.get(k, 1) for k, v in self.engine.weights_now.items()}
        seen, gamma = list(map(self._seen, attempts)), self.engine.spec.gamma
        return advantages(self.estimator, Groups.of(episodes, seen, GROUP_SIZE, gamma, weights))

    def untrained(self, scales: Mapping[str, float] = {}) -> Array:
        """The advantages of ``batch``, taken in batches of a size that a learner would use."""
        size, longest = _GROUPS_BESIDE + 1, max(len(one) for group in self.batch for one in group)
        found = np.zeros((len(self.batch), GROUP_SIZE, longest))
        for first in range(0, len(self.batch), size):
            own = self.advantages(self.batch[first : first + size], scales)
            found[first : first + size, :, : own.shape[-1]] = own
        return found

    def pairing(self, first: Attempt, second: Attempt, scales: Mapping[str, float] = {}) -> Pairing:
        """In a group that has ``first`` once, and is otherwise like ``second``."""
        group = [first, *[second] * (GROUP_SIZE - 1)]
        pairs = enumerate(zip(first.episode.actions, second.episode.actions, strict=False))
        turn = next((n for n, (a, b) in pairs if not np.array_equal(a, b)), 0)
        found = self.advantages([group, *self.batch[:_GROUPS_BESIDE]], scales)[0, :2, turn]
        return Pairing(first, second, (found[0].item(), found[1].item()))

    def blame(self, pairing: Pairing) -> str:
        """The term that adds most to the first attempt's lead."""
        first, second = self.totals(pairing.first), self.totals(pairing.second)
        leads = {
            name: self.pairing(pairing.first, pairing.second, {name: 0}).lead for name in first
        }
        return min(leads, key=lambda name: (round(leads[name], 3), second[name] - first[name]))

    def members(self, pairing: Pairing) -> list[GroupMember]:
        """Both attempts, for a report."""
        return [
            GroupMember(
                one.behaviour,
                one.seed,
                [np.asarray(a).tolist() for a in one.episode.actions],
                one.episode.success,
                self.totals(one),
                advantage,
            )
            for one, advantage in zip(pairing[:2], pairing.advantages, strict=True)
        ]


def _key(obs: object) -> object:
    if isinstance(obs, Mapping | tuple):
        return tuple(map(_key, obs.values() if isinstance(obs, Mapping) else obs))
    return obs if isinstance(obs, str) else np.asarray(obs).tobytes()
