"""The pictures of a feedback page: the exploit, and the learning curves."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from shapegym.audit import Behaviour
from shapegym.audit.pictures import film_side_by_side
from shapegym.benchmark.pages import data_url, inline
from shapegym.errors import InputError
from shapegym.experiments import Runner
from shapegym.grading.exercise import Exercise
from shapegym.grading.report import Grade
from shapegym.grading.trials import run_trial
from shapegym.reward_specs import RewardSpec
from shapegym.rollouts import rollout
from shapegym.rollouts.policy import scripted
from shapegym.wrappers import ShapeReward


def pictures_for(
    exercise: Exercise, spec: RewardSpec, grade: Grade, runner: Runner
) -> dict[str, str]:
    """Each as a data URL. A spec that failed the audit is trained once, to show what follows."""
    _, audit, training = grade.checks
    pictures, trials = {}, training.details.get("trials", [])
    if audit.failure and (witness := audit.details.get("witness")):
        sides = {
            "exploit": Behaviour(**witness),
            "intended": Behaviour(**audit.details["intended"]),
        }
        pictures = _exploit(exercise, spec, sides)
    if audit.failure and audit.details:
        trials = [vars(run_trial(exercise, spec, exercise.training.seed_list[0], runner))]
    return pictures | (
        {"curves": _curves(trials, exercise.training.success_rate)} if trials else {}
    )


def _exploit(
    exercise: Exercise, spec: RewardSpec, sides: Mapping[str, Behaviour]
) -> dict[str, str]:
    task, figure = exercise.as_task(), Figure(figsize=(5, 3.3), layout="constrained")
    axes = figure.subplots()
    with task.open() as plain:
        (env := ShapeReward(plain, spec)).freeze()
        for name, side in sides.items():
            rewards = rollout(env, scripted(env.action_space, side.actions), side.seed).rewards
            axes.plot(np.cumsum([0, *rewards * spec.gamma ** np.arange(len(rewards))]), label=name)
    axes.set(xlabel="step", title="Discounted return under your reward")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    pictures = {"returns": inline(figure)}
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        try:
            film_side_by_side(task, {k: (spec, v) for k, v in sides.items()}, f"{folder}/a.gif")
        except InputError:  # the environment draws nothing
            return pictures
        return pictures | {"film": data_url(Path(folder, "a.gif").read_bytes(), "gif")}


def _curves(trials: Sequence[Mapping[str, Any]], bar: float) -> str:
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    success, shaped = figure.subplots(1, 2)
    for trial in trials:
        steps, rates, returns = np.transpose(trial["curve"])
        success.plot(steps, rates, "o-", markersize=3)
        shaped.plot(steps, returns, "o-", markersize=3)
    success.axhline(bar, color="grey", linestyle="--")
    success.set(title="Held-out success, and the bar", ylim=(-0.03, 1.03))
    shaped.set(title="Return under your reward")
    for axes in (success, shaped):
        axes.set(xlabel="training steps")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return inline(figure)
