"""A reward for each of several users who disagree, from their preference labels."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from shapegym._util.files import read_json
from shapegym._util.validation import one_of, whole_between
from shapegym.errors import InputError
from shapegym.experiments.folder import new_folder, require_new_folder
from shapegym.experiments.formats import PREFERENCES
from shapegym.learning import bradley_terry
from shapegym.learning.export import export
from shapegym.learning.labels import Label, LabelFile
from shapegym.learning.preferences import LABELS, has_changes
from shapegym.learning.user_models import METHODS
from shapegym.reward_specs import RewardSpec
from shapegym.reward_specs.fitted import RewardModel

_HELD_OUT, _LEAST_LABELS = 5, 10
_NAME = re.compile(r"[^\W_][\w-]{0,63}")


@dataclass(frozen=True)
class UserReward:
    """One user's reward, and how often held-out choices of theirs are predicted."""

    spec: RewardSpec
    accuracy: float
    shared_accuracy: float  # that of one model fitted to everyone's labels
    tested: int  # held-out labels that are no ties


def _read(folders: Mapping[str, Any]) -> tuple[dict[str, list[Label]], dict[str, Any]]:
    labels, requests = dict[str, list[Label]](), []
    for name, folder in folders.items():
        if not _NAME.fullmatch(name) or name.casefold() in map(str.casefold, labels):
            raise InputError(
                f"a user's name must be distinct, and of letters, digits, _ and -: {name!r}"
            )
        record = read_json(Path(folder, PREFERENCES.record), PREFERENCES.version)
        requests.append({key: record["request"][key] for key in ("env", "over")})
        if requests[-1] != requests[0]:
            raise InputError(f"the labels in {folder} are of another environment, or other inputs")
        answered = LabelFile(Path(folder, LABELS)).labels
        labels[name] = [label for label in answered if label.first is not None]
        if sum(label.first != 0.5 for label in labels[name]) < _LEAST_LABELS:
            raise InputError(f"{folder} has fewer than {_LEAST_LABELS} labels that are no ties")
    return labels, requests[0]


def _accuracy(model: RewardModel, labels: list[Label]) -> float:
    sums = [[model.members(np.array(clip)).mean(0).sum() for clip in one.inputs] for one in labels]
    leads, firsts = np.subtract(*np.transpose(sums)), np.array([label.first for label in labels])
    return float(np.mean(1 + np.sign(leads) * (2 * firsts - 1)) / 2)


def learn_users(
    labels: Mapping[str, str | PathLike[str]],
    *,
    out: str | PathLike[str],
    method: str = "vpl",
    newcomers: Collection[str] = (),
    seed: int = 0,
) -> dict[str, UserReward]:
    """Fit one model to everyone, and write each user's reward in a folder under their name.

    ``labels`` gives each user's folder from :func:`learn_preferences`. ``method`` is ``vpl`` or
    ``pal``. The labels of ``newcomers`` only place them among the others, which takes few.
    """
    folder, fit = require_new_folder(out), METHODS[one_of("method", method, METHODS)]
    whole_between("seed", seed, 0, 2**32 - 1)
    for name in set(newcomers) - labels.keys():
        raise InputError(f"the newcomer {name!r} has no labels")
    if len(labels.keys() - set(newcomers)) < 2:
        raise InputError("give the labels of at least two users who are no newcomers")
    every, request = _read(labels)
    tested = {n: [one for one in own if one.first != 0.5][::_HELD_OUT] for n, own in every.items()}
    held_out = {id(label) for own in tested.values() for label in own}
    shown = {n: [one for one in own if id(one) not in held_out] for n, own in every.items()}
    pooled = [label for own in shown.values() for label in own]
    arrays = bradley_terry.fit(pooled, seed, has_changes(request["over"]))
    shared, trial = RewardModel("preferences", None, arrays), fit(shown, newcomers, seed)
    models, found = fit(every, newcomers, seed), {}
    with new_folder(folder):
        for name, model in models.items():
            sources = sorted({label.source for label in every[name]})
            about = {"env": request["env"], "labels": len(every[name]), "sources": sources}
            own = RewardModel(model.method, request["over"], model.arrays, about=about)
            description = f"The reward of {name}, one of {len(models)} users, by {method.upper()}."
            with new_folder(folder / name):
                spec = export(own, folder / name, description, task_weight=0)
            alone, together = (_accuracy(one, tested[name]) for one in (trial[name], shared))
            found[name] = UserReward(spec, alone, together, len(tested[name]))
    return found
