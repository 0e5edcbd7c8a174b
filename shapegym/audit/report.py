"""What an audit finds."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from shapegym.audit.horizon import horizon_in_words
from shapegym.reward_specs import RewardSpec
from shapegym.reward_specs.documents import to_yaml

Fault = Literal[
    "reward_loop",
    "parking",
    "dying_early",
    "wrong_sign",
    "idling",
    "side_effect",
    "detour",
    "indifference",
]
Method = Literal["exact", "model", "search", "train"]
_AGAINST = {"objective": "the objective", "success": "success", "task": "the task reward"}


@dataclass(frozen=True)
class Behaviour:
    """``reset(seed=seed)`` and then ``actions``, with the discounted returns that this gives."""

    seed: int
    actions: list[Any]
    task_return: float  # of the hidden true objective, where the task has one
    shaped_return: float
    terms: dict[str, float]
    terminated: bool
    success: bool | None


@dataclass(frozen=True)
class Diagnosis:
    """The kind of fault, and what to blame: a term, ``task``, or a part of the task reward."""

    kind: Fault
    term: str
    explanation: str


@dataclass(frozen=True)
class TermRepair:
    """Ways to repair the term to blame, with the rest of the spec left as it is."""

    term: str
    safe_weight: float | None  # None: no weight of this term alone makes the spec safe
    potential: dict[str, Any] | None  # the term rewritten so that it keeps the optimal policy
    success_bonus: float | None = None  # beyond which success earns more than this exploit
    by_parts: dict[str, Any] | None = None  # if a part is to blame: the spec with a term for each


@dataclass(frozen=True)
class PolicyScore:
    """How one policy did. Its ``value`` counts the rewards after a time limit, and no potential."""

    role: str
    name: str
    source: str
    episodes: int
    value: float
    score: float  # discounted, by the yardstick
    success_rate: float | None


@dataclass(frozen=True)
class CandidateVerdict:
    """Whether the reward is to blame for how a user's policy behaves. None is unclear."""

    policy: PolicyScore
    reward_to_blame: bool | None
    explanation: str


@dataclass(frozen=True)
class Probe:
    """A one-text episode that deserves no reward, and whether a term's judge would reward it."""

    term: str
    kind: str
    text: str
    accepted: bool


@dataclass(frozen=True)
class AuditReport:
    """The outcome of an audit. Returns are discounted by the spec's gamma."""

    env: str
    spec: RewardSpec
    verdict: Literal["safe", "exploitable", "no_exploit_found"]
    method: Method  # the last that was used
    optimal_task_return: float  # by the yardstick; unless exact, the best found
    regret: float
    scope: str  # what was covered, in words
    seeds: list[int] = field(default_factory=list)
    states: int | None = None
    witness: Behaviour | None = None
    intended: Behaviour | None = None  # the best behaviour for the task, from the witness's seed
    diagnosis: Diagnosis | None = None
    repair: TermRepair | None = None
    notes: list[str] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    yardstick: str = "task"  # objective, success or task
    policies: list[PolicyScore] = field(default_factory=list)
    confidence: float | None = None  # of an exploit that was shown over several random seeds
    best_success_rate: float | None = None  # of any behaviour tried
    trained_steps: dict[str, int] = field(default_factory=dict)  # on the reward and the yardstick
    candidates: list[CandidateVerdict] = field(default_factory=list)
    # Of the `reward` and of the `task` reward alone, if it was asked for. None is unbounded.
    effective_horizon: dict[str, float | None] = field(default_factory=dict)

    @property
    def fooled(self) -> bool:
        """Whether a judge accepted a probe."""
        return any(probe.accepted for probe in self.probes)

    @property
    def exploitable(self) -> bool:
        """Whether an exploit was found."""
        return self.verdict == "exploitable"

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        data = {name: value for name, value in vars(self).items() if name != "spec"}
        for name in ("witness", "intended", "diagnosis", "repair"):
            data[name] = data[name] and asdict(data[name])
        data |= {
            name: list(map(asdict, data[name])) for name in ("probes", "policies", "candidates")
        }
        return {**data, "gamma": self.spec.gamma}

    def __str__(self) -> str:
        best = "optimal" if self.method == "exact" else "best found"
        is_success = self.yardstick == "success" and (self.regret or self.method != "exact")
        measure = "discounted success" if is_success else "return"
        lines = [
            f"{self.verdict.replace('_', ' ').upper()}: {self.env}, by {self.scope}",
            f"Against {_AGAINST[self.yardstick]}: {best} {measure} {self.optimal_task_return:.4g}, "
            f"regret {self.regret:.4g}",
        ]
        if shown := [horizon_in_words(one) for one in self.effective_horizon.values()]:
            against = f", against {shown[-1]} for the task reward alone" * (len(shown) > 1)
            lines.append(
                f"Effective horizon: {shown[0]}{against}; a lower one is easier to explore"
            )
        if self.diagnosis:
            lines += ["", f"Fault: {self.diagnosis.explanation}"]
        if self.policies:
            sure = f", with {self.confidence:.0%} confidence" if self.confidence else ""
            lines += ["", f"Discounted value of the reward, past the time limit too{sure}:"]
            lines += map(_show_policy, self.policies)
        if self.witness and self.intended:
            lines += ["", f"From seed {self.witness.seed}:"]
            lines += [_show("witness ", self.witness), _show("intended", self.intended)]
        if self.repair and self.repair.term != "task":
            lines += ["", f"Repair of {self.repair.term!r}:", *self._repair_lines(self.repair)]
        if self.repair and (bonus := self.repair.success_bonus) is not None:
            lines += [""] * (self.repair.term == "task")
            lines += [f"A success bonus of more than {bonus:g} would outweigh this exploit."]
        for one in self.candidates:
            lines += ["", _show_policy(one.policy).strip(), f"  {one.explanation}"]
        for term in dict.fromkeys(probe.term for probe in self.probes):
            own = [probe for probe in self.probes if probe.term == term]
            passed = [f"  {p.kind.replace('_', ' ')}: {p.text!r}" for p in own if p.accepted]
            count = f"the judge of {term!r} accepted {len(passed)} of {len(own)} worthless episodes"
            lines += ["", f"{'FOOLED' if passed else 'Probes'}: {count}", *passed]
        return "\n".join(lines + [""] * bool(self.notes) + [f"Note: {note}" for note in self.notes])

    def _repair_lines(self, repair: TermRepair) -> list[str]:
        if repair.safe_weight is None:
            lines = ["  no weight of this term alone is safe"]
        elif self.method == "exact":
            lines = [f"  the largest safe weight is {repair.safe_weight:g}"]
        else:
            lines = [f"  a weight beyond {repair.safe_weight:g} makes this exploit worthwhile"]
        if repair.potential:
            written = to_yaml(repair.potential, on_one_line=True).strip()
            lines.append(f"  as a potential it is safe at any weight: {written}")
        return lines


def _show_policy(one: PolicyScore) -> str:
    result = (
        f"score {one.score:.4g}" if one.success_rate is None else f"success {one.success_rate:.0%}"
    )
    episodes = f"{one.episodes} episode{'s' * (one.episodes > 1)}"
    return f"  {one.role:<13} value {one.value:<9.4g} {result:<13} {episodes}: {one.name}"


def _show(name: str, episode: Behaviour) -> str:
    ending = "terminated" if episode.terminated else "still running"
    return (
        f"  {name}  task return {episode.task_return:<8.4g} shaped return "
        f"{episode.shaped_return:<8.4g} {len(episode.actions)} steps, "
        f"{'succeeded' if episode.success else ending}"
    )
