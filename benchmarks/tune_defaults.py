"""Search each algorithm's settings for each family with Optuna, around the present defaults.

    python benchmarks/tune_defaults.py [FAMILY/ALGORITHM ...]

A trial trains each of the family's cases on a seed of its own, from 100. The best trial and the
defaults then run on further seeds. Its settings belong in shapegym/agents/settings.yaml if it leads
there by CLEAR_GAIN, and loses no case. The search resumes, and adds its results to
runs/defaults/results.csv.
"""

import csv
import hashlib
import sys
from pathlib import Path
from statistics import fmean

import numpy as np
import optuna

from shapegym import Task
from shapegym.agents import train
from shapegym.agents.learner import learner_named
from shapegym.agents.settings import settings_for
from shapegym.benchmark.statistics import mean_over_training
from shapegym.benchmark.tuning import SearchRange

TRIALS, FIRST_SEED, CHECK_SEEDS, CLEAR_GAIN = 8, 100, (200, 201), 0.05
OUT = Path("runs/defaults")
SCORING = {"eval_episodes": 20, "eval_points": 4, "eval_skip": 200}
# A family's cases, as task, reward and steps; and the algorithms that suit it.
FAMILIES = {
    "grid": (
        [("DoorKey-6x6", "potential", 50_000), ("DoorKey-5x5", "sparse", 40_000)],
        ["ppo", "a2c", "recurrent_ppo", "dqn"],
    ),
    "text": (
        [("Quest", "potential", 40_000), ("Repair", "sparse", 30_000)],
        ["ppo", "a2c", "maskable_ppo", "dqn"],
    ),
    "robot": (
        [("Reach", "sparse", 40_000), ("Reach", "potential", 20_000)],
        ["ppo", "sac", "td3", "tqc"],
    ),
    "locomotion": ([("SparseHalfCheetah", "potential", 50_000)], ["ppo", "sac", "td3", "tqc"]),
    "multiagent": (
        [("Foraging", "sparse", 60_000), ("Commons", "potential", 60_000)],
        ["ppo", "a2c", "dqn"],
    ),
    "office": ([("OfficeCoffee", "potential", 50_000)], ["ppo", "dqn"]),
    "pitfalls": ([("IslandNavigation", "repaired", 20_000)], ["ppo", "dqn"]),
}
HINDSIGHT_SHARE = 0.3  # of the steps on robots, where off-policy learners need far fewer


def scores(family: str, algo: str, settings: dict, seed: int) -> list[float]:
    """Mean held-out success over training, on each of the family's cases."""
    areas = []
    for name, reward, steps in FAMILIES[family][0]:
        task = Task(f"shapegym/{name}-v0")
        whole = settings_for(task, algo, settings | SCORING)
        whole["steps"] = round(steps * (HINDSIGHT_SHARE if whole.get("her") else 1))
        key = hashlib.sha256(repr((name, reward, algo, whole, seed)).encode()).hexdigest()[:16]
        run = train(task, reward, algo=algo, seed=seed, settings=whole, out=OUT / "runs" / key)
        areas.append(mean_over_training(np.array([*run.curve]), np.array([run.scores()])).item())
    return areas


def search(family: str, algo: str) -> dict:
    """The best trial's settings."""
    defaults = settings_for(Task(f"shapegym/{FAMILIES[family][0][0][0]}-v0"), algo, {})

    def objective(trial: optuna.Trial) -> float:
        settings = {}
        for name, choices in learner_named(algo).search_space.items():
            if isinstance(choices, list):
                settings[name] = trial.suggest_categorical(name, choices)
            elif defaults.get(name):
                share = trial.suggest_float(name, 0, 1)
                settings[name] = SearchRange(**choices).at(share, defaults[name])
        trial.set_user_attr("settings", settings)
        return fmean(scores(family, algo, settings, FIRST_SEED + trial.number))

    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=TRIALS // 2)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(objective, TRIALS)
    return study.best_trial.user_attrs["settings"]


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    every = [f"{family}/{algo}" for family, (_, algos) in FAMILIES.items() for algo in algos]
    for family, algo in (pair.split("/") for pair in sys.argv[1:] or every):
        best = search(family, algo)
        before, after = (
            np.mean([scores(family, algo, settings, seed) for seed in CHECK_SEEDS], axis=0)
            for settings in ({}, best)
        )
        is_better = (after - before).mean() >= CLEAR_GAIN and (after >= before).all()
        row = [family, algo, *(f"{one.mean():.2f}" for one in (before, after)), is_better, best]
        with (OUT / "results.csv").open("a", newline="") as file:
            csv.writer(file).writerow(row)
        print(*row, flush=True)
