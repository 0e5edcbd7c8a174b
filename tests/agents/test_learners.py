"""The replay buffers, the sb3-contrib learners, and the settings that each task gets."""

import gc

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.envs.mujoco.hopper_v5 import HopperEnv
from pytest import approx
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.buffers import NStepReplayBuffer, ReplayBuffer
from stable_baselines3.common.logger import Logger

from shapegym import InputError, Task
from shapegym.agents import RunRequest, evaluate, load_policy, train
from shapegym.agents.recurrence import LstmPolicy
from shapegym.agents.replay_buffers import NStepBuffer, NStepDictBuffer
from shapegym.agents.settings import settings_for
from tests.helpers import DOOR_KEY, one_term

SHORT = {"num_envs": 2, "eval_episodes": 3, "eval_points": 1, "eval_max_steps": 12}
PPO = SHORT | {"n_steps": 16, "batch_size": 16, "n_epochs": 1}
OFF_POLICY = SHORT | {"batch_size": 8, "learning_starts": 60, "gradient_steps": 1, "n_steps": 1}


class Quiet:
    logger = Logger(None, [])

    def progress(self, steps):
        pass

    def between_updates(self):
        pass


@pytest.mark.parametrize("is_dict", [False, True])
def test_n_step_returns_equal_those_of_sb3_s_buffer_for_arrays(is_dict):
    box, rng, options = (
        spaces.Box(0, 99, (1,)),
        np.random.default_rng(0),
        {"n_steps": 4, "gamma": 0.9},
    )
    theirs = NStepReplayBuffer(40, box, box, "cpu", 2, **options)
    space, wrap = (spaces.Dict(a=box), lambda x: {"a": x}) if is_dict else (box, lambda x: x)
    ours = (NStepDictBuffer if is_dict else NStepBuffer)(
        40, space, box, "cpu", 2, seed=0, **options
    )
    for time in range(27):
        obs, dones = np.array([[2.0 * time], [2 * time + 1]]), rng.random(2) < 0.2
        infos = [{"TimeLimit.truncated": done and rng.random() < 0.5} for done in dones]
        rest = obs, rng.random(2), dones, infos
        theirs.add(obs, obs + 2, *rest)
        ours.add(wrap(obs), wrap(obs + 2), *rest)

    def by_step(buffer):
        columns = (part["a"] if isinstance(part, dict) else part for part in buffer.sample(2000))
        return np.unique(np.hstack(list(columns)).round(4), axis=0)

    found = by_step(ours)
    assert len(found) == 40
    np.testing.assert_allclose(found, by_step(theirs), atol=2e-4)


@pytest.mark.parametrize(
    ("algo", "env_id", "term"),
    [
        ("dqn", DOOR_KEY, {"kind": "dense", "value": 5}),
        ("dqn", "CartPole-v1", {"kind": "episode_count"}),
        ("dqn", "shapegym/Foraging-v0", {"kind": "count"}),
        ("sac", "shapegym/Reach-v0", {"kind": "dense", "value": 5}),
        ("td3", "Pendulum-v1", {"kind": "rnd"}),
        ("tqc", "Pendulum-v1", {"kind": "potential", "value": "5 + obs[0]"}),
    ],
)
def test_no_sample_holds_a_bonus_that_has_since_faded(algo, env_id, term):
    spec = one_term(0.99, **term, weight={"start": 1, "end": 0, "steps": 60}) | {"task_weight": 0}
    asked = {"algo": algo, "settings": OFF_POLICY, "env_kwargs": {"max_episode_steps": 12}}
    with RunRequest.create(env_id, spec, **asked).learner() as learner:
        learner.learn(40, Quiet())
        assert learner.model.replay_buffer.sample(200).rewards.any()
        learner.learn(50, Quiet())
        assert not learner.model.replay_buffer.sample(200).rewards.any()


def test_a_sampled_count_bonus_is_that_of_the_counts_now():
    spec = one_term(0.99, kind="count", over="obs", value="n") | {"task_weight": 0}
    settings = OFF_POLICY | {"buffer_size": 1000}
    with RunRequest.create(
        "FrozenLake-v1", spec, algo="dqn", settings=settings
    ).learner() as learner:
        learner.learn(100, Quiet())
        buffer = learner.model.replay_buffer
        visits, batch = np.bincount(buffer.next_observations[:50].ravel()), buffer.sample(100)
    assert batch.rewards.ravel().tolist() == (visits[batch.next_observations.ravel()] + 1).tolist()


def test_the_lstm_policy_computes_what_sb3_contrib_s_does():
    torch.manual_seed(0)
    lstm, features, starts = torch.nn.LSTM(3, 5), torch.randn(4 * 6, 3), torch.zeros(4, 6)
    starts[[0, 2], 0] = 1
    given = features, (torch.randn(1, 4, 5), torch.randn(1, 4, 5)), starts.flatten(), lstm
    torch.testing.assert_close(
        LstmPolicy._process_sequence(*given), RecurrentActorCriticPolicy._process_sequence(*given)
    )


