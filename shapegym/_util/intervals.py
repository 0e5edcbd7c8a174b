"""The interval of a difference between two small samples."""

from collections.abc import Sequence

import numpy as np
import scipy  # loads scipy.stats, which takes a second, on first use


def difference_interval(own: Sequence[float], other: Sequence[float]) -> tuple[float, float, float]:
    """The difference of the means, and the ends of Welch's 95% interval for it."""
    gain, sizes = float(np.mean(own) - np.mean(other)), np.array([len(own), len(other)])
    variances = np.array([np.var(own, ddof=1), np.var(other, ddof=1)]) / sizes
    if variances.sum() < 1e-30:
        return gain, gain, gain
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    half = float(scipy.stats.t.ppf(0.975, freedom) * np.sqrt(variances.sum()))
    return gain, gain - half, gain + half
