"""Check and time the GPU path beside the CPU's, in one run of under ten minutes.

    python benchmarks/gpu.py [--encoder NAME] [--judge NAME] [--devices cpu cuda]

It covers every learner, pixel and recurrent policies, a learned term, the torch backend, an image
encoder, a judge, and two workers on one device. With no GPU it runs the CPU half, and says so. It
exits with 1 if a check fails.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import torch
from legged import SPEC, frames

from shapegym.agents import load_policy, train
from shapegym.benchmark import bench
from shapegym.model_clients import open_model
from shapegym.model_clients.images import ImageEncoder
from shapegym.model_clients.prompts import chat
from shapegym.wrappers.torch_reward import TorchReward

GRID, TEXT, ROBOT = (f"shapegym/{name}-v0" for name in ("DoorKey-5x5", "Quest", "Reach"))
# The task, reward, algorithm, steps and arguments; and the success that it must reach.
RUNS = {
    "ppo": (GRID, "potential", "ppo", 60_000, {}, 0.8),
    "ppo, NovelD": (GRID, "intrinsic", "ppo", 12_000, {}, 0),
    "ppo, pixels": (GRID, "potential", "ppo", 4_000, {"pixels": True}, 0),
    "recurrent_ppo": (GRID, "potential", "recurrent_ppo", 40_000, {}, 0.8),
    "recurrent_ppo, pixels": (GRID, "potential", "recurrent_ppo", 4_000, {"pixels": True}, 0),
    "maskable_ppo": (TEXT, "potential", "maskable_ppo", 8_000, {}, 0),
    "a2c": (GRID, "potential", "a2c", 12_000, {}, 0),
    "dqn, NovelD": (GRID, "intrinsic", "dqn", 8_000, {}, 0),
    **{algo: (ROBOT, "potential", algo, 5_000, {}, 0) for algo in ("sac", "td3", "tqc")},
}
ROUNDS, FRAMES, ROBOTS = 3, 8, 4096


class Result(NamedTuple):
    """``output`` must be close on every device."""

    per_second: float
    output: Any = 0.0
    problem: str = ""


def training(name: str, device: str, folder: Path) -> Result:
    """Steps a second, with scoring left out as far as it can be."""
    env_id, reward, algo, steps, kwargs, success = RUNS[name]
    settings = {"eval_points": 1, "eval_episodes": 10, "eval_max_steps": 40 if success else 2}
    asked = {"algo": algo, "steps": steps, "env_kwargs": kwargs, "settings": settings}
    run = train(env_id, reward, out=folder / name, device=device, **asked)
    load_policy(run, "cpu")
    problem = f"ran on {run.device}" * (not run.device.startswith(device))
    problem += f"{run.final.success_rate:.0%} success" * (run.final.success_rate < success)
    return Result(max(run.curve) / run.seconds, problem=problem)


def timed(call: Callable[[int], Any], items: int) -> Result:
    """The median over the rounds, after one to warm up. ``call`` gives its result on the host."""
    seconds = []
    for number in range(ROUNDS + 1):
        started, output = time.perf_counter(), call(number)
        seconds.append(time.perf_counter() - started)
    return Result(items / median(seconds[1:]), output)


def torch_backend(device: str, folder: Path) -> Result:
    """A legged robot's twelve terms."""
    on_device = partial(torch.tensor, device=device)
    played = [
        ({key: on_device(value) for key, value in state.items()}, on_device(action))
        for state, action, _ in frames(ROBOTS)
    ]
    reward = TorchReward(SPEC, ROBOTS, device=device)
    reward.reset(info=played[0][0])

    def steps(_: int) -> np.ndarray:
        return [reward.step(info=s, action=a) for s, a in played][-1].reward.cpu().numpy()

    return timed(steps, ROBOTS * len(played))


def encoder(name: str, device: str, folder: Path) -> Result:
    """Frames a second."""
    model = ImageEncoder(name, device)
    pictures = np.random.default_rng(0).integers(256, size=(FRAMES, 160, 160, 3)).astype(float)
    return timed(lambda number: model(pictures + number), FRAMES)  # it remembers a frame


def judge(name: str, device: str, folder: Path) -> Result:
    """Labels a second."""
    model = open_model(name, device=device, cache=False)

    def label(number: int) -> Any:
        question = chat("judge_helpful", goal="Unlock the door.", text=f"picked up key {number}")
        return model.choose(question, ["yes", "no"])

    return timed(label, 1)


def two_workers(device: str, folder: Path) -> Result:
    """Steps a second, starting the processes included."""
    suite = {"environments": [{"id": GRID, "env_args": {"pixels": True}}], "seeds": 2}
    suite |= {"steps": 2048, "settings": {"eval_points": 1, "eval_episodes": 2}}
    (folder / "suite.yaml").write_text(json.dumps(suite | {"clips": False, "audits": False}))
    started = time.monotonic()
    (cell,) = bench(folder / "suite.yaml", out=folder / "b", workers=2, device=device).cells
    return Result(4096 / (time.monotonic() - started), problem=" ".join(cell.errors.values()))


def check(name: str, measure: Callable[[str, Path], Result], devices: list[str]) -> bool:
    """Print one line. A failure is reported, and the other checks go on."""
    results = []
    for device in devices:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                results.append(measure(device, Path(scratch)))
            except Exception as error:
                results.append(Result(float("nan"), problem=f"{device}: {error!r}"))
    first, last = results[0], results[-1]
    problems = [result.problem for result in results if result.problem]
    if not problems and not np.allclose(first.output, last.output, rtol=0.05, atol=0.05):
        problems.append("the devices disagree")
    figures = [f"{result.per_second:,.1f}" for result in results]
    figures += [f"{last.per_second / first.per_second:.2f}"] * (len(results) > 1)
    print(f"{name:32}", *(f"{one:>14}" for one in figures), *problems, flush=True)
    return not problems


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--encoder", default="facebook/dinov2-small")
    parser.add_argument("--judge", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument(
        "--devices", nargs="+", default=["cpu", "cuda"][: 1 + torch.cuda.is_available()]
    )
    given, began = parser.parse_args(), time.monotonic()
    print(torch.cuda.get_device_name() if "cuda" in given.devices else "Only the CPU is checked.")
    torch.set_num_threads(1)  # as in training
    for device in given.devices:  # loads the libraries and kernels
        with tempfile.TemporaryDirectory() as scratch:
            training("ppo, pixels", device, Path(scratch))
    checks = {f"{name}, steps": partial(training, name) for name in RUNS}
    checks |= {"torch backend, steps": torch_backend, "two workers, steps": two_workers}
    checks["image encoder, frames"] = partial(encoder, given.encoder)
    checks["judge, labels"] = partial(judge, given.judge)
    columns = [*given.devices, "ratio"][: len(given.devices) + (len(given.devices) > 1)]
    print(f"{'Per second':32}", *(f"{one:>14}" for one in columns))
    passed = [check(name, measure, given.devices) for name, measure in checks.items()]
    print(f"{sum(passed)} of {len(passed)} checks passed in {time.monotonic() - began:.0f} s")
    sys.exit(not all(passed))
