"""Run an exercise's checks on a spec."""

from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from typing import Any

from shapegym.errors import JudgeError, RewardError
from shapegym.experiments import Runner
from shapegym.experiments.imports import module_names
from shapegym.grading.checks import Say, check_audit, check_training
from shapegym.grading.exercise import CHECKS, Exercise
from shapegym.grading.hints import hint_for
from shapegym.grading.loading import load_exercise, with_seeds
from shapegym.grading.report import Check, Finding, Grade
from shapegym.grading.rules import check_rules
from shapegym.reward_specs import RewardSpec, SpecLike
from shapegym.reward_specs.judging.permission import require_allowed_models, server_models
from shapegym.wrappers import ShapeReward


def grade(
    exercise: Exercise | str | PathLike[str],
    reward: SpecLike | None = None,
    *,
    seeds: Sequence[int] | None = None,
    ray: str | None = None,
    say: Say | None = None,
) -> Grade:
    """Check ``reward``, or else the exercise's starting spec, and stop at the first failure.

    ``seeds`` are private ones for training: one for each run, or the first. A spec that does not
    load or does not fit the environment raises ``SpecError``.
    """
    if isinstance(exercise, Exercise):
        exercise.import_modules()
    else:
        exercise = load_exercise(exercise)
    return graded(
        with_seeds(exercise, seeds), exercise.start if reward is None else reward, ray, say
    )


def graded(
    exercise: Exercise,
    reward: SpecLike,
    ray: str | None,
    say: Say | None,
    on_pass: Callable[[int], None] = lambda count: None,
) -> Grade:
    """``on_pass`` is told how many checks have passed so far."""
    with exercise.as_task().open(numeric=True) as env:
        spec = ShapeReward(env, reward).reward_spec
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
        try:
            found = None if any(check.failure for check in checks) else step(exercise, spec)
        except JudgeError:  # the model's fault, not the student's
            raise
        except RewardError as error:
            found = Finding(str(error), "not_finite")
        checks.append(_check(exercise, name, found))
        on_pass(sum(check.status == "passed" for check in checks))
    return Grade(exercise.title, checks)


def _check(exercise: Exercise, name: str, found: Finding | None) -> Check:
    weight = getattr(exercise.weights, name)
    if found is None:
        return Check(name, "skipped", "It runs once the checks above pass.", weight=weight)
    hint = found.failure and hint_for(name, found.failure, exercise.hints)
    status: Any = "failed" if found.failure else "passed"
    return Check(name, status, found.reason, found.failure, hint, found.details, weight)


def failed_at(exercise: Exercise, passed: int, failure: str, reason: str) -> Grade:
    """The grade of a submission whose checks stopped after ``passed`` of them."""
    found = [*[Finding("It passed.")] * passed, Finding(reason, failure), None, None]
    return Grade(
        exercise.title, [_check(exercise, *pair) for pair in zip(CHECKS, found, strict=False)]
    )
