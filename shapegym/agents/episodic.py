"""Count the steps of a learner that plays whole episodes."""

import math

from shapegym.agents.learner import Learner, TrainingHooks


class EpisodicSteps:
    """Episodes vary in length, so a score is filed under the mark that its update passed.

    Every seed's curve then has the same points.
    """

    def __init__(self, learner: Learner, steps: int, hooks: TrainingHooks) -> None:
        self._learner, self._hooks = learner, hooks
        self.taken, self._goal = learner.steps, learner.steps + steps
        total, points = learner.settings["steps"], learner.settings["eval_points"]
        self._marks = [math.ceil(total * point / points) for point in range(1, points)]
        hooks.between_updates()

    @property
    def is_done(self) -> bool:
        """Whether the steps that were asked for have been taken."""
        return self.taken >= self._goal

    def add(self, steps: int) -> None:
        """Count an update's steps, and have the policy scored where a score is due."""
        self.taken += steps
        self._hooks.logger.dump(min(self.taken, self._goal))
        self._hooks.progress(min(self.taken, self._goal))
        for mark in self._marks:
            if self._learner.steps < mark <= min(self.taken, self._goal - 1):
                self._learner.steps = mark
                self._hooks.between_updates()
        if self.is_done:
            self._learner.steps = self._goal
