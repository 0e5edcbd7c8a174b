"""The statistics of a benchmark, after Agarwal et al. 2021. A stratum is one task's runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # loads scipy.stats, which takes a second, on first use

Strata = Sequence[np.ndarray]
RESAMPLES, ENOUGH_SEEDS = 5000, 5
_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


def iqm(values: np.ndarray) -> np.ndarray:
    """The mean of the middle half, along the last axis.

    >>> float(iqm(np.array([0, 1, 2, 6, 100])))
    3.0
    """
    return scipy.stats.trim_mean(values, 0.25, axis=-1)


def ranked_by_success(runs: Sequence[Mapping[str, Any]]) -> bool:
    """Whether a task's stored runs ever told success, other than by a threshold on the return."""
    is_told = any(rate is not None for run in runs for rate in run.get("success_rate", ()))
    return is_told and not any(run.get("success_goes_by_return") for run in runs)


def mean_over_training(steps: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """The area under each of (runs, points) curves, divided by their length."""
    if len(steps) == 1:
        return curves[:, 0]
    return np.trapezoid(curves, steps) / (steps[-1] - steps[0])


def bootstrap(statistic: Callable[..., np.ndarray], strata: Strata) -> Estimate:
    """The percentile interval when each stratum is resampled by itself, from a fixed seed.

    ``statistic`` takes the strata, each with its runs on the last axis.
    """
    rng, batch = np.random.default_rng(0), max(_VALUES_AT_ONCE // sum(map(len, strata)), 1)
    found = [
        statistic(
            *(s[rng.integers(len(s), size=(min(batch, RESAMPLES - at), len(s)))] for s in strata)
        )
        for at in range(0, RESAMPLES, batch)
    ]
    return Estimate(
        float(statistic(*strata)), *map(float, np.percentile(np.hstack(found), [2.5, 97.5]))
    )


def pooled_iqm(strata: Strata) -> Estimate:
    """The interquartile mean over all tasks and runs."""
    return bootstrap(lambda *tasks: iqm(np.concatenate(tasks, -1)), strata)


def _wins(own: np.ndarray, other: np.ndarray, levels: int) -> np.ndarray:
    """The share of pairs that ``own`` wins, from ranks below ``levels``, with no table of pairs."""
    rows = np.atleast_2d(other)
    places = rows + levels * np.arange(len(rows))[:, None]
    counts = np.bincount(places.ravel(), minlength=len(rows) * levels).reshape(len(rows), levels)
    beaten = np.take_along_axis(counts.cumsum(1) - counts / 2, np.atleast_2d(own), 1)
    return (beaten.mean(1) / rows.shape[1]).reshape(own.shape[:-1])


def probability_of_improvement(own: Strata, other: Strata) -> Estimate:
    """The probability that a run beats one of ``other`` on a random task. A tie counts half."""
    ranked, levels = [], []
    for pair in zip(own, other, strict=True):
        values, ranks = np.unique(np.concatenate(pair), return_inverse=True)
        ranked += np.split(ranks, [len(pair[0])])
        levels.append(len(values))

    def mean_wins(*drawn: np.ndarray) -> np.ndarray:
        return np.mean(list(map(_wins, drawn[::2], drawn[1::2], levels)), axis=0)

    return bootstrap(mean_wins, ranked)


def performance_profile(strata: Strata, bars: np.ndarray) -> np.ndarray:
    """For each bar, the share of runs that score above it, as a mean over the tasks."""
    return np.mean([(scores[:, None] > bars).mean(0) for scores in strata], axis=0)


def curve_interval(curves: np.ndarray) -> np.ndarray:
    """The mean of (runs, points) curves and its bootstrap interval, as three rows."""
    count = len(curves)
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), 1000) / count
    return np.vstack([curves.mean(0), np.percentile(weights @ curves, [2.5, 97.5], axis=0)])


def steps_to_threshold(steps: np.ndarray, curves: np.ndarray, bar: float) -> np.ndarray:
    """When each run first reached ``bar``, or infinity."""
    reached = curves >= bar
    return np.where(reached.any(1), steps[reached.argmax(1)], np.inf)


def median_time(times: np.ndarray, last: float) -> float | None:
    """The Kaplan-Meier median, with infinite times censored at ``last``. None if it lies beyond."""
    late = np.isinf(times)
    survival = scipy.stats.ecdf(
        scipy.stats.CensoredData(times[~late], right=np.full(late.sum(), last))
    ).sf
    halved = survival.quantiles[survival.probabilities <= 0.5 + 1e-12]
    return float(halved[0]) if len(halved) else None


def hacking_score(shaped: np.ndarray, task: np.ndarray, task_range: float) -> np.ndarray:
    """How much more of its range each run gained in shaped return than in score, from 0 to 1.

    The shaped range is that of these curves, but at least ``task_range``, so that the noise of a
    flat curve is no gain.
    """
    gained = (shaped[:, -1] - shaped[:, 0]) / max(np.ptp(shaped), task_range)
    return np.clip(gained - (task[:, -1] - task[:, 0]), 0, 1)
