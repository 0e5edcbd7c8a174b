"""Rewards from frames alone, with SigLIP, and the tests of the other ways to ask.

python benchmarks/vision.py [train | wording | chat ...]

`train` uses no task reward. Runs go to runs/vision, and running it again does only what is missing.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from seeds import over_seeds, show

from shapegym import Task
from shapegym.errors import UselessJudge
from shapegym.learning import learn_vision

ROOT = Path("runs/vision")
BALANCED = Task("CartPole-v1", success="abs(obs[2]) < 0.02 and step > 15")
UPRIGHT = Task("Pendulum-v1", success="obs[0] > 0.95")
POLE = ["a pole standing straight up on a cart", "a vertical pole"]
# The task that tells solved frames, the goal texts, and the task and steps of training.
CASES = {
    "CartPole, examples": (BALANCED, [], Task("CartPole-v1"), 60_000),
    "CartPole, text": (BALANCED, POLE, Task("CartPole-v1"), 60_000),
    "Pendulum, examples": (UPRIGHT, [], UPRIGHT, 150_000),
}
# A score of 0.5 everywhere. On a task that ends on failure, it shows that the sign decides nothing.
CONSTANT = {
    "task_weight": 0,
    "terms": {"t": {"kind": "dense", "value": "5 if terminated else 0.05"}},
}


def train() -> None:
    """One distilled reward for each task, and five seeds of PPO on it."""
    for name, (told, goals, task, steps) in CASES.items():
        if not (folder := ROOT / name / "reward").exists():
            found = learn_vision(told, goals, out=folder, task_reward=False)
            print(f"{found.judge}; {found.distilled}; correlation {found.agreement:.2f}")
        asked = {"steps": steps, "settings": {"eval_points": 2}}
        runs = over_seeds(task, folder / "reward.yaml", ROOT / name / "runs", **asked)
        show(name, "frames", runs, 0.8)
    runs = over_seeds(
        "CartPole-v1", CONSTANT, ROOT / "constant", steps=60_000, settings={"eval_points": 2}
    )
    show("CartPole", "constant", runs, 0.8)


def tested(task: Task, goals: list[str], **options: str) -> None:
    """Print a judge's test, with as few further labels as can be."""
    with TemporaryDirectory() as folder:
        try:
            learn_vision(task, goals, out=folder, frames=20, say=print, **options)
        except UselessJudge as error:
            print(f"Refused: {error}")


def wording() -> None:
    """A text that reverses the reward is refused."""
    tested(BALANCED, ["a pole leaning over and falling"])


def chat() -> None:
    """The default model in process, which is a very small one."""
    tested(BALANCED, ["Keep the pole upright."], method="completion")


if __name__ == "__main__":
    for part in (train, wording, chat):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
