"""Train the exercise's learner on a spec for one seed, and score it on the task."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from shapegym.agents import RunRequest, TrainingJob
from shapegym.errors import SpecError
from shapegym.experiments import Runner
from shapegym.grading.exercise import Exercise
from shapegym.reward_specs import RewardSpec

_POINTS = 4  # of the curve on a feedback page


@dataclass(frozen=True)
class Trial:
    """Means over one run's held-out episodes. Returns are not discounted."""

    seed: int
    success_rate: float
    task_return: float
    shaped_return: float
    curve: list[tuple[int, float, float]]  # the steps, the success rate and the shaped return


def trial_request(exercise: Exercise, spec: RewardSpec, seed: int) -> RunRequest:
    """One run of the exercise's learner."""
    bar = exercise.training
    settings = {**bar.settings, "eval_points": _POINTS, "eval_episodes": bar.episodes}
    if isinstance(bar.seeds, list):  # chosen seeds also get held-out episodes of their own
        settings["eval_skip"] = bar.seeds[0] % 100
    return RunRequest.create(
        exercise.as_task(), spec, algo=bar.learner, steps=bar.steps, seed=seed, settings=settings
    )


def run_trial(exercise: Exercise, spec: RewardSpec, seed: int, runner: Runner) -> Trial:
    """One run from scratch. It leaves no files."""
    with TemporaryDirectory() as folder:
        run = runner.result(TrainingJob(trial_request(exercise, spec, seed), Path(folder)))
    curve = [
        (steps, one.success_rate or 0.0, one.shaped_return) for steps, one in run.curve.items()
    ]
    if (score := run.final).success_rate is None:
        raise SpecError(f"{exercise.environment} reports no success; give the exercise 'success'")
    return Trial(seed, score.success_rate, score.task_return, score.shaped_return, curve)
