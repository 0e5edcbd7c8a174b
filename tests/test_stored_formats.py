"""Samples of what users store, which every later release must open whole."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import pytest

from shapegym import InputError
from shapegym.agents import Run, evaluate, load_policy, train
from shapegym.benchmark.suite import load_suite
from shapegym.curricula import make_curriculum
from shapegym.learning import SimulatedTeacher, learn_preferences, tune
from shapegym.llm import learn_safety_note, open_model, replay
from shapegym.rollouts import rollout
from shapegym.rollouts.policy import solver_of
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


def test_a_run_goes_on_from_its_checkpoint(tmp_path):
    folder = shutil.copytree(SAMPLES / "checkpoint-v1", tmp_path / "run")
    asked, steps = json.loads((folder / "run.json").read_text())["request"], []
    run = train(
        asked["env_id"],
        asked["spec"],
        out=folder,
        settings=asked["settings"],
        progress=steps.append,
    )
    assert list(run.curve) == [0, 128, 256] and min(steps) > 128
    assert load_policy(run).features_extractor.sums[0, 0] >= 256  # its statistics went on too
    assert run.request.settings == asked["settings"]  # without the defaults added since
    for change in ({"gae_lambda": 0.5}, {"anneal": True}):  # the second is now the default
        with pytest.raises(InputError, match="already holds other results"):
            train(asked["env_id"], asked["spec"], out=folder, settings=asked["settings"] | change)


def test_preferences_go_on_from_their_labels(tmp_path):
    folder = shutil.copytree(SAMPLES / "preferences-v1", tmp_path / "mine")
    gym.make(DOOR_KEY, reward=folder / "reward.yaml")
    before = (folder / "labels.jsonl").read_text()
    quick = {"num_envs": 2, "batch_size": 64, "eval_episodes": 2}
    asked = {"labels": 3, "rounds": 1, "clip": 2, "over": ["has_key"], "steps": 64}
    done = learn_preferences(DOOR_KEY, SimulatedTeacher(), out=folder, settings=quick, **asked)
    assert done.labels == 3 and (folder / "labels.jsonl").read_text().startswith(before)


def test_a_tabular_run():
    score = evaluate(SAMPLES / "tabular-run-v1", "shapegym/OfficeCoffee-v0", episodes=1)
    assert (score.success_rate, score.episode_length) == (1, 15)


def test_a_design_with_a_confirmation(tmp_path):
    record = json.loads((SAMPLES / "records-v2/design.json").read_text())
    again = replay(SAMPLES / "records-v2", out=tmp_path)
    assert again.to_dict() == record["result"] and again.confirmation.seeds == [1000, 1001]


@pytest.mark.parametrize("name", ["vision-v1", "ideal-point-v1"])
def test_reward_models_of_frames_and_of_a_user(name):
    env = ShapeReward(gym.make(DOOR_KEY), SAMPLES / name / "reward.yaml")
    expected = json.loads((SAMPLES / name / "rewards.json").read_text())
    assert rollout(env, solver_of(env), 0).rewards == pytest.approx(expected)


def test_a_run_of_serene():
    run = Run.load(SAMPLES / "serene-run-v1")
    assert evaluate(run, "MountainCar-v0", episodes=2) == run.final and run.final.success_rate


def test_a_curriculum():
    curriculum = make_curriculum("shapegym/DoorKey-8x8-v0", SAMPLES / "curriculum-v1.yaml", 1)
    assert [(one.name[9:], one.kwargs) for one in curriculum.stages[:2]] == [
        ("DoorKey-5x5-v0", {}),
        ("DoorKey-6x6-v0", {"max_steps": 100}),
    ]
    assert (curriculum.settings.temperature, len(curriculum.levels)) == (0.3, 15)
