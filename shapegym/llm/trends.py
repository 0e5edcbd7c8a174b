"""Which quantities change on the way to success, in words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapegym.signals import Signal

DONE, MOST_STAGES = "done", 4
_MOST_OF, _LASTING, _SAME_TIME = 0.75, 0.6, 0.05
_TRENDS_A_STAGE, _NEARLY_AS_STRONG = 2, 0.25


class StageEnd(NamedTuple):
    """That a quantity is 0, or that it is not."""

    text: str
    column: int
    is_zero: bool

    def holds(self, rows: np.ndarray) -> np.ndarray:
        """In each row."""
        return (rows[:, self.column] == 0) == self.is_zero


class Trend(NamedTuple):
    """How a quantity moved over a stage. A strength of 2 is a steady move to its extreme."""

    strength: float
    name: str
    start: float
    end: float

    def __str__(self) -> str:
        way = "rose" if self.end > self.start else "fell"
        return f"{self.name} {way} from {self.start:.2g} to {self.end:.2g}"

    def aim(self, is_wanted: bool = True) -> str:
        """In the words of a reply, which a small model gets right far more often."""
        return f"{'raise' if (self.end > self.start) == is_wanted else 'lower'} {self.name}"


def conditions_of(signals: Sequence[Signal]) -> list[StageEnd]:
    """What may end a stage: a flag, its opposite, or a count that has reached 0."""
    flags = [(n, s.name) for n, s in enumerate(signals) if s.type == "bool"]
    counts = [(n, s.name) for n, s in enumerate(signals) if s.type == "int" and s.low == 0]
    return [
        *(StageEnd(name, n, False) for n, name in flags),
        *(StageEnd(f"not {name}", n, True) for n, name in flags),
        *(StageEnd(f"{name} == 0", n, True) for n, name in counts),
    ]


def without_cycles(rows: np.ndarray) -> np.ndarray:
    """An episode less its returns to an earlier state, such as dropping a key and taking it again.

    >>> without_cycles(np.array([[3], [2], [3], [2], [1]])).ravel().tolist()
    [3, 2, 1]
    """
    last_at, kept, at = {row.tobytes(): n for n, row in enumerate(rows)}, [], 0
    while at < len(rows):
        kept.append(at)
        at = last_at[rows[at].tobytes()] + 1
    return rows[kept]


def _milestones(signals: Sequence[Signal], won: Sequence[np.ndarray]) -> list[StageEnd]:
    """The conditions that come true before most successes and then last, in their order."""
    found: list[tuple[float, StageEnd]] = []
    for condition in conditions_of(signals):
        times = []
        for holds in (condition.holds(rows) for rows in won):
            first = int(holds.argmax())
            if 0 < first < len(holds) - 1 and holds[first:].mean() >= _LASTING:
                times.append(first / len(holds))
        if len(times) >= _MOST_OF * len(won):
            time = float(np.mean(times))
            if all(abs(time - other) > _SAME_TIME for other, _ in found):
                found.append((time, condition))
    return [condition for _, condition in sorted(found[: MOST_STAGES - 1])]


def trends(
    signals: Sequence[Signal], stretches: Sequence[np.ndarray], seen: np.ndarray
) -> list[Trend]:
    """The quantities that move one way in most stretches, the strongest first."""
    found = []
    has_amounts = any(signal.type != "bool" for signal in signals)
    for n, signal in enumerate(signals):
        series = [one[:, n] for one in stretches if len(one) > 2 and np.isfinite(one[:, n]).all()]
        if not series or (signal.type == "bool" and has_amounts):
            continue
        starts, ends = np.array([(one[0], one[-1]) for one in series]).T
        way = np.sign((ends - starts).sum())
        if not way or np.mean(np.sign(ends - starts) == way) < _MOST_OF:
            continue
        steadiness = [
            np.corrcoef(one, range(len(one)))[0, 1] if np.ptp(one) else 0 for one in series
        ]
        extremeness = np.mean(way * ends[:, None] >= way * seen[:, n])
        strength = float(way * np.mean(steadiness) + extremeness)
        found.append(Trend(strength, signal.name, starts.mean(), ends.mean()))
    return sorted(found, key=lambda one: -round(one.strength, 9))


def _strongest(found: list[Trend]) -> list[Trend]:
    leading = found[:_TRENDS_A_STAGE]
    return [one for one in leading if one.strength >= found[0].strength - _NEARLY_AS_STRONG]


def way_to_success(signals: Sequence[Signal], won: Sequence[np.ndarray], seen: np.ndarray) -> str:
    """A line for each stage of the successful episodes."""
    lines, changes, starts = list[str](), list[str](), [0] * len(won)
    for milestone in [*_milestones(signals, won), None]:
        ends = [
            start + int(milestone.holds(rows[start:]).argmax()) if milestone else len(rows) - 1
            for rows, start in zip(won, starts, strict=True)
        ]
        stretches = [rows[a : b + 1] for rows, a, b in zip(won, starts, ends, strict=True)]
        if moved := _strongest(trends(signals, stretches, seen)):
            until = milestone.text if milestone else DONE
            aims = " or ".join(one.aim() for one in moved)
            lines.append(f"Stage {len(lines) + 1}: {aims}, until {until}")
            changes += map(str, moved)
            starts = ends
    seen_to_change = f"In successful episodes, {', '.join(changes)}. They went:"
    return "\n".join([seen_to_change, *lines]) if lines else ""


def way_to_failure(signals: Sequence[Signal], lost: Sequence[np.ndarray], seen: np.ndarray) -> str:
    """A line on the episodes that terminated in failure."""
    if not (moved := _strongest(trends(signals, lost, seen))):
        return ""
    aims = " or ".join(one.aim(is_wanted=False) for one in moved)
    changes = ", ".join(map(str, moved))
    return f"Before failures, {changes}. To avoid them:\nStage 1: {aims}, until {DONE}"
