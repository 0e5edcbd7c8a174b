"""What the text games share."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from shapegym._util.masks import Mask
from shapegym._util.validation import one_of, positive_int
from shapegym.envs.core import Core, Outcome
from shapegym.envs.text.page import draw_page
from shapegym.envs.text.turns import BEGAN, INVALID, LOST, PENDING, WON, screen, settle
from shapegym.signals import Signal

_INVALID = Signal.flag("invalid", "The last command was not available, and only cost a turn.")


class Game(Core):
    """A game in its numeric view. A state is one record of int16 fields.

    The observation holds ``actions`` (a row of features for each action), ``context`` and
    ``action_mask``. All three are functions of the text that :meth:`describe` gives.

    A subclass supplies two compiled loops. ``play(states, actions, events)`` steps the rows whose
    event is ``PENDING`` and sets it, and ``look(states, features, context, mask, signals)`` fills
    zeroed arrays.
    """

    STATE: ClassVar[np.dtype]
    SIGNALS: ClassVar[tuple[Signal, ...]]
    CAPTIONS: ClassVar[tuple[str, ...]]  # for WON, LOST and the game's own events
    # The settings of each difficulty. Those of `medium` are the defaults of the class.
    DIFFICULTIES: ClassVar[dict[str, dict[str, Any]]]
    has_few_variants = False  # so that levels which differ only in unseen fields are common
    play: Any
    look: Any
    exported = ("action_masks",)
    render_fps = 1

    def __init__(
        self, rows: int, actions: int, features: int, context: int, max_steps: int
    ) -> None:
        self.rows, self.max_steps = rows, positive_int("max_steps", max_steps)
        self.signals = (*self.SIGNALS, _INVALID)
        self.action_space = spaces.Discrete(actions)
        self.observation_space = spaces.Dict(
            actions=spaces.Box(0, 1, (actions, features), np.float32),
            context=spaces.Box(0, 1, (context,), np.float32),
            action_mask=spaces.MultiBinary(actions),
        )
        self._shapes = (rows, actions, features), (rows, context), (rows, actions)
        self._numbers = np.zeros((rows, self.STATE.itemsize // 2), np.int16)
        self._steps, self._events = np.zeros((2, rows), np.int64)
        self._allowed = np.zeros((rows, actions), np.int8)
        self._stale = True
        self._captions = np.array(["began", "did nothing", *self.CAPTIONS], object)

    @classmethod
    def from_settings(cls, rows: int, difficulty: str = "medium", **settings: Any) -> "Game":
        """The game at a difficulty, whose settings those given replace."""
        graded = cls.DIFFICULTIES[one_of("difficulty", difficulty, cls.DIFFICULTIES)]
        own = graded | settings
        is_small = own.pop("has_few_variants", False)
        game = cls(rows, **own)
        game.has_few_variants, game.level_key = is_small, (game.level_key, is_small)
        return game

    @abstractmethod
    def deal(self, state: Any, rng: np.random.Generator) -> None:
        """Fill a zeroed record with a new level that can be won."""

    @abstractmethod
    def commands(self, state: Any) -> Sequence[str]:
        """The command of each action."""

    @abstractmethod
    def describe(self, state: Any) -> str:
        """Everything that the player may know."""

    @abstractmethod
    def solve(self, state: Any) -> int:
        """The scripted solver's action."""

    def state(self, row: int) -> Any:
        """The record of one environment."""
        return self._numbers[row].view(self.STATE)[0]

    def generate(self, rng: np.random.Generator) -> np.ndarray:
        level = np.zeros(1, self.STATE)
        self.deal(level[0], rng)
        return level.view(np.int16)

    def identity(self, level: np.ndarray) -> bytes:
        if not self.has_few_variants:
            return level.tobytes()
        if not self.secret:
            return self.describe(level.view(self.STATE)[0]).encode()
        states, events = level[None].copy().view(self.STATE), np.array([PENDING])
        seen = []
        while events[0] not in (WON, LOST):
            seen.append(self.describe(state := states[0, 0]))
            events[0] = PENDING
            self.play(states, np.array([self.solve(state)]), events)
        return "\n".join(seen).encode()

    def load(self, rows: np.ndarray, states: np.ndarray) -> None:
        self._numbers[rows], self._steps[rows], self._events[rows] = states, 0, BEGAN
        self._stale = True

    def snapshot(self) -> np.ndarray:
        return self._numbers.copy()

    def advance(self, actions: np.ndarray, active: Mask) -> Outcome:
        """An action that is masked out, or negative, costs a turn and does nothing."""
        if self._stale:
            self.observe()
        reward, flags = np.zeros(self.rows), np.zeros((3, self.rows), np.bool_)
        screen(actions, active, self._allowed, self._events)
        self.play(self._numbers.view(self.STATE), actions, self._events)
        settle(active, self._events, self._steps, self.max_steps, reward, flags)
        self._stale = True
        return reward, flags[0], flags[1], flags[2]

    def observe(self) -> tuple[Any, np.ndarray]:
        features, context = (
            np.zeros(self._shapes[0], np.float32),
            np.zeros(self._shapes[1], np.float32),
        )
        mask, values = np.zeros(self._shapes[2], np.int8), np.zeros((len(self.signals), self.rows))
        self.look(self._numbers.view(self.STATE), features, context, mask, values)
        values[-1] = self._events == INVALID
        self._allowed, self._stale = mask.copy(), False
        return {"actions": features, "context": context, "action_mask": mask}, values

    def captions(self) -> np.ndarray:
        return self._captions.take(self._events)

    def action_masks(self) -> Mask:
        """Which actions are available in each environment, as sb3-contrib's MaskablePPO asks."""
        if self._stale:
            self.observe()
        return self._allowed != 0

    def text(self, row: int) -> str:
        """What has just happened, and then the situation."""
        caption = "" if self._events[row] == BEGAN else f"You {self.captions()[row]}.\n\n"
        return caption + self.describe(self.state(row))

    def render(self, row: int) -> np.ndarray:
        return draw_page(self.text(row))

    def solver_action(self, row: int) -> int:
        return int(self.solve(self.state(row)))

    def metadata(self) -> dict[str, Any]:
        return {**super().metadata(), "render_modes": ["ansi", "human", "rgb_array"]}


def listed(names: Any) -> str:
    """Names joined by commas, or the word for none."""
    return ", ".join(names) or "nothing"
