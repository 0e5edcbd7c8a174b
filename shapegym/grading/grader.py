"""Run an exercise's checks on a spec."""

from collections.abc import Callable
from functools import partial
from os import PathLike

from shapegym.errors import JudgeError, RewardError
from shapegym.experiments import Runner
from shapegym.experiments.imports import module_names
from shapegym.grading.checks import Finding, Say, check_audit, check_rules, check_training
from shapegym.grading.exercise import Exercise
from shapegym.grading.hints import hint_for
from shapegym.grading.loading import load_exercise
from shapegym.grading.report import Check, Grade
from shapegym.reward_specs import RewardSpec, SpecLike
from shapegym.reward_specs.judging.permission import require_allowed_models, server_models
from shapegym.wrappers import ShapeReward


def grade(
    exercise: Exercise | str | PathLike[str],
    reward: SpecLike | None = None,
    *,
    ray: str | None = None,
    say: Say | None = None,
) -> Grade:
    """Check ``reward``, or else the exercise's starting spec, and stop at the first failure.

    A spec that does not load or does not fit the environment raises ``SpecError``.
    """
    if isinstance(exercise, Exercise):
        exercise.import_modules()
    else:
        exercise = load_exercise(exercise)
    with exercise.as_task().open(numeric=True) as env:
        spec = ShapeReward(env, exercise.start if reward is None else reward).reward_spec
    of_teacher = [model for _, model in server_models(RewardSpec.load(exercise.start).terms)]
    require_allowed_models(spec.terms, "the spec", [*exercise.models, *of_teacher])
    steps: dict[str, Callable[[Exercise, RewardSpec], Finding]] = {
        "rules": check_rules,
        "audit": check_audit,
        "training": partial(
            check_training, runner=Runner(1, "cpu", ray, module_names(exercise.imports)), say=say
        ),
    }
    checks: list[Check] = []
    for name, step in steps.items():
        if any(check.failure for check in checks):
            checks.append(Check(name, "skipped", "It runs once the checks above pass."))
            continue
        try:
            found = step(exercise, spec)
        except JudgeError:  # the model's fault, not the student's
            raise
        except RewardError as error:
            found = Finding(str(error), "not_finite")
        hint = found.failure and hint_for(name, found.failure, exercise.hints)
        checks.append(
            Check(
                name,
                "failed" if found.failure else "passed",
                found.reason,
                found.failure,
                hint,
                found.details,
            )
        )
    return Grade(exercise.title, checks)
