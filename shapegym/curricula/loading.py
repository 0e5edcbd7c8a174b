"""A curriculum from its name, its file or plain data, checked against the task."""

from collections.abc import Mapping
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from shapegym._util.validation import positive_int
from shapegym.curricula.base import CURRICULA, Curriculum, CurriculumSettings, CurriculumStage
from shapegym.envs.catalog import NAMESPACE
from shapegym.errors import InputError, KeyPath, SpecError, suggest
from shapegym.reward_specs.documents import exists, parse_document, read_text, user_path
from shapegym.rollouts import Task
from shapegym.rollouts.sources import Stored
from shapegym.rollouts.task import EnvLike

CurriculumLike = str | PathLike[str] | Mapping[str, Any]


def make_curriculum(
    env: EnvLike, curriculum: CurriculumLike, num_envs: int, seed: int = 0
) -> Curriculum:
    """The curriculum of a name, a file or a dict, for ``num_envs`` copies of a task."""
    settings, stages = _checked(Task.of(env), curriculum, Path())
    return CURRICULA[settings.method](stages, settings, positive_int("num_envs", num_envs), seed)


def curriculum_data(task: Task, given: Any, folder: Path = Path()) -> dict[str, Any] | None:
    """Every setting as plain data, so that a run's record does not depend on a file."""
    if given is None or str(given).strip().lower() == "none":
        return None
    return _checked(task, given, folder)[0].model_dump()


def is_stage_argument(path: KeyPath) -> bool:
    """Whether a place in a curriculum's file lies among a stage's arguments."""
    return "env_args" in (str(key).strip().lower() for key in path[:-1])


def _checked(task: Task, given: Any, folder: Path) -> tuple[CurriculumSettings, list[Task]]:
    if isinstance(given, str) and given.strip().lower() in CURRICULA:
        given = {"method": given}
    if not isinstance(given, str | PathLike):
        return _from_data(task, given)
    if not exists(path := folder / user_path(given)):
        raise InputError(f"{given} is neither a curriculum nor a file. {suggest(given, CURRICULA)}")
    data, places = parse_document(read_text(path), str(given), is_stage_argument)
    try:
        return _from_data(task, data)
    except SpecError as error:
        raise places.locate(error) from None


def _from_data(task: Task, data: Any) -> tuple[CurriculumSettings, list[Task]]:
    if not isinstance(data, Mapping) or not all(isinstance(key, str) for key in data):
        raise SpecError("a curriculum is a mapping with keys such as 'method' and 'stages'")
    key = next((key for key in data if key.strip().lower() == "method"), "method")
    if (method := str(data.get(key, "stages")).strip().lower()) not in CURRICULA:
        raise SpecError(f"unknown curriculum {method!r}. {suggest(method, CURRICULA)}", (key,))
    settings = CURRICULA[method].settings_type(**{**data, key: method})
    if settings.stages is None:
        settings = settings.model_copy(update={"stages": _shipped_stages(task)})
    if CURRICULA[method].needs_stages and not settings.stages:
        raise SpecError(
            f"{method!r} needs easier versions of {task.name}, and none are shipped. List them in "
            "a curriculum file, as in 'stages: [{env_args: {size: 5}}]'"
        )
    stages = []
    for number, stage in enumerate(settings.stages or ()):
        try:
            stages.append(_task_of(stage, task))
        except InputError as error:
            raise SpecError(str(error), ("stages", number)) from None
    return settings, [*stages, task]


def _task_of(stage: CurriculumStage, target: Task) -> Task:
    """A curriculum is data, so the id that it names imports nothing."""
    if stage.id and ":" in stage.id and not _is_sibling(stage.id, target):
        raise InputError(
            "a stage's id is a registered one, and may name no module but the target's; vary your "
            "own class by its 'env_args'"
        )
    source = Stored(stage.id, "the curriculum") if stage.id else target.source
    how = {"success": target.success, "objective": target.objective}
    task = Task(source, target.kwargs | stage.env_args, **how)
    with task.open(numeric=True) as own, target.open(numeric=True) as hard:
        pairs = {"observations": (own.observation_space, hard.observation_space)}
        pairs["actions"] = (own.action_space, hard.action_space)
    for what, (given, needed) in pairs.items():
        fits = given == needed or (what == "observations" and _lies_within(given, needed))
        if not fits:
            raise InputError(
                f"one policy plays every stage, but this has the {what} {given}, and the target "
                f"has {needed}"
            )
    names = {signal.name for signal in task.interface.signals}
    for signal in (one for one in target.interface.signals if one.name not in names):
        raise InputError(f"this stage lacks the target's signal {signal.name!r}")
    return task


def _is_sibling(env_id: str, target: Task) -> bool:
    """Whether it is an id that is named with the target's module, which the user has trusted."""
    module, _, name = env_id.rpartition(":")
    if module != target.name.rpartition(":")[0]:
        return False
    with target.open():  # imports the module, which registers its ids
        return name in gym.registry


def _lies_within(own: gym.Space, target: gym.Space) -> bool:
    """A smaller world may have tighter bounds."""
    if isinstance(own, gym.spaces.Dict) and isinstance(target, gym.spaces.Dict):
        return own.keys() == target.keys() and all(_lies_within(own[k], target[k]) for k in own)
    if isinstance(own, gym.spaces.Box) and isinstance(target, gym.spaces.Box):
        return (own.shape, own.dtype) == (target.shape, target.dtype)
    return own == target


@cache
def _shipped() -> dict[str, Any]:
    path = Path(__file__).with_name("shipped.yaml")
    return parse_document(path.read_text(encoding="utf-8"), path.name)[0]


def _shipped_stages(task: Task) -> list[CurriculumStage]:
    for prefix in (NAMESPACE, "MiniGrid-"):
        for names in _shipped()["ids"]:
            if task.name in (ids := [f"{prefix}{name}-v0" for name in names]):
                return [CurriculumStage(id=one) for one in ids[: ids.index(task.name)]]
    name = task.name.removeprefix(NAMESPACE).removesuffix("-v0")
    if not (ladders := _shipped()["settings"].get(name)):
        return []
    with task.open() as env:
        graded = getattr(getattr(env.unwrapped, "core", None), "DIFFICULTIES", {})
    own = graded.get(task.kwargs.get("difficulty"), {}) | task.kwargs
    values = np.array(list(ladders.values()))
    goal = np.array([[own.get(setting) or ladder[-1]] for setting, ladder in ladders.items()])
    ease = (goal - values) * np.sign(values[:, -1:] - values[:, :1])
    easier = np.flatnonzero((ease >= 0).all(0) & ease.any(0)).tolist()
    return [
        CurriculumStage(env_args={key: ladder[n] for key, ladder in ladders.items()})
        for n in easier
    ]
