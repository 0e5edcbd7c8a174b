"""Why DQN with one-step targets fails under a potential: it cannot see what the potential reads.

python benchmarks/dqn_targets.py
"""

import gymnasium as gym
import numpy as np

from shapegym import Task
from shapegym.agents import train
from shapegym.agents.settings import settings_for

ENV = "shapegym/DoorKey-5x5-v0"
READ = ("has_key", "door_locked", "dist_to_key", "dist_to_door", "dist_to_goal")


class SeeingSignals(gym.Wrapper):
    """DoorKey, with the signals that its potential reads added to the observation."""

    def __init__(self) -> None:
        super().__init__(gym.make(ENV))
        seen = {"signals": gym.spaces.Box(0, 10, (len(READ),))}
        self.observation_space = gym.spaces.Dict({**self.env.observation_space, **seen})

    def _with_signals(self, obs: dict, *rest: object) -> tuple:
        values = [rest[-1]["signals"][name] / (10 if "dist" in name else 1) for name in READ]
        return obs | {"signals": np.array(values, np.float32)}, *rest

    def reset(self, **options: object) -> tuple:
        return self._with_signals(*self.env.reset(**options))

    def step(self, action: int) -> tuple:
        return self._with_signals(*self.env.step(action))


if __name__ == "__main__":
    defaults = settings_for(Task(ENV), "dqn", {"steps": 60_000, "eval_points": 1})
    cases = {
        "one step": (ENV, {"n_steps": 1}),
        "one step, seeing the signals": (SeeingSignals, {"n_steps": 1, "eval_episodes": 20}),
        "the default": (ENV, {}),
    }
    for name, (env, changes) in cases.items():
        asked = {"algo": "dqn", "settings": defaults | changes}
        runs = [
            train(env, "potential", seed=n, out=f"runs/dqn/{name}/{n}", **asked) for n in range(3)
        ]
        print(f"{name}: {', '.join(f'{run.final.success_rate:.0%}' for run in runs)}", flush=True)
