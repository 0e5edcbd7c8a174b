"""One self-contained page about a benchmark, with its tables as CSV and its figures as files."""

import csv
import io
import warnings
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np

from shapegym._util.outputs import require_unedited, start_ledger, write_output
from shapegym._util.spreadsheets import as_cell
from shapegym.benchmark import figures, latex
from shapegym.benchmark.listings import is_published
from shapegym.benchmark.merging import merge
from shapegym.benchmark.pages import data_url, inline, render_page
from shapegym.benchmark.results import Benchmark
from shapegym.benchmark.summary import CellSummary, Summary, summarise
from shapegym.errors import InputError
from shapegym.experiments.folder import locked

PAGE = "report.html"
_FILES = [
    PAGE,
    *("runs.csv", "ranking.tex", "tasks.tex"),
    *(f"{n}.{e}" for n in ("ranking", "curves") for e in ("csv", "pdf", "png")),
]
_MOST_DRAWN, _MOST_FAILURES, _CLIP_BYTES = 24, 200, 40_000_000


def report(
    folder: str | PathLike[str] | Sequence[str | PathLike[str]],
    out: str | PathLike[str] | None = None,
    *,
    baseline: str | None = None,
    group: str | None = None,
    **filters: Sequence[str],
) -> Summary:
    """Write the page, the tables and the figures to ``out``, by default ``folder/report``.

    ``folder`` may be a list. It and ``filters`` are as for :func:`merge`, and ``baseline`` and
    ``group`` as for :func:`summarise`.
    """
    folders = [folder] if isinstance(folder, str | PathLike) else folder
    benchmark = merge(folders, **filters)
    summary = summarise(benchmark, baseline, group)
    if not summary.cells:
        raise InputError(f"no run in {folders[0]} has finished: {'; '.join(summary.warnings)}")
    out = Path(out or report_folder(folders))
    with locked(out):
        if not (out / PAGE).exists() or b"shapegym" not in (out / PAGE).read_bytes():
            start_ledger(out)
        for name in _FILES:
            require_unedited(out / name)
        _write_tables(summary, out)
        write_output(out / "ranking.tex", latex.ranking_table(summary).encode(errors="replace"))
        write_output(out / "tasks.tex", latex.task_tables(summary).encode(errors="replace"))
        _write_page(benchmark, summary, out)
    return summary


def report_folder(folders: Sequence[str | PathLike[str]]) -> Path:
    """Where a report goes by default: in the first folder, or else under ``runs``."""
    own = (Path(folder, "report") for folder in folders if not is_published(folder))
    return next(own, Path("runs", f"{folders[0]}-report"))


def _write_page(benchmark: Benchmark, summary: Summary, out: Path) -> None:
    tasks: dict[str, list[CellSummary]] = {}
    for cell in summary.cells:
        tasks.setdefault(cell.results.env, []).append(cell)
    drawn, style = dict(list(tasks.items())[:_MOST_DRAWN]), figures.styles(summary)
    with (
        mpl.rc_context({"pdf.fonttype": 42}),
        warnings.catch_warnings(),
    ):  # fonts that journals take
        warnings.filterwarnings("ignore", "Glyph")
        made = {
            "ranking": figures.ranking_figure(summary, style),
            "curves": figures.curves_figure(drawn, style),
        }
        for name, figure in made.items():
            for ending in ("pdf", "png"):
                figure.savefig(picture := io.BytesIO(), format=ending, dpi=200)
                write_output(out / f"{name}.{ending}", picture.getvalue())
        terms = {env: inline(figures.terms_figure(cells)) for env, cells in drawn.items()}
        pictures = {name: inline(figure) for name, figure in made.items()}
    clips, is_tuned = _clips(summary), any(cell.chosen for cell in benchmark.cells)
    failures = [
        (c.env, c.method, *failure) for c in benchmark.cells for failure in c.errors.items()
    ]
    page = render_page(
        PAGE,
        **pictures,
        summary=summary,
        is_tuned=is_tuned,
        description=benchmark.record["description"],
        command=benchmark.record["command"],
        threshold=f"{benchmark.record['threshold']:.0%}",
        versions=sorted(benchmark.versions.items()),
        undrawn=len(tasks) - len(drawn),
        failures=failures[:_MOST_FAILURES],
        tasks=[
            {
                "name": env,
                "rows": [_row(cell, is_tuned) for cell in cells],
                "terms": terms.get(env),
                "clips": clips.get(env, []),
            }
            for env, cells in tasks.items()
        ],
    )
    write_output(out / PAGE, page)


