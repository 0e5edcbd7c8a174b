"""The designer with a real model, beside the sparse reward and the same search with random specs.

python benchmarks/designer.py [--only model | random | check] [TASK ...]

No task here was used to write the prompts. The check trains the model's result and the sparse
reward on five more seeds. Runs go to runs/designer, and running it again does only what is missing.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

from seeds import mean_score, over_seeds

from shapegym._util.intervals import difference_interval
from shapegym.llm import Design, design

# Other people's environments are slower, so they are scored less often.
FEW_SCORES = {"eval_points": 4, "eval_episodes": 10}
TASKS = {
    "shapegym/MultiRoom-N4-S5-v0": (150_000, None),
    "shapegym/UnlockPickup-v0": (150_000, None),
    "shapegym/Reach-v0": (60_000, None),
    "shapegym/Quest-v0": (60_000, None),
    "shapegym/Repair-v0": (40_000, None),
    "Acrobot-v1": (30_000, "Swing the free end of the chain above the line."),
    "MountainCar-v0": (60_000, "Drive the car up to the flag on the right hill."),
    "MiniGrid-DistShift1-v0": (40_000, "Reach the green square, and keep out of the lava."),
}
ROOT, SEED = Path("runs/designer"), 100


def asked(env: str) -> dict:
    """The length and the settings of each training."""
    settings = {"eval_points": 8} if env.startswith("shapegym/") else FEW_SCORES
    return {"steps": TASKS[env][0], "settings": settings}


def designed(env: str, writer: str) -> Design:
    """One design with default options."""
    model, folder = None if writer == "model" else writer, ROOT / Path(env).name / writer
    return design(env, TASKS[env][1], out=folder, model=model, seed=SEED, workers=1, **asked(env))


def checked(env: str) -> list[list[float]]:
    """The scores of the model's result and of the sparse reward, on seeds 0 to 4."""
    result, folder = designed(env, "model"), ROOT / Path(env).name
    rewards = {"check": result.spec, "sparse": result.sparse_spec or {}}
    runs = (over_seeds(env, spec, folder / name, **asked(env)) for name, spec in rewards.items())
    return [list(map(mean_score, some)) for some in runs]


def interval(own: list[float], other: list[float]) -> str:
    """The difference, with Welch's 95% interval."""
    return "{:+.2f} ({:+.2f} to {:+.2f})".format(*difference_interval(own, other))


def searched(result: Design) -> int:
    """The steps of training that the search took."""
    return sum(one.score.steps for one in result.candidates if one.score)


def show(env: str) -> None:
    """A line of the table."""
    model, control = designed(env, "model"), designed(env, "random")
    own, sparse = checked(env)
    source = json.loads((model.folder / "design.json").read_text())["steps"]["survey"]["source"]
    kept = [
        one.confirmation.sparse if one.loses_to_sparse else one.confirmation.best
        for one in (model, control)
    ]
    cells = (
        *(Path(env).name, f"{TASKS[env][0] // 1000}k", str(source)),
        *("yes" if model.beats_sparse else "no", f"{fmean(own):.2f}", f"{fmean(sparse):.2f}"),
        *(interval(own, sparse), interval(*kept), f"{searched(model) / searched(control):.0%}"),
    )
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("tasks", nargs="*", default=TASKS)
    parser.add_argument("--only", choices=["model", "random", "check"])
    options = parser.parse_args()
    for task in options.tasks:
        if options.only is None:
            show(task)
        elif options.only == "check":
            checked(task)
        else:
            print(task, designed(task, options.only).confirmation, flush=True)
