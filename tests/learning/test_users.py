import json
from dataclasses import asdict

import gymnasium as gym
import numpy as np
import pytest
import torch
from pytest import approx

from shapegym import InputError
from shapegym.learning import learn_users
from shapegym.learning.labels import Label
from shapegym.learning.user_models import closeness, kl_from_prior
from shapegym.reward_specs.fitted import RewardModel
from shapegym.wrappers import ShapeReward

TASTES = {"up": [1, 0, 0], "down": [-1, 0, 0], "new": [-1, 0, 0]}


@pytest.fixture
def folders(tmp_path):
    rng = np.random.default_rng(0)
    for name, taste in TASTES.items():
        (folder := tmp_path / name).mkdir()
        record = {"format_version": 1, "request": {"env": "Pendulum-v1", "over": None}}
        (folder / "preferences.json").write_text(json.dumps(record))
        labels = (
            Label(float((pair[0] - pair[1]).sum(0) @ taste > 0), "test", 1, [], pair.tolist())
            for pair in rng.uniform(-1, 1, (20 if name == "new" else 200, 2, 3, 3))
        )
        (folder / "labels.jsonl").write_text(
            "".join(json.dumps(asdict(one)) + "\n" for one in labels)
        )
    return {name: tmp_path / name for name in TASTES}


def test_worked_values():
    assert kl_from_prior(torch.ones(1), torch.zeros(1)).item() == approx(0.5)
    items, prototypes = torch.tensor([[[1.0, 1], [3, 0]], [[0, 0], [4, 0]]])
    first, second = closeness(items, prototypes, torch.tensor([0.75, 0.25]))
    assert torch.sigmoid(first - second).item() == approx(0.7311, abs=1e-4)


@pytest.mark.parametrize("method", ["vpl", "pal"])
def test_opposed_users_each_get_their_own_reward(method, folders, tmp_path, monkeypatch):
    monkeypatch.setattr("shapegym.learning.user_models._STEPS", 200)
    found = learn_users(folders, out=tmp_path / "out", method=method, newcomers=["new"])
    assert min(found["up"].accuracy, found["down"].accuracy) > 0.85
    assert found["up"].shared_accuracy + found["down"].shared_accuracy < 1.35
    states = np.random.default_rng(1).uniform(-1, 1, (200, 3))
    for name, taste in TASTES.items():
        model = RewardModel.load(tmp_path / "out" / name / "model.npz")
        assert np.corrcoef(model.members(states).mean(0), states @ taste)[0, 1] > 0.9
    env = ShapeReward(gym.make("Pendulum-v1"), found["new"].spec)
    env.reset(seed=0)
    obs, reward, *_ = env.step(np.zeros(1))
    assert reward == approx(model.members(obs[None]).mean())


def test_bad_input_is_named(folders, tmp_path):
    for given, problem in (
        ({"up": folders["up"]}, "at least two users"),
        ({"../up": folders["up"], "down": folders["down"]}, "a user's name"),
        ({"up": folders["up"], "down": tmp_path}, "not a readable shapegym record"),
    ):
        with pytest.raises(InputError, match=problem):
            learn_users(given, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
