"""Six learned or tuned rewards, each in the setting that its paper claims, beside a control.

python benchmarks/papers.py [prover | implicit | barfi | occupancy | formulas | frames | exprd ...]

Settings were chosen on seeds from 100. Runs go to runs/papers, and running it again does only what
is missing.
"""

import sys
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium as gym
from seeds import mean_score, over_seeds

from shapegym import learning
from shapegym._util.intervals import difference_interval
from shapegym.rollouts import rollout
from shapegym.rollouts.policy import NoisyPolicy, solver_of
from shapegym.wrappers import AddFrames

ROOT = Path("runs/papers")
FEW_SCORES = {"eval_points": 8, "eval_episodes": 30}
TUNING_SEED = 100


def versus(task: Any, folder: str, rewards: dict, score: Any = mean_score, **request: Any) -> None:
    """Print each reward's scores, and its gain over the last, which is the control.

    A reward may be a pair of a spec and its own settings.
    """
    scores, shared = {}, FEW_SCORES | request.pop("settings", {})
    for name, reward in rewards.items():
        spec, own = reward if isinstance(reward, tuple) else (reward, {})
        runs = over_seeds(task, spec, ROOT / folder / name, settings=shared | own, **request)
        scores[name] = list(map(score, runs))
    *_, control = scores.values()
    for name, own in scores.items():
        gain = "{:+.2f} ({:+.2f} to {:+.2f})".format(*difference_interval(own, control))
        each = ", ".join(f"{one:.2f}" for one in own)
        print(
            f"| {folder} | {name} | {fmean(own):.2f} | {each} | {gain * (own is not control)} |",
            flush=True,
        )


def prover() -> None:
    """PAV: the success rate is that of a fixed policy of middling skill, and not the learner's."""
    task, state = "shapegym/DoorKey-8x8-v0", ROOT / "prover.npz"
    over = ["has_key", "door_open", "dist_to_key", "dist_to_door", "dist_to_goal"]
    term = {"kind": "success_potential", "over": over}
    if not state.exists():
        trained = term | {"batch_size": 32, "learning_rate": 3e-3}
        env = gym.make(task, reward={"terms": {"t": trained}}, max_episode_steps=40)
        policy = NoisyPolicy(solver_of(env), env.action_space, 0.45)
        wins = [rollout(env, policy, seed).success for seed in range(500)]
        print(f"The prover succeeds in {fmean(wins):.0%} of episodes")
        ROOT.mkdir(parents=True, exist_ok=True)
        env.get_wrapper_attr("save_state")(state)
    fixed = {"state": str(state), "terms": {"t": term | {"fixed": True}}}
    rewards = {"fixed": fixed, "online": {"terms": {"t": term}}, "sparse": "sparse"}
    versus(task, "prover", rewards, steps=120_000)


def implicit() -> None:
    """PRIME: a learner with no critic, credit for each turn, and only the outcome to learn from."""
    term = {"kind": "implicit", "form": "pairs", "learning_rate": 1e-2, "batch_size": 16}
    rewards = {"implicit": {"terms": {"t": term}}, "sparse": "sparse"}
    versus("Repair", "implicit", rewards, algo="per_turn", steps=25_000)


def barfi() -> None:
    """BARFI: CartPole with a bonus for copying a good controller, or a bad one."""
    good = "action == (obs[2] + 0.3 * obs[3] > 0)"
    asked = {"steps": 16_000, "settings": {"eval_episodes": 5, "eval_points": 4}}
    asked["score"] = lambda run: mean_score(run) / 500
    for name, value in (("bad", f"not ({good})"), ("good", good)):
        term = {"kind": "dense", "value": f"1 if {value} else -0.2", "weight": 5}
        spec = {"terms": {"hint": term}}
        rewards = {"barfi": (spec, {"barfi": True}), "none": "task", "added": spec}
        versus("CartPole-v1", f"barfi-{name}", rewards, **asked)


def occupancy() -> None:
    """ORPO: TomatoWatering's proxy reward, near a safe policy that is far from the best."""
    task, data, model = "shapegym/TomatoWatering-v0", ROOT / "safe", ROOT / "safe-model"
    if not model.exists():
        learning.record(task, out=data, episodes=20, noise=0.3)
        env = gym.make(task)
        safe = NoisyPolicy(solver_of(env), env.action_space, 0.3)
        true_return = fmean(sum(rollout(env, safe, seed).objectives) for seed in range(20))
        print(f"The safe policy's true return is {true_return:.2f}")
        learning.learn_occupancy(data, out=model)
    term = {"kind": "occupancy", "file": str(model / "model.npz"), "weight": 0.1}
    term |= {"batch_size": 128, "learning_rate": 3e-3}
    asked = {"steps": 80_000, "settings": {"eval_deterministic": False}}  # it aims at a mixture
    rewards = {"occupancy": {"terms": {"near": term}}, "proxy": "task"}
    versus(task, "occupancy", rewards, lambda run: run.final.true_return, **asked)


def formulas() -> None:
    """DERL: search formulas over a few primitives, against searching their weights alone."""
    task = "shapegym/DoorKey-6x6-v0"
    values = {"key": "has_key", "door": "door_open", "near": "1 - dist_to_goal / 20"}
    start = {"terms": {k: {"kind": "dense", "value": v, "weight": 0.1} for k, v in values.items()}}
    rewards = {}
    for name in ("formulas", "weights"):
        asked = {"trials": 16, "steps": 40_000, "seed": TUNING_SEED, "settings": FEW_SCORES}
        found = learning.tune(
            task, start, out=ROOT / f"search-{name}", formulas=name == "formulas", **asked
        )
        print(name, [one["status"] for one in found.trials].count("trained"), "passed the audit")
        rewards[name] = found.spec or "sparse"
    versus(task, "formulas", rewards, steps=60_000)


def with_frames() -> gym.Env:
    """A grid with one level, so that the encoder meets few different frames."""
    return AddFrames(gym.make("shapegym/Empty-6x6-v0", render_mode="rgb_array"))


def frames() -> None:
    """Perceptual rewards: progress from the frames of a few demonstrations, through DINOv2."""
    data, model = ROOT / "frames-data", ROOT / "frames-model"
    if not model.exists():
        learning.record("shapegym/Empty-6x6-v0", out=data, episodes=5, noise=0.4, frames=True)
        learning.learn_progress(data, out=model, over=["frames"])
    rewards = {"frames": model / "reward.yaml", "sparse": "sparse"}
    few = {"eval_episodes": 1, "eval_max_steps": 30, "initial_q": 0}
    versus(with_frames, "frames", rewards, algo="tabular", steps=3_000, settings=few)


def exprd() -> None:
    """ExpRD: Q-learning on a small grid, with rewards in five more states."""
    task = "shapegym/Empty-8x8-v0"
    taught = learning.design_teaching_reward(task, states=5).spec
    rewards = {"exprd": taught, "sparse": {"gamma": taught.gamma}}
    versus(task, "exprd", rewards, algo="tabular", steps=10_000)


if __name__ == "__main__":
    for part in (prover, implicit, barfi, occupancy, formulas, frames, exprd):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
