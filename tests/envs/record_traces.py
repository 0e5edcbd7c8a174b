"""Add reward traces for new ids and presets: python -m tests.envs.record_traces"""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np

from shapegym.envs.catalog import TASKS
from shapegym.reward_specs import preset_names

PATH = Path(__file__).parents[1] / "samples/traces.json"
SIMULATED = ("robot", "locomotion")


def trace(env_id, preset, actions):
    env = gym.make(env_id, reward=preset)
    env.reset(seed=0)
    return [round(env.step(action)[1], 7) for action in actions]


def solver_actions(env_id):
    env, actions, ended = gym.make(env_id), [], False
    env.reset(seed=0)
    # Contacts magnify rounding differences between machines, so robots stop before them.
    while not ended and (TASKS[env_id].family not in SIMULATED or len(actions) < 4):
        actions.append(np.asarray(env.unwrapped.solver_action()).tolist())
        ended = any(env.step(actions[-1])[2:4])
    return actions


if __name__ == "__main__":
    traces = json.loads(PATH.read_text()) if PATH.exists() else {}
    for env_id in TASKS:
        entry = traces.setdefault(env_id, {"actions": solver_actions(env_id), "rewards": {}})
        for preset in preset_names(gym.make(env_id).metadata["presets"]):
            entry["rewards"].setdefault(preset, trace(env_id, preset, entry["actions"]))
    lines = (f"{json.dumps(env_id)}: {json.dumps(entry)}" for env_id, entry in traces.items())
    PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")
