"""Small suites, and a user's module with an environment and a term kind."""

import json

from shapegym.benchmark import load_benchmark

TINY = {"num_envs": 4, "n_steps": 32, "batch_size": 128, "eval_episodes": 3, "eval_points": 2}
TINY["eval_max_steps"] = 20
MODULE = """
import os
from pathlib import Path
from typing import Literal

import gymnasium as gym

from shapegym.reward_specs import Dense, register_term

gym.register("Short{name}-v0", lambda: gym.make("CartPole-v1", max_episode_steps=20).env)


@register_term
class Fuse{name}(Dense):
    \"\"\"Kills the first worker to bind it past a checkpoint, once the file `fuse` is there.\"\"\"

    kind: Literal["fuse_{name}"] = "fuse_{name}"
    fuse: str

    def bind(self, binder):
        bound = super().bind(binder)
        pay = bound.pay

        def dying(batch, weight, allowed):
            if binder.context.clock > 300 and Path(self.fuse).exists():
                Path(self.fuse).unlink()
                os.kill(os.getpid(), 9)
            return pay(batch, weight, allowed)

        bound.pay = dying
        return bound
"""


def write_suite(folder, **keys):
    suite = {"environments": ["shapegym/Empty-5x5-v0"], "seeds": 2, "steps": 256, "settings": TINY}
    (path := folder / "suite.yaml").write_text(
        json.dumps(suite | {"audits": False, "clips": False} | keys)
    )
    return path


def numbers(folder):
    return [
        (
            c.env,
            c.method,
            c.seeds,
            c.steps.tolist(),
            c.task_return.tolist(),
            c.shaped_return.tolist(),
        )
        for c in load_benchmark(folder).cells
    ]
