"""``shapegym audit``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from shapegym._util.outputs import own_file
from shapegym.cli import options
from shapegym.cli.output import keeping_stdout_clean, print_json, print_problem
from shapegym.errors import InputError


def _file(help_text: str, *names: str) -> Any:
    return typer.Option(*names, metavar="FILE", help=help_text)


def _finish_for_groups(report: Any, fix: Path | None, given: dict[str, Any], as_json: bool) -> None:
    passing, written = report.repaired if report.faults else report.spec, {}
    if fix and passing:
        passing.save(fix)
        written["fix"] = str(fix)
    elif fix:
        print_problem("warning", "no change to the terms makes this spec pass; none was written")
    if as_json:
        print_json({**report.to_dict(), **given, "files": written})
    else:
        print(report, *(f"\nWrote {name}" for name in written.values()), sep="\n")
    raise typer.Exit(1 if report.faults else 0)


def audit(
    env: options.Env,
    rewards: options.OwnReward = None,
    learner: options.Learner = None,
    objective: options.Objective = None,
    gamma: Annotated[
        float | None, typer.Option(help="The discount. [default: the spec's, or 0.99]")
    ] = None,
    candidate: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH", help="Your own agent: a run folder, an SB3 .zip or a dataset."
        ),
    ] = None,
    fix: Annotated[Path | None, _file("Write a repaired spec that passes the audit.")] = None,
    gif: Annotated[
        Path | None, _file("Write a GIF of the exploit beside the intended behaviour.")
    ] = None,
    value_map: Annotated[
        Path | None, _file("Draw value and potential over a grid.", "--map")
    ] = None,
    method: Annotated[str, typer.Option(help="auto, exact, model, search or train.")] = "auto",
    levels: Annotated[int, typer.Option(help="Levels to solve exactly, from seed 0 on.")] = 5,
    max_states: Annotated[int, typer.Option(help="Search when a level has more.")] = 500_000,
    seconds: Annotated[
        float | None,
        typer.Option(help="The time for all but the exact method. [default: 40, or more if hard]"),
    ] = None,
    horizon: options.Horizon = True,
    param: options.Params = None,
    env_arg: options.EnvArgs = None,
    success: options.Success = None,
    as_json: options.Json = False,
) -> None:
    """Prove a reward safe, or show the exploit. Exits with 1 on an exploit or a fooled judge."""
    import shapegym.audit as auditing
    from shapegym.audit.auditing import with_gamma, with_horizons
    from shapegym.audit.groups.auditing import estimator_of

    if fix and not fix.parent.is_dir():
        raise InputError(f"cannot write {fix}: the folder {fix.parent} does not exist")
    if gif:
        options.check_picture(gif, [".gif"])
    if value_map:
        options.check_picture(value_map)
    reward = options.only_one(rewards)
    if fix and fix.exists():
        raise InputError(f"{fix} already exists; choose another name for the repaired spec")
    asked: dict[str, Any] = {"method": method.lower()}
    asked |= {"levels": levels, "max_states": max_states, "seconds": seconds}
    asked |= {"gamma": gamma, "candidates": candidate or []}
    with keeping_stdout_clean():
        task = options.task(env, env_arg, success, objective)
        (spec,) = options.with_params(task, [reward], param)
        estimator = estimator_of(learner, task)
    if estimator:
        if gif or value_map:
            raise InputError(f"an audit for {estimator} makes no pictures")
        with keeping_stdout_clean():
            found = auditing.audit(task, spec, learner=estimator, **asked)
        _finish_for_groups(found, fix, {**task.to_record("env"), "reward": reward}, as_json)
    written: dict[str, str] = {}
    changes: list[str] = []
    with own_file(gif, value_map), keeping_stdout_clean():
        if gif:
            from shapegym.rollouts.filming import require_pictures

            require_pictures(task)
        if value_map:
            from shapegym.audit.pictures import draw_map

            draw_map(task, with_gamma(task.resolve(spec), gamma), value_map, max_states=max_states)
            written["map"] = str(value_map)
        repaired = auditing.fix(task, spec, **asked) if fix else None
        report = repaired.before if repaired else auditing.audit(task, spec, **asked)
        report = with_horizons(task, report, max_states) if horizon else report
        if fix and repaired and (repaired.after.exploitable or repaired.after.fooled):
            print_problem(
                "warning", "no change to the terms makes this spec pass; none was written"
            )
        elif fix and repaired:
            repaired.after.spec.save(fix)
            written["fix"], changes = str(fix), repaired.changes
        if gif and report.exploitable:
            from shapegym.audit.pictures import film_witness

            film_witness(task, report, gif)
            written["gif"] = str(gif)
    if as_json:
        given = {**task.to_record("env"), "reward": reward}
        print_json({**report.to_dict(), **given, "files": written, "changes": changes})
    else:
        print(report, end="\n\n" if written else "\n")
        for kind, name in written.items():
            print(
                f"Wrote {name}"
                + (f": {'; '.join(changes) or 'unchanged'}" if kind == "fix" else "")
            )
    raise typer.Exit(1 if report.exploitable or report.fooled else 0)
