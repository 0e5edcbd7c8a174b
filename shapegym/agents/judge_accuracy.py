"""How often a judge ranks a success above a failure, and whether chance could do as well."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # loads scipy.stats, which takes a second, on first use
from numpy.typing import ArrayLike

_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class JudgeCheck:
    """A judge's test, on examples that had no part in choosing its prompt."""

    name: str
    accuracy: float  # the share of pairs of a success and a failure that it ranks rightly
    examples: int
    is_better_than_chance: bool  # by a one-sided test at 5%
    choice: dict[str, Any]  # the settings that were chosen for it

    def __str__(self) -> str:
        chosen = ", ".join(f"{key} {value!r}" for key, value in self.choice.items())
        verdict = "" if self.is_better_than_chance else ", and is no better than chance"
        return (
            f"the judge {self.name!r} ranks a success above a failure {self.accuracy:.0%} of the "
            f"time, on {self.examples} held-out examples{verdict}{chosen and f' ({chosen})'}"
        )


def share_ranked_rightly(won: ArrayLike, lost: ArrayLike) -> float:
    """The area under the ROC curve. A tie counts half.

    >>> share_ranked_rightly([3, 1], [1, 0])
    0.875
    """
    return float(np.mean(1 + np.sign(np.subtract.outer(won, lost))) / 2)


def accuracy_of(name: str, won: ArrayLike, lost: ArrayLike, choice: dict[str, Any]) -> JudgeCheck:
    """From a judge's scores of successes and of failures, by the Mann-Whitney test."""
    accuracy = share_ranked_rightly(won, lost)
    is_better = (
        accuracy > 0.5
        and scipy.stats.mannwhitneyu(won, lost, alternative="greater").pvalue < _SIGNIFICANCE
    )
    return JudgeCheck(name, accuracy, np.size(won) + np.size(lost), bool(is_better), choice)


def accuracy_of_pairs(name: str, wins: Sequence[float], choice: dict[str, Any]) -> JudgeCheck:
    """From its answers to pairs, with 1 for the success and 0.5 for no answer, by the sign test."""
    right, wrong = (sum(one == answer for one in wins) for answer in (1, 0))
    is_better = scipy.stats.binom.sf(right - 1, right + wrong, 0.5) < _SIGNIFICANCE
    return JudgeCheck(name, float(np.mean(wins)), 2 * len(wins), bool(is_better), choice)
