"""Learned and tuned rewards, over five seeds.

python benchmarks/learned.py [demonstrations | outcomes | preferences | users | tuning ...]

Each seed has its own demonstrations, labels or search. Runs go to runs/learned, and running it
again does only what is missing.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import gymnasium as gym
import numpy as np
from seeds import SEEDS, over_seeds, show

from shapegym import learning
from shapegym.agents import Run, train
from shapegym.learning.labels import LabelFile
from shapegym.reward_specs.fitted import RewardModel
from shapegym.rollouts import RandomPolicy, rollout
from shapegym.wrappers import DelayReward

ROOT = Path("runs/learned")
gym.register("DelayedPendulum-v0", lambda: DelayReward(gym.make("Pendulum-v1")))
PLAIN_PPO = {"normalise": False, "anneal": False, "n_steps": 64, "n_epochs": 4, "gae_lambda": 0.95}


def demonstrations() -> None:
    """Progress and stages from five episodes of the solver, beside the sparse reward."""
    for task, steps, sparse_steps in (
        ("DoorKey-8x8", 150_000, 300_000),
        ("Reach", 60_000, 160_000),
    ):
        env_id, folder = f"shapegym/{task}-v0", ROOT / task
        for name, learn in (
            ("progress", learning.learn_progress),
            ("stages", learning.learn_stages),
        ):
            runs = []
            for seed in range(SEEDS):
                data, model = folder / f"demos{seed}", folder / f"{name}{seed}"
                if not data.exists():
                    learning.record(env_id, out=data, episodes=5, seed=5 * seed)
                if not model.exists():
                    learn(data, out=model)
                out = folder / f"{name}-run{seed}"
                runs.append(train(env_id, model / "reward.yaml", out=out, steps=steps, seed=seed))
            show(task, name, runs, 0.8)
        show(task, "sparse", over_seeds(task, "sparse", folder / "sparse", steps=sparse_steps), 0.8)


def outcomes() -> None:
    """Decomposition on a delayed reward, and the online terms on a sparse one."""
    shared = {"task_weight": 0, "terms": {"share": {"kind": "decomposition", "weight": 0.1}}}
    for name, spec in (
        ("delayed, gamma 0.95", {"gamma": 0.95, "task_weight": 0.1}),
        ("delayed, gamma 0.99", {"gamma": 0.99, "task_weight": 0.1}),
        ("decomposition, gamma 0.95", {"gamma": 0.95, **shared}),
    ):
        folder = ROOT / "pendulum" / name
        asked = {"steps": 120_000, "settings": PLAIN_PPO}
        runs = [
            train("DelayedPendulum-v0", spec, out=folder / f"seed{seed}", seed=seed, **asked)
            for seed in range(SEEDS)
        ]
        print(
            f"| {name} | {', '.join(f'{run.final.task_return:.0f}' for run in runs)} |", flush=True
        )
    over = ["has_key", "door_open", "dist_to_key", "dist_to_door", "dist_to_goal"]
    for kind in ("sparse", "success_potential", "implicit"):
        spec = {"terms": {} if kind == "sparse" else {"t": {"kind": kind, "over": over}}}
        runs = over_seeds("DoorKey-6x6", spec, ROOT / "DoorKey-6x6" / kind, steps=100_000)
        show("DoorKey-6x6", kind, runs, 0.8)


def preferences() -> None:
    """The policy trained during 1,000 noisy labels, and then a new one on the final reward."""
    task, runs, results = "DoorKey-6x6", [], []
    for seed in range(SEEDS):
        env_id, folder = f"shapegym/{task}-v0", ROOT / f"preferences{seed}"
        if not (folder / "policy").exists():
            teacher = learning.SimulatedTeacher()
            learning.learn_preferences(env_id, teacher, out=folder, labels=1000, seed=seed)
        runs.append(train(env_id, folder / "reward.yaml", out=folder / "policy", seed=seed))
        results.append(json.loads((folder / "preferences.json").read_text())["result"])
    print("While labels come:", ", ".join(f"{one['score']['success_rate']:.0%}" for one in results))
    print("Labels, and the last audit:", [(one["labels"], one["verdict"]) for one in results])
    show(task, "a new policy", runs, 0.8)


def ceiling(folder: Path, sign: int) -> float:
    """How often a teacher's true reward predicts the labels that ``learn_users`` holds out."""
    labels = [one for one in LabelFile(folder / "labels.jsonl").labels if one.first != 0.5][::5]
    sums = [[sign * sum(step[0] for step in clip) for clip in one.inputs] for one in labels]
    return fmean((a > b) == one.first for (a, b), one in zip(sums, labels, strict=True))


