"""The locomotion tasks beside Gymnasium's own."""

import gymnasium as gym
import numpy as np
import pytest

from shapegym import InputError
from tests.helpers import discounted, episode

BODIES = {"Hopper": {}, "HalfCheetah": {}, "Ant": {"include_cfrc_ext_in_observation": False}}
pytestmark = pytest.mark.parametrize("body", BODIES)


def test_steps_observations_and_falls_are_gymnasium_s(body):
    ours, real = gym.make(f"shapegym/Sparse{body}-v0"), gym.make(f"{body}-v5", **BODIES[body])
    core, positions, falls = ours.unwrapped.core, real.unwrapped.model.nq, 0
    ours.action_space.seed(0)
    for seed in range(3):
        ours.reset(seed=seed)
        real.reset(seed=seed)
        np.testing.assert_equal(core.snapshot()[0, :-2], real.unwrapped.state_vector())
        for _ in range(100):
            state, action = core.snapshot()[0, :-2], ours.action_space.sample()
            real.unwrapped.set_state(state[:positions], state[positions:])
            mine, theirs = ours.step(action), real.step(action)
            np.testing.assert_allclose(mine[0][: len(theirs[0])], theirs[0], atol=1e-3)
            assert mine[2] == theirs[2] == mine[4]["signals"]["fallen"]
            if mine[2]:
                falls += 1
                break
    assert bool(falls) == (body != "HalfCheetah")


@pytest.mark.parametrize("preset", ["sparse", "dense", "potential", "gated"])
def test_arriving_beats_standing_and_flailing(body, preset):
    env = gym.make(f"shapegym/Sparse{body}-v0", reward=preset)
    arriving, flailing = ([step[1] for step in episode(env, 0, share)] for share in (0, 1))
    env.reset(seed=0)
    standing = [env.step(np.zeros(env.action_space.shape))]
    while not any(standing[-1][2:4]):
        standing.append(env.step(np.zeros(env.action_space.shape)))
    others = (discounted(rewards, 0.99) for rewards in ([step[1] for step in standing], flailing))
    assert discounted(arriving, 0.99) > max(others)


def test_the_solver_arrives_from_nearly_every_start(body):
    env = gym.make(f"shapegym/Sparse{body}-v0")
    starts = 200 if body == "Ant" else 20  # only Ant has to steer
    assert np.mean([episode(env, seed)[-1][1] for seed in range(starts)]) >= 0.99


def test_the_distance_is_a_setting(body):
    env = gym.make(f"shapegym/Sparse{body}-v0", distance=20)
    assert env.reset(seed=0)[1]["signals"]["dist_to_goal"] == pytest.approx(20, abs=0.2)
    with pytest.raises(InputError, match="distance"):
        gym.make(f"shapegym/Sparse{body}-v0", distance=0)
