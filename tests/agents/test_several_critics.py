import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv

from shapegym.agents import AdopsPPO, MultiCriticPPO, SB3VecEnv, evaluate, train
from shapegym.errors import InputError
from shapegym.wrappers import ShapeReward, vector
from tests.helpers import Script

GAMMA, LAMBDA = 0.9, 0.8


def spec(size=1.0):
    lean = {"kind": "dense", "value": "-abs(obs[2])", "weight": size}
    level = {"kind": "potential", "value": "obs[0]"}
    return {"gamma": GAMMA, "terms": {"lean": lean, "level": level}}


def model(reward, algorithm=MultiCriticPPO, **options):
    envs = vector.ShapeReward(gym.make_vec("CartPole-v1", 4, "sync"), reward)
    return algorithm("MlpPolicy", SB3VecEnv(envs), n_steps=32, gamma=GAMMA, seed=0, **options)


class Keep(BaseCallback):
    def _on_step(self):
        return True

    def _on_rollout_end(self):
        buffer = self.model.rollout_buffer
        self.advantages = buffer.advantages.copy()
        self.returns = buffer.returns * self.model.policy.value_net.scale.numpy()


@pytest.mark.parametrize("ending", ["terminated", "truncated"])
def test_each_critic_s_targets_are_the_lambda_returns_of_its_own_terms(ending):
    reward = {"gamma": GAMMA, "terms": {"t": {"kind": "dense", "value": "obs[0]"}}}
    env = DummyVecEnv([lambda: ShapeReward(Script([0, 10, 20, 40], ending), reward)])
    options = {"n_steps": 3, "batch_size": 3, "gamma": GAMMA, "gae_lambda": LAMBDA}
    learner = MultiCriticPPO("MlpPolicy", env, **options)
    with torch.no_grad():
        learner.policy.value_net.heads.bias.copy_(torch.tensor([2.0, 5.0]))
        learner.policy.value_net.scale.fill_(1)
    learner.learn(3, kept := Keep())
    rewards, value = np.array([[0, 10], [0, 20], [ending == "terminated", 40]]), np.array([2, 5])
    expected = [rewards[2] + GAMMA * value * (ending == "truncated")]
    for step in (1, 0):
        expected.insert(0, rewards[step] + GAMMA * ((1 - LAMBDA) * value + LAMBDA * expected[0]))
    np.testing.assert_allclose(kept.returns[:, 0], expected, rtol=1e-5)
    scores = (expected - np.mean(expected, 0)) / np.std(expected, 0, ddof=1)
    votes = [ending == "terminated", 1]  # a critic that saw no reward has none
    np.testing.assert_allclose(kept.advantages[:, 0], scores @ votes, rtol=1e-4)


def test_a_term_s_size_changes_nothing_and_a_potential_has_no_critic():
    learners = [model(spec(size)).learn(384) for size in (2.0**-10, 2.0**10)]
    assert learners[0].critics == {"task": ["task", "level"], "lean": ["lean"]}
    small, large = (one.policy.action_net.weight.detach() for one in learners)
    np.testing.assert_allclose(small, large, atol=1e-5)
    without = model(spec(), critic_weights={"lean": 0}).learn(384).policy.action_net.weight
    assert not np.allclose(small, without.detach(), atol=1e-4)


def test_it_saves_and_loads_as_an_sb3_model(tmp_path):
    (learner := model(spec(), AdopsPPO).learn(128)).save(tmp_path / "model.zip")
    loaded, obs = AdopsPPO.load(tmp_path / "model.zip"), np.ones((1, 4), np.float32)
    assert (loaded.values_by_critic(obs) == learner.values_by_critic(obs)).all()
    assert evaluate(tmp_path / "model.zip", "CartPole-v1", episodes=2) == evaluate(
        learner, "CartPole-v1", episodes=2, deterministic=True
    )


def test_no_bonus_turns_an_action_that_is_worse_for_the_task_into_a_better_one():
    rewards, values, later = np.random.default_rng(0).normal(size=(3, 500, 1, 2)) * [1, 30]
    learner = model(spec(), AdopsPPO)
    learner._total_timesteps = 1
    errors = learner._td_errors(rewards, values, later)
    plain = rewards + GAMMA * later - values
    assert ((errors.sum(-1) < -1e-9) == (plain[..., 0] < 0)).all()
    agrees = (plain.sum(-1) < 0) == (plain[..., 0] < 0)
    np.testing.assert_allclose(errors[agrees], plain[agrees])


def test_adops_arrives_where_ppo_rides_in_circles(tmp_path):
    asked = {"steps": 100_000, "settings": {"eval_points": 1, "eval_episodes": 20}}
    run = train("shapegym/Bicycle-v0", "naive", algo="adops", out=tmp_path, **asked)
    assert run.final.success_rate >= 0.9


def test_bad_input():
    with pytest.raises(InputError, match="'level' has no critic"):
        model(spec(), critic_weights={"level": 2})
    with pytest.raises(InputError, match="that a spec shapes"):
        MultiCriticPPO("MlpPolicy", "CartPole-v1")
