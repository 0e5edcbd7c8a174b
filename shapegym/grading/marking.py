"""Grade one submission in a worker process, within the exercise's limits."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from shapegym._util.files import NO_ROOM
from shapegym.agents.run_inputs import files_of
from shapegym.errors import InputError, ModelError, RewardError, SpecError
from shapegym.experiments import Job, Runner
from shapegym.experiments.jobs import Progress
from shapegym.grading.evidence import pictures_for
from shapegym.grading.exercise import Exercise
from shapegym.grading.grader import failed_at, graded
from shapegym.grading.loading import load_exercise, with_seeds
from shapegym.grading.report import Grade
from shapegym.grading.submissions import Submission
from shapegym.reward_specs import RewardSpec
from shapegym.reward_specs.fields import locating_files
from shapegym.reward_specs.judging.permission import judges_of

_exercises: dict[Path, Exercise] = {}  # that this worker has loaded


class MarkingJob(Job):
    """Its progress is 1 once it has begun, and 1 more for each check that has passed."""

    size = 4

    def __init__(
        self,
        path: Path,
        exercise: Exercise,
        seeds: Sequence[int] | None,
        read: Callable[[], Submission],
        ray: str | None,
    ) -> None:
        self._path, self._seeds, self._read, self._ray = path, seeds, read, ray
        self.seconds, self.megabytes = exercise.seconds, exercise.limits.megabytes

    def __getstate__(self) -> dict[str, Any]:
        """The files are read only as the job is sent, so a class need not fit in memory."""
        return {**vars(self), "_read": None, "_submission": self._read()}

    def run(self, device: str, progress: Progress) -> tuple[Grade, dict[str, str]]:
        if self._path not in _exercises:
            _exercises[self._path] = load_exercise(self._path)
        exercise, runner = (
            with_seeds(_exercises[self._path], self._seeds),
            Runner(1, "cpu", self._ray),
        )
        submission: Submission = vars(self)["_submission"]
        progress(1)
        with TemporaryDirectory() as scratch:
            folder = Path(scratch).resolve()
            try:
                spec = _unpacked_spec(exercise, submission, folder)
                result = graded(exercise, spec, self._ray, None, lambda count: progress(1 + count))
            except (InputError, OSError) as error:
                if isinstance(error, ModelError) or getattr(error, "errno", None) in NO_ROOM:
                    raise
                return _as_named(failed_at(exercise, 0, "unreadable", str(error)), folder), {}
            pictures: dict[str, str] = {}
            with suppress(RewardError, ValueError):  # its training may diverge; the grade stands
                pictures = pictures_for(exercise, spec, result, runner)
            return _as_named(result, folder), pictures


def _as_named(grade: Grade, folder: Path) -> Grade:
    """Its messages name the student's files as the student did."""
    checks = [replace(c, reason=c.reason.replace(f"{folder}{os.sep}", "")) for c in grade.checks]
    return replace(grade, checks=checks)


def _unpacked_spec(exercise: Exercise, submission: Submission, folder: Path) -> RewardSpec:
    """It may name its own files and those that the starting spec reads, and no others."""
    for name, content in submission.files.items():
        if not (path := (folder / name).resolve()).is_relative_to(folder):
            raise InputError(f"{name} lies outside the student's folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    start = RewardSpec.load(exercise.start)
    given = {Path(one).name: one for one in files_of(start)}

    def locate(name: str) -> str:
        is_own = (path := Path(name).resolve()).is_relative_to(folder)
        if not is_own and path.name not in given:
            raise SpecError(f"the file {path.name} is not part of the submission")
        return name if is_own and path.exists() else given.get(path.name, name)

    with locating_files(locate):
        spec = RewardSpec.load(folder / submission.spec)
    for name in files_of(spec):  # a kind of the teacher's may name one in plain text
        locate(str(folder / name))
    allowed = {None, *exercise.models, *(judge.model for _, judge in judges_of(start.terms))}
    for name, judge in judges_of(spec.terms):
        if judge.model not in allowed:
            raise SpecError(
                f"the exercise does not list the model {judge.model!r}", ("terms", name)
            )
    return spec
