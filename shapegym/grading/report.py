"""The outcome of grading."""

import textwrap
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

_WIDTH, _INDENT = 100, " " * 19


@dataclass(frozen=True)
class Finding:
    """What a check saw. It passes unless there is a ``failure``."""

    reason: str
    failure: str | None = None
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Check:
    """One check. ``failure`` names the way in which it failed, and ``details`` is plain data."""

    name: str
    status: Literal["passed", "failed", "skipped"]
    reason: str
    failure: str | None = None
    hint: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    weight: float = 0.0  # the points that passing it earns

    @property
    def score(self) -> float:
        """The points that it earned."""
        return self.weight if self.status == "passed" else 0.0

    def __str__(self) -> str:
        label = f"{self.status.upper() if self.failure else self.status:<9}{self.name:<10}"
        paragraphs = [(label, self.reason)]
        if self.hint:
            paragraphs.append((_INDENT, f"Hint: {self.hint}"))
        return "\n".join(
            textwrap.fill(text, _WIDTH, initial_indent=first, subsequent_indent=_INDENT)
            for first, text in paragraphs
        )


@dataclass(frozen=True)
class Grade:
    """The checks of one spec, in the order in which they ran."""

    exercise: str
    checks: list[Check]

    @property
    def passed(self) -> bool:
        """Whether every check passed."""
        return all(check.status == "passed" for check in self.checks)

    @property
    def failure(self) -> str | None:
        """The way in which the spec failed, if it did."""
        return next((check.failure for check in self.checks if check.failure), None)

    @property
    def reason(self) -> str:
        """That of the check that failed, or else of the last."""
        return next((check for check in self.checks if check.failure), self.checks[-1]).reason

    @property
    def score(self) -> float:
        """The points of the checks that passed."""
        return sum(check.score for check in self.checks)

    @property
    def max_score(self) -> float:
        """The points of all the checks."""
        return sum(check.weight for check in self.checks)

    def without_details(self) -> "Grade":
        """The same with no audit report and no runs, whose seeds may be private."""
        return replace(self, checks=[replace(check, details={}) for check in self.checks])

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        totals = {"passed": self.passed, "score": self.score, "max_score": self.max_score}
        return totals | asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Grade":
        """The reverse of :meth:`to_dict`."""
        return cls(data["exercise"], [Check(**check) for check in data["checks"]])

    def to_gradescope(self) -> dict[str, Any]:
        """The content of the ``results.json`` of a Gradescope autograder."""
        tests = [
            {
                "name": check.name,
                "score": check.score,
                "max_score": check.weight,
                "status": "passed" if check.status == "passed" else "failed",
                "output": check.reason + (f"\nHint: {check.hint}" if check.hint else ""),
                "output_format": "text",
            }
            for check in self.checks
        ]
        told = {"output": self.reason, "output_format": "text"}
        return {"score": self.score, **told, "stdout_visibility": "hidden", "tests": tests}

    def __str__(self) -> str:
        verdict = "PASSED" if self.passed else "NOT PASSED"
        points = f"{self.score:g} of {self.max_score:g} points"
        return "\n".join([f"{verdict}: {self.exercise}, {points}", "", *map(str, self.checks)])
