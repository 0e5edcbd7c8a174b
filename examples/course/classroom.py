"""What the lessons share: a folder for their output, training, pictures and the exercise."""

import os
import shutil
import sys
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from shapegym.agents import Run, train
from shapegym.grading import grade, load_exercise
from shapegym.reward_specs import SpecLike

COURSE = Path(__file__).resolve().parent
_TITLES = {
    "success_rate": "Held-out success",
    "task_return": "Task return",
    "shaped_return": "Shaped return",
    "episode_length": "Episode length",
}
_STYLES = ("-", "--", ":")  # so that curves which coincide all show
Runs = Mapping[str, Sequence[Run]]


def panels(*titles: str, height: float = 3.3) -> tuple[Figure, list[Axes]]:
    """A figure with a row of titled panels."""
    figure = Figure(figsize=(max(4.2 * len(titles), 6.5), height), layout="constrained")
    row = list(figure.subplots(1, len(titles), squeeze=False)[0])
    for axes, title in zip(row, titles, strict=True):
        axes.set_title(title)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, row


class Lesson:
    """One lesson. It writes under ``runs/course/<name>`` in the working directory."""

    def __init__(self, name: str) -> None:
        self.name, self.folder = name, Path("runs", "course", name)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.is_short = os.environ.get("SHAPEGYM_COURSE_SHORT", "0") not in ("", "0")
        if self.is_short:
            print("This is the shortened form. It runs every cell, and trains too little to learn.")

    def amount(self, full: int, *, short: int) -> int:
        """A number of steps, episodes or seeds: ``short`` in the shortened form, else ``full``."""
        return short if self.is_short else full

    def empty_folder(self, name: str) -> Path:
        """A place for new results. What an earlier pass of the lesson left there is removed."""
        folder = self.folder / "results" / name
        shutil.rmtree(folder, ignore_errors=True)
        return folder

    def train(
        self, env_id: str, rewards: Mapping[str, SpecLike], *, steps: int, seeds: int, **more: Any
    ) -> Runs:
        """Call ``shapegym.agents.train`` for each reward and seed, and print how each run ended."""
        settings = {"eval_points": 6, "eval_episodes": 40, **more.pop("settings", {})}
        if self.is_short:
            steps, seeds = 1000, 1
            settings |= {"eval_points": 1, "eval_episodes": 2, "eval_max_steps": 50}
            settings |= {} if more.get("algo") == "grpo" else {"num_envs": 32}
        runs, width = {}, max(16, *map(len, rewards))
        for name, reward in rewards.items():
            runs[name] = [
                train(
                    env_id,
                    reward,
                    out=self.empty_folder(f"{name.replace(' ', '-')}-{seed}"),
                    steps=steps,
                    seed=seed,
                    settings=settings,
                    **more,
                )
                for seed in range(seeds)
            ]
            rates = " ".join(f"{run.final.success_rate:4.0%}" for run in runs[name])
            shaped = np.mean([run.final.shaped_return for run in runs[name]])
            length = np.mean([run.final.episode_length for run in runs[name]])
            print(
                f"{name:<{width}}  success by seed {rates}, shaped return {shaped:.2f},"
                f" {length:.0f} steps"
            )
        return runs

    def show_curves(self, runs: Runs, *measures: str, name: str = "curves") -> None:
        """Draw held-out scores over training: each seed thin, and their mean thick."""
        figure, row = panels(*(_TITLES[measure] for measure in measures))
        for axes, measure in zip(row, measures, strict=True):
            for number, (label, seeds) in enumerate(runs.items()):
                steps, colour = list(seeds[0].curve), f"C{number}"
                values = np.array([[getattr(e, measure) for e in r.curve.values()] for r in seeds])
                axes.plot(steps, values.T, color=colour, linewidth=0.8, alpha=0.4)
                style = _STYLES[number % len(_STYLES)]
                axes.plot(steps, values.mean(0), style, color=colour, linewidth=2.2, label=label)
            axes.set(xlabel="training steps")
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            if measure == "success_rate":
                axes.set_ylim(-0.03, 1.03)
        lines = axes.get_legend_handles_labels()
        figure.legend(*lines, loc="outside lower center", ncols=2 * len(measures))
        self.show(figure, name)

    def show(self, figure: Figure, name: str) -> None:
        """Save a figure, and display it in a notebook."""
        figure.savefig(path := self.folder / f"{name}.png", dpi=100)
        self.show_file(path)

    def show_file(self, path: Path) -> None:
        """Display a picture in a notebook. A script says where it is."""
        if "ipykernel" in sys.modules:
            from IPython.display import Image, display

            display(Image(filename=path))
        else:
            print(f"[picture: {path}]")

    def exercise(self) -> None:
        """Hand out the starting spec, unless the student has it already, and grade their copy."""
        path, mine = COURSE / f"{self.name}.yaml", self.folder / "my_spec.yaml"
        exercise = load_exercise(path)
        if not mine.exists():
            shutil.copyfile(exercise.start, mine)
        if "../models/" in Path(exercise.start).read_text(encoding="utf-8"):
            (models := self.folder.parent / "models").mkdir(exist_ok=True)
            for model in (COURSE / "models").iterdir():
                shutil.copyfile(model, models / model.name)
        print(f"\nExercise, on {exercise.environment}\n{textwrap.fill(exercise.task, 100)}")
        print(f"\nEdit {mine}, which now holds:\n\n{mine.read_text(errors='replace')}")
        if not self.is_short:
            print(grade(exercise, mine), end="\n\n")
        print(f"To grade it, run this cell again, or:\n  shapegym grade {path} {mine}")
