"""Check and time the whole GPU path beside the CPU's: policies, learned terms and shared workers.

python benchmarks/gpu.py

With no GPU it runs the CPU half, and says so.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import torch

from shapegym.agents import load_policy, train
from shapegym.benchmark import bench

ENV = "shapegym/DoorKey-5x5-v0"
CASES = {
    "small network": ("potential", {}, 60_000),
    "small network, NovelD": ("intrinsic", {}, 60_000),
    "pixels, CNN": ("potential", {"pixels": True}, 30_000),
}

if __name__ == "__main__":
    devices, failed = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"], False
    print(torch.cuda.get_device_name() if "cuda" in devices else "No GPU: only the CPU is checked.")
    for device in devices:
        with tempfile.TemporaryDirectory() as scratch:
            for name, (reward, kwargs, steps) in CASES.items():
                asked = {"steps": steps, "env_kwargs": kwargs, "settings": {"eval_points": 1}}
                run = train(ENV, reward, out=Path(scratch, name), device=device, **asked)
                load_policy(run, "cpu")
                failed |= run.final.success_rate < 0.8 or not run.device.startswith(device)
                speed = max(run.curve) / run.seconds
                print(f"{device:7}{name:24}{speed:8,.0f} steps/s, {run.final.success_rate:.0%}")
            suite = {"environments": [{"id": ENV, "env_args": {"pixels": True}}], "seeds": 2}
            suite |= {
                "steps": 2048,
                "settings": {"eval_points": 1, "eval_episodes": 2},
                "clips": False,
            }
            Path(scratch, "suite.yaml").write_text(json.dumps(suite))
            started = time.monotonic()
            done = bench(
                Path(scratch, "suite.yaml"), out=Path(scratch, "b"), workers=2, device=device
            )
            failed |= bool(done.cells[0].errors)
            print(
                f"{device:7}two workers: {time.monotonic() - started:.0f} s",
                *done.cells[0].errors.values(),
            )
    sys.exit(failed)
