"""The one hook of every curriculum, its settings, and the registry."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Protocol, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field

from shapegym.errors import InputError
from shapegym.reward_specs.fields import SpecModel, keyword
from shapegym.reward_specs.stateful import Stateful
from shapegym.rollouts import Evaluation, Task

MOST_STAGES, MOST_LEVELS = 32, 100_000


class Level(NamedTuple):
    """What one episode plays. With no ``seed``, it is any training level of the stage."""

    stage: int
    seed: int | None = None


class LevelResult(NamedTuple):
    """How a training episode went, in the environment (or team) of the index ``env``."""

    level: Level
    env: int
    score: float  # 1 or 0 for success, or the task return
    length: int


class Student(Protocol):
    """The learner, as a curriculum sees it between updates."""

    def weights(self) -> np.ndarray:
        """A copy of its networks and its optimiser."""

    def restart(self, weights: np.ndarray) -> None:
        """Go on from these weights, with a new episode in every environment."""

    def evaluate(self, episodes: int) -> Evaluation:
        """Play the first training levels of the target task."""


def _to_stage(given: Any) -> Any:
    return {"id": given.strip()} if isinstance(given, str) else given


class CurriculumStage(SpecModel):
    """An easier version of the target task, with the same observations and actions."""

    id: str | None = None
    """Another registered Gymnasium id. By default the target's environment."""
    env_args: dict[str, Any] = Field(default_factory=dict)
    """Arguments that replace the target's."""


class CurriculumSettings(SpecModel):
    """The keys of every curriculum. A method with more has a subclass."""

    method: str = "stages"
    """The curriculum's name."""
    stages: list[Annotated[CurriculumStage, BeforeValidator(_to_stage)]] | None = Field(
        default=None, max_length=MOST_STAGES
    )
    """Easier versions of the task, the easiest first. By default the shipped ones, if any."""
    score: Annotated[Literal["success", "return"], keyword("success", "return")] = "success"
    """What an episode is measured by. The return is the task's, with no shaping."""


class Curriculum(Stateful, ABC):
    """Picks each episode's level. Register a subclass with :func:`register_curriculum`.

    The last of ``stages`` is the target task. Checkpoints hold the attributes named in ``kept``.
    """

    settings_type: ClassVar[type[CurriculumSettings]] = CurriculumSettings
    needs_stages: ClassVar[bool] = False
    needs_on_policy: ClassVar[bool] = False
    reads_scores: ClassVar[bool] = True
    kept: ClassVar[tuple[str, ...]] = ("rng", "extra_steps")

    def __init__(self, stages: Sequence[Task], settings: Any, count: int, seed: int) -> None:
        self.stages, self.settings, self.count = list(stages), settings, count
        self.rng = np.random.default_rng(seed)
        self.extra_steps = 0  # that it has played itself, which count against the run's budget
        self.playing: list[Level] = [Level(0)] * count  # in each environment

    @abstractmethod
    def next_level(self) -> Level:
        """The level of the episode that is about to begin."""

    def record(self, result: LevelResult) -> None:
        """Take note of a finished episode."""

    def record_advantage(self, level: Level, size: float) -> None:
        """Take note of a finished episode's mean absolute advantage, from an on-policy learner."""

    def between_updates(self, student: Student, steps: int, total: int) -> None:
        """Called before each rollout, ``steps`` into a run of ``total``."""

    def training_levels(self, count: int) -> list[Level]:
        """``count`` seeded levels of each stage, none of which is held out."""
        seeds = (stage.training_seeds(count) for stage in self.stages)
        return [Level(number, seed) for number, own in enumerate(seeds) for seed in own]


CurriculumType = TypeVar("CurriculumType", bound=type[Curriculum])
CURRICULA: dict[str, type[Curriculum]] = {}


def register_curriculum(name: str) -> Callable[[CurriculumType], CurriculumType]:
    """Class decorator that makes a curriculum usable wherever one is named."""

    def register(curriculum: CurriculumType) -> CurriculumType:
        taken = CURRICULA.get(name.lower(), curriculum)
        if taken.__qualname__ != curriculum.__qualname__:
            raise InputError(f"the curriculum {name!r} is already taken by {taken.__name__}")
        CURRICULA[name.lower()] = curriculum
        return curriculum

    return register
