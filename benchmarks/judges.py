"""ONI with flan-t5-base: its cost in training speed, and its agreement with the signals.

python benchmarks/judges.py [labels | speed]

`speed` needs two idle cores. Every run is a new process with an empty cache, so its time includes
loading the model and computing every label.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from statistics import median

import gymnasium as gym
import numpy as np

from shapegym.agents import check_judges, train

ENV, STEPS, ROUNDS = "shapegym/DoorKey-8x8-v0", 1_500_000, 2
GOALS = {
    ENV: "Pick up the key, unlock the door, and reach the goal.",
    "shapegym/KeyCorridorS3R3-v0": "Open doors, pick up the key, unlock a door, pick up the ball.",
    "shapegym/UnlockPickup-v0": "Pick up the key, unlock the door, and pick up the box.",
}


def oni(env_id: str, **options: object) -> dict:
    """The spec."""
    return {"terms": {"judge": {"kind": "oni", "goal": GOALS[env_id], "weight": 0.05, **options}}}


def timed(reward: object, seed: int) -> tuple[float, float]:
    """The seconds and the final success of one run."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SHAPEGYM_CACHE"], started = folder, time.perf_counter()
        run = train(ENV, reward, steps=STEPS, seed=seed, out=f"{folder}/run")
        return time.perf_counter() - started, run.final.success_rate


def agreement(env_id: str, is_checked: bool) -> str:
    """A caption is truly helpful if most of its steps gain the key, open a door or succeed."""
    spec, (check,) = check_judges(env_id, oni(env_id, blocking=True))
    print(*[check] * is_checked)
    env, rng = (
        gym.make(env_id, reward=spec if is_checked else oni(env_id, blocking=True)),
        np.random.default_rng(0),
    )
    gains = defaultdict(list)
    for seed in range(30):
        before, ended = env.reset(seed=seed)[1]["signals"], False
        while not ended:
            action = rng.integers(7) if rng.random() < 0.6 else env.unwrapped.solver_action()
            *_, terminated, truncated, info = env.step(action)
            rose = any(info["signals"][name] > before[name] for name in ("has_key", "doors_open"))
            gains[info["caption"]].append(rose or info["is_success"])
            before, ended = info["signals"], terminated or truncated
    labels = env.get_wrapper_attr("engine").bound_terms["judge"].labels.known
    truth, said = np.array([(np.mean(seen) > 0.5, labels[c]) for c, seen in gains.items()]).T
    wrong = [caption for caption, a, b in zip(gains, truth, said, strict=True) if a != b]
    return (
        f"{env_id}: {(truth == said).sum()} of {len(truth)} captions agree; it finds "
        f"{(truth & said).sum()} of {truth.sum()} helpful ones, and adds {(said & ~truth).sum()}. "
        f"Wrong: {wrong[:6]}"
    )


def labels() -> None:
    """With the prompt that the test chooses, and with a wrapper's untested default."""
    for env_id in GOALS:
        for is_checked in (True, False):
            print(
                "Tested:" if is_checked else "Untested:", agreement(env_id, is_checked), flush=True
            )


def speed() -> None:
    """Pairs of runs without and with the judge."""
    judged = oni(ENV, prompt="progress")  # which is not tested first
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        rounds = [
            [pool.submit(timed, reward, seed).result() for reward in ("sparse", judged)]
            for seed in range(ROUNDS)
        ]
    print("Seconds and success, without and with the judge:", np.round(rounds, 2).tolist())
    print(f"Share of the speed kept: {median(plain[0] / other[0] for plain, other in rounds):.0%}")


if __name__ == "__main__":
    for part in (labels, speed):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