def _clips(summary: Summary) -> dict[str, list[tuple[str, str]]]:
    clips, room = dict[str, list[tuple[str, str]]](), _CLIP_BYTES
    for results in (cell.results for cell in summary.cells):
        if (path := results.clip) and path.is_file() and (room := room - path.stat().st_size) > 0:
            clips.setdefault(results.env, []).append(
                (results.method, data_url(path.read_bytes(), "gif"))
            )
    return clips


def _row(cell: CellSummary, is_tuned: bool) -> list[Any]:
    results, audit = cell.results, cell.results.extras.get("audit", {})
    verdict = f"not audited: {audit['error']}" if "error" in audit else ""
    if "verdict" in audit:
        fault = f": {audit['fault'].partition('.')[0]}" if audit["fault"] else ""
        verdict = f"{audit['verdict'].replace('_', ' ')} ({audit['method']}){fault}"
    return [
        results.method,
        f"{cell.final.mean():.2f} ({cell.final.min():.2f} to {cell.final.max():.2f})",
        len(results.seeds),
        f"over {results.steps[-1]:,}" if cell.median_time is None else f"{cell.median_time:,.0f}",
        f"{np.isfinite(cell.times).sum()} of {len(cell.times)}",
        f"{cell.hacking.mean():.2f}",
        verdict,
        *[_choice(results.chosen)] * is_tuned,
    ]


def _choice(chosen: dict[str, Any] | None) -> str:
    if chosen is None:
        return ""
    changes = {"size": chosen["size"]} if chosen["size"] != 1 else {}
    return ", ".join(f"{k} {v}" for k, v in (changes | chosen["settings"]).items()) or "no change"


def _as_text(value: Any) -> Any:
    if isinstance(value, str):
        return as_cell(value)
    return (
        f"{value:.8g}"
        if isinstance(value, float) and np.isfinite(value)
        else value
        if isinstance(value, int)
        else ""
    )


def _write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(table := io.StringIO(newline=""))
    writer.writerow(columns)
    writer.writerows(map(_as_text, row) for row in rows)
    write_output(path, table.getvalue().encode(errors="replace"))


def _write_tables(summary: Summary, out: Path) -> None:
    runs = []
    for cell in summary.cells:
        r = cell.results
        each = (cell.final, cell.area.round(6), cell.times, cell.hacking.round(6), r.seconds)
        own = (r.learner, _choice(r.chosen))
        runs += [(r.env, r.reward, r.algo, *row, *own) for row in zip(r.seeds, *each, strict=True)]
    curves = (
        (r.env, r.reward, r.algo, seed, *point, r.learner)
        for cell in summary.cells
        for r in [cell.results]
        for seed, *lines in zip(r.seeds, cell.scores, r.task_return, r.shaped_return, strict=True)
        for point in zip(r.steps.tolist(), *(line.tolist() for line in lines), strict=True)
    )
    names, scores = ["env", "reward", "algo", "seed"], ["final", "area", "steps_to_threshold"]
    _write_csv(out / "runs.csv", [*names, *scores, "hacking", "seconds", "learner", "tuned"], runs)
    series = ["steps", "score", "task_return", "shaped_return"]
    _write_csv(out / "curves.csv", [*names, *series, "learner"], curves)
    columns = [
        f"{what}{end}"
        for what in ("area", "final", f"beats_{summary.baseline}")
        for end in ("", "_low", "_high")
    ]
    ranking = [
        [row.method, row.tasks, row.hacking]
        + [
            v
            for e in (row.area, row.final, row.beats_baseline)
            for v in (vars(e).values() if e else [None] * 3)
        ]
        + [name]
        for name, group in [("", summary), *summary.groups.items()]
        for row in group.ranking + group.others
    ]
    _write_csv(out / "ranking.csv", ["method", "tasks", "hacking", *columns, "group"], ranking)
