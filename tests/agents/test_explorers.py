import gymnasium as gym
import numpy as np
import pytest

import shapegym
from shapegym import learning
from shapegym.agents import RunRequest, evaluate, train
from shapegym.agents.serene import novelty
from shapegym.errors import InputError
from shapegym.rollouts.datasets import load_dataset
from shapegym.rollouts.exploring import CellArchive

BRIEF = {"eval_points": 1, "eval_episodes": 3}
PLACE = "[x, y, direction, has_key, door_open]"


class Lock(gym.Env):
    """A wrong digit starts it over, so random play would need 3 ** 12 attempts."""

    observation_space, action_space = gym.spaces.Discrete(13), gym.spaces.Discrete(3)
    code = (0, 2, 1, 1, 0, 2, 2, 0, 1, 0, 1, 2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = self.time = 0
        return 0, {}

    def step(self, action):
        self.at, self.time = (self.at + 1) * (int(action) == self.code[self.at]), self.time + 1
        won = self.at == len(self.code)
        return self.at, float(won), won, self.time == 30, {"is_success": won}


def test_go_explore_finds_the_shortest_way_and_its_policy_repeats_it(tmp_path):
    settings = BRIEF | {"descriptor": "env.at", "levels": 1}
    run = train(Lock, algo="go_explore", steps=8000, settings=settings, out=tmp_path)
    (found,) = load_dataset(tmp_path / "found").episodes
    assert tuple(found.actions) == Lock.code and found.success
    assert run.final.success_rate == 1 == evaluate(tmp_path, Lock, episodes=1).success_rate


def test_an_archive_counts_the_steps_that_it_replays():
    taken = []
    env = gym.wrappers.TransformReward(Lock(), lambda reward: taken.append(0) or reward)
    archive = CellArchive(env, 0, lambda step: [step.obs], refines=True)
    for _ in range(50):
        archive.explore()
    assert archive.steps == len(taken)


@pytest.mark.parametrize("descriptor", [PLACE, None])
def test_what_it_finds_becomes_a_safe_potential(descriptor, tmp_path):
    env, settings = "shapegym/DoorKey-5x5-v0", BRIEF | {"descriptor": descriptor, "levels": 2}
    train(env, algo="go_explore", steps=12_000, settings=settings, out=tmp_path / "run")
    found = load_dataset(tmp_path / "run/found").episodes
    assert [one.success for one in found] == [True, True]
    assert {one.seed for one in found} <= set(shapegym.Task(env).training_seeds(2))
    spec = learning.learn_progress(tmp_path / "run/found", out=tmp_path / "progress")
    assert shapegym.audit(env, spec, levels=1).verdict == "safe"


def test_an_exploit_that_it_finds_is_a_candidate_for_the_audit(tmp_path):
    spec = {"terms": {"zero": {"kind": "dense", "value": "obs == 1"}}}
    settings = BRIEF | {"descriptor": "obs", "levels": 1}
    train(Lock, spec, algo="go_explore", steps=6000, settings=settings, out=tmp_path)
    success, exploit = load_dataset(tmp_path / "found").episodes
    assert not exploit.success and exploit.observations.count(1) > 5
    assert sum(exploit.rewards) == 0 and sum(success.rewards) == 1  # stored without shaping
    assert shapegym.audit(Lock, spec, candidates=tmp_path / "found", seconds=2).exploitable


def test_novelty_is_the_mean_distance_to_the_nearest_others():
    points, archive = np.split(np.random.default_rng(0).normal(size=(30, 2)), [10])
    points[1] = points[0]
    distances = np.linalg.norm(points[:, None] - np.vstack([points, archive]), axis=2)
    np.testing.assert_allclose(novelty(points, archive, 4), np.sort(distances)[:, 1:5].mean(1))
    assert novelty(np.zeros((1, 1)), np.array([[1.0], [3.0], [7.0]]), 2) == [2]


class Dart(gym.Env):
    """One throw. Only a small disc far from the middle scores, and its centre scores most."""

    observation_space = action_space = gym.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(2, np.float32), {}

    def step(self, action):
        score = max(1 - np.linalg.norm(action - [0.8, -0.8]) / 0.1, 0)
        return np.float32(action), score, True, False, {"is_success": score > 0}


def test_serene_reaches_a_far_reward_and_its_emitters_climb_it(tmp_path):
    settings = BRIEF | {"population": 12, "chunk": 48}
    run = train(Dart, algo="serene", steps=2000, settings=settings, out=tmp_path)
    assert run.final.task_return > 0.9
    assert evaluate(tmp_path, Dart, episodes=3) == run.final
    assert all(one.success for one in load_dataset(tmp_path / "found").episodes)


@pytest.mark.parametrize("algo", ["go_explore", "serene"])
def test_bad_input(algo):
    with pytest.raises(InputError, match=r"in the descriptor: .*has_key"):
        settings = {"descriptor": "[x, has_kye]"}
        RunRequest.create("shapegym/DoorKey-5x5-v0", algo=algo, settings=settings).learner()
    with pytest.raises(InputError, match="for one agent"):
        RunRequest.create("shapegym/Foraging-v0", algo=algo)
