"""What a design leaves: its candidates, and the best of them as a commented spec."""

import json
import re
import textwrap
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from shapegym._util.intervals import difference_interval
from shapegym.reward_specs import RewardSpec
from shapegym.signals import Signal

LEAST_GAIN = 0.02
_OPTIONAL = ("is_success", "change", "confirmation", "sparse_spec")


@dataclass(frozen=True)
class Score:
    """Held-out success, or the task return where success is not reported."""

    steps: int
    mean: float  # over the whole curve, so that learning sooner ranks higher
    final: float
    is_success: bool | None = None  # None where a record does not say

    def __str__(self) -> str:
        return f"{self.final:.3g} after {self.steps:,} steps, {self.mean:.3g} over training"


@dataclass(frozen=True)
class Confirmation:
    """Mean scores over training on fresh seeds, and the gain with Welch's 95% interval."""

    seeds: list[int]
    best: list[float]
    sparse: list[float]
    gain: float
    low: float
    high: float

    @classmethod
    def of(cls, seeds: list[int], best: list[float], sparse: list[float]) -> "Confirmation":
        """From each seed's score."""
        return cls(seeds, best, sparse, *difference_interval(best, sparse))

    @property
    def is_gain(self) -> bool:
        """Whether the whole interval lies above 0, and the gain is large enough to matter."""
        return self.low > 0 and self.gain > LEAST_GAIN

    def __str__(self) -> str:
        return (
            f"{fmean(self.best):.3g} over training against {fmean(self.sparse):.3g} for the sparse "
            f"reward, on {len(self.seeds)} fresh seeds: {self.gain:+.2f} (95% interval "
            f"{self.low:+.2f} to {self.high:+.2f})"
        )


@dataclass
class Candidate:
    """One reply, or a variant of one, and what became of it."""

    name: str
    reply: str
    status: str = "passed"  # failed, invalid, exploitable, duplicate, dropped or trained
    reason: str = ""
    spec: dict[str, Any] | None = None
    verdict: str | None = None
    score: Score | None = None
    change: str | None = None  # how a variant or a repair differs from what it came from


@dataclass
class Design:
    """The outcome of :func:`design`. ``best`` is None if no candidate came through training."""

    folder: Path
    sparse: Score
    best: Candidate | None = None
    candidates: list[Candidate] = field(default_factory=list)
    rounds: list[str] = field(default_factory=list)  # what each achieved, in words
    beats_sparse: bool = False  # by the confirmation
    confirmation: Confirmation | None = None
    sparse_spec: dict[str, Any] | None = None  # if success replaced an exploitable task reward

    @property
    def loses_to_sparse(self) -> bool:
        """Whether the best candidate did worse than the sparse reward on fresh seeds."""
        return bool(self.confirmation and self.confirmation.gain < 0)

    @property
    def spec(self) -> RewardSpec | None:
        """The best candidate's spec, or the sparse reward if that did better on fresh seeds."""
        if self.loses_to_sparse:
            return RewardSpec.from_dict(self.sparse_spec or {})
        return RewardSpec.from_dict(self.best.spec) if self.best else None

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        data = asdict(self, dict_factory=_known)
        return {key: value for key, value in data.items() if key != "folder"}

    @classmethod
    def from_dict(cls, folder: Path, data: dict[str, Any]) -> "Design":
        """The reverse of :meth:`to_dict`."""

        def candidate(one: dict[str, Any]) -> Candidate:
            return replace(Candidate(**one), score=one["score"] and Score(**one["score"]))

        design = cls(folder, **data)
        design.sparse, design.best = (
            Score(**data["sparse"]),
            data["best"] and candidate(data["best"]),
        )
        design.candidates = list(map(candidate, data["candidates"]))
        design.confirmation = data.get("confirmation") and Confirmation(**data["confirmation"])
        return design


def _known(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in fields if name not in _OPTIONAL or value is not None}


def _origin(design: Design, best: Candidate, request: dict[str, Any]) -> list[str]:
    if design.loses_to_sparse:
        return [
            f"The sparse reward of {request['env']}, since the design found no gain over it.",
            f"Its best candidate, {best.name}, scored {design.confirmation}.",
        ]
    writer = f"Written by {request['model']}" if best.reply else "From the present reward"
    change = f": {best.change}" if best.change else ""
    return [
        f"{writer} for {request['env']}, as candidate {best.name}{change}.",
        f"Goal: {request['goal']}",
        *([f"Feedback: {request['feedback']}"] if request["feedback"] else []),
        f"Audit: {str(best.verdict).replace('_', ' ')}.",
        f"Held-out score: {design.confirmation}."
        if design.confirmation
        else f"Held-out score on one seed: {best.score}. Sparse: {design.sparse}.",
        *([] if design.beats_sparse else ["This shows no gain over the sparse reward."]),
    ]


def commented(design: Design, request: dict[str, Any], signals: Sequence[Signal]) -> str:
    """The design's spec as YAML, under comments that say where it came from and what it does."""
    spec, best = design.spec, design.best
    if not (spec and best):
        raise ValueError("the design has no result")
    notes = _origin(design, best, request)
    docs = {signal.name: signal.doc for signal in signals if signal.doc}
    for name, term in spec.terms.items():
        notes.append(f"{name}: {spec.guarantee(name)[1]}.")
        written = json.dumps(term.to_dict())
        used = [key for key in docs if re.search(rf"(?<!\w){re.escape(key)}(?!\w)", written)]
        notes += [f"  {key}: {docs.pop(key)}" for key in used]
    lines = (line for note in notes for line in textwrap.wrap(_printable(note), 98))
    described = spec.model_copy(update={"description": spec.description or request["goal"]})
    return "".join(f"# {line}\n" for line in lines) + described.to_yaml()


def _printable(text: str) -> str:
    """A line break would end the comment."""
    return "".join(c if c.isprintable() else " " for c in text)
