"""The exercise format."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PrivateAttr,
    TypeAdapter,
    field_validator,
    model_validator,
)

from shapegym.benchmark.seeds import Seeds
from shapegym.benchmark.suite import Options
from shapegym.errors import SpecError, suggest
from shapegym.experiments.imports import Modules, run_imports
from shapegym.grading.hints import HINT_KEYS
from shapegym.reward_specs.fields import (
    Count,
    File,
    Names,
    Number,
    PositiveCount,
    PositiveNumber,
    Share,
    SpecModel,
    keyword,
    require_version,
)
from shapegym.rollouts import Task
from shapegym.rollouts.sources import source_of

FORMAT_VERSION = 1
CHECKS = ("rules", "audit", "training")
_SLOWEST = 2000  # training steps a second that the default time limit allows for
Points = Annotated[Number, Field(ge=0)]


class Rules(SpecModel):
    """What keeps an answer to the lesson."""

    must_guide: bool = True
    """Refuse shaping that is constant, follows the task reward, or is too faint to matter."""
    kinds: Names = Field(default_factory=list)
    """The only term kinds that an answer may use. By default any."""
    needs: Names = Field(default_factory=list)
    """Term kinds that an answer must use, with some effect."""
    signals: Names = Field(default_factory=list)
    """The only signals that it may read. By default anything."""
    reads: Names = Field(default_factory=list)
    """Signals that it must read."""


class CheckWeights(SpecModel):
    """The points of each check. One that fails or is skipped earns none."""

    rules: Points = 20.0
    audit: Points = 40.0
    training: Points = 40.0


class Limits(SpecModel):
    """What one submission of a class may use."""

    seconds: PositiveNumber | None = None
    """By default it grows with the training."""
    megabytes: PositiveCount = 2000
    """Beyond what the worker itself holds."""


class AuditBar(SpecModel):
    """What the audit must say."""

    verdict: Annotated[Literal["safe", "no_exploit"], keyword("safe", "no_exploit")] = "safe"
    """`safe` needs a proof. `no_exploit` also takes a search that finds nothing."""
    max_regret: Share = 0.0
    """The share of the best task return that an exploit may cost and still pass."""
    levels: PositiveCount = 5
    """Levels to solve exactly."""
    seconds: PositiveNumber = 5.0
    """The time that a search may take."""


class TrainingBar(SpecModel):
    """What a learner must reach on the student's reward."""

    learner: Annotated[str, AfterValidator(lambda name: name.strip().lower())] = "ppo"
    """An algorithm of `train`."""
    steps: PositiveCount
    """Steps per run, such as `100k`."""
    success_rate: Annotated[Share, Field(gt=0)] = 0.8
    """The held-out success that a run must end with."""
    episodes: PositiveCount = 50
    """Held-out episodes per run."""
    seeds: Any = 3
    """How many runs, from seed 0, or a list of seeds."""
    must_pass: PositiveCount | None = None
    """How many of them must reach the bar. By default more than half."""
    settings: Options = Field(default_factory=dict)
    """Training settings, or the arguments of `QLearner`."""

    @field_validator("seeds", mode="before")
    @classmethod
    def _check_seeds(cls, given: Any) -> Any:
        seeds = TypeAdapter(Seeds).validate_python(given)
        return seeds if isinstance(given, list) else len(seeds)

    @property
    def seed_list(self) -> list[int]:
        """The seed of each run."""
        return self.seeds if isinstance(self.seeds, list) else list(range(self.seeds))

    @model_validator(mode="after")
    def _check_reachable(self) -> Self:
        if self.needed > (count := len(self.seed_list)):
            raise SpecError(f"cannot be more than the {count} seeds", ("must_pass",))
        return self

    @property
    def needed(self) -> int:
        """How many runs must reach the bar."""
        return self.must_pass or len(self.seed_list) // 2 + 1


class Exercise(SpecModel):
    """A spec to repair. Files and modules are looked for beside the exercise's own file."""

    version: Count = FORMAT_VERSION
    """The version of the exercise format."""
    title: str
    """Its name."""
    task: str = ""
    """What the student is asked to do."""
    environment: str
    """Any Gymnasium id, or `path/to/file.py:Name`."""
    env_args: Options = Field(default_factory=dict)
    """Arguments for `gymnasium.make`."""
    success: str | None = None
    """When a third-party episode counts as a success."""
    imports: Modules = Field(default_factory=list)
    """Python modules that register your environments and term kinds. Importing runs them."""
    models: Names = Field(default_factory=list)
    """The models that a student's judges may call on a server, beside the starting spec's."""
    start: File
    """The spec to repair. Its `gamma` is the exercise's."""
    rules: Rules = Field(default_factory=Rules)
    """What keeps an answer to the lesson."""
    audit: AuditBar = Field(default_factory=AuditBar)
    """What the audit must say."""
    training: TrainingBar
    """What a learner must reach."""
    weights: CheckWeights = Field(default_factory=CheckWeights)
    """The points of each check."""
    limits: Limits = Field(default_factory=Limits)
    """What one submission of a class may use."""
    hints: dict[str, str] = Field(default_factory=dict)
    """Hints by failure or by check, in place of the general ones."""

    _folder: Path | None = PrivateAttr(default=None)

    @property
    def seconds(self) -> float:
        """The time that one submission of a class may take."""
        steps = len(self.training.seed_list) * self.training.steps
        return self.limits.seconds or round(60 + 4 * self.audit.seconds + steps / _SLOWEST)

    def import_modules(self, folder: Path | None = None) -> None:
        """Run its imports. Another exercise may have had modules or ids of the same names since."""
        self._folder = folder or self._folder
        if self._folder:
            run_imports(self.imports, self._folder)

    def as_task(self) -> Task:
        """Its environment, with the arguments and the success condition."""
        return Task(source_of(self.environment, self._folder), self.env_args, success=self.success)

    @field_validator("version")
    @classmethod
    def _check_version(cls, version: int) -> int:
        return require_version(version, FORMAT_VERSION)

    @field_validator("hints")
    @classmethod
    def _check_hints(cls, hints: dict[str, str]) -> dict[str, str]:
        for key in hints:
            if key not in HINT_KEYS:
                raise SpecError(f"unknown failure {key!r}. {suggest(key, HINT_KEYS)}", (key,))
        return hints
