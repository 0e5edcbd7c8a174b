"""Samples of what users store, which every later release must open whole."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import pytest

from shapegym.benchmark.suite import load_suite
from shapegym.learning import tune
from shapegym.llm import learn_safety_note, open_model, replay
from shapegym.wrappers import ShapeReward
from tests.helpers import DOOR_KEY, SMALL_MODEL, episode

SAMPLES = Path(__file__).parent / "samples"


def stored(name, tmp_path):
    shutil.copy(SAMPLES / "records-v1" / name, tmp_path)
    return json.loads((tmp_path / name).read_text())


def test_the_state_of_learning_terms():
    env = ShapeReward(gym.make(DOOR_KEY), SAMPLES / "learned-spec-v1.yaml")
    env.freeze()
    paid = episode(env, 0)[2][4]["reward_terms"]
    assert paid == pytest.approx(
        json.loads((SAMPLES / "learned-pay-v1.json").read_text()), rel=1e-3
    )


def test_a_design(tmp_path):
    record = stored("design.json", tmp_path)
    assert replay(tmp_path, out=tmp_path / "again").to_dict() == record["result"]


def test_a_tuning(tmp_path):
    record = stored("tuning.json", tmp_path)
    found = tune(
        DOOR_KEY,
        record["request"]["spec"],
        out=tmp_path,
        trials=3,
        settings=record["request"]["settings"],
    )
    assert found.best == record["result"]["best"] and not (tmp_path / "runs").exists()


def test_a_safety_note(tmp_path):
    record, unused = stored("safety.json", tmp_path), open_model(SMALL_MODEL, max_calls=0)
    asked = {key: record["request"][key] for key in ("rounds", "episodes", "steps")}
    assert (
        learn_safety_note(record["request"]["env"], unused, out=tmp_path, **asked)
        == record["result"]
    )


def test_a_suite():
    suite = load_suite(SAMPLES / "suite-v1.yaml")[0]
    assert [env.label for env in suite.environments] == ["Empty-5x5-v0", "pole"]
    assert (suite.seeds, suite.environments[1].steps, list(suite.rewards)) == (
        [3, 4],
        1500,
        ["sparse", "effort"],
    )
