"""The success rate that a schedule may follow."""

import warnings

import numpy as np

from shapegym.reward_specs.batch import Batch
from shapegym.reward_specs.binder import Context

EPISODES = 100


class RecentSuccess:
    """A moving mean over about ``EPISODES`` episodes, which starts at 0."""

    def __init__(self, context: Context) -> None:
        self._context, self._silent = context, 0.0

    def add(self, batch: Batch) -> None:
        """Count the episodes that this step ends. One that does not report success has failed."""
        ended = batch.terminated | batch.truncated
        if not ended.any():
            return
        said = [batch["info", key] for key in ("is_success", "success", "is_absent")]
        first, second, absent = (np.broadcast_to(one, batch.size) for one in said)
        flags = np.where(np.isnan(first), second, first)[ended & (absent != 1)]
        if not len(flags):
            return
        kept, rate = (1 - 1 / EPISODES) ** len(flags), float(np.mean(flags > 0))
        self._context.success_rate = kept * self._context.success_rate + (1 - kept) * rate
        self._silent = self._silent + len(flags) if np.isnan(flags).all() else -np.inf
        if self._silent >= EPISODES:
            self._silent = -np.inf
            warnings.warn(
                f"a schedule follows success, but none of {EPISODES} episodes reported it in "
                "info['is_success']; give a success condition, or wrap the environment in "
                "ReportSuccess",
                stacklevel=1,
            )