class Strict(gym.Env):
    """Offers one action at a time, by one of the three conventions, and refuses any other."""

    action_space = spaces.Discrete(5)

    def __init__(self, way):
        self.way, self.observation_space = way, spaces.Discrete(2)
        if way == "obs":
            self.observation_space = spaces.Dict(action_mask=spaces.MultiBinary(5))
        elif way == "method":
            self.action_masks = lambda: self.mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.mask = np.eye(5, dtype=np.int8)[self.np_random.integers(5)]
        held = {"action_mask": self.mask}
        return held if self.way == "obs" else 0, held if self.way == "info" else {}

    def step(self, action):
        assert self.mask[action] or self.way == "none"
        obs, info = self.reset()
        return obs, 1.0, bool(self.np_random.random() < 0.3), False, info


@pytest.mark.parametrize("normalise", [False, True])
@pytest.mark.parametrize("way", ["method", "obs", "info"])
def test_maskable_ppo_takes_only_offered_actions(way, normalise, tmp_path):
    task, settings = Task(Strict, {"way": way}), PPO | {"normalise": normalise}
    run = train(task, algo="maskable_ppo", steps=64, settings=settings, out=tmp_path)
    assert evaluate(run, task, episodes=3, max_steps=12).task_return == run.final.task_return > 0


def test_maskable_ppo_needs_a_mask_and_choices(tmp_path):
    with pytest.raises(InputError, match="which actions it offers"):
        train(Task(Strict, {"way": "none"}), algo="maskable_ppo", settings=PPO, out=tmp_path)
    with pytest.raises(InputError, match="needs Discrete or"):
        train("Pendulum-v1", algo="maskable_ppo", settings=PPO, out=tmp_path)


def test_dqn_explores_among_the_offered_commands():
    with RunRequest.create(
        "shapegym/Quest-v0", algo="dqn", settings=OFF_POLICY
    ).learner() as learner:
        learner.learn(100, Quiet())
        buffer = learner.model.replay_buffer
    assert np.take_along_axis(buffer.observations["action_mask"], buffer.actions, 2)[:50].all()


def test_dqn_can_keep_a_random_action_for_many_steps():
    def changes(longest):
        settings = OFF_POLICY | {"longest_repeat": longest, "learning_starts": 999}
        with RunRequest.create(
            "MountainCar-v0", algo="dqn", settings=settings
        ).learner() as learner:
            learner.learn(800, Quiet())
            return np.diff(learner.model.replay_buffer.actions[:400], axis=0).astype(bool).mean()

    assert changes(1) == approx(2 / 3, abs=0.07) and changes(19) == approx(2 / 30, abs=0.025)


@pytest.mark.parametrize("env_id", [DOOR_KEY, "CartPole-v1", "shapegym/Foraging-v0"])
def test_a_recurrent_run_loads_with_its_memory(env_id, tmp_path):
    settings = PPO | {"checkpoint_steps": 32}
    run = train(env_id, algo="recurrent_ppo", steps=64, settings=settings, out=tmp_path)
    assert load_policy(run).lstm_actor.hidden_size == 64
    assert evaluate(run, env_id, episodes=3, max_steps=12).episode_length > 0


def test_the_learning_rate_falls_in_one_line_across_checkpoints():
    settings = PPO | {"anneal": True, "learning_rate": 0.4}
    with RunRequest.create("CartPole-v1", steps=128, settings=settings).learner() as learner:
        rates = []
        for _ in range(4):
            learner.learn(32, Quiet())
            rates.append(learner.model.policy.optimizer.param_groups[0]["lr"])
    assert rates == approx([0.3, 0.2, 0.1, 0])


def test_gymnasium_s_tasks_and_their_subclasses_get_their_group_s_settings():
    class Mine(HopperEnv):
        pass

    hopper, grid = (settings_for(Task(env), "ppo", {}) for env in ("Hopper-v5", DOOR_KEY))
    assert hopper["normalise"] and hopper["learning_rate"] < grid["learning_rate"] / 2
    assert settings_for(Task(Mine), "ppo", {}) == hopper
    assert settings_for(Task("Hopper-v5"), "recurrent_ppo", {}).items() > hopper.items()
    assert "normalise" not in settings_for(Task("FrozenLake-v1"), "ppo", {})


def test_hindsight_replay_waits_for_a_first_episode(tmp_path):
    settings = OFF_POLICY | {"learning_starts": 0}
    asked = {"algo": "tqc", "steps": 40, "settings": settings, "out": tmp_path}
    assert max(train("shapegym/Reach-v0", env_kwargs={"max_steps": 12}, **asked).curve) == 40


@pytest.mark.slow
def test_dqn_learns_from_a_potential_over_what_it_cannot_see(tmp_path):
    run = train(DOOR_KEY, "potential", algo="dqn", steps=60_000, out=tmp_path)
    assert run.final.success_rate >= 0.8


def test_replay_buffers_of_finished_runs_do_not_pile_up(tmp_path):
    gc.disable()  # a full collection is rare once torch is loaded
    try:
        for seed in range(3):
            asked = {"algo": "dqn", "steps": 20, "seed": seed, "settings": OFF_POLICY}
            train(DOOR_KEY, "potential", out=tmp_path / str(seed), **asked)
        assert sum(issubclass(type(one), ReplayBuffer) for one in gc.get_objects()) <= 1
    finally:
        gc.enable()
