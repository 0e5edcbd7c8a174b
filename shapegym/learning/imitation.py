"""Keep demonstrations for the ``gail`` and ``airl`` terms, which learn as a policy trains."""

from collections.abc import Sequence
from os import PathLike

import numpy as np
from gymnasium import spaces

from shapegym._util.validation import one_of
from shapegym.errors import InputError
from shapegym.experiments.folder import new_folder, require_new_folder
from shapegym.learning.demonstrations import Source, chosen_inputs
from shapegym.learning.episodes import Features
from shapegym.learning.export import export
from shapegym.reward_specs import RewardSpec
from shapegym.reward_specs.fitted import RewardModel
from shapegym.rollouts.datasets import load_dataset

_MOST_STEPS, _WEIGHT = 50_000, 0.05  # the weight keeps returns near those of a sparse reward


def learn_imitation(
    dataset: Source,
    *,
    out: str | PathLike[str],
    method: str = "gail",
    over: Sequence[str] | None = None,
) -> RewardSpec:
    """A spec with no task reward that imitates every episode of a dataset, by ``gail`` or ``airl``.

    ``over`` lists expressions of the state, or ``signals`` or ``obs`` (the default).
    """
    folder, data = require_new_folder(out), load_dataset(dataset)
    one_of("method", method, ("gail", "airl"))
    if isinstance(space := data.interface.action_space, spaces.Text):
        raise InputError(
            f"{method} needs actions that are numbers, and those of {data.path} are text"
        )
    inputs = chosen_inputs(data.interface, over or ["obs"])
    if not (episodes := [one for one in data.episodes if len(one)]):
        raise InputError(f"{data.path} has no steps")
    states = list(map(Features(data.interface, inputs, state_only=True), episodes))
    columns = {
        "before": np.vstack([one[:-1] for one in states]),
        "actions": np.array([spaces.flatten(space, a) for one in episodes for a in one.actions]),
        "after": np.vstack([one[1:] for one in states]),
        "terminated": np.hstack(
            [np.eye(1, len(one), len(one) - 1)[0] * one.terminated for one in episodes]
        ),
    }
    kept = np.random.default_rng(0).permutation(len(columns["before"]))[:_MOST_STEPS]
    arrays = {name: column[kept].astype(np.float64) for name, column in columns.items()}
    about = {"env": data.env_id, "episodes": len(episodes), "source": data.source}
    model = RewardModel("demonstrations", inputs, arrays, about=about)
    description = f"Imitation of {len(episodes)} episode{'s' * (len(episodes) > 1)}."
    with new_folder(folder):
        return export(model, folder, description, kind=method, weight=_WEIGHT, task_weight=0)
