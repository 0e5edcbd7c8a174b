"""Find a hidden item by asking about it."""

from typing import Any, ClassVar

import numpy as np
from numpy import ndarray

from shapegym._util.compiling import compiled
from shapegym._util.validation import flag, whole_between
from shapegym.envs.text.game import Game, listed
from shapegym.envs.text.turns import FIRST_EVENT, LOST, PENDING, WON
from shapegym.errors import InputError
from shapegym.signals import Signal

_TRAITS: tuple[str, ...] = (
    "red",
    "round",
    "heavy",
    "soft",
    "shiny",
    "old",
    "loud",
    "warm",
    "hollow",
    "sharp",
)
_TRAITS += ("sweet", "wet", "rare", "tall", "striped")
_MOST_ITEMS, _TRIES = 64, 200
_NARROWED, _LEARNED_NOTHING = range(FIRST_EVENT, FIRST_EVENT + 2)


@compiled(inline="always")
def _fits(s: Any, item: int) -> bool:
    return not (s.traits[item] ^ s.traits[s.truth]) & s.asked


@compiled()
def _count(s: Any, trait: int) -> int:
    """How many items fit the answers and have ``trait``, or any traits if it is -1."""
    count = 0
    for item in range(s.items):
        count += _fits(s, item) and (trait < 0 or (s.traits[item] >> trait) & 1 == 1)
    return count


@compiled()
def _play(states: ndarray, actions: ndarray, events: ndarray) -> None:
    for row in range(len(states)):
        if events[row] == PENDING:
            s, action = states[row, 0], actions[row]
            if action >= s.kinds:
                events[row] = WON if action - s.kinds == s.truth else LOST
                continue
            before = _count(s, -1)
            s.asked |= 1 << action
            s.left -= 1
            events[row] = _NARROWED if _count(s, -1) < before else _LEARNED_NOTHING


@compiled()
def _look(
    states: ndarray, features: ndarray, context: ndarray, mask: ndarray, out: ndarray
) -> None:
    for row in range(len(states)):
        s = states[row, 0]
        fitting = _count(s, -1)
        for trait in range(s.kinds):
            share = _count(s, trait) / fitting
            features[row, trait, 0], features[row, trait, 1] = 1, 2 * min(share, 1 - share)
            features[row, trait, 2], mask[row, trait] = (s.asked >> trait) & 1, s.left > 0
        for item in range(s.items):
            features[row, s.kinds + item, 3], mask[row, s.kinds + item] = _fits(s, item), 1
        context[row, 0], context[row, 1] = 1 / fitting, np.log2(fitting) / np.log2(1.0 * s.items)
        context[row, 2] = min(s.left / 10, 1)
        out[0, row], out[1, row], out[2, row] = np.log2(fitting), 1 / fitting, s.left


class TwentyQuestions(Game):
    """Ask up to ``questions`` yes-or-no questions, then guess once. Halving always suffices."""

    secret = "the item"
    STATE = np.dtype(
        [(name, "i2") for name in ("items", "kinds", "truth", "asked", "left")]
        + [("traits", "i2", (_MOST_ITEMS,))]
    )
    SIGNALS = (
        Signal("belief_entropy", "Bits of doubt among the items that fit.", "float", 0, 6, scale=4),
        Signal("belief_in_truth", "The chance of the hidden item, among those.", "float", 0, 1),
        Signal("questions_left", "How many more questions may be asked.", "int", 0, 20, scale=7),
    )
    CAPTIONS = (
        "guessed right",
        "guessed wrong",
        "asked a question that ruled items out",
        "asked a question that ruled nothing out",
    )
    play, look = staticmethod(_play), staticmethod(_look)
    presets = ("text/twenty_questions",)
    DIFFICULTIES: ClassVar = {
        "tiny": {"items": 4, "traits": 3, "questions": 2, "max_steps": 4, "has_few_variants": True},
        "easy": {"items": 8, "traits": 6, "questions": 4, "max_steps": 10},
        "medium": {},
        "hard": {"items": 32, "traits": 15, "questions": 6, "notes": False},
    }

    def __init__(
        self,
        rows: int,
        items: int = 24,
        traits: int = 12,
        questions: int = 6,
        max_steps: int = 25,
        notes: bool = True,
    ) -> None:
        self._has_notes = flag("notes", notes)
        self._items = whole_between("items", items, 2, _MOST_ITEMS)
        self._traits = whole_between("traits", traits, 1, len(_TRAITS))
        self._questions = whole_between("questions", questions, 1, 20)
        if items > 2 ** min(traits, questions):
            raise InputError(
                f"{min(traits, questions)} traits or questions cannot tell {items} items apart"
            )
        super().__init__(rows, traits + items, 4, 3, max_steps)
        self.level_key = ("TwentyQuestions", items, traits, questions)

    def deal(self, state: Any, rng: np.random.Generator) -> None:
        state["items"], state["kinds"] = self._items, self._traits
        bits = 1 << np.arange(self._traits)
        for attempt in range(_TRIES + 1):
            common = rng.uniform(0.1, 0.6, self._traits)
            traits = (rng.random((self._items, self._traits)) < common) @ bits
            if attempt == _TRIES:  # tight settings: number the items, which halving always solves
                traits = rng.permutation(self._items)
            state["traits"][: self._items], state["truth"] = traits, rng.integers(self._items)
            state["asked"], state["left"] = 0, self._questions
            trial = state.copy()
            for _ in range(self._questions):
                trial["asked"] |= 1 << self._best_question(trial)
            if _count(trial, -1) == 1:
                return

    def _best_question(self, state: Any) -> int:
        fitting = _count(state, -1)
        return min(range(self._traits), key=lambda trait: abs(2 * _count(state, trait) - fitting))

    def solve(self, state: Any) -> int:
        if state["left"] and _count(state, -1) > 1:
            return self._best_question(state)
        return self._traits + self._fitting(state)[0]

    def _fitting(self, state: Any) -> list[int]:
        differences = state["traits"][: self._items] ^ state["traits"][state["truth"]]
        return np.flatnonzero(differences & state["asked"] == 0).tolist()

    def commands(self, state: Any) -> list[str]:
        asks = [f"ask {trait}" for trait in _TRAITS[: self._traits]]
        return asks + [f"guess {item + 1}" for item in range(self._items)]

    def describe(self, state: Any) -> str:
        def among(bits: int) -> str:
            return listed(name for bit, name in enumerate(_TRAITS) if bits >> bit & 1)

        truth, asked = state["traits"][state["truth"]], state["asked"]
        shown = self._fitting(state) if self._has_notes else range(self._items)
        return "\n".join(
            [
                f"One of {self._items} items is hidden. 'ask TRAIT', or 'guess NUMBER' once.",
                f"Traits: {among(2**self._traits - 1)}.",
                f"Questions left: {state['left']}. Yes to: {among(asked & truth)}. "
                f"No to: {among(asked & ~truth)}.",
                "Items that still fit:" if self._has_notes else "All the items:",
                *(f"  {item + 1}: {among(state['traits'][item])}" for item in shown),
            ]
        )
