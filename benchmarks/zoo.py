"""Our trainer beside RL Zoo's published returns, at Zoo's number of steps.

    python benchmarks/zoo.py [ENVIRONMENT ...]

The Gymnasium tasks use our default settings, and MiniGrid's uses Zoo's own. It resumes.
"""

import sys
from statistics import fmean

import gymnasium as gym
from minigrid.wrappers import FlatObsWrapper

from shapegym.agents import train

gym.register("FlatDoorKey-v0", lambda: FlatObsWrapper(gym.make("MiniGrid-DoorKey-5x5-v0")))
ZOO = {"num_envs": 8, "n_steps": 128, "batch_size": 64, "n_epochs": 10, "learning_rate": 2.5e-4}
# The algorithm, steps, seeds, settings and published return. Zoo's Hopper is Hopper-v3.
CASES = {
    "MountainCar-v0": ("dqn", 120_000, 3, {}, -100.8),
    "MountainCarContinuous-v0": ("sac", 50_000, 3, {}, 94.7),
    "Hopper-v5": ("ppo", 1_000_000, 3, {}, 2410.4),
    "FlatDoorKey-v0": ("ppo", 100_000, 5, ZOO | {"normalise": True}, 0.964),
}

if __name__ == "__main__":
    for env_id in sys.argv[1:] or CASES:
        algo, steps, seeds, settings, published = CASES[env_id]
        asked = {"algo": algo, "steps": steps}
        asked["settings"] = settings | {"eval_points": 1, "eval_episodes": 50}
        runs = [train(env_id, out=f"runs/zoo/{env_id}/{n}", seed=n, **asked) for n in range(seeds)]
        returns = [run.final.task_return for run in runs]
        shown = ", ".join(f"{one:.4g}" for one in returns)
        print(f"{env_id}, {algo}: {shown}; mean {fmean(returns):.4g}, Zoo {published}", flush=True)