def agreement(model: RewardModel, sign: int) -> float:
    """How often a model ranks two new clips as the teacher's true reward does."""
    env = gym.make("Pendulum-v1")
    played = (rollout(env, RandomPolicy(env.action_space), seed) for seed in range(40))
    clips = np.array([one.observations[1:] for one in played]).reshape(-1, 10, 3)
    clips = np.random.default_rng(0).permutation(clips)
    returns = model.members(clips.reshape(-1, 3)).mean(0).reshape(-1, 2, 10).sum(2)
    true = sign * clips[..., 0].reshape(-1, 2, 10).sum(2)
    return float(np.mean(returns.argmax(1) == true.argmax(1)))


def users(seeds: Iterable[int] = range(SEEDS)) -> None:
    """Two teachers on Pendulum: one wants the rod up, and the other down. One label in ten errs."""
    scores = defaultdict(list)
    for seed in seeds:
        folders = {name: ROOT / f"users{seed}" / name for name in ("up", "down")}
        for number, (sign, folder) in enumerate(zip("+-", folders.values(), strict=True)):
            truth = {"task_weight": 0, "terms": {"t": {"kind": "dense", "value": f"{sign}obs[0]"}}}
            asked = {"labels": 500, "rounds": 1, "steps": 2048, "seed": 2 * seed + number}
            if not folder.exists():
                teacher = learning.SimulatedTeacher(truth)
                learning.learn_preferences(
                    "Pendulum-v1", teacher, out=folder, audits=False, **asked
                )
        for method in ("vpl", "pal"):
            with TemporaryDirectory() as out:
                found = learning.learn_users(folders, out=out, method=method, seed=seed).values()
                models = [RewardModel.load(Path(out, name, "model.npz")) for name in folders]
            scores[f"{method}, with no errors"].append(fmean(map(agreement, models, (1, -1))))
            scores[method].append(fmean(one.accuracy for one in found))
        scores["the teachers' true rewards"].append(fmean(map(ceiling, folders.values(), (1, -1))))
        scores["one shared model"].append(fmean(one.shared_accuracy for one in found))
    for name, own in scores.items():
        print(
            f"| {name} | {fmean(own):.1%} | {', '.join(f'{one:.0%}' for one in own)} |", flush=True
        )


def tuning() -> None:
    """Tune the naive preset, and retrain each search's winner on a seed that it never saw."""
    task, asked = "DoorKey-5x5", {"steps": 150_000}
    env_id, folder = f"shapegym/{task}-v0", ROOT / "tuning"
    show(task, "naive", over_seeds(task, "naive", folder / "naive", **asked), 0.9)
    runs: list[Run] = []
    for seed in range(SEEDS):
        search = {"out": folder / f"search{seed}", "trials": 8, "steps": 60_000, "seed": 100 + seed}
        best = learning.tune(env_id, "naive", **search).spec
        runs.append(train(env_id, best, out=folder / f"tuned{seed}", seed=seed, **asked))
    show(task, "tune", runs, 0.9, *(f"{run.request.spec.terms['pickup'].weight:g}" for run in runs))
    runs = over_seeds(task, "naive", folder / "barfi", settings={"barfi": True}, **asked)
    show(task, "BARFI", runs, 0.9)


if __name__ == "__main__":
    for part in (demonstrations, outcomes, preferences, users, tuning):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
