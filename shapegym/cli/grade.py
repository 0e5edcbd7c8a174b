"""``shapegym grade``."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from shapegym._util.outputs import own_file
from shapegym.cli import options
from shapegym.cli.output import keeping_stdout_clean, print_json, print_problem, print_progress
from shapegym.errors import InputError


def grade(
    exercise: Annotated[Path, typer.Argument(help="An exercise file.")],
    spec: Annotated[
        str | None,
        typer.Argument(
            help="Your repaired spec, or a class's folder or zip. [default: the starting spec]"
        ),
    ] = None,
    out: options.Out = None,
    seeds: Annotated[
        str | None,
        typer.Option(metavar="N,N,...", help="Private seeds: one for each run, or the first."),
    ] = None,
    gradescope: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write one student's results.json here.")
    ] = None,
    workers: options.Workers = None,
    ray: options.Ray = None,
    as_json: options.Json = False,
) -> None:
    """Check a repaired spec by audit and training, with hints, or grade a whole class.

    One spec exits with 1 if it fails. A class exits with 1 if a submission could not be graded.
    """
    from shapegym.reward_specs.documents import exists, user_path
    from shapegym.reward_specs.spec import STATE_OF_RUN

    try:
        private = None if seeds is None else [int(one) for one in seeds.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--seeds should be like 4711 or 17,23,99, not {seeds!r}") from None
    source = user_path(spec) if spec else None
    is_folder = source and exists(source) and source.is_dir()
    is_class = source and (is_folder or source.suffix.lower() == ".zip")
    if out and not source:
        raise InputError("--out goes with submissions: a folder, a zip or a file")
    if source and gradescope:
        _for_gradescope(exercise, source, gradescope, private, as_json)
    if source and (out or (is_class and not exists(source / STATE_OF_RUN))):
        options.warm_up(workers)
        asked = {"seeds": private, "workers": workers, "ray": ray}
        _grade_class(exercise, source, out or options.new_folder("grades"), asked, as_json)
    from shapegym import grading

    with keeping_stdout_clean():
        result = grading.grade(exercise, spec, seeds=private, ray=ray, say=print_progress)
    _finish(result, as_json)


def _finish(result: Any, as_json: bool) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)
    raise typer.Exit(0 if result.passed else 1)


def _for_gradescope(exercise: Path, source: Path, results: Path, seeds: Any, as_json: bool) -> None:
    from shapegym import grading

    if not results.parent.is_dir():
        raise InputError(f"cannot write {results}: the folder {results.parent} does not exist")
    with own_file(results), keeping_stdout_clean():
        result = grading.grade_submission(exercise, source, seeds=seeds)
        results.write_text(json.dumps(result.to_gradescope(), indent=2), encoding="utf-8")
    _finish(result, as_json)


def _grade_class(exercise: Path, source: Path, out: Path, asked: Any, as_json: bool) -> None:
    from shapegym import grading

    with keeping_stdout_clean():
        found = grading.grade_class(exercise, source, out=out, say=print_progress, **asked)
    if as_json:
        grades = {name: one.to_dict() for name, one in found.grades.items()}
        print_json({"out": str(out), "grades": grades, "errors": found.errors})
    else:
        passed = sum(one.passed for one in found.grades.values())
        print(f"{passed} of {len(found.grades)} submissions passed.")
        print(f"The grades are in {out / 'grades.csv'}, and the pages in {out / 'feedback'}")
    for name, error in found.errors.items():
        print_problem("error", f"{name!r} could not be graded, so run this again: {error}")
    raise typer.Exit(1 if found.errors else 0)
