"""Share training among rewards by their task scores (ORSO's D3RB rule, Zhang et al. 2024)."""

import math
from collections.abc import Iterable, Mapping
from statistics import fmean

# The paper starts d at 1, which takes far more slices than a design has to tell two rewards apart.
_FIRST_COEFFICIENT, _WIDTH = 0.1, 0.05


def is_worse_than_assumed(
    mean: float, slices: int, coefficient: float, width: float, best_lower_bound: float
) -> bool:
    """Whether a regret of ``coefficient * sqrt(slices)`` cannot explain an arm's mean score.

    >>> is_worse_than_assumed(0.2, 16, 1, 0.1, best_lower_bound=0.9 - 0.1)
    True
    """
    return mean + coefficient / math.sqrt(slices) + width < best_lower_bound


class Bandit:
    """Picks the arms of least ``d * sqrt(slices)``, and doubles ``d`` for those that trail."""

    def __init__(self, arms: Iterable[str]) -> None:
        self._coefficients = dict.fromkeys(arms, _FIRST_COEFFICIENT)
        self._scores: dict[str, list[float]] = {arm: [] for arm in self._coefficients}

    def pick(self, among: Iterable[str], count: int) -> list[str]:
        """The next arms to train. Of two with equal claims, the one that last scored higher."""

        def claim(arm: str) -> tuple[float, float]:
            scores = self._scores[arm]
            return self._coefficients[arm] * math.sqrt(len(scores)), -(scores or [0])[-1]

        return sorted(among, key=claim)[:count]

    def update(self, scores: Mapping[str, list[float]], played: Iterable[str]) -> None:
        """``scores`` has each arm's score after each of its slices, on a scale of about 0 to 1."""
        self._scores |= scores
        tried = {arm: own for arm, own in self._scores.items() if own}
        widths = {arm: _WIDTH / math.sqrt(len(own)) for arm, own in tried.items()}
        best = max((fmean(own) - widths[arm] for arm, own in tried.items()), default=0)
        for arm in tried.keys() & set(played):
            facts = (fmean(tried[arm]), len(tried[arm]), self._coefficients[arm], widths[arm])
            self._coefficients[arm] *= 2 if is_worse_than_assumed(*facts, best) else 1
