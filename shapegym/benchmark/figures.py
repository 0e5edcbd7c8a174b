"""The figures of a report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from shapegym._util.legends import add_legend
from shapegym.benchmark.statistics import curve_interval, performance_profile
from shapegym.benchmark.summary import CellSummary, Summary

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#555555", "#E69F00", "#0072B2", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#BBAA22")
_DASHES = ("-", "--", ":", "-.")
_COLUMNS, _MOST_CURVE_PANELS, _MOST_TERM_PANELS = 4, 80, 12
Styles = Mapping[str, dict[str, Any]]


def styles(summary: Summary) -> Styles:
    """For each method, the colour and dash of its reward, the same in every figure."""
    results = [cell.results for cell in summary.cells]
    rewards = list(dict.fromkeys(one.reward for one in results))
    return {one.method: _style(rewards.index(one.reward)) for one in results}


def _style(n: int) -> dict[str, Any]:
    return {"color": _COLOURS[n % len(_COLOURS)], "linestyle": _DASHES[n // len(_COLOURS) % 4]}


def plain(name: str) -> str:
    """Matplotlib reads dollars as maths, and hides a label that begins with an underscore."""
    shown = "".join(c if c.isprintable() else " " for c in name[:40])
    return " " * shown.startswith("_") + shown.replace("$", r"\$")


def _grid(count: int, height: float = 2.5) -> tuple[Figure, list[Any]]:
    columns = min(count, _COLUMNS if count != 6 and count != 9 else 3)
    rows = -(-count // columns)
    figure = Figure(figsize=(max(3 * columns, 5), height * rows + 0.5), layout="constrained")
    panels = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    return figure, panels


def _over_steps(axes: Any, *title: str) -> None:
    axes.set_title("\n".join(map(plain, title)), fontsize=10)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _legend(figure: Figure) -> None:
    lines = {str(line.get_label()): line for axes in figure.axes for line in axes.get_lines()}
    add_legend(figure, list(lines.values()), list(lines), side="upper")


def ranking_figure(summary: Summary, style: Styles) -> Figure:
    """The interquartile means with their intervals, and the performance profiles."""
    rows = summary.ranking or summary.others
    figure, (area, final, profile) = _grid(3, max(2.5, 0.3 * len(rows)))
    bars = np.linspace(0, 1, 101)[:-1]
    results = (cell.results for cell in summary.cells)
    learner_of = {one.method: one.learner for one in results if one.method != one.reward}
    learners = list(dict.fromkeys(learner_of.values()))
    for place, row in enumerate(rows):
        for axes, found in ((area, row.area), (final, row.final)):
            axes.barh(
                place,
                found.high - found.low,
                0.6,
                found.low,
                color=style[row.method]["color"],
                alpha=0.6,
            )
            axes.vlines(found.value, place - 0.3, place + 0.3, "black")
        strata = [cell.final for cell in summary.cells if cell.results.method == row.method]
        line = style[row.method]
        if len(learners) > 1:
            line = line | {"linestyle": _DASHES[learners.index(learner_of[row.method]) % 4]}
        profile.plot(bars, performance_profile(strata, bars), **line)
    for axes, title in (
        (area, "IQM of the score over training"),
        (final, "IQM of the final score"),
    ):
        axes.set_yticks(
            range(len(rows)), [plain(row.method) if axes is area else "" for row in rows]
        )
        axes.set(xlim=(-0.03, 1.03), ylim=(len(rows) - 0.5, -0.5), xlabel="with its 95% interval")
        axes.set_title(title, fontsize=10)
    profile.set(xlabel="final score", ylabel="share of runs above it", ylim=(-0.03, 1.03))
    profile.set_title("Performance profiles", fontsize=10)
    if len(learners) > 1:
        dashes = [Line2D([], [], color="k", ls=_DASHES[n % 4]) for n in range(len(learners))]
        profile.legend(dashes, map(plain, learners), frameon=False, fontsize=8, loc="lower left")
    return figure


def curves_figure(tasks: Mapping[str, Sequence[CellSummary]], style: Styles) -> Figure:
    """Mean held-out score with its 95% bootstrap interval, in a panel for each task and learner."""
    arenas: dict[tuple[str, str], list[CellSummary]] = {}
    for env, cells in tasks.items():
        for cell in cells:
            arenas.setdefault((env, cell.results.learner), []).append(cell)
    figure, panels = _grid(min(len(arenas), _MOST_CURVE_PANELS))
    for axes, ((env, learner), cells) in zip(panels, arenas.items(), strict=False):
        for cell in cells:
            method, steps = cell.results.method, cell.results.steps
            mean, low, high = curve_interval(cell.scores)
            axes.plot(steps, mean, label=plain(cell.results.reward), **style[method])
            axes.fill_between(
                steps, low, high, color=style[method]["color"], alpha=0.15, linewidth=0
            )
        axes.set_ylim(-0.03, 1.03)
        _over_steps(axes, *(env, learner)[: 1 + (len(arenas) > len(tasks))])
    cut = f" (the first {len(panels)} panels of {len(arenas)})" * (len(panels) < len(arenas))
    figure.supxlabel(f"training steps{cut}", fontsize=10)
    figure.supylabel("held-out score", fontsize=10)
    _legend(figure)
    return figure


def terms_figure(cells: Sequence[CellSummary]) -> Figure:
    """For each reward of one task, each term's return in a held-out episode, over training."""
    shown = cells[:_MOST_TERM_PANELS]
    columns = min(len(shown), _COLUMNS)
    rows, most_terms = -(-len(shown) // columns), max(len(one.results.terms) for one in shown)
    longest = max(len(plain(name)) for one in shown for name in one.results.terms)
    size = (max(3.0, 1 + 0.09 * longest) * columns, (2.3 + 0.17 * most_terms) * rows)
    figure = Figure(figsize=size, layout="constrained")
    for number, cell in enumerate(shown):
        axes = figure.add_subplot(rows, columns, number + 1)
        for n, (name, returns) in enumerate(cell.results.terms.items()):
            axes.plot(cell.results.steps, returns.mean(0), label=plain(name), **_style(n))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(0, -0.14))
        _over_steps(axes, cell.results.method)
    return figure
