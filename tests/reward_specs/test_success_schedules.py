import gymnasium as gym
import numpy as np
import pytest

from shapegym import RewardSpec
from shapegym.errors import SpecError
from shapegym.wrappers import ShapeReward, vector

FADE = {"start": 2, "end": 0, "success": 0.5}
BY_WEIGHT = {"terms": {"t": {"kind": "dense", "value": 1, "weight": FADE}}}
BY_PARAM = {"params": {"size": FADE}, "terms": {"t": {"kind": "dense", "value": "size"}}}


class Coin(gym.Env):
    """Two steps, of which the second succeeds if its action is 1."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, key="is_success"):
        self.key = key

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return 0, 0.0, self.time == 2, False, {self.key: True} if action else {}


def play(env, action, episodes):
    for _ in range(episodes):
        env.reset()
        first = env.step(0)[1]
        env.step(action)
    return first


@pytest.mark.parametrize("key", ["is_success", "success"])
@pytest.mark.parametrize("spec", [BY_WEIGHT, BY_PARAM])
def test_it_fades_with_success_and_returns_with_failure(spec, key, tmp_path):
    env, rate = ShapeReward(Coin(key), spec), 1 - 0.99**30
    assert play(env, 1, 30) > play(env, 0, 1) == pytest.approx(2 - 4 * rate)
    env.save_state(tmp_path / "state.npz")
    assert play(env, 1, 60) == 0 and play(env, 0, 500) > 1.9
    env.load_state(tmp_path / "state.npz")
    env.freeze()
    assert play(env, 1, 20) == pytest.approx(2 - 4 * rate * 0.99)


@pytest.mark.parametrize("mode", ["SameStep", "NextStep"])
def test_each_episode_of_a_vector_environment_counts_once(mode):
    envs = vector.ShapeReward(gym.vector.SyncVectorEnv([Coin] * 4, autoreset_mode=mode), BY_WEIGHT)
    envs.reset()
    for _ in range(5 * (2 if mode == "SameStep" else 3)):
        envs.step(np.array([1, 0, 0, 0]))
    assert envs.engine.weights_now["t"] == pytest.approx(2 - 4 * 0.25 * (1 - 0.99**20))


def test_an_environment_that_never_tells_gets_a_warning():
    with pytest.warns(UserWarning, match="none of 100 episodes reported"):
        assert play(ShapeReward(Coin("won"), BY_WEIGHT), 1, 100) == 2


@pytest.mark.parametrize("keys", [{}, {"success": 0}, {"success": 2}, {"success": 1, "steps": 5}])
def test_it_follows_either_steps_or_a_rate(keys):
    with pytest.raises(SpecError, match="success"):
        RewardSpec.from_dict({"params": {"size": {"start": 1, "end": 0, **keys}}})
