import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

from shapegym.agents import RunRequest, SB3VecEnv, as_policy, load_policy, train
from shapegym.agents.training import lean_torch
from shapegym.rollouts import Task, rollout
from shapegym.wrappers import vector
from tests.helpers import DOOR_KEY

PPO_SETTINGS = {"n_steps": 32, "batch_size": 64, "n_epochs": 2, "learning_rate": 1e-3}
PPO_SETTINGS |= {"gae_lambda": 0.95}
SETTINGS = PPO_SETTINGS | {"normalise": True, "num_envs": 4, "eval_points": 1, "eval_episodes": 2}
SETTINGS |= {"anneal": False}


def test_training_equals_plain_sb3_behind_vec_normalize(tmp_path):
    run = train("CartPole-v1", out=tmp_path, steps=512, settings=SETTINGS)
    spec = RunRequest.create("CartPole-v1").spec
    envs = SB3VecEnv(vector.ShapeReward(Task("CartPole-v1").make_vector(4), spec))
    scaler = VecNormalize(envs, clip_reward=np.inf)
    with lean_torch():
        theirs = PPO("MlpPolicy", scaler, seed=0, device="cpu", **PPO_SETTINGS).learn(512).policy
    ours = load_policy(run)
    torch.testing.assert_close(ours.action_net.weight, theirs.action_net.weight)
    obs = np.random.default_rng(0).normal(0, 0.1, (200, 4)).astype(np.float32)
    expected = theirs.predict(scaler.normalize_obs(obs), deterministic=True)[0]
    assert 0 < expected.mean() < 1
    np.testing.assert_array_equal(ours.predict(obs, deterministic=True)[0], expected)
    saved = PPO.load(tmp_path / "model.zip", device="cpu")
    np.testing.assert_array_equal(saved.predict(obs, deterministic=True)[0], expected)


@pytest.mark.parametrize("pixels", [False, True])
def test_statistics_of_integer_observations_outlive_a_checkpoint(pixels, tmp_path):
    settings = SETTINGS | {"checkpoint_steps": 128, "eval_max_steps": 5}
    run = train(DOOR_KEY, out=tmp_path, steps=384, settings=settings, env_kwargs={"pixels": pixels})
    policy = load_policy(run)
    assert policy.features_extractor.sums[0, 0] >= 384
    env = gym.make(DOOR_KEY, pixels=pixels)
    assert rollout(env, as_policy(run, env), 0, max_steps=1).actions[0] in env.action_space
