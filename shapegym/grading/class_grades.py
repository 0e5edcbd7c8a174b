"""Grade a whole class: in parallel, resumably, and each submission by itself."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from shapegym.agents.run_inputs import name_in_run
from shapegym.errors import InputError, JudgeError, ModelError
from shapegym.experiments import Experiment, Runner
from shapegym.experiments.folder import SOURCE_CODE
from shapegym.experiments.formats import GRADING
from shapegym.experiments.imports import module_names
from shapegym.grading.checks import Say
from shapegym.grading.exercise import CHECKS, Exercise
from shapegym.grading.feedback import GRADES, grades_csv, paths_of, write_feedback
from shapegym.grading.grader import failed_at
from shapegym.grading.loading import load_exercise, with_seeds
from shapegym.grading.marking import MarkingJob
from shapegym.grading.report import Grade
from shapegym.grading.submissions import Submission, submission_at, submissions_in
from shapegym.reward_specs import RewardSpec
from shapegym.reward_specs.documents import user_path
from shapegym.reward_specs.fields import renaming_files

_OVER_A_LIMIT = ("too_slow", "too_large")


@dataclass(frozen=True)
class ClassGrades:
    """Each submission's grade by name. ``errors`` has those that a fault not their own stopped."""

    folder: Path
    grades: dict[str, Grade]
    errors: dict[str, str]


def grade_class(
    exercise: str | PathLike[str],
    submissions: str | PathLike[str],
    *,
    out: str | PathLike[str],
    seeds: Sequence[int] | None = None,
    workers: int | None = None,
    ray: str | None = None,
    say: Say | None = None,
) -> ClassGrades:
    """Grade a folder or a zip that has a file or a subfolder for each student.

    ``seeds`` are private ones for training: one for each run, or the first. Called again on the
    same ``out``, this grades only what is new or changed. It starts processes, so call it under
    ``if __name__ == "__main__":``.
    """
    path, source, folder = user_path(exercise).absolute(), user_path(submissions), Path(out)
    loaded, runner = with_seeds(load_exercise(exercise), seeds), Runner(workers, "cpu")
    if folder.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{folder} lies among the submissions; choose a folder outside {source}")
    with (
        submissions_in(source) as readers,
        Experiment.open(folder, GRADING, _request(loaded)) as experiment,
    ):
        experiment.require_unedited(GRADES)
        book = _GradeBook(loaded, experiment, say)
        waiting: dict[str, list[Callable[[], Submission]]] = defaultdict(list)
        for read in readers.values():
            if not book.has(submission := read()):
                if submission.problem:
                    book.enter(submission, failed_at(loaded, 0, "unreadable", submission.problem))
                else:  # equal files are graded once
                    waiting[_digest(submission)].append(read)
        groups, begun = list(waiting.values()), [0] * len(waiting)
        jobs = [MarkingJob(path, loaded, seeds, group[0], ray) for group in groups]
        for number, outcome in runner.run(jobs, lambda done: begun.__setitem__(slice(None), done)):
            for read in groups[number]:
                book.enter_outcome(read(), outcome, begun[number])
        grades = {name: book.grades[name] for name in readers if name in book.grades}
        experiment.write(GRADES, grades_csv(list(readers), grades, book.errors))
        experiment.finish({name: one.score for name, one in grades.items()})
    return ClassGrades(folder, grades, book.errors)


def grade_submission(
    exercise: str | PathLike[str], files: str | PathLike[str], *, seeds: Sequence[int] | None = None
) -> Grade:
    """Grade one student's file, folder or zip, within the limits that a class has."""
    loaded, begun = with_seeds(load_exercise(exercise), seeds), [0]
    if (submission := submission_at(user_path(files))).problem:
        return failed_at(loaded, 0, "unreadable", submission.problem)
    job = MarkingJob(user_path(exercise).absolute(), loaded, seeds, lambda: submission, None)
    (outcome,) = Runner(1, "cpu").results([job], lambda done: begun.__setitem__(0, done[0]))
    if isinstance(outcome, Exception) and not _is_the_student_s(outcome, begun[0]):
        raise outcome
    return _stopped(loaded, outcome, begun[0]) if isinstance(outcome, Exception) else outcome[0]


def _is_the_student_s(error: Exception, progress: int) -> bool:
    return bool(progress) and not isinstance(error, JudgeError | ModelError)


def _stopped(exercise: Exercise, error: Exception, progress: int) -> Grade:
    """The checks that had passed keep their points."""
    failure, reason = "crashed", f"Grading stopped with {type(error).__name__}: {error}"[:500]
    if isinstance(error, TimeoutError):
        failure, reason = "too_slow", f"It took longer than the limit of {exercise.seconds:g} s."
    elif isinstance(error, MemoryError) or "allocate" in str(error):  # as torch words it
        failure = "too_large"
        reason = f"It needs more memory than the limit of {exercise.limits.megabytes:,} MB."
    return failed_at(exercise, min(progress, len(CHECKS)) - 1, failure, reason)


def _request(exercise: Exercise) -> dict[str, Any]:
    """All that decides a grade. Private seeds go in only as a hash."""
    with renaming_files(name_in_run):
        start = RewardSpec.load(exercise.start).to_dict()
    asked = exercise.model_dump(exclude={"start": True, "limits": True, "training": {"seeds"}})
    seeds = hashlib.sha256(repr(exercise.training.seed_list).encode()).hexdigest()
    code = exercise.as_task().code_hashes(imports=module_names(exercise.imports))
    return {"exercise": asked, "start": start, "seeds": seeds, SOURCE_CODE: code}


def _digest(submission: Submission) -> str:
    parts = {name: hashlib.sha256(data).hexdigest() for name, data in submission.files.items()}
    return hashlib.sha256(json.dumps([parts, submission.problem]).encode()).hexdigest()[:32]


class _GradeBook:
    """Writes each student's files, and then records the grade."""

    def __init__(self, exercise: Exercise, experiment: Experiment, say: Say | None) -> None:
        self._exercise, self._experiment, self._say = exercise, experiment, say
        self._limits = [exercise.seconds, exercise.limits.megabytes]
        self.grades, self.errors = dict[str, Grade](), dict[str, str]()

    def has(self, submission: Submission) -> bool:
        """Whether these very files were graded, under the same limits if those decided it."""
        saved = self._experiment.steps.get(submission.name)
        files = paths_of(submission.name, self._experiment.folder)
        if not saved or saved["files"] != _digest(submission) or not all(map(Path.exists, files)):
            return False
        grade = Grade.from_dict(saved["grade"])
        if grade.failure in _OVER_A_LIMIT and saved["limits"] != self._limits:
            return False
        self.grades[submission.name] = grade
        return True

    def enter_outcome(self, submission: Submission, outcome: Any, progress: int) -> None:
        if not isinstance(outcome, Exception):
            self.enter(submission, *outcome)
        elif _is_the_student_s(outcome, progress):
            self.enter(submission, _stopped(self._exercise, outcome, progress))
        else:
            self.errors[submission.name] = f"{type(outcome).__name__}: {outcome}"

    def enter(self, submission: Submission, grade: Grade, pictures: Any = None) -> None:
        write_feedback(self._exercise, submission, grade, pictures, self._experiment.folder)
        self.grades[submission.name] = grade = grade.without_details()
        saved = {"files": _digest(submission), "limits": self._limits, "grade": grade.to_dict()}
        self._experiment.put({submission.name: saved})
        if self._say:
            self._say(f"{submission.name!r}: {grade.score:g} of {grade.max_score:g}")
