"""``shapegym bench`` and ``shapegym report``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from shapegym.cli import options
from shapegym.cli.output import print_json, print_problem, print_table, progress_bars

_MOST_FAILURES = 20


def bench(
    suite: Annotated[str, typer.Argument(help="quick, core, hard, or a suite's file.")],
    out: options.Out = None,
    workers: options.Workers = None,
    device: options.Device = "auto",
    ray: options.Ray = None,
    plan: Annotated[bool, typer.Option("--plan", help="Check and count the runs only.")] = False,
    as_json: options.Json = False,
) -> None:
    """Train a suite's runs, or those that --out lacks. Exits with 1 if any failed."""
    options.warm_up(1 if plan else workers)
    from shapegym import benchmark

    folder = out or options.new_folder(Path(suite).stem)
    with progress_bars() as update:
        asked: dict[str, Any] = {
            "workers": workers,
            "device": device,
            "ray": ray,
            "plan_only": plan,
        }
        done = benchmark.bench(suite, out=folder, progress=update, **asked)
    failures = [
        {"env": cell.env, "reward": cell.reward, "algo": cell.algo, "seed": seed, "error": error}
        for cell in done.cells
        for seed, error in cell.errors.items()
    ]
    counts = {"finished": sum(len(cell.seeds) for cell in done.cells), "failed": len(failures)}
    counts["missing"] = sum(cell.missing for cell in done.cells)
    trials = sum(len(runs) for cell in done.record["cells"] for runs in cell.get("trials", ()))
    summary = None if plan else benchmark.summarise(benchmark.merge([folder]))
    if as_json:
        facts = summary.to_dict() if summary else {}
        print_json(
            {"out": str(folder), **counts, "tuning_runs": trials, "failures": failures, **facts}
        )
    else:
        if summary and summary.cells:
            _print_ranking(summary)
        print(f"Runs: {', '.join(f'{n} {what}' for what, n in counts.items())}, in {folder}")
        print(f"Tuning takes {trials} runs beside those.\n" * bool(trials and plan), end="")
        print(f"'shapegym report {folder}' writes the full report." * bool(counts["finished"]))
    for failure in [] if plan else failures[:_MOST_FAILURES]:
        print_problem("error", "{env}, {reward}, {algo}, seed {seed}: {error}".format(**failure))
    raise typer.Exit(1 if failures and not plan else 0)


def _filter(what: str, flag: str) -> Any:
    about = f"Keep only this {what}, or with !NAME drop it. It takes * and may be repeated."
    return typer.Option(flag, metavar="NAME", help=about)


def report(
    folders: Annotated[
        list[str],
        typer.Argument(help="The --out of benchmarks, comparisons or runs; or core or hard."),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write. [default: FOLDER/report]")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="REWARD", help="What to compare with. [default: sparse]")
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(metavar="BY", help="Also rank by algorithm, environment or family."),
    ] = None,
    envs: Annotated[list[str] | None, _filter("environment", "--env")] = None,
    rewards: Annotated[list[str] | None, _filter("reward", "--reward")] = None,
    algos: Annotated[list[str] | None, _filter("algorithm", "--algo")] = None,
    as_json: options.Json = False,
) -> None:
    """Write the HTML page, LaTeX and CSV tables and figures of one or more folders of results."""
    from shapegym import benchmark
    from shapegym.benchmark.reporting import PAGE, report_folder

    filters = {"environments": envs or (), "rewards": rewards or (), "algorithms": algos or ()}
    out = out or report_folder(folders)
    summary = benchmark.report(folders, out, baseline=baseline, group=group, **filters)
    if as_json:
        print_json({"page": str(out / PAGE), **summary.to_dict()})
    else:
        _print_ranking(summary)
        print(f"The report is {out / PAGE}, with ranking.tex and tasks.tex beside it.")


def _print_ranking(summary: Any) -> None:
    def shown(found: Any) -> str:
        return f"{found.value:.2f} ({found.low:.2f} to {found.high:.2f})" if found else ""

    columns = ["reward", "tasks", "IQM over training", "final IQM", f"beats {summary.baseline}"]
    for name, group in (summary.groups or {"": summary}).items():
        rows = [
            (row.method, str(row.tasks), *map(shown, (row.area, row.final, row.beats_baseline)))
            for row in group.ranking + group.others
        ]
        print_table([name or columns[0], *columns[1:]], rows)
        print(f"\n{group.verdict}", end="\n\n" if name else "\n")
    for agreement in summary.agreements:
        print(agreement)
    for warning in summary.warnings:
        print_problem("warning", warning)
