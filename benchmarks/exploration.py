"""Potentials and intrinsic rewards on hard grids, and gating on Repair, over five seeds.

python benchmarks/exploration.py [TASK[/REWARD] ...]

Runs go to runs/exploration. Running it again does only what is missing.
"""

import sys
from pathlib import Path
from statistics import median

from seeds import over_seeds, show

STEPS = {
    ("Repair", "naive"): 400_000,
    ("Repair", "gated"): 400_000,
    ("MultiRoom-N4-S5", "potential"): 600_000,
    ("MultiRoom-N4-S5", "intrinsic"): 600_000,
    ("KeyCorridorS3R3", "potential"): 1_000_000,
    ("KeyCorridorS3R3", "intrinsic"): 1_000_000,
    ("ObstructedMaze-2Dlh", "potential"): 1_000_000,
    ("ObstructedMaze-2Dlh", "intrinsic"): 1_500_000,
}

if __name__ == "__main__":
    print("| Task | Reward | Steps | Success by seed | Steps to 90% | Episode length | Shaping |")
    for (task, reward), steps in STEPS.items():
        if sys.argv[1:] and not {task, f"{task}/{reward}"} & set(sys.argv[1:]):
            continue
        runs = over_seeds(task, reward, Path("runs/exploration", task, reward), steps=steps)
        length = median(run.final.episode_length for run in runs)
        shaping = median(run.final.shaped_return - run.final.task_return for run in runs)
        show(task, f"`{reward}`", runs, 0.9, f"{length:.0f}", f"{shaping:.2f}")
