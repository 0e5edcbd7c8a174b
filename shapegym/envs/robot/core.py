"""What the goal-conditioned MuJoCo tasks share."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from shapegym._util.masks import Mask
from shapegym._util.validation import positive_int
from shapegym.envs.core import Core, Outcome
from shapegym.envs.robot.camera import photograph
from shapegym.envs.robot.physics import Physics


class RobotCore(Core):
    """A state is MuJoCo's positions and velocities, and then the goal.

    Coming within ``tolerance`` of the goal gives 1 and ends the episode. Signals are functions of
    the observation alone, so they can be worked out again for any other goal.
    """

    exported = ("compute_reward", "compute_terminated", "signals_of")
    render_fps = 20

    def __init__(
        self,
        rows: int,
        xml: str,
        substeps: int,
        bounds: tuple[np.ndarray, np.ndarray],
        tolerance: float,
        max_steps: int,
        threads: int | None,
    ) -> None:
        """``bounds`` holds the (low, high) rows of the observation and of a goal."""
        self.rows, self.max_steps = rows, positive_int("max_steps", max_steps)
        self.physics = Physics(xml, substeps, threads, rows)
        self.tolerance, self._xml = tolerance, xml
        seen, goal = (limits.astype(np.float32) for limits in bounds)
        self._bounds = {"observation": seen, "achieved_goal": goal, "desired_goal": goal}
        self.observation_space = spaces.Dict({k: spaces.Box(*v) for k, v in self._bounds.items()})
        self._states = np.zeros((rows, self.physics.size + goal.shape[1]))
        self._steps = np.zeros(rows, np.int64)
        self._seen: dict[str, np.ndarray] | None = None

    @abstractmethod
    def controls(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """What the actuators are told."""

    @abstractmethod
    def sense(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The observation and the achieved goal."""

    @abstractmethod
    def signals_of(self, obs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The signals of a batch of observations."""

    def compute_terminated(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any:
        """Whether each achieved goal is close enough. Takes one goal or a batch."""
        gap = np.asarray(achieved_goal, np.float64) - np.asarray(desired_goal, np.float64)
        return np.linalg.norm(gap, axis=-1) < self.tolerance

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any:
        """The task reward for any goal, as hindsight replay needs."""
        return self.compute_terminated(achieved_goal, desired_goal).astype(np.float64)

    def load(self, rows: np.ndarray, states: np.ndarray) -> None:
        self._states[rows], self._steps[rows], self._seen = states, 0, None

    def snapshot(self) -> np.ndarray:
        return self._states.copy()

    def advance(self, actions: np.ndarray, active: Mask) -> Outcome:
        size, rows = self.physics.size, active.nonzero()[0]
        if len(rows):
            states = self._states[rows]
            after = self.physics.step(states[:, :size], self.controls(states, actions[rows]))
            self._states[rows, :size], self._seen = after, None
        self._steps += active
        obs = self._observation()
        arrived = active & self.compute_terminated(obs["achieved_goal"], obs["desired_goal"])
        truncated = active & (self._steps >= self.max_steps)
        return arrived.astype(np.float64), arrived, truncated, arrived.copy()

    def _observation(self) -> dict[str, np.ndarray]:
        if self._seen is None:
            parts = (*self.sense(self._states), self._states[:, self.physics.size :])
            self._seen = {
                key: part.astype(np.float32).clip(*limits)
                for (key, limits), part in zip(self._bounds.items(), parts, strict=True)
            }
        return self._seen

    def observe(self) -> tuple[Any, np.ndarray]:
        obs = {key: part.copy() for key, part in self._observation().items()}
        found = self.signals_of(obs)
        return obs, np.array([found[signal.name] for signal in self.signals], np.float64)

    def render(self, row: int) -> np.ndarray:
        state = self._states[row]
        return photograph(self._xml, state[: self.physics.model.nq], state[self.physics.size :])
