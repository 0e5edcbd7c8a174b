"""The contract of a batched core, from which a task's single and vector forms are made."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from shapegym._util.masks import Mask
from shapegym.signals import Signal

# Task reward, terminated, truncated and success, one entry for each environment.
Outcome = tuple[NDArray[np.float64], Mask, Mask, Mask]
# The same for one environment, and then its observation, signals and caption.
OneStep = tuple[float, bool, bool, bool, Any, Any, str | None]
_ACTIVE = np.ones(1, np.bool_)


def row_of(obs: Any, row: int) -> Any:
    """One environment's part of a batched observation."""
    return {key: value[row] for key, value in obs.items()} if type(obs) is dict else obs[row]


class Core(ABC):
    """Many copies of one task. A state is a flat array; a level is the state an episode starts in.

    Each copy is an environment, and ``row`` is its index in the batch. Every array that a core
    returns is new, and the core never touches it again.
    """

    rows: int
    observation_space: gym.Space
    action_space: gym.Space
    signals: tuple[Signal, ...]
    presets: tuple[str, ...]  # folders of presets, the most specific first
    max_steps: int
    level_key: Hashable  # equal for cores that generate the same levels
    few_levels = False  # too few distinct levels to set any aside for evaluation
    render_fps = 10
    info_flags: tuple[str, ...] = ()  # signals that are also keys of info
    not_enumerable: str | None = None  # why a state and an action do not decide the next step
    secret: str | None = None  # what a player is not told, and must spend steps to find out
    true_reward: np.ndarray | None = None  # the last step's hidden objective, if there is one
    exported: tuple[str, ...] = ()  # methods that the Gymnasium forms offer as their own
    settings: dict[str, Any]  # the arguments it was built with, apart from the number of copies

    @classmethod
    def from_settings(cls, rows: int, **settings: Any) -> "Core":
        """A core with the settings that ``gymnasium.make`` was given."""
        return cls(rows, **settings)  # type: ignore[call-arg]

    @abstractmethod
    def generate(self, rng: np.random.Generator) -> np.ndarray:
        """A new level."""

    @abstractmethod
    def load(self, rows: np.ndarray, states: np.ndarray) -> None:
        """Put the environments ``rows`` in ``states``, with no steps taken."""

    @abstractmethod
    def snapshot(self) -> np.ndarray:
        """The state of every environment."""

    @abstractmethod
    def advance(self, actions: np.ndarray, active: Mask) -> Outcome:
        """Step the active environments. The others stay as they are and report zeros."""

    @abstractmethod
    def observe(self) -> tuple[Any, NDArray[np.float64]]:
        """The batched observation, and the signals as a (signals, environments) array."""

    def restart(self, running: Mask, chances: NDArray[np.float64], levels: np.ndarray) -> None:
        """Load one of ``levels`` where not ``running``, each picked by a number from 0 to 1."""
        picks = (chances * len(levels)).astype(np.intp)
        self.load((~running).nonzero()[0], levels.take(picks, 0))

    def step(self, actions: np.ndarray, active: Mask) -> tuple[Outcome, Any, NDArray[np.float64]]:
        """:meth:`advance` and then :meth:`observe`, which a core may do faster as one."""
        return self.advance(actions, active), *self.observe()

    def step_one(self, actions: np.ndarray) -> OneStep:
        """:meth:`step` for a core of one environment, with no batch axis."""
        (reward, terminated, truncated, success), obs, values = self.step(actions, _ACTIVE)
        outcome = reward.item(), terminated.item(), truncated.item(), success.item()
        return *outcome, *self.only_row(obs, values)

    def only_row(self, obs: Any, values: NDArray[np.float64]) -> tuple[Any, Any, str | None]:
        """The observation, signals and caption of a core of one environment."""
        captions = self.captions()
        own = values.ravel().tolist() if values.ndim == 2 else values[:, 0]
        return row_of(obs, 0), own, None if captions is None else captions[0]

    @abstractmethod
    def render(self, row: int) -> NDArray[np.uint8]:
        """A picture of one environment."""

    @abstractmethod
    def solver_action(self, row: int) -> Any:
        """The scripted solver's next action for one environment."""

    def identity(self, level: np.ndarray) -> bytes:
        """Equal for levels that are the same to a player. It decides which are held out."""
        return level.tobytes()

    def captions(self) -> np.ndarray | None:
        """What each environment's last step did, in a few words, where the task can say."""
        return None

    def text(self, row: int) -> str:
        """One environment as text, for a task with the ``ansi`` render mode."""
        raise NotImplementedError

    def places(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray, tuple[int, int]] | None:
        """For a grid: the agent's cell, the rest of each state, and the grid's rows and columns."""
        return None

    def approaches(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """For a grid: ``state`` with the agent put elsewhere, and an action for each such copy.

        Between them these steps enter every cell that can be entered. The likeliest come first.
        """
        return None

    def resized(self, rows: int) -> "Core":
        """A new core of the same task and settings."""
        core = self.from_settings(rows, **self.settings)
        core.settings, core.max_steps = self.settings, self.max_steps
        return core

    def metadata(self) -> dict[str, Any]:
        """The Gymnasium metadata of both forms."""
        return {
            "render_modes": ["human", "rgb_array"],
            "render_fps": self.render_fps,
            "signals": self.signals,
            "presets": self.presets,
        }


class Exporting:
    """Lets a view answer for the methods that its core exports."""

    core: Core
    runs_a_core = True  # Gymnasium's wrappers do not pass this on

    def __getattr__(self, name: str) -> Any:
        if name != "core" and name in self.core.exported:
            return getattr(self.core, name)
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
