"""Tuned training settings: defaults for each algorithm, then each family, then each id."""

import json
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from shapegym.agents.learner import learner_named
from shapegym.agents.prior_masks import PRIOR_DEFAULTS
from shapegym.errors import InputError, suggest
from shapegym.reward_specs.documents import parse_document
from shapegym.rollouts import Task


@cache
def _table() -> dict[str, Any]:
    path = Path(__file__).with_name("settings.yaml")
    return parse_document(path.read_text(encoding="utf-8"), path.name)[0]


def settings_for(task: Task, algo: str, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of one run."""
    learner, tuned = learner_named(algo, overrides), dict[str, Any]()
    names = [task.name.split(":")[-1], f"family/{task.family}", f"gymnasium/{task.library}"]
    names += ["pixels"] * (task.kwargs.get("pixels") is True)
    entries = [
        entry
        for patterns, entry in _table().items()
        if any(fnmatchcase(name, pattern) for name in names for pattern in patterns.split())
    ]
    for entry in entries:
        tuned |= entry.get("all", {}) | entry.get(learner.based_on or algo, {})
    for entry in entries if learner.based_on else ():
        tuned |= entry.get(algo, {})
    settings = learner.default_settings(tuned)
    known = {*settings, *learner.optional_settings(), "eval_skip"}
    for name, value in overrides.items():
        if name not in known:
            raise InputError(f"{algo} has no setting {name!r}. {suggest(name, sorted(known))}")
        if name.endswith("_kwargs") and not isinstance(value, dict | None):
            raise InputError(f"the setting {name} should be a mapping, not {value!r}")
        settings[name] = _like(settings.get(name), name, value)
    if settings.get("prior") is not None:
        settings = PRIOR_DEFAULTS | settings
    elif unused := settings.keys() & PRIOR_DEFAULTS.keys():
        raise InputError(f"the setting {min(unused)} goes with the setting prior")
    try:
        return json.loads(json.dumps(settings, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"settings must be plain data, so that the run can record them: {error}"
        ) from None


def _like(default: Any, name: str, value: Any) -> Any:
    if isinstance(default, int | float) and isinstance(value, str) and not value.startswith("auto"):
        raise InputError(f"the setting {name} should be like {default!r}, not {value!r}")
    if isinstance(default, list | dict) and not isinstance(value, list | dict | None):
        raise InputError(f"the setting {name} should be like {default!r}, not {value!r}")
    whole = type(default) is int and isinstance(value, float) and value.is_integer()
    return int(value) if whole else value
