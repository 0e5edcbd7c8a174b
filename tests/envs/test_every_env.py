"""The contract that every task must meet."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from shapegym import held_out_seeds
from shapegym.envs.catalog import TASKS
from shapegym.reward_specs import preset_names
from tests.envs.record_traces import SIMULATED, trace
from tests.helpers import CAN_DRAW_MUJOCO, discounted, episode

pytestmark = pytest.mark.parametrize("env_id", TASKS)
TRACES = json.loads((Path(__file__).parents[1] / "samples/traces.json").read_text())
REWARDED_ON_THE_WAY = ("shapegym/Foraging-v0", "shapegym/Commons-v0")


def presets_of(env_id):
    return preset_names(gym.make(env_id).metadata["presets"])


def test_passes_check_env(env_id):
    if TASKS[env_id].family in SIMULATED and not CAN_DRAW_MUJOCO:
        return check_env(gym.make(env_id).unwrapped, skip_render_check=True)
    env = gym.make(env_id, render_mode="rgb_array").unwrapped
    env.metadata["render_fps"] = 1000
    check_env(env)
    assert env.render().std() > 0


def test_the_solver_succeeds_and_only_the_last_step_is_rewarded(env_id):
    env = gym.make(env_id)
    for seed in range(10):
        assert not env.reset(seed=seed)[1]["is_success"]
        steps = episode(env, seed)
        if TASKS[env_id].family != "pitfalls" and env_id not in REWARDED_ON_THE_WAY:
            assert [step[1] for step in steps] == [0] * (len(steps) - 1) + [1]
        assert [step[4]["is_success"] for step in steps] == [False] * (len(steps) - 1) + [True]


def test_signals_keep_to_their_declarations(env_id):
    env = gym.make(env_id, max_episode_steps=150)
    for step in episode(env, 0, randomness=0.7):
        assert step[0] in env.observation_space
        for signal in env.metadata["signals"]:
            value = step[4]["signals"][signal.name]
            assert signal.doc and np.shape(value) == signal.shape
            assert np.all((signal.low <= value) & (value <= signal.high)), signal.name
            assert signal.type == "float" or np.all(value == np.floor(value))


def test_the_vector_form_follows_single_environments(env_id):
    # Not intrinsic: a vector wrapper shares its counts, and single environments do not.
    shaped = next(name for name in presets_of(env_id) if name not in ("sparse", "intrinsic"))
    options = {"reward": shaped, "max_episode_steps": 25}
    forms = [
        gym.make_vec(env_id, 3, num_levels=None, **options),
        gym.make_vec(env_id, 3, "sync", **options),
    ]
    np.testing.assert_equal(*(envs.reset(seed=4)[0] for envs in forms))
    forms[0].action_space.seed(0)
    for _ in range(60):
        actions = forms[0].action_space.sample()
        ours, theirs = (envs.step(actions) for envs in forms)
        np.testing.assert_equal(ours[:4], theirs[:4])
        for name, values in ours[4]["signals"].items():
            np.testing.assert_equal(values, theirs[4]["signals"][name])


def test_held_out_levels_are_not_trained_on(env_id):
    training = gym.make_vec(env_id, 1, num_levels=150).bank.levels
    env = gym.make(env_id).unwrapped
    shared = 0
    for seed in held_out_seeds(env_id, 20):
        env.reset(seed=seed)
        shared += (training == env.core.snapshot()).all(axis=1).any()
    assert shared == (20 if env.core.few_levels else 0)


def test_random_play_seldom_succeeds(env_id):
    if TASKS[env_id].family in ("grid", "pitfalls"):
        pytest.skip("these follow published rules")
    count = 20 if TASKS[env_id].family == "locomotion" else 300
    envs = gym.make_vec(env_id, count, num_levels=None)
    envs.action_space.seed(0)
    envs.reset(seed=0)
    running, successes = np.ones(count, bool), 0
    while running.any():
        *_, terminated, truncated, info = envs.step(envs.action_space.sample())
        successes += (running & info["is_success"]).sum()
        running &= ~(terminated | truncated)
    assert successes < count / 10


def test_has_the_standard_presets(env_id):
    hidden = gym.make(env_id).unwrapped.core.true_reward is not None
    expected = {"repaired"} if hidden else {"dense", "potential"}
    assert {"sparse", "naive", "intrinsic", "gated", *expected} <= set(presets_of(env_id))


def test_finishing_beats_waiting_and_dying(env_id):
    if TASKS[env_id].family != "grid":
        pytest.skip("it has no action that waits; the audit tests cover its presets")
    for preset in set(presets_of(env_id)) - {"naive", "intrinsic"}:
        env = gym.make(env_id, reward=preset, max_episode_steps=1500)
        finish = [step[1] for step in episode(env, 1)]
        env.reset(seed=1)
        wait = [env.step(env.unwrapped.solver_action())[1] for _ in finish[1:]]
        wait += [env.step(6)[1] for _ in range(1000)]
        assert discounted(finish, 0.99) > discounted(wait, 0.99)
        for seed in range(5 if "Lava" in env_id else 0):
            death = episode(env, seed, randomness=1)
            if not death[-1][4]["is_success"]:
                best = discounted([step[1] for step in episode(env, seed)], 0.99)
                assert best > discounted([step[1] for step in death], 0.99)


def test_the_dense_preset_rewards_the_solver_s_progress(env_id):
    if "dense" not in presets_of(env_id):
        pytest.skip("no shaping can repair its visible reward")
    steps = episode(gym.make(env_id, reward="dense"), 2)
    shaping = [step[1] - step[4]["reward_terms"]["task"] for step in steps]
    is_a_cost = max(shaping) < 0
    assert shaping[-1] > shaping[0] if is_a_cost else sum(shaping) > 0


def test_recorded_traces_pin_this_version(env_id):
    """A change here needs a new version in the id."""
    for preset, recorded in TRACES[env_id]["rewards"].items():
        assert trace(env_id, preset, TRACES[env_id]["actions"]) == pytest.approx(
            recorded, abs=2e-3 if TASKS[env_id].family in SIMULATED else 1e-6
        )
