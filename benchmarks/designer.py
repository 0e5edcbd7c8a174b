"""The design loop with a real model, beside the same loop with random specs.

python benchmarks/designer.py [TASK ...]

Each winner is then trained on five seeds that the loop never saw. Runs go to runs/designer, and
running it again does only what is missing.
"""

import sys
import time
from pathlib import Path

from seeds import over_seeds, show

from shapegym.envs.catalog import TASKS
from shapegym.llm import design

STEPS = {"DoorKey-8x8": 150_000, "Sat": 60_000, "Quest": 60_000, "Reach": 100_000}
STEPS |= {"MultiRoom-N4-S5": 150_000, "Foraging": 80_000, "PointMaze": 250_000}
LOOP_SEED = 100

if __name__ == "__main__":
    print("| Task | Writer | Steps | Success by seed | Steps to 80% | Useful specs | Loop time |")
    for task in sys.argv[1:] or STEPS:
        env_id, folder, steps = f"shapegym/{task}-v0", Path("runs/designer", task), STEPS[task]
        for writer, model in (("model", None), ("random", "random")):
            started = time.monotonic()
            asked = {"out": folder / writer, "model": model, "steps": steps, "seed": LOOP_SEED}
            result = design(env_id, TASKS[env_id].description, **asked)
            minutes = f"{(time.monotonic() - started) / 60:.1f} min"
            scored = [one.score for one in result.candidates if one.score]
            useful = sum(
                one.steps == steps and one.mean > result.sparse.mean + 0.02 for one in scored
            )
            counts = f"{useful} of {len(scored)} distinct, from {len(result.candidates)}"
            runs = over_seeds(task, result.spec, folder / f"{writer}-check", steps=steps)
            show(task, writer, runs, 0.8, counts, minutes)
        show(
            task, "sparse", over_seeds(task, "sparse", folder / "sparse", steps=steps), 0.8, "", ""
        )
