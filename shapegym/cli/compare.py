"""``shapegym compare``."""

from collections.abc import Callable
from statistics import fmean
from typing import Annotated, Any

import typer

from shapegym.cli import options
from shapegym.cli.output import print_json, print_problem, print_table, progress_bars, short_count


def compare(
    env: options.Env,
    reward: Annotated[
        list[str],
        typer.Option(metavar="SPEC", help="A preset or spec file. Repeat it for each reward."),
    ],
    seeds: Annotated[int, typer.Option(help="How many seeds, counted from 0.")] = 3,
    steps: options.Steps = None,
    out: options.Out = None,
    algo: options.Algo = "ppo",
    curriculum: options.Curriculum = None,
    prior: options.Prior = None,
    descriptor: options.Descriptor = None,
    model: options.TrainedModel = None,
    device: options.Device = "auto",
    workers: options.Workers = None,
    ray: options.Ray = None,
    log: options.Log = None,
    settings: options.Settings = None,
    param: options.Params = None,
    env_arg: options.EnvArgs = None,
    success: options.Success = None,
    objective: options.Objective = None,
    as_json: options.Json = False,
) -> None:
    """Train several rewards over several seeds, and compare them on the task."""
    options.warm_up(workers)
    from shapegym import benchmark

    with progress_bars() as update:
        comparison = benchmark.compare(
            task := options.task(env, env_arg, success, objective),
            dict(zip(reward, options.with_params(task, reward, param), strict=True))
            if param
            else reward,
            out=out or options.new_folder(env),
            seeds=seeds,
            device=device,
            workers=workers,
            ray=ray,
            log=log or (),
            progress=update,
            algo=algo,
            curriculum=curriculum,
            steps=options.step_count(steps),
            settings=options.training_settings(
                settings, model=model, prior=prior, descriptor=descriptor
            ),
        )
    document = {**comparison.to_dict(), "out": str(comparison.folder)}
    if as_json:
        print_json(document)
    else:
        _print_results(document)
    exit_with_problems(comparison)


def exit_with_problems(comparison: Any) -> None:
    """Print the runs that exploited their reward or failed. Exit with 1 if any failed."""
    from shapegym.agents.divergence import in_several_runs

    for result in comparison.results:
        if found := {seed: run.divergence for seed, run in result.runs.items() if run.divergence}:
            print_problem("warning", in_several_runs(result.reward, found, len(result.runs)))
    failures = [(r.reward, *failure) for r in comparison.results for failure in r.errors.items()]
    for name, seed, error in failures:
        print_problem("error", f"{name}, seed {seed}: {error}")
    raise typer.Exit(1 if failures else 0)


def _print_results(document: dict[str, Any]) -> None:
    print(f"\n{document['env']} after {short_count(document['steps'])} steps, on held-out episodes")
    rows = [
        (
            result["reward"],
            _mean(result["success_rate"], "{:.0%}".format),
            " ".join("-" if rate is None else f"{rate:.0%}" for rate in result["success_rate"]),
            _mean(result["task_return"], "{:.2f}".format),
            " ".join(map(short_count, result["steps_to_90"])),
        )
        for result in document["results"]
    ]
    print_table(["reward", "success rate", "by seed", "task return", "steps to 90%"], rows)
    print(f"\nCurves, GIFs and runs are in {document['out']}")


def _mean(values: list[float | None], show: Callable[[float], str]) -> str:
    known = [value for value in values if value is not None]
    return show(fmean(known)) if known else "-"
