"""Curricula, exploration, several critics, masks and self-play, each beside its control.

    python benchmarks/alternatives.py [CASE ...]

Every arm of a case takes the same number of environment steps, on seeds 0 to 4, or 5 to 9 where
exploration comes first. The settings were chosen on seeds 100 to 103. The runs resume.
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from seeds import over_seeds

from shapegym import Task, learning
from shapegym.agents import Run, RunRequest, TrainingJob
from shapegym.errors import InputError
from shapegym.experiments import Runner

OUT = Path("runs/alternatives")
CLOSER = {"kind": "dense", "value": "prev(dist_to_goal) - dist_to_goal"}
EFFORT = {"terms": {"closer": CLOSER, "effort": {"kind": "dense", "value": "-sum(action ** 2)"}}}
PLACE = "[x, y, direction, has_key, carrying, door_locked, doors_open]"
# It overshoots, and aims 5 cm too high, so by itself it seldom succeeds.
TOWARDS = "30 * (obs['desired_goal'] + [0, 0, 0.05] - obs['achieved_goal'])"


def fading(task: str, reward: str) -> Any:
    """A preset whose weights fall to 0 as the success rate rises to 50%."""
    spec = Task(task).resolve(reward).to_dict()
    for term in spec["terms"].values():
        term["weight"] = {"start": term.get("weight", 1), "end": 0, "success": 0.5}
    return spec


def rock_paper_scissors() -> Any:
    """PettingZoo's own game."""
    from pettingzoo.classic import rps_v2

    return rps_v2.parallel_env()


def arms(*names: str, key: str) -> dict[str, dict[str, Any]]:
    """An arm for each value of one argument."""
    return {name: {key: name} for name in names}


def setting(**settings: Any) -> dict[str, Any]:
    """An arm that changes settings."""
    return {"settings": settings}


MASK_OFF = setting(prior=TOWARDS, prior_fade=0)  # with the same inputs to the network
SELF_PLAY = {
    "against random play": setting(train_against="random"),
    "latest policy only": setting(pool=0),
    "pool": {},
}
# The task, what all its arms share, and the arms. The control comes first.
CASES: dict[str, tuple[Any, dict[str, Any], dict[str, dict[str, Any]]]] = {
    "rooms": (
        "MultiRoom-N6",
        {"steps": 700_000, "settings": {"anneal": True, "eval_points": 7}},
        arms("none", "stages", "uniform", "plr", "xland", "soar", key="curriculum"),
    ),
    "repair": ("Repair", {"steps": 80_000}, arms("none", "stages", key="curriculum")),
    "fade": (
        "Bicycle",
        {"steps": 150_000},
        {
            "fixed": {"reward": "naive"},
            "fading": {"reward": fading("shapegym/Bicycle-v0", "naive")},
        },
    ),
    "serene": (
        "MountainCar-v0",
        {"steps": 150_000, "algo": "serene"},
        {name: setting(select_by=name) for name in ("reward", "novelty")},
    ),
    "slim": ("Reach", {"steps": 50_000, "reward": EFFORT}, arms("ppo", "slim", key="algo")),
    "slim-hack": ("DoorKey-6x6", {"reward": "naive"}, arms("ppo", "slim", key="algo")),
    "adops": ("Bicycle", {"steps": 150_000, "reward": "naive"}, arms("ppo", "adops", key="algo")),
    "adops-hidden": ("DoorKey-6x6", {"reward": "naive"}, arms("ppo", "adops", key="algo")),
    "prior": ("Reach", {"steps": 60_000}, {"mask off": MASK_OFF, "prior": setting(prior=TOWARDS)}),
    "prior-wrong": (
        "Reach",
        {"steps": 60_000, "reward": "dense"},
        {"mask off": MASK_OFF, "prior": setting(prior=f"-{TOWARDS}")},
    ),
    "soccer": (
        "shapegym/Soccer-v0",
        {"steps": 300_000, "algo": "self_play", "settings": {"eval_points": 3}},
        SELF_PLAY,
    ),
    "hands": (
        rock_paper_scissors,
        {"steps": 15_000, "algo": "self_play", "settings": {"eval_points": 3}},
        {name: SELF_PLAY[name] for name in ("against random play", "pool")},
    ),
}
# The task, the steps of exploration, and then those of PPO.
EXPLORED = {
    "corridor": ("KeyCorridorS3R3", 300_000, 400_000),
    "door-key": ("DoorKey-5x5", 30_000, 30_000),
}


def interval(values: list[float]) -> str:
    """The mean, and Student's 95% interval."""
    mean, half = np.mean(values), stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{mean:.2f} ({mean - half:.2f} to {mean + half:.2f})"


def show(case: str, arm: str, runs: list[Run], before: int = 0) -> None:
    """Success over training and at the end, or in a game the return. ``before`` steps score 0."""
    steps, curves = runs[0].request.settings["steps"], [run.scores() for run in runs]
    if runs[0].request.algo == "self_play":
        curves = [[point.task_return for point in run.curve.values()] for run in runs]
    grid = np.linspace(-before, steps, 101)
    means = [
        np.interp(grid, list(r.curve), c, left=0).mean() for r, c in zip(runs, curves, strict=True)
    ]
    finals = [curve[-1] for curve in curves]
    cells = (case, arm, f"{(before + steps) // 1000}k", interval(means), interval(finals))
    print(f"| {' | '.join(cells)} | {' '.join(f'{one:.2f}' for one in finals)} |", flush=True)


def trained(case: str) -> None:
    """Each arm of a case."""
    task, shared, own = CASES[case]
    for arm, changes in own.items():
        settings = {"eval_points": 10} | shared.get("settings", {}) | changes.get("settings", {})
        request = shared | changes | {"settings": settings}
        show(
            case,
            arm,
            over_seeds(task, request.pop("reward", "sparse"), OUT / case / arm, **request),
        )


def explored(case: str) -> None:
    """Exploration, ``learn progress`` and PPO. With one cell, Go-Explore is random play."""
    name, first, second = EXPLORED[case]
    task, few = f"shapegym/{name}-v0", {"eval_points": 7}
    runs = over_seeds(
        task, "sparse", OUT / case / "ppo", first=5, steps=first + second, settings=few
    )
    show(case, "ppo alone", runs)
    for arm, descriptor in {"random play": "0", "go_explore": PLACE}.items():
        folder, jobs = OUT / case / arm, []
        settings = {"descriptor": descriptor, "eval_points": 1}
        runs = over_seeds(
            task, "sparse", folder, first=5, algo="go_explore", steps=first, settings=settings
        )
        for run in runs:
            seed = run.request.seed
            reward: Any = folder / f"progress{seed}" / "reward.yaml"
            try:
                if not reward.exists():
                    learning.learn_progress(run.folder / "found", out=reward.parent)
            except InputError:  # nothing was found
                reward = "sparse"
            request = RunRequest.create(task, reward, steps=second, seed=seed, settings=few)
            jobs.append(TrainingJob(request, folder / f"ppo{seed}"))
        show(case, arm, Runner(device="cpu").results(jobs), first)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for case in sys.argv[1:] or [*CASES, *EXPLORED]:
        (trained if case in CASES else explored)(case)
