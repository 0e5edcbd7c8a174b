"""What each term kind costs a step, and how much of PPO's speed it leaves, on one core.

python benchmarks/term_costs.py [steps | ppo]
"""

import sys
import time
from statistics import median

import gymnasium as gym
import numpy as np

from shapegym.agents import RunRequest
from shapegym.agents.training import lean_torch, prepare
from shapegym.reward_specs import term_kinds

ENV, ROWS, ROUNDS = "shapegym/DoorKey-8x8-v0", 128, 5
GATED = {"kind": "dense", "value": "has_key"}
TERMS = {kind: {"kind": kind, **term.example} for kind, term in term_kinds().items()}
TERMS |= {
    kind: {"kind": kind} for kind in ("count", "rnd", "icm", "disagreement", "impact", "e3b", "knn")
}
GATES = {
    "condition": {"condition": "door_open"},
    "factor": {"by": "door_open"},
    "success_rate": {"at_least": 0.5},
    "outcome": {},
    "priority": {"after": {"task": 1}},
    "trust": {},
}
TERMS |= {f"{kind} gate": {**GATED, "gate": {"kind": kind, **keys}} for kind, keys in GATES.items()}
UNDER_PPO = ("count", "episode_count", "outcome gate", "priority gate", "trust gate", "rnd", "e3b")


def step_seconds(terms: dict) -> float:
    """The time of one step of all rows, under random actions."""
    envs = gym.make_vec(ENV, ROWS, reward={"terms": terms})
    envs.reset(seed=0)
    actions, times = np.random.default_rng(0).integers(7, size=(ROUNDS, 64, ROWS)), []
    for chunk in actions:
        started = time.perf_counter()
        for action in chunk:
            envs.step(action)
        times.append((time.perf_counter() - started) / len(chunk))
    return median(times)


def ppo_shares() -> dict[str, list[float]]:
    """Each term's speed beside the sparse reward's, in alternating rounds."""
    specs = {"sparse": {}} | {name: {"t": {**TERMS[name], "weight": 0.001}} for name in UNDER_PPO}
    models = {
        name: prepare(RunRequest.create(ENV, {"terms": terms}), "cpu", 0)[0]
        for name, terms in specs.items()
    }
    times: dict[str, list[float]] = {name: [] for name in models}
    for _ in range(2 * ROUNDS):
        for name, model in models.items():
            started = time.perf_counter()
            model.learn(3 * 32 * ROWS, reset_num_timesteps=False)
            times[name].append(time.perf_counter() - started)
    print(f"PPO with the sparse reward: {3 * 32 * ROWS / median(times['sparse']):,.0f} steps/s")
    return {name: sorted(np.divide(times["sparse"], times[name])[1:]) for name in UNDER_PPO}


if __name__ == "__main__":
    with lean_torch():
        if sys.argv[1:] != ["ppo"]:
            bare = step_seconds({})
            print(f"Microseconds a row a step, beyond the {bare / ROWS * 1e6:.2f} of the task:")
            for name, term in TERMS.items():
                print(f"{name:20} {(step_seconds({'t': term}) - bare) / ROWS * 1e6:6.2f}")
        if sys.argv[1:] != ["steps"]:
            for name, shares in ppo_shares().items():
                print(f"{name:20} {median(shares):.0%} ({shares[0]:.0%} to {shares[-1]:.0%})")
