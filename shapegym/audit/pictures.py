"""A GIF of a witness, and a map of value and potential over a grid."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from shapegym._util.clips import gif_bytes
from shapegym.audit.auditing import at_schedule_end
from shapegym.audit.dynamics import NotExact
from shapegym.audit.effort import Effort
from shapegym.audit.level import SolvedLevel
from shapegym.audit.listing import solve_levels
from shapegym.audit.report import AuditReport, Behaviour
from shapegym.audit.target import Target
from shapegym.errors import InputError
from shapegym.reward_specs import RewardSpec, SpecLike
from shapegym.rollouts import Task
from shapegym.rollouts.filming import film_episode, open_for_filming
from shapegym.rollouts.policy import (
    scripted,
)
from shapegym.rollouts.task import EnvLike
from shapegym.wrappers import ShapeReward

_MOST_PHASES, _MOST_NUMBERED_CELLS = 4, 130


def film_witness(
    env: EnvLike,
    report: AuditReport,
    path: str | PathLike[str],
    env_kwargs: Mapping[str, Any] | None = None,
) -> None:
    """Write a GIF of the start of the exploit, beside the intended behaviour."""
    if report.witness is None or report.intended is None:
        raise InputError("the audit found no exploit to record")
    sides = {"exploit": (report.spec, report.witness), "intended": (report.spec, report.intended)}
    film_side_by_side(env, sides, path, env_kwargs)


def film_side_by_side(
    env: EnvLike,
    episodes: Mapping[str, tuple[RewardSpec, Behaviour]],
    path: str | PathLike[str],
    env_kwargs: Mapping[str, Any] | None = None,
) -> None:
    """Write a GIF of the start of some titled episodes, each scored by its own spec."""
    sides = []
    with open_for_filming(Task.of(env, env_kwargs)) as rendering:
        fps = rendering.metadata.get("render_fps", 10)
        for title, (spec, behaviour) in episodes.items():
            (shaped := ShapeReward(rendering, spec)).freeze()
            policy = scripted(rendering.action_space, behaviour.actions)
            sides.append(film_episode(shaped, policy, behaviour.seed, title, shows_objective=True))
    frames = []
    for step in range(max(map(len, sides))):
        shown = [np.asarray(side[min(step, len(side) - 1)]) for side in sides]
        frames.append(Image.fromarray(np.hstack(shown)))
    Path(path).write_bytes(gif_bytes([frames], fps))


def draw_map(
    env: EnvLike,
    reward: SpecLike,
    path: str | PathLike[str],
    env_kwargs: Mapping[str, Any] | None = None,
    max_states: int = Effort.max_states,
) -> None:
    """Draw the task value, the shaped value and the potential over the level of seed 0.

    There is a row for each arrangement of the level along the best path through it. A cell shows
    its best state, over the agent's directions and the terms' episode state.
    """
    target = Target(Task.of(env, env_kwargs))
    try:
        spec = at_schedule_end(target.resolve(reward), "start")
        dynamics, (level, *_), _ = solve_levels(target, spec, 1, max_states)
    except NotExact as reason:
        raise InputError(f"a map needs an exact solution: {reason}") from None
    graph = level.graph
    if (places := dynamics.places(graph.states)) is None:
        raise InputError(f"{target.name} is not a grid, so it has no map")
    cell, rest, shape = places
    panels = {"Task value": level.task.values, "Shaped value": level.choice.shaped.values}
    if potentials := [v for key, v in graph.memory.items() if key.endswith(".potential")]:
        panels["Potential"] = np.sum(potentials, axis=0)
    phases, columns = _phases(level, rest), len(panels) + (target.core is not None)
    height = 3.1 * np.clip(shape[0] / shape[1], 0.5, 1)
    figure = Figure(figsize=(3.5 * columns, height * len(phases) + 0.5), layout="constrained")
    grid = figure.subplots(len(phases), columns, squeeze=False)
    shown = [np.flatnonzero((rest == rest[node]).all(1) & ~graph.terminal) for node in phases]
    for column, (title, values) in enumerate(panels.items(), columns - len(panels)):
        heats = [_best_by_cell(values[nodes], cell[nodes], shape) for nodes in shown]
        for axes, heat in zip(grid[:, column], heats, strict=True):
            image = _draw_heat(axes, heat, np.nanmin(heats), np.nanmax(heats))
        grid[0, column].set_title(title)
        figure.colorbar(image, ax=list(grid[:, column]), location="bottom", shrink=0.8, pad=0.02)
    if target.core is not None:
        core = target.core.resized(1)
        grid[0, 0].set_title("SolvedLevel")
        for axes, node in zip(grid[:, 0], phases, strict=True):
            core.load(np.zeros(1, np.intp), graph.states[node][None])
            axes.imshow(core.render(0))
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[])
    figure.suptitle(f"{target.name}, gamma {spec.gamma:g}")
    figure.savefig(path, dpi=100)


def _phases(level: SolvedLevel, rest: np.ndarray) -> list[int]:
    """The first node of each arrangement on the likeliest path of the task's best policy."""
    graph, node = level.graph, int(level.graph.first[0])
    firsts: dict[bytes, int] = {}
    visited = set()
    while not graph.terminal[node] and node not in visited:
        visited.add(node)
        firsts.setdefault(rest[node].tobytes(), node)
        edges = graph.edges(node, level.task.policy[node])
        node = int(graph.successor[edges][graph.probability[edges].argmax()])
    nodes = list(firsts.values())
    return [
        nodes[at]
        for at in np.unique(np.linspace(0, len(nodes) - 1, _MOST_PHASES).round().astype(int))
    ]


def _best_by_cell(values: np.ndarray, cells: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    heat = np.full(shape[0] * shape[1], np.nan)
    np.fmax.at(heat, cells, values)
    return heat.reshape(shape)


def _draw_heat(axes: Any, heat: np.ndarray, low: float, high: float) -> Any:
    axes.set_facecolor("0.92")
    for (row, column), value in np.ndenumerate(heat if heat.size <= _MOST_NUMBERED_CELLS else []):
        if not np.isnan(value):
            colour = "black" if value > low + 0.6 * (high - low) else "white"
            text = f"{value:.2f}" if abs(value) < 10 else f"{value:.3g}"
            size = min(9, 62 / heat.shape[1])
            axes.text(column, row, text, ha="center", va="center", fontsize=size, color=colour)
    return axes.imshow(heat, vmin=low, vmax=high)
