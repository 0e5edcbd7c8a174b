"""GAIL and AIRL from ten demonstrations, with no task reward, beside their controls.

    python benchmarks/imitation.py [FIRST_SEED [SEEDS [REWARD ...]]]

MountainCar ends on success and CartPole on failure. Each seed has its own demonstrations, from a
scripted controller. The runs resume.
"""

import sys
from pathlib import Path

from shapegym import RewardSpec, Task, learning
from shapegym.agents import train

OUT, DEMONSTRATIONS = Path("runs/imitation"), 10
# The task, its controller, and the steps of training.
CASES = {
    "MountainCar": (Task("MountainCar-v0"), lambda obs: 2 * int(obs[1] >= 0), 150_000),
    "CartPole": (
        Task("CartPole-v1", success="truncated"),
        lambda obs: int(obs @ [0.1, 0.5, 10, 2] > 0),
        200_000,
    ),
}
REWARDS = {
    "gail": {"kind": "gail"},
    "airl": {"kind": "airl"},
    "constant": {"kind": "gail", "form": "positive", "constant": True},
    "constant, not absorbing": {
        "kind": "gail",
        "form": "positive",
        "constant": True,
        "absorbing": False,
    },
}


def success(name: str, reward: str, seed: int) -> float:
    """The final held-out success of one run."""
    (task, controller, steps), folder = CASES[name], OUT / name / str(seed)
    if not (folder / "model/reward.yaml").exists():
        asked = {"source": controller, "episodes": DEMONSTRATIONS, "seed": 1000 * seed}
        learning.learn_imitation(
            learning.record(task, out=folder / "data", **asked), out=folder / "model"
        )
    spec = RewardSpec.load(folder / "model/reward.yaml").to_dict()
    spec["terms"]["gail"] |= REWARDS[reward]
    settings = {"steps": steps, "eval_points": 3, "eval_episodes": 50}
    return train(task, spec, seed=seed, settings=settings, out=folder / reward).final.success_rate


if __name__ == "__main__":
    first, count = map(int, [*sys.argv[1:3], *(0, 5)[len(sys.argv[1:3]) :]])
    for name in CASES:
        for reward in sys.argv[3:] or REWARDS:
            rates = (f"{success(name, reward, seed):.0%}" for seed in range(first, first + count))
            print(f"| {name} | {reward} | {', '.join(rates)} |", flush=True)
