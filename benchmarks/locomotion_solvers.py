"""Train the networks that the locomotion tasks' solvers run, and store them in the package.

python benchmarks/locomotion_solvers.py
"""

import gymnasium as gym
import numpy as np

from shapegym._util.archives import write_archive
from shapegym.agents import load_policy, train
from shapegym.envs.locomotion.bodies import CONTROLLERS

SPEC = gym.make("shapegym/SparseHopper-v0", reward="dense").get_wrapper_attr("reward_spec")
STEPS = {"SparseHopper": 300_000, "SparseHalfCheetah": 150_000, "SparseAnt": 400_000}


def arrays_of(name: str) -> dict[str, np.ndarray]:
    """One body's network."""
    env_id, settings = f"shapegym/{name}-v0", {"anneal": True, "eval_points": 4}
    run = train(env_id, SPEC, steps=STEPS[name], seed=300, settings=settings, out=f"runs/{name}")
    print(f"{name}: {run.scores()}", flush=True)
    policy, env = load_policy(run), gym.make(env_id).unwrapped
    scaler, hidden = policy.features_extractor, policy.mlp_extractor.policy_net
    tensors = {"mean": scaler.middle, "spread": scaler.radius}
    for number, layer in enumerate([hidden[0], hidden[2], policy.action_net]):
        tensors |= {f"weight{number}": layer.weight, f"bias{number}": layer.bias}
    arrays = {key: tensor.detach().numpy() for key, tensor in tensors.items()}
    arrays["reach"] = np.float32(env.reset(seed=0)[1]["signals"]["dist_to_goal"] + 0.2)
    return {f"{env.core.asset}/{key}": array for key, array in arrays.items()}


if __name__ == "__main__":
    write_archive(CONTROLLERS, {k: v for n in STEPS for k, v in arrays_of(n).items()})
