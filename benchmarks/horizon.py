"""How well the effective horizon predicts the published ranking of rewards under PPO.

    python benchmarks/horizon.py [GAE_LAMBDA]

A pair of rewards on one task counts if their mean success over training differs by 0.1 or more.
"""

import sys
import time
from itertools import combinations

from shapegym import Task
from shapegym.audit.auditing import at_schedule_end
from shapegym.audit.dynamics import NotExact
from shapegym.audit.horizon import GAE_LAMBDA, effective_horizons
from shapegym.audit.target import Target
from shapegym.benchmark import load_benchmark

CLEAR_GAP, TIE = 0.1, 0.25

if __name__ == "__main__":
    gae_lambda, tasks = float(sys.argv[1]) if sys.argv[1:] else GAE_LAMBDA, {}
    for cell in load_benchmark("core").cells + load_benchmark("hard").cells:
        if cell.algo != "ppo" or cell.env.startswith("Sat"):  # whose sizes are not the default
            continue
        target, started = Target(Task(cell.env_id)), time.perf_counter()
        spec = at_schedule_end(target.resolve(cell.reward), "start")
        try:
            (horizon,) = effective_horizons(target, [spec], 100_000, gae_lambda)
        except NotExact:
            continue
        tasks.setdefault(cell.env, []).append((horizon, score := cell.success_rate.mean()))
        seconds = time.perf_counter() - started
        print(f"| {cell.env} | {cell.reward} | {horizon:.1f} | {score:.2f} | {seconds:.1f} s |")
    counts = {"right": 0, "tied": 0, "wrong": 0}
    for rewards in tasks.values():
        for (one, score), (other, other_score) in combinations(rewards, 2):
            if abs(score - other_score) >= CLEAR_GAP:
                is_right = (one < other) == (score > other_score)
                is_tied = one == other or abs(one - other) < TIE
                counts["tied" if is_tied else "right" if is_right else "wrong"] += 1
    print(counts)
