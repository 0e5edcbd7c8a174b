import gymnasium as gym
import numpy as np
import pytest
import torch

from shapegym import Task, llm
from shapegym.agents import RunRequest, evaluate, load_policy, train
from shapegym.agents.prior_masks import WINDOW
from shapegym.errors import InputError
from tests.helpers import SMALL_MODEL

BRIEF = {"num_envs": 4, "eval_points": 1, "eval_episodes": 2}


class Echo(gym.Env):
    """Its reward is the action that it was given."""

    observation_space = gym.spaces.Box(-9, 9, (1,))

    def __init__(self, discrete=False):
        self.action_space = gym.spaces.Discrete(4) if discrete else gym.spaces.Box(0, 10, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.float32([0]), {}

    def step(self, action):
        self.time += 1
        return np.float32([self.time]), float(np.sum(action)), False, self.time == 3, {}


def learner(prior, algo="ppo", discrete=False, **settings):
    settings |= BRIEF | {"prior": prior}
    task = Task(Echo, {"discrete": discrete})
    return RunRequest.create(task, algo=algo, steps=1000, settings=settings).learner()


def test_outputs_map_onto_the_window_until_it_has_faded():
    with learner("9.5", num_envs=4) as masked:  # 0.9 where the bounds are -1 and 1
        env, outputs = masked.model.env, np.float32([[0], [5], [10], [10]])
        np.testing.assert_allclose(env.reset()[WINDOW], [[0.6, 1]] * 4)
        np.testing.assert_allclose(env.step(outputs)[1], [8, 9, 10, 10])
        masked.steps = 100
        shares = [(env.step(outputs)[0][WINDOW][:, 0] > -1).mean() for _ in range(200)]
        assert np.mean(shares) == pytest.approx(0.5, abs=0.05)
        masked.steps = 200
        env.reset()
        np.testing.assert_allclose(env.step(outputs)[1], outputs[:, 0])


def test_a_discrete_prior_is_an_action_or_flags_and_reads_the_present_state():
    with learner("obs[0] + 1", discrete=True) as masked:
        (env := masked.model.env).reset()
        assert [env.step(np.zeros(4, int))[1][0] for _ in range(4)] == [1, 2, 3, 1]
    with learner("[0, 1, 0, 1]", discrete=True) as masked:
        (env := masked.model.env).reset()
        taken = np.array([env.step(np.arange(4))[1] for _ in range(30)])
        assert [set(column) for column in taken.T] == [{1, 3}, {1}, {1, 3}, {3}]


@pytest.mark.parametrize("algo", ["td3", "sac", "tqc"])
def test_critics_score_the_executed_action(algo):
    with learner("9.5", algo) as masked:
        obs = {"observation": torch.zeros(1, 1), WINDOW: torch.tensor([[0.6, 1.0]])}
        for critic in (masked.model.critic, masked.model.critic_target):
            plain = type(critic).forward(critic, obs, torch.tensor([[0.8]]))
            torch.testing.assert_close(critic(obs, torch.zeros(1, 1)), plain)


@pytest.mark.parametrize(
    ("env", "algo", "prior"),
    [
        ("Pendulum-v1", "ppo", "-2 * obs[2]"),
        ("Pendulum-v1", "recurrent_ppo", "-obs[2]"),
        ("MountainCarContinuous-v0", "td3", "sign(obs[1])"),
        ("FrozenLake-v1", "dqn", "[0, 1, 1, 0]"),
        ("shapegym/Empty-5x5-v0", "ppo", "1 if ahead == 2 else 2"),
        ("shapegym/Foraging-v0", "ppo", "5"),
    ],
)
def test_it_is_scored_and_saved_with_the_mask_off(env, algo, prior, tmp_path):
    settings = BRIEF | {"prior": prior, "prior_fade": 1}
    settings |= {"n_steps": 16, "batch_size": 64} if "ppo" in algo else {"learning_starts": 32}
    run = train(env, algo=algo, steps=64, settings=settings, out=tmp_path)
    assert evaluate(tmp_path, env, episodes=2) == run.final
    policy = load_policy(tmp_path)
    assert policy.action_space.contains(policy.predict(policy.observation_space.sample())[0])


def test_an_untrained_policy_does_not_get_the_prior_s_score(tmp_path):
    settings = BRIEF | {"prior": "2 * (obs[1] >= 0)", "learning_rate": 0.0, "prior_fade": 1}
    run = train("MountainCar-v0", steps=64, settings=settings | {"batch_size": 64}, out=tmp_path)
    assert run.final.task_return < -150  # the prior gets about -120


@pytest.mark.parametrize(
    ("prior", "settings", "message"),
    [
        ("[1, 2]", {}, "gives 2 numbers"),
        ("speed", {}, "in the prior: .*speed"),
        ("action", {}, "in the prior"),
        ("1", {"prior_fade": 2}, "prior_fade"),
        (None, {"prior_width": 1}, "goes with the setting prior"),
    ],
)
def test_bad_input(prior, settings, message):
    with pytest.raises(InputError, match=message):
        learner(prior, **settings)


def test_a_model_s_priors_are_ranked_by_play_and_never_run_as_code(server):
    written = ["2 * (obs[1] < 0)", "__import__('os').getcwd()", "7", "2 * (obs[1] >= 0)"]
    server.script = [{"expression": one} for one in written]
    with pytest.warns(UserWarning, match="a candidate failed") as caught:
        best, random, worst = llm.propose_prior("MountainCar-v0", None, llm.open_model(), 4)
    assert (best.expression, best.success_rate) == (written[-1], 1)
    assert (random.expression, worst.success_rate, len(caught)) == (None, 0, 2)


@pytest.mark.parametrize("env", ["CartPole-v1", "shapegym/Reach-v0"])
def test_a_small_model_fills_in_a_form_that_plays(env):
    assert len(llm.propose_prior(env, None, llm.open_model(SMALL_MODEL), 1)) == 2
