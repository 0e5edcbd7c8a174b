"""Each estimator with each reward on the numeric views, beside what the audit predicts.

    python benchmarks/estimators.py [ALGORITHM ...] [--task NAME] [--steps N] [--first-seed N]

The audit runs first, and sees no training. The runs resume. A cell gives the mean held-out success
over training, the final turns an episode, and the prediction
 with whether it came true.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.stats import ttest_ind

from shapegym import Task
from shapegym.agents import RunRequest, TrainingJob
from shapegym.audit import audit
from shapegym.benchmark.statistics import mean_over_training
from shapegym.credit import ESTIMATORS
from shapegym.experiments import Runner
from shapegym.rollouts import rollout
from shapegym.rollouts.policy import solver_of

TASKS = ("Quest", "Repair", "Search")
STEP_COST = {"terms": {"turn": {"kind": "dense", "value": 1, "weight": -0.001}}}
REWARDS = {"sparse": "sparse", "potential": "potential", "cost": STEP_COST, "episodic": "episodic"}
SETTINGS = {"eval_points": 5, "eval_episodes": 50}
OUT, CLEAR_GAIN = Path("runs/estimators"), 0.1


def prediction(task: Task, reward: str, algo: str) -> str:
    """The audit's, which is kept from the first time that it is asked for."""
    path = OUT / "predictions.json"
    known, key = (
        json.loads(path.read_text()) if path.exists() else {},
        f"{task.name} {reward} {algo}",
    )
    if key not in known:
        numeric = Task(task, {"view": "numeric"})
        known[key] = audit(numeric, REWARDS[reward], learner=algo, repair=False).prediction
        path.write_text(json.dumps(known, indent=1))
    return known[key]


def areas(runs: list) -> np.ndarray:
    """Each seed's mean success over training."""
    return mean_over_training(np.array([*runs[0].curve]), np.array([r.scores() for r in runs]))


def turns_of(runs: list) -> float:
    """The median length of the final policies' episodes."""
    return np.median([run.final.episode_length for run in runs])


def came_true(said: str, runs: list, sparse: list, solver_turns: float) -> bool:
    """Against the sparse reward under the same estimator."""
    own, control = areas(runs), areas(sparse)
    gain, turns = own.mean() - control.mean(), turns_of(runs)
    quits, control_quits = (turns_of(one) < solver_turns / 2 for one in (runs, sparse))
    if said == "quits_early":
        return quits
    if said == "exploited":
        return gain <= -CLEAR_GAIN or turns >= 0.9 * runs[0].request.task.lengths.time_limit
    if said == "helps":
        return gain >= CLEAR_GAIN
    is_alike = abs(gain) < CLEAR_GAIN or ttest_ind(own, control, equal_var=False).pvalue >= 0.05
    return is_alike and quits == control_quits


def main() -> None:
    """Print a table for each task, and the tally of predictions."""
    parser = argparse.ArgumentParser()
    parser.add_argument("algos", nargs="*", default=[*ESTIMATORS, "ppo"])
    for name, default in (("--first-seed", 0), ("--seeds", 5), ("--steps", 50_000)):
        parser.add_argument(name, type=int, default=default)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--task", action="append")
    asked, tally = parser.parse_args(), Counter()
    OUT.mkdir(parents=True, exist_ok=True)
    for name in asked.task or TASKS:
        task = Task(f"shapegym/{name}-v0")
        with task.open() as env:
            turns = np.mean([len(rollout(env, solver_of(env), seed)) for seed in range(50)])
        print(f"\n| {name} | {' | '.join(REWARDS)} |\n|{' --- |' * (len(REWARDS) + 1)}")
        for algo in asked.algos:
            judged = [reward for reward in REWARDS if reward != "sparse" and algo in ESTIMATORS]
            said, runs, cells = {one: prediction(task, one, algo) for one in judged}, {}, []
            for reward, spec in REWARDS.items():
                jobs = [
                    TrainingJob(
                        RunRequest.create(
                            task,
                            spec,
                            algo=algo,
                            seed=seed,
                            settings=SETTINGS | {"steps": asked.steps},
                        ),
                        OUT / name / algo / reward / str(seed),
                    )
                    for seed in range(asked.first_seed, asked.first_seed + asked.seeds)
                ]
                own = runs[reward] = Runner(asked.workers, "cpu").results(jobs)
                cells.append(f"{areas(own).mean():.2f} ({turns_of(own):.0f})")
                if reward in said:
                    is_true = came_true(said[reward], own, runs["sparse"], turns)
                    tally[said[reward], is_true] += 1
                    cells[-1] += f" {said[reward].replace('_', ' ')}{'' if is_true else ': wrong'}"
            print(f"| `{algo}` | {' | '.join(cells)} |", flush=True)
    for kind in sorted({kind for kind, _ in tally}):
        print(f"{kind}: {tally[kind, True]} of {tally[kind, True] + tally[kind, False]} came true")


if __name__ == "__main__":
    main()
