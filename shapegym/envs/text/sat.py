"""Satisfy a formula that has a planted solution."""

from typing import Any, ClassVar

import numpy as np
from numpy import ndarray

from shapegym._util.compiling import compiled
from shapegym._util.validation import one_of, whole_between
from shapegym.envs.text.game import Game
from shapegym.envs.text.turns import FIRST_EVENT, PENDING, WON
from shapegym.signals import Signal

_MOST_VARIABLES, _MOST_CLAUSES, _UNSET = 32, 140, -1
_GAINED, _UNCHANGED, _SLIPPED = range(FIRST_EVENT, FIRST_EVENT + 3)
# Literal and action 2v + b both mean "variable v has the value b".


@compiled(inline="always")
def _true_literals(s: Any, clause: int) -> int:
    count = 0
    for place in range(3):
        count += s.value[s.literal[clause, place] >> 1] == s.literal[clause, place] & 1
    return count


@compiled()
def _unsatisfied(s: Any) -> int:
    count = 0
    for clause in range(s.clauses):
        count += _true_literals(s, clause) == 0
    return count


@compiled()
def _play(states: ndarray, actions: ndarray, events: ndarray) -> None:
    for row in range(len(states)):
        if events[row] == PENDING:
            s = states[row, 0]
            before = _unsatisfied(s)
            s.last = actions[row] >> 1
            s.value[s.last] = actions[row] & 1
            after = _unsatisfied(s)
            events[row] = _UNCHANGED + np.sign(after - before) if after else WON


@compiled()
def _look(
    states: ndarray, features: ndarray, context: ndarray, mask: ndarray, out: ndarray
) -> None:
    for row in range(len(states)):
        s, open_clauses, unset, right = states[row, 0], 0, 0, 0
        for clause in range(s.clauses):
            true = _true_literals(s, clause)
            open_clauses += true == 0
            for place in range(3):
                literal = s.literal[clause, place]
                if true == 0:
                    features[row, literal, 0] += 1  # it would satisfy this clause
                    features[row, literal ^ 1, 2] += 1  # it would remove a way to satisfy this one
                elif true == 1 and s.value[literal >> 1] == literal & 1:
                    features[row, literal ^ 1, 1] += 1  # it would break this one
        for action in range(2 * s.variables):
            value = s.value[action >> 1]
            for count in range(3):
                features[row, action, count] /= features[row, action, count] + 2
            features[row, action, 3], features[row, action, 4] = (
                value == _UNSET,
                action >> 1 == s.last,
            )
            mask[row, action] = value != action & 1
        for variable in range(s.variables):
            unset += s.value[variable] == _UNSET
            right += s.value[variable] == s.planted[variable]
        context[row, 0], context[row, 1] = open_clauses / (open_clauses + 3), unset / s.variables
        out[0, row], out[1, row] = open_clauses, open_clauses / s.clauses
        out[2, row], out[3, row] = unset, s.variables - right


class Sat(Game):
    """Set and reset variables until every clause of three literals holds."""

    STATE = np.dtype(
        [(name, "i2") for name in ("variables", "clauses", "last")]
        + [(name, "i2", (_MOST_VARIABLES,)) for name in ("value", "planted")]
        + [("literal", "i2", (_MOST_CLAUSES, 3))]
    )
    SIGNALS = (
        Signal("unsatisfied", "Clauses that do not hold yet.", "int", 0, _MOST_CLAUSES, scale=10),
        Signal(
            "share_unsatisfied", "The same as a share of all clauses.", "float", 0, 1, scale=0.2
        ),
        Signal("unset", "Variables with no value yet.", "int", 0, _MOST_VARIABLES, scale=10),
        Signal("dist_to_planted", "Variables unlike the planted solution.", "int", 0, 32, scale=10),
    )
    CAPTIONS = (
        "satisfied the formula",
        "gave up",
        "satisfied more clauses",
        "left as many clauses satisfied",
        "broke more clauses than you satisfied",
    )
    play, look = staticmethod(_play), staticmethod(_look)
    presets = ("text/sat",)
    DIFFICULTIES: ClassVar = {
        "tiny": {"variables": 3, "clauses": 4, "max_steps": 4, "has_few_variants": True},
        "easy": {"variables": 8, "clauses": 28},
        "medium": {"variables": 14, "clauses": 56},
        "hard": {"variables": 24, "clauses": 102},
        "expert": {"variables": 32, "clauses": 140, "max_steps": 48},
    }

    @classmethod
    def from_settings(cls, rows: int, difficulty: str = "medium", **settings: Any) -> Game:
        """Other ``variables`` keep the difficulty's ratio of clauses to variables."""
        given = {name: value for name, value in settings.items() if value is not None}
        if "variables" in given and "clauses" not in given:
            graded = cls.DIFFICULTIES[one_of("difficulty", difficulty, cls.DIFFICULTIES)]
            size = whole_between("variables", given["variables"], 3, _MOST_VARIABLES)
            given["clauses"] = graded["clauses"] * size // graded["variables"]
        return super().from_settings(rows, difficulty, **given)

    def __init__(
        self, rows: int, variables: int = 14, clauses: int = 56, max_steps: int | None = None
    ) -> None:
        self._variables = size = whole_between("variables", variables, 3, _MOST_VARIABLES)
        self._clauses = whole_between("clauses", clauses, 1, _MOST_CLAUSES)
        super().__init__(rows, 2 * size, 5, 2, 4 * size if max_steps is None else max_steps)
        self.level_key = ("Sat", size, self._clauses)

    def deal(self, state: Any, rng: np.random.Generator) -> None:
        size, count = self._variables, self._clauses
        planted = rng.integers(2, size=size)
        chosen = rng.random((count, size)).argsort(1)[:, :3]
        agrees = rng.integers(1, 8, (count, 1)) >> np.arange(3) & 1  # with at least one literal
        state["literal"][:count] = 2 * chosen + (planted[chosen] == agrees)
        state["variables"], state["clauses"], state["last"] = size, count, _UNSET
        state["value"], state["planted"][:size] = _UNSET, planted

    def solve(self, state: Any) -> int:
        variable = (state["value"] != state["planted"]).argmax()
        return 2 * variable + state["planted"][variable]

    def commands(self, state: Any) -> list[str]:
        return [
            f"set x{v + 1} {word}" for v in range(self._variables) for word in ("false", "true")
        ]

    def describe(self, state: Any) -> str:
        values = state["value"][: self._variables]
        shown = " ".join(f"x{v + 1}={'FT?'[value]}" for v, value in enumerate(values))
        holding: dict[bool, list[str]] = {False: [], True: []}
        for clause in state["literal"][: self._clauses].tolist():
            text = " ".join(
                f"{'' if literal & 1 else '-'}x{(literal >> 1) + 1}" for literal in clause
            )
            holding[any(values[literal >> 1] == literal & 1 for literal in clause)].append(
                f"({text})"
            )
        last = "" if state["last"] == _UNSET else f" Last set: x{state['last'] + 1}."
        return (
            "Make a literal true in every clause (-x: x is false). 'set x1 true' or 'false'.\n"
            f"{shown}.{last}\nUnsatisfied: {' '.join(holding[False])}\n"
            f"Satisfied: {' '.join(holding[True])}"
        )
