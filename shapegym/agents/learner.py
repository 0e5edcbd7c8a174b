"""What training needs of a learning algorithm, and the registry of algorithms."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np

from shapegym.agents.found import Found
from shapegym.curricula import Curriculum, curriculum_envs, make_curriculum
from shapegym.errors import InputError, suggest
from shapegym.reward_specs import RewardEngine, RewardSpec
from shapegym.reward_specs.teams import engine_for
from shapegym.rollouts import Evaluation, Policy, Task
from shapegym.rollouts.evaluation import Evaluator
from shapegym.wrappers import ShapeReward, vector
from shapegym.wrappers.reward_replay import RewardReplay


class TrainingHooks(Protocol):
    """What a learner calls as it trains."""

    logger: Any  # Stable-Baselines3's, which writes the run's TensorBoard file

    def progress(self, steps: int) -> None:
        """Say how many steps have been taken in all."""

    def between_updates(self) -> None:
        """Say that the policy is whole, so that it is scored if a score is due."""


class Learner(ExitStack, ABC):
    """Trains a policy on a task under a spec. Register a subclass with :func:`register_learner`.

    ``settings`` holds ``steps``, the ``eval_`` keys and the class's ``defaults``, as overridden.
    A ``seed`` of None says that it will not train, and should leave global generators alone.
    """

    defaults: ClassVar[Mapping[str, Any]] = {}
    search_space: ClassVar[Mapping[str, Any]] = {}  # as the `settings` of a suite's `tuning`
    based_on: ClassVar[str | None] = None  # the algorithm whose tuned settings it starts from
    estimator: ClassVar[str | None] = None  # of `shapegym.credit`, if it compares episodes
    steps = 0  # taken so far
    curriculum: Curriculum | None = None  # that its vector environments follow

    def __init__(
        self,
        task: Task,
        spec: RewardSpec,
        settings: Mapping[str, Any],
        seed: int | None,
        device: str,
    ) -> None:
        super().__init__()
        self.task, self.spec, self.settings, self.seed = task, spec, settings, seed
        self.device = "cpu" if device == "auto" else device
        self._terms_device = device

    @classmethod
    def default_settings(cls, tuned: Mapping[str, Any]) -> dict[str, Any]:
        """Its settings before any override. ``tuned`` is what shapegym has for the task."""
        shared = {k: v for k, v in tuned.items() if k == "steps" or k.startswith("eval_")}
        return {**shared, **cls.defaults}

    @classmethod
    def optional_settings(cls) -> Collection[str]:
        """The settings that it takes beside those."""
        return ()

    @classmethod
    def for_settings(cls, settings: Mapping[str, Any]) -> "type[Learner]":
        """The class that trains under these settings."""
        return cls

    @classmethod
    def most_at_once(cls) -> int | None:
        """How many runs go side by side unless the user says, if not one for each core."""
        return None

    @classmethod
    def task_for(cls, task: Task) -> Task:
        """The task in the form that it learns from."""
        return task

    def make_env(self) -> ShapeReward:
        """One shaped environment to train in."""
        plain = self.enter_context(self.task.open(numeric=True))
        env = ShapeReward(plain, self.spec, seed=self.seed or 0, device=self._terms_device)
        self.engine = env.engine
        return env

    def make_vector(self, count: int, replayed_steps: int = 0) -> vector.ShapeReward:
        """Shaped environments to train in, with same-step autoreset.

        They follow the setting ``curriculum``, if the learner takes it. If the reward changes over
        training, they can recompute their last ``replayed_steps``.
        """
        if self.settings.get("curriculum") and self.seed is not None:
            given = self.settings["curriculum"]
            self.curriculum = make_curriculum(self.task, given, count, self.seed)
        plain = (
            curriculum_envs(self.curriculum) if self.curriculum else self.task.make_vector(count)
        )
        self.callback(plain.close)
        options: dict[str, Any] = {"seed": self.seed or 0, "device": self._terms_device}
        envs = vector.ShapeReward(plain, self.spec, **options)
        if replayed_steps and envs.engine.changing_terms():
            envs = RewardReplay(
                plain, self.spec, max(replayed_steps // plain.num_envs, 1), **options
            )
        self.engine = envs.engine
        return envs

    @cached_property
    def engine(self) -> RewardEngine:
        """The engine that shapes its training, whose state the run saves."""
        return engine_for(self.spec, self.task.interface)

    @abstractmethod
    def learn(self, steps: int, hooks: TrainingHooks) -> None:
        """Train for at least ``steps`` more steps, and count them in ``self.steps``."""

    @abstractmethod
    def policy(self) -> Policy:
        """The policy as it is now, for the shaped environment."""

    def evaluate(self) -> Evaluation:
        """Its score on the held-out episodes."""
        state, longest = self.engine.state_dict(), self.settings["eval_max_steps"]
        return self._evaluator(self.policy(), longest, state)

    @cached_property
    def _evaluator(self) -> Evaluator:
        episodes, skipped = self.settings["eval_episodes"], self.settings.get("eval_skip", 0)
        evaluator = Evaluator(self.task, self.spec, episodes, self.engine.device, skipped)
        return self.enter_context(evaluator)

    def files(self) -> dict[str, bytes]:
        """What a run's folder keeps of the policy, by file name."""
        return {}

    def found(self) -> list[Found]:
        """Episodes that exploration found, which the run's folder keeps as a dataset."""
        return []

    def load(self, folder: Path) -> None:
        """Take up the policy that :meth:`files` left in a folder."""
        raise InputError(f"{type(self).__name__} does not save its policy")

    def checkpoint(self) -> dict[str, Any]:
        """For the setting ``checkpoint_steps``: arrays from which :meth:`restore` can go on."""
        raise NotImplementedError

    def restore(self, arrays: Mapping[str, np.ndarray], steps: int) -> None:
        """Go on from a checkpoint that was made after ``steps`` steps."""
        raise NotImplementedError


LearnerType = TypeVar("LearnerType", bound=type[Learner])
LEARNERS: dict[str, type[Learner]] = {}
_RESERVED = ("ppo", "a2c", "recurrent_ppo", "maskable_ppo", "dqn", "sac", "td3", "tqc", "tabular")


def register_learner(name: str) -> Callable[[LearnerType], LearnerType]:
    """Class decorator that makes a learner usable wherever an algorithm is named."""

    def register(learner: LearnerType) -> LearnerType:
        taken = LEARNERS.get(name.lower(), learner)
        # Programs may have their own learner under one of these names.
        yields = name.lower() not in _RESERVED and taken.__module__.startswith("shapegym.")
        if taken.__qualname__ != learner.__qualname__ and not yields:
            raise InputError(f"the algorithm {name!r} is already taken by {taken.__name__}")
        LEARNERS[name.lower()] = learner
        return learner

    return register


def learner_named(algo: str, settings: Mapping[str, Any] | None = None) -> type[Learner]:
    """The class of an algorithm, under these settings."""
    if algo not in LEARNERS:
        raise InputError(f"unknown algorithm {algo!r}. {suggest(algo, LEARNERS)}")
    return LEARNERS[algo].for_settings(settings or {})
