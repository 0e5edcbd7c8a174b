"""From a suite to its runs, each with an identity made from its content."""

import hashlib
import json
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from shapegym.agents import RunRequest
from shapegym.agents.learner import learner_named
from shapegym.agents.run_inputs import files_of
from shapegym.benchmark.suite import Environment, Suite
from shapegym.errors import InputError, SpecError, suggest
from shapegym.reward_specs import preset_names
from shapegym.reward_specs.documents import exists, user_path
from shapegym.reward_specs.fields import files_beside
from shapegym.rollouts import Task
from shapegym.rollouts.sources import source_of

CHECKPOINT_STEPS = 1_000_000


@dataclass(frozen=True)
class Cell:
    """One environment, reward and algorithm. ``runs`` has each seed's identity."""

    env: str
    reward: str
    request: RunRequest
    runs: dict[int, str]

    def requests(self) -> Iterator[tuple[str, RunRequest]]:
        """Each run's identity and request."""
        return ((name, replace(self.request, seed=seed)) for seed, name in self.runs.items())

    @property
    def identity(self) -> str:
        """Changes with any of its runs."""
        return _digest(list(self.runs.values()))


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


def _reward(given: Any, task: Task, presets: list[str], folder: Path) -> Any:
    if isinstance(given, dict):
        with files_beside(folder):
            return task.resolve(given)
    if given.strip().lower() in presets or not ("." in given or exists(folder / user_path(given))):
        return given
    return folder / user_path(given)


def _request(suite: Suite, env: Environment, task: Task, reward: Any, algo: str) -> RunRequest:
    asked: dict[str, Any] = {"algo": algo, "imports": () if task.family else suite.imports}
    settings = suite.settings | env.settings
    request = RunRequest.create(
        task, reward, steps=env.steps or suite.steps, settings=settings, **asked
    )
    checkpoints = "checkpoint_steps" in learner_named(algo).optional_settings()
    if checkpoints and request.settings["steps"] > CHECKPOINT_STEPS:
        request.settings.setdefault("checkpoint_steps", CHECKPOINT_STEPS)
    return request


def _try_settings(request: RunRequest) -> None:
    """Build the learner, on as few copies and levels as will show whether it takes its settings."""
    task = Task(request.task, {"num_levels": 1} if request.task.family else {})
    small = replace(request, task=task, settings=request.settings | {"num_envs": 2})
    with warnings.catch_warnings(action="ignore"):  # of the few copies
        small.learner(trains=False).close()


def plan(suite: Suite, folder: Path) -> list[Cell]:
    """Every cell, each tried on a real step so that a mistake stops the suite before it starts."""
    cells, offered = [], set()
    optional = [name.strip().lower() for name in suite.optional_rewards]
    for number, env in enumerate(suite.environments):
        at_fault = ""
        try:
            task = Task(source_of(env.id, folder), env.env_args, success=env.success)
            offered.update(presets := preset_names(task.interface.presets))
            rewards = dict(env.rewards or suite.rewards)
            rewards |= {name: name for name in optional if name in presets and name not in rewards}
            for algo in suite.algorithms:
                for name, given in rewards.items():
                    at_fault = f"the reward {name!r}: "
                    request = _request(
                        suite, env, task, _reward(given, task, presets, folder), algo
                    )
                    content = _content(request)
                    runs = {seed: _digest([content, seed]) for seed in suite.seeds}
                    cells.append(Cell(env.label, name, request, runs))
                _try_settings(request)
        except InputError as error:
            problem = at_fault * isinstance(error, SpecError) + str(error)
            raise SpecError(problem, ("environments", number)) from None
    for name in optional:
        if name not in offered:
            unused = f"no environment has the optional reward {name!r}"
            warnings.warn(f"{unused}. {suggest(name, sorted(offered))}", stacklevel=2)
    return cells
