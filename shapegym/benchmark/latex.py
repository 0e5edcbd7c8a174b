"""A report's tables for a paper. They need the `booktabs` package."""

from collections.abc import Iterable, Sequence

import numpy as np

from shapegym.benchmark.statistics import Estimate
from shapegym.benchmark.summary import CellSummary, Summary

_ESCAPES = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line's end, LaTeX would take these two for its options
    "*": "{*}",
}
_MOST_COLUMNS = 6  # of scores, which fit on a page


def escaped(text: str) -> str:
    r"""``text`` as LaTeX that prints it.

    >>> print(escaped(r"50% of \input{a_b}"))
    50\% of \textbackslash{}input\{a\_b\}
    """
    return "".join(_ESCAPES.get(char, char if char.isprintable() else " ") for char in text)


def _table(label: str, caption: str, head: Sequence[str], blocks: Iterable[list[list[str]]]) -> str:
    lines = [r"\begin{table}", r"\centering\small", r"\setlength{\tabcolsep}{2.5pt}"]
    lines += [rf"\caption{{{caption}}}", rf"\label{{tab:shapegym-{label}}}"]
    lines += [rf"\begin{{tabular}}{{l{'c' * (len(head) - 1)}}}", r"\toprule", _line(head)]
    for rows in blocks:
        lines += [r"\midrule", *map(_line, rows)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _heading(name: str, width: int) -> list[str]:
    return [rf"\multicolumn{{{width}}}{{l}}{{\emph{{{escaped(name)}}}}}"]


def _interval(found: Estimate | None) -> str:
    return f"{found.value:.2f} [{found.low:.2f}, {found.high:.2f}]" if found else "--"


def ranking_table(summary: Summary) -> str:
    """The ranking, in a block for each group if there are groups."""
    baseline = escaped(summary.baseline)
    head = ["Reward", "Tasks", "Over training", "Final", f"P(beats {baseline})"]
    blocks = []
    for name, group in (summary.groups or {"": summary}).items():
        rows = [
            [escaped(row.method), str(row.tasks)]
            + [_interval(found) for found in (row.area, row.final, row.beats_baseline)]
            for row in group.ranking + group.others
        ]
        blocks.append([_heading(name, len(head))] * bool(name) + rows)
    caption = (
        r"Interquartile mean of the held-out score over all tasks and seeds, and the probability "
        rf"of improvement over {baseline}, with 95\% stratified bootstrap intervals. "
        f"{_seeds(summary.cells)} Rewards are comparable only where they ran on the same tasks."
    )
    return _table("ranking", caption, head, blocks)


def _seeds(cells: Sequence[CellSummary]) -> str:
    counts = sorted({len(cell.results.seeds) for cell in cells})
    return f"Seeds per task: {' to '.join(map(str, dict.fromkeys([counts[0], counts[-1]])))}."


def task_tables(summary: Summary) -> str:
    """Each task's mean score over training, with a column for each reward."""
    rewards = list(dict.fromkeys(cell.results.reward for cell in summary.cells))
    scores: dict[str, dict[str, dict[str, np.ndarray]]] = {}
    for cell in summary.cells:
        task = scores.setdefault(cell.results.learner, {}).setdefault(cell.results.env, {})
        task[cell.results.reward] = cell.area
    caption = r"Mean held-out score over training, $\pm$ its standard error. "
    caption += f"{_seeds(summary.cells)} The highest mean of each task is bold."
    parts = np.array_split(np.array(rewards, object), -(-len(rewards) // _MOST_COLUMNS))
    tables = []
    for number, shown in enumerate(parts, 1):
        blocks = [
            [_heading(learner, len(shown) + 1)]
            + [[escaped(env), *(_mean(own, name) for name in shown)] for env, own in tasks.items()]
            for learner, tasks in scores.items()
        ]
        tables.append(_table(f"tasks-{number}", caption, ["Task", *map(escaped, shown)], blocks))
    return "\n".join(tables)


def _mean(areas: dict[str, np.ndarray], reward: str) -> str:
    if (own := areas.get(reward)) is None:
        return "--"
    means = [round(one.mean(), 2) for one in areas.values()]
    is_best = round(own.mean(), 2) == max(means) > min(means)
    mean = rf"\textbf{{{own.mean():.2f}}}" if is_best else f"{own.mean():.2f}"
    if len(own) == 1:
        return mean
    return rf"{mean}{{\tiny$\pm${own.std(ddof=1) / np.sqrt(len(own)):.2f}}}"
