"""Train the text, robot and multi-agent tasks with their tuned settings, over three seeds.

python benchmarks/learning.py [FAMILY ...]

Runs go to runs/learning, one core each. Running it again does only what is missing.
"""

import math
import sys
from statistics import median

from shapegym.benchmark import compare
from shapegym.envs.catalog import TASKS

REWARDS = {
    "PickAndPlace": ["dense"],
    "Push": ["potential"],
    "PointMaze": ["potential"],
    "OpenDrawer": ["dense", "potential", "sparse"],
    "Reach": ["potential"],
    "Quest": ["potential"],
    "TwentyQuestions": ["potential"],
    "Sat": ["potential"],
    "Search": ["dense"],
    "Repair": ["potential", "sparse"],
    "SwitchDoor": ["dense", "potential", "sparse"],
    "Foraging": ["potential"],
    "Commons": ["dense", "shared", "sparse"],
}

if __name__ == "__main__":
    print("| Task | Reward | Steps | Success by seed | Task return | Steps to 80% | Longest run |")
    for name, rewards in REWARDS.items():
        task = TASKS[f"shapegym/{name}-v0"]
        if task.family not in (sys.argv[1:] or [task.family]):
            continue
        settings = {"threads": 1} if task.family == "robot" else {}
        comparison = compare(task.id, rewards, out=f"runs/learning/{name}", env_kwargs=settings)
        for result in comparison.results:
            if result.errors:
                sys.exit(f"{name}, {result.reward}: {result.errors}")
            runs = result.runs.values()
            needed = median(
                math.inf if run.steps_to(0.8) is None else run.steps_to(0.8) for run in runs
            )
            cells = (
                *(name, f"`{result.reward}`", f"{comparison.steps // 1000}k"),
                ", ".join(f"{run.final.success_rate:.0%}" for run in runs),
                f"{median(run.final.task_return for run in runs):.2f}",
                f"{needed / 1000:.0f}k" if needed < math.inf else "not reached",
                f"{max(run.seconds for run in runs):.0f} s",
            )
            print(f"| {' | '.join(cells)} |", flush=True)
