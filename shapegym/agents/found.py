"""What an exploring learner found, as a dataset in its run's folder."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from shapegym.errors import InputError, require_extra
from shapegym.rollouts import Task, datasets, rollout
from shapegym.rollouts.policy import scripted

FOUND = "found"


class Found(NamedTuple):
    """``reset(seed=seed)``, and then ``actions``."""

    seed: int
    actions: Sequence[Any]


def require_explorable(task: Task, algo: str) -> Task:
    """Refuse, before any steps are spent, a task whose episodes could not be stored."""
    if task.interface.team:
        raise InputError(f"{algo} is for one agent, and {task.name} has a team")
    require_extra("minari", "learn")
    with task.open(numeric=True) as env:
        datasets.describe(env, Path(FOUND), {"source": algo})
    return task


def write_found(task: Task, found: Sequence[Found], algo: str, folder: Path) -> None:
    """Play each again without shaping, and store it in place of an interrupted attempt's."""
    for name in (datasets.DATA, datasets.PARTS):
        shutil.rmtree(folder / name, ignore_errors=True)
    about = {"env": task.name, "env_kwargs": task.kwargs, "source": algo}
    with task.open(numeric=True) as env:
        metadata = datasets.describe(env, folder, about)
        for number, (seed, actions) in enumerate(found):
            episode = rollout(env, scripted(env.action_space, actions), seed)
            episode.truncated |= not episode.terminated
            datasets.add_part(folder, number, episode, env, metadata)
    datasets.join_parts(folder)
