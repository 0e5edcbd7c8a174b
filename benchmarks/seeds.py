"""Train one reward over seeds, resumably, and print its line of a results table."""

import math
import sys
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from shapegym.agents import Run, RunRequest, TrainingJob
from shapegym.envs.catalog import TASKS
from shapegym.experiments import Runner

SEEDS = 5


def over_seeds(task: Any, reward: Any, folder: Path, first: int = 0, **request: Any) -> list[Run]:
    """The runs of five seeds, one per core. One of our tasks may go by its short name."""
    task = f"shapegym/{task}-v0" if f"shapegym/{task}-v0" in TASKS else task
    requests = [
        RunRequest.create(task, reward, seed=s, **request) for s in range(first, first + SEEDS)
    ]
    jobs = [(one, folder / f"seed{one.seed}") for one in requests]
    runs = Runner(device="cpu").results([TrainingJob(*job) for job in jobs])
    for run in runs:
        if isinstance(run, Exception):
            sys.exit(f"{folder}: {run}")
    return runs


def mean_score(run: Run) -> float:
    """Mean held-out success over training, or the task return where success is not told."""
    grid = np.linspace(0, run.request.settings["steps"], 33)
    return float(np.interp(grid, list(run.curve), run.scores()).mean())


def show(task: str, reward: str, runs: list[Run], bar: float, *more: str) -> None:
    """Steps, success by seed, and the median steps to the success rate ``bar``."""
    needed = median(math.inf if run.steps_to(bar) is None else run.steps_to(bar) for run in runs)
    cells = (
        *(task, reward, f"{runs[0].request.settings['steps'] // 1000}k"),
        ", ".join(f"{run.final.success_rate:.0%}" for run in runs),
        f"{needed / 1000:.0f}k" if needed < math.inf else "not reached",
    )
    print(f"| {' | '.join([*cells, *more])} |", flush=True)
