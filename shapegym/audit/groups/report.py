"""What an audit for a group-based learner finds."""

from dataclasses import asdict, dataclass, field
from textwrap import indent
from typing import Any, Literal

from shapegym.reward_specs import RewardSpec

FindingKind = Literal[
    "failure_outranks_success", "quitting", "format_only", "stalling", "cancels", "weight_erased"
]
Prediction = Literal["helps", "no_signal", "quits_early", "exploited", "unknown"]
EXPLOITS = ("failure_outranks_success", "quitting", "format_only", "stalling")
_PREDICTIONS = {
    "helps": "the shaping helps: it points a new policy toward the solution",
    "no_signal": "no signal: training goes as under the task reward alone",
    "quits_early": "the policy learns to quit early",
    "exploited": "the policy learns to collect the shaping and not to finish",
    "unknown": "none, since there is no solver to tell progress by",
}


@dataclass(frozen=True)
class GroupMember:
    """``reset(seed=seed)`` and then ``actions``, with the advantage that this got in its group."""

    behaviour: str
    seed: int
    actions: list[Any]
    success: bool | None
    terms: dict[str, float]  # each term's plain sum
    advantage: float


@dataclass(frozen=True)
class GroupFinding:
    """One thing that the estimator does to a term. In an exploit, ``worse`` outranks ``better``."""

    kind: FindingKind
    term: str
    explanation: str
    worse: GroupMember | None = None
    better: GroupMember | None = None


@dataclass(frozen=True)
class GroupAuditReport:
    """The outcome of an audit for one estimator. It samples episodes, and proves nothing."""

    env: str
    spec: RewardSpec
    learner: str
    findings: list[GroupFinding]
    prediction: Prediction
    episodes: int
    repaired: RewardSpec | None = None  # it passes the same audit
    changes: list[str] = field(default_factory=list)  # that lead to `repaired`
    notes: list[str] = field(default_factory=list)

    @property
    def exploitable(self) -> bool:
        """Whether a worse episode outranks a better one."""
        return any(one.kind in EXPLOITS for one in self.findings)

    @property
    def faults(self) -> list[GroupFinding]:
        """The findings that call for a repair. An erased weight alone does no harm."""
        return [one for one in self.findings if one.kind != "weight_erased"]

    @property
    def verdict(self) -> str:
        """``exploitable``, ``ineffective`` if a term cancels, or ``no_exploit_found``."""
        return (
            "exploitable"
            if self.exploitable
            else "ineffective"
            if self.faults
            else "no_exploit_found"
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        data = {name: value for name, value in vars(self).items() if name != "spec"}
        data |= {"verdict": self.verdict, "findings": list(map(asdict, self.findings))}
        return data | {"repaired": self.repaired and self.repaired.to_dict()}

    def __str__(self) -> str:
        verdict = self.verdict.replace("_", " ").upper()
        lines = [f"{verdict}: {self.env} under {self.learner}, in {self.episodes:,} episodes"]
        lines += [f"Prediction: {_PREDICTIONS[self.prediction]}."]
        for one in self.findings:
            lines += ["", f"{one.kind.replace('_', ' ').capitalize()}: {one.explanation}"]
            lines += [_show(member) for member in (one.worse, one.better) if member]
        if self.repaired:
            lines += ["", f"Repair: {'; '.join(self.changes)}. This passes the same audit:"]
            lines += [indent(self.repaired.to_yaml().rstrip(), "  ")]
        return "\n".join(lines + [""] * bool(self.notes) + [f"Note: {note}" for note in self.notes])


def _show(one: GroupMember) -> str:
    turns = f"{len(one.actions)} turn{'s' * (len(one.actions) != 1)}"
    numbers = f"advantage {one.advantage:<+8.3g} return {sum(one.terms.values()):<9.4g}"
    return f"  {numbers} {turns}, seed {one.seed}: {one.behaviour}"
