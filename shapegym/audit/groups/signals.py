"""What is left of each term in the advantages, and where it pushes an untrained policy."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shapegym.audit.groups.judge import AdvantageJudge
from shapegym.audit.groups.players import Attempt
from shapegym.audit.groups.report import GroupFinding
from shapegym.audit.groups.sample import LevelAttempts
from shapegym.credit import Array
from shapegym.reward_specs.guarantees import what_is_left

_ROUNDING, _SHRUNK = 1e-9, 0.1


def cancelling(
    judge: AdvantageJudge, levels: Sequence[LevelAttempts], skipped: Sequence[str]
) -> Iterator[GroupFinding]:
    """Terms that give a reward, and yet the same sum however an episode is played."""
    spec, totals = judge.engine.spec, [list(map(judge.totals, level.attempts)) for level in levels]

    def is_flat(*names: str) -> bool:
        sums = ([sum(one[name] for name in names) for one in level] for level in totals)
        return all(np.ptp(level) < _ROUNDING for level in sums)

    attempts = [one for level in levels for one in level.attempts]
    active = [
        k
        for k in spec.terms
        if k not in skipped and any(judge.rewards(one)[k].any() for one in attempts)
    ]
    for name in active:
        if spec.terms[name].guarantee()[0]:
            said = f"{name!r} {what_is_left(spec, judge.estimator)}."
            yield GroupFinding("cancels", name, said)
        elif is_flat(name):
            said = f"{name!r} has the same sum however a level is played, so the mean removes it."
            yield GroupFinding("cancels", name, said)
    if len(varying := [name for name in active if not is_flat(name)]) > 1 and is_flat(*varying):
        said = f"{' and '.join(map(repr, varying))} add up to the same in every episode of a level."
        yield from (GroupFinding("cancels", name, said) for name in varying[:1])


def erased_weights(judge: AdvantageJudge) -> Iterator[GroupFinding]:
    """Terms whose advantages stay as large when they are made ten times smaller."""
    before = judge.untrained()
    for name in judge.engine.spec.terms:
        without = _sizes(before - judge.untrained({name: 0}))
        change = _sizes(before - judge.untrained({name: _SHRUNK}))
        if share := np.mean((without > 1e-3) & (change < _SHRUNK * without)):
            said = (
                f"in {share:.0%} of an untrained policy's groups, a tenth of the weight of "
                f"{name!r} gives the same advantages, since nothing else differs there and "
                f"{judge.estimator} divides by the spread. dr_grpo and rloo keep weights."
            )
            yield GroupFinding("weight_erased", name, said)
        elif judge.estimator == "gdpo" and without.any():
            said = (
                f"gdpo normalises {name!r} by itself, so the size of its values is erased and only "
                "its weight counts. TRL's normalize_then_sum erases that too."
            )
            yield GroupFinding("weight_erased", name, said)


def _sizes(by_turn: Array) -> Array:
    return np.sqrt(np.square(by_turn).sum((1, 2)))


class Pushes(NamedTuple):
    """What the shaping adds to an untrained policy's gradient, in two directions.

    A push is the gradient's mean over groups divided by its deviation. That ratio, and not the
    size, sets the pace of an optimiser such as Adam.
    """

    to_solve: float  # toward the solver's actions
    to_quit: float  # toward ending an episode in failure


def pushes(judge: AdvantageJudge, is_failure: Array) -> Pushes:
    """Those of a spec, less those of the task reward alone."""
    alone = dict.fromkeys(judge.engine.spec.terms, 0)
    both = judge.untrained(), judge.untrained(alone)
    toward, ends, is_played = np.zeros((3, *both[0].shape))
    for at in np.ndindex(is_failure.shape):
        attempt: Attempt = judge.batch[at[0]][at[1]]
        toward[at][: len(attempt)], is_played[at][: len(attempt)] = attempt.agreement, 1
        ends[at][len(attempt) - 1] = attempt.episode.terminated and is_failure[at]
    quitting = ends - is_played * ends.sum() / is_played.sum()

    def ratio(by_turn: Array, direction: Array) -> float:
        by_group = (by_turn * direction).sum((1, 2))
        return float(by_group.mean() / (by_group.std() + 1e-6))

    return Pushes(*(ratio(both[0], one) - ratio(both[1], one) for one in (toward, quitting)))
