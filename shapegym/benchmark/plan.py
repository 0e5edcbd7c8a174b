"""From a suite to its runs, each with an identity made from its content."""

import hashlib
import json
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from shapegym.agents import RunRequest
from shapegym.agents.run_inputs import files_of
from shapegym.agents.settings import settings_for
from shapegym.benchmark.combinations import Combination, combinations, learners_of
from shapegym.benchmark.suite import Environment, RewardEntry, Suite
from shapegym.benchmark.tuning import TuningBudget, TuningChoice
from shapegym.curricula.loading import curriculum_data
from shapegym.errors import InputError, SpecError, suggest
from shapegym.reward_specs import RewardSpec, preset_names
from shapegym.reward_specs.documents import exists, user_path
from shapegym.reward_specs.fields import files_beside
from shapegym.rollouts import Task
from shapegym.rollouts.sources import source_of

CHECKPOINT_STEPS = 1_000_000


@dataclass(frozen=True)
class Runs:
    """One request on several seeds. ``names`` has each seed's identity."""

    request: RunRequest
    names: dict[int, str]

    @classmethod
    def of(cls, request: RunRequest, seeds: Sequence[int]) -> "Runs":
        """Work out the identities."""
        content = _content(request)
        return cls(request, {seed: _digest([content, seed]) for seed in seeds})

    def requests(self) -> Iterator[tuple[str, RunRequest]]:
        """Each run's identity and request."""
        return ((name, replace(self.request, seed=seed)) for seed, name in self.names.items())

    @property
    def identity(self) -> str:
        """Changes with any of its runs."""
        return _digest(list(self.names.values()))


@dataclass
class Cell:
    """One environment, reward and learner. With tuning, it has ``runs`` only after its trials."""

    env: str
    reward: str
    learner: str
    untuned: RunRequest
    seeds: list[int]
    runs: Runs | None = None
    candidates: list[TuningChoice] = field(default_factory=list)
    trials: list[Runs] = field(default_factory=list)
    trial_scores: list[float | None] = field(default_factory=list)

    def choose(self, scores: list[float | None]) -> None:
        """Take the best candidate. A tie goes to the earlier, and so to the untuned one."""
        self.trial_scores = scores
        self.runs = Runs.of(self._best().applied_to(self.untuned), self.seeds)

    def _best(self) -> TuningChoice:
        scores = [-float("inf") if score is None else score for score in self.trial_scores]
        return self.candidates[scores.index(max(scores))]

    def to_dict(self) -> dict[str, Any]:
        """As a folder's record lists it."""
        data: dict[str, Any] = {"env": self.env, "reward": self.reward, "learner": self.learner}
        data |= {"algo": self.untuned.algo, "identity": self.runs and self.runs.identity}
        data["request"] = self.untuned.to_dict()
        data["runs"] = self.runs.names if self.runs else dict.fromkeys(self.seeds)
        if self.trials:
            first = self.trials[0]
            search = {"trials": len(self.trials), "seeds": list(first.names)}
            search |= {"steps": first.request.settings["steps"]}
            data["tuning"] = search | {"candidates": [one._asdict() for one in self.candidates]}
            data["trials"] = [list(trial.names.values()) for trial in self.trials]
        if self.trial_scores:
            data |= {"chosen": self._best()._asdict(), "trial_scores": self.trial_scores}
        return data


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:20]


def _content(request: RunRequest) -> str:
    """All that decides a run but its seed. Names, descriptions and paths are not part of it."""
    data = request.to_dict()
    data["spec"].pop("description", None)
    data["order"] = json.dumps(data["spec"]["terms"])  # sorting keys would hide that of parts
    text = json.dumps(data, sort_keys=True)
    for path in files_of(request.spec):
        digest = hashlib.sha256(Path(path).read_bytes()).hexdigest()
        text = text.replace(json.dumps(json.dumps(path))[3:-3], digest).replace(
            json.dumps(path)[1:-1], digest
        )
    return _digest([text, []])  # the list is empty in the identities that folders already hold


def _spec(given: Any, task: Task, folder: Path) -> RewardSpec:
    if isinstance(given, dict):
        with files_beside(folder):
            return task.resolve(given)
    is_preset = given.strip().lower() in preset_names(task.interface.presets)
    is_file = not is_preset and ("." in given or exists(folder / user_path(given)))
    return task.resolve(folder / user_path(given) if is_file else given)


