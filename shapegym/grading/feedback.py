"""What grading a class leaves: the table of grades, and each student's page and Gradescope file."""

import csv
import hashlib
import io
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from shapegym._util.outputs import write_output
from shapegym._util.spreadsheets import as_cell
from shapegym._util.texts import decode
from shapegym.benchmark.pages import render_page
from shapegym.grading.exercise import CHECKS, Exercise
from shapegym.grading.report import Grade
from shapegym.grading.submissions import Submission

GRADES = "grades.csv"
_SHOWN_BYTES = 20_000
_PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,59}")


def paths_of(name: str, folder: Path = Path()) -> tuple[Path, Path]:
    """A student's page and Gradescope file. No two names share one, on any file system."""
    if not _PLAIN_NAME.fullmatch(stem := name):
        digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:8]
        stem = f"{re.sub(r'[^A-Za-z0-9]+', '_', name).strip('_')[:50] or 'student'}.{digest}"
    return folder / "feedback" / f"{stem}.html", folder / "gradescope" / stem / "results.json"


def write_feedback(
    exercise: Exercise,
    submission: Submission,
    grade: Grade,
    pictures: Mapping[str, str] | None,
    folder: Path,
) -> None:
    """Write one student's two files."""
    content = submission.files.get(submission.spec, b"")
    text = decode(content) if len(content) <= _SHOWN_BYTES and pictures is not None else ""
    findings = grade.checks[1].details.get("findings", [])
    values = {"exercise": exercise, "submission": submission, "grade": grade, "spec": text}
    values |= {"pictures": pictures or {}, "findings": [one for one in findings if one["worse"]]}
    page = render_page(Path(__file__).with_name("feedback.html"), **values)
    results = json.dumps(grade.to_gradescope(), indent=2).encode()
    for path, made in zip(paths_of(submission.name, folder), (page, results), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_output(path, made)


def grades_csv(
    names: Sequence[str], grades: Mapping[str, Grade], errors: Mapping[str, str]
) -> bytes:
    """A row for each submission. One that could not be graded has no score."""
    columns = ["submission", "passed", "score", "max_score", "failure", "reason", *CHECKS]
    writer = csv.DictWriter(table := io.StringIO(newline=""), [*columns, "feedback"])
    writer.writeheader()
    for name in names:
        row = {"submission": name, "passed": "false", "failure": "not_graded"}
        if grade := grades.get(name):
            row |= {"passed": str(grade.passed).lower(), "failure": grade.failure or ""}
            row |= {"reason": grade.reason, "feedback": paths_of(name)[0].as_posix()}
            points = {"score": grade.score, "max_score": grade.max_score}
            points |= {check.name: check.score for check in grade.checks}
            row |= {column: f"{value:g}" for column, value in points.items()}
        else:
            row["reason"] = errors[name]
        writer.writerow({column: as_cell(value) for column, value in row.items()})
    return table.getvalue().encode(errors="replace")
