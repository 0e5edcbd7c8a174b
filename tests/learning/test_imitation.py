"""GAIL and AIRL."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

from shapegym import InputError, SpecError
from shapegym.learning import learn_imitation, record
from shapegym.reward_specs.terms import Gail
from shapegym.rollouts import RandomPolicy, rollout
from shapegym.rollouts.policy import FunctionPolicy
from shapegym.wrappers import ShapeReward
from tests.helpers import DOOR_KEY, discounted, one_term

BRIEF = {"max_episode_steps": 60}


def balance(obs):
    return int(obs @ [0.1, 0.5, 10, 2] > 0)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imitation")
    data = record("CartPole-v1", source=balance, episodes=5, out=folder / "data", env_kwargs=BRIEF)
    spec = learn_imitation(data, out=folder / "model", method="airl")
    assert spec.task_weight == 0 and spec.terms["airl"].kind == "airl"
    return str(folder / "model/model.npz")


def shaped(file, gamma=0.9, **term):
    return ShapeReward(gym.make("CartPole-v1", **BRIEF), one_term(gamma, file=file, **term))


def rewards(env, policy, seed):
    return rollout(env, policy, seed).term_rewards()["t"]


def test_the_three_forms_of_gail(file):
    forms = (Gail(file=file, form=form) for form in ("positive", "negative", "logit"))
    found = [term.reward_for(np.log(0.8 / 0.2)) for term in forms]
    assert found == pytest.approx([1.6094, -0.2231, 1.3863], abs=1e-4)


def test_airl_s_logit_and_its_potential_at_the_end(file):
    model = shaped(file, kind="airl").engine.bound_terms["t"].model
    model._reward, model._potential = lambda s: torch.ones(2, 1), lambda s: s[:, :1]
    before, after = torch.full((2, 4), 0.2), torch.full((2, 4), 0.5)
    logits = model._logits(before, torch.eye(2), after, torch.tensor([0.0, 1.0]))
    assert logits.tolist() == pytest.approx([1.9431, 1.9431 - 0.45], abs=1e-4)


@pytest.mark.parametrize(("form", "sign"), [("positive", 1), ("negative", -1)])
def test_with_an_absorbing_state_the_sign_does_not_decide_the_task(file, form, sign):
    for absorbing in (True, False):
        env = shaped(file, kind="gail", form=form, constant=True, absorbing=absorbing)
        played = [rewards(env, RandomPolicy(env.action_space), seed) for seed in range(4)]
        assert len({*map(len, played)}) > 1 and max(map(len, played)) < 60
        steps = [np.inf if absorbing else len(one) for one in played]
        expected = [sign * np.log(2) * (1 - 0.9**n) / 0.1 for n in steps]
        assert [discounted(one, 0.9) for one in played] == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["gail", "airl"])
def test_the_demonstrator_comes_to_earn_more_than_random_play(file, kind):
    env = shaped(file, kind=kind, batch_size=32)
    random, expert = RandomPolicy(env.action_space), FunctionPolicy(lambda step: balance(step.obs))
    for seed in range(120):
        rewards(env, random, seed)
    env.freeze()
    good, poor = (rewards(env, one, 999) for one in (expert, random))
    assert np.mean(good) > np.mean(poor[:-1]) + 0.5 and poor[-1] < -10  # it never fell


def test_the_gradient_penalty_flattens_the_discriminator(file):
    def steepest(penalty):
        env = shaped(file, kind="gail", batch_size=32, gradient_penalty=penalty)
        for seed in range(100):
            rewards(env, RandomPolicy(env.action_space), seed)
        network, points = env.engine.bound_terms["t"].model._network, torch.eye(6).requires_grad_()
        return torch.autograd.grad(network(points).sum(), points)[0].norm(dim=1).max()

    assert steepest(10) < steepest(0) / 1.5


def test_continuous_actions(tmp_path):
    data = record("Pendulum-v1", source="random", episodes=1, out=tmp_path / "data")
    env = ShapeReward(
        gym.make("Pendulum-v1"), learn_imitation(data, out=tmp_path / "m", method="airl")
    )
    returns = [sum(rollout(env, RandomPolicy(env.action_space), 0).rewards) for _ in range(3)]
    assert np.isfinite(returns).all() and returns[0] != returns[2]
    with pytest.raises(InputError, match="Did you mean 'gail'"):
        learn_imitation(data, out=tmp_path / "other", method="gale")


def test_what_does_not_fit_is_refused(file):
    with pytest.raises(SpecError, match="gamma below 1"):
        shaped(file, 1, kind="gail")
    with pytest.raises(SpecError, match="does not fit this environment"):
        ShapeReward(gym.make("MountainCar-v0"), one_term(kind="gail", file=file))


def test_the_stored_sample_opens():
    env = gym.make(
        DOOR_KEY, reward=Path(__file__).parents[1] / "samples/demonstrations-v1/reward.yaml"
    )
    assert any(rollout(env, RandomPolicy(env.action_space), seed).rewards[-1] for seed in range(3))