def _cell(suite: Suite, env: Environment, task: Task, asked: Combination, folder: Path) -> Cell:
    curriculum = curriculum_data(task, asked.settings.pop("curriculum", None), folder)
    imports = () if task.family else suite.imports
    request = RunRequest.create(
        task,
        asked.spec,
        algo=asked.algo,
        settings=asked.settings,
        curriculum=curriculum,
        imports=imports,
    )
    checkpoints = "checkpoint_steps" in request.learner_class.optional_settings()
    if checkpoints and request.settings["steps"] > CHECKPOINT_STEPS:
        request.settings.setdefault("checkpoint_steps", CHECKPOINT_STEPS)
    cell = Cell(env.label, asked.reward, asked.learner, request, suite.seeds)
    if (tuning := suite.tuning) is None:
        cell.runs = Runs.of(request, suite.seeds)
        return cell
    for size, own in tuning.candidates(request, asked.swept_settings):
        checked = settings_for(task, asked.algo, {**asked.settings, **own})
        cell.candidates.append(TuningChoice(size, {name: checked[name] for name in own}))
    cell.trials = [Runs.of(tuning.trial(one, request), tuning.seeds) for one in cell.candidates]
    return cell


def _try_settings(request: RunRequest) -> None:
    """Build the learner, on as few copies and levels as will show whether it takes its settings."""
    task = Task(request.task, {"num_levels": 1} if request.task.family else {})
    small = replace(request, task=task, settings=request.settings | {"num_envs": 2})
    with warnings.catch_warnings(action="ignore"):  # of the few copies
        small.learner(trains=False).close()


def _cells_of(suite: Suite, env: Environment, folder: Path) -> list[Cell]:
    task = Task(source_of(env.id, folder), env.env_args, success=env.success)
    presets = preset_names(task.interface.presets)
    rewards, cells = dict(env.rewards or suite.rewards), []
    for name in (name.strip().lower() for name in suite.optional_rewards):
        rewards |= {name: RewardEntry()} if name in presets and name not in rewards else {}
    for name, reward in rewards.items():
        try:
            spec = _spec(name if reward.spec is None else reward.spec, task, folder)
            asked = combinations(suite, env, name, reward, spec)
            cells += [_cell(suite, env, task, one, folder) for one in asked]
        except SpecError as error:
            raise InputError(f"the reward {name!r}: {error}") from None
    unlike = {repr((one.untuned.algo, one.untuned.settings)): one.untuned for one in cells}
    for request in unlike.values():
        _try_settings(request)
    order = list(dict.fromkeys(cell.learner for cell in cells))
    return sorted(cells, key=lambda cell: order.index(cell.learner))


def plan(suite: Suite, folder: Path) -> list[Cell]:
    """Every cell, each tried on a real step so that a mistake stops the suite before it starts."""
    cells = []
    _require_known_algorithms(suite)
    for number, env in enumerate(suite.environments):
        try:
            cells += _cells_of(suite, env, folder)
        except InputError as error:
            raise SpecError(str(error), ("environments", number)) from None
    _require_used(suite, cells)
    return cells


def _require_known_algorithms(suite: Suite) -> None:
    known = [name for env in suite.environments for name in learners_of(suite, env)]
    for rewards in (suite.rewards, *(env.rewards or {} for env in suite.environments)):
        for name, reward in rewards.items():
            for algo in (algo for algo in reward.algorithms or () if algo not in known):
                problem = f"the reward {name!r} asks for {algo!r}, which 'algorithms' lacks"
                raise SpecError(f"{problem}. {suggest(algo, known)}", ("rewards",))


def _require_used(suite: Suite, cells: list[Cell]) -> None:
    """A name that applies nowhere is a typing mistake."""
    if not cells:
        raise SpecError("no reward runs under any of its environment's algorithms", ("rewards",))
    params = {name for cell in cells for name in cell.untuned.spec.params}
    layers = (ones for env in suite.environments for _, ones in learners_of(suite, env).values())
    for name in (n for ones in layers for one in ones for n in one.sweep.params if n not in params):
        raise SpecError(f"no reward has the param {name!r}. {suggest(name, params)}", ("sweep",))
    if suite.tuning:
        _require_tunable(suite.tuning, cells)
    offered = {name for cell in cells for name in preset_names(cell.untuned.task.interface.presets)}
    for name in {name.strip().lower() for name in suite.optional_rewards} - offered:
        unused = f"no environment has the optional reward {name!r}"
        warnings.warn(f"{unused}. {suggest(name, sorted(offered))}", stacklevel=3)


def _require_tunable(tuning: TuningBudget, cells: list[Cell]) -> None:
    known = {name for cell in cells for name in cell.untuned.settings}
    known.update(*(cell.untuned.learner_class.optional_settings() for cell in cells))
    for name in (name for name in tuning.settings or () if name not in known):
        problem = f"no algorithm has the setting {name!r}. {suggest(name, sorted(known))}"
        raise SpecError(problem, ("tuning", "settings", name))
