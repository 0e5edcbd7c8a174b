import json
from pathlib import Path

import pytest

from shapegym import RewardSpec
from shapegym.cli.options import key_values
from shapegym.reward_specs import term_kinds
from tests.helpers import DOOR_KEY

CAR = str(Path(__file__).parents[2] / "examples/mountain_car.yaml")
SMALL = "--steps 4k --set eval_points=1 --set eval_episodes=3"


def test_list_and_show(shapegym):
    assert DOOR_KEY in shapegym("list").out
    assert DOOR_KEY in [
        row["id"] for row in json.loads(shapegym("list --json").out)["environments"]
    ]
    assert "has_key" in shapegym(f"show {DOOR_KEY}").out
    assert "no signals" in shapegym("show CartPole-v1").out
    assert "potential" in json.loads(shapegym("show BabyAI-GoToRedBall-v0 --json").out)["presets"]
    assert (
        RewardSpec.parse(shapegym(f"show {DOOR_KEY} --preset naive").out).terms["pickup"].weight
        == 0.1
    )
    assert "Potential" in json.loads(shapegym("schema").out)["$defs"]


def test_check(shapegym):
    assert (
        "energy (potential, weight 10000): keeps the optimal policy" in shapegym(f"check {CAR}").out
    )
    facts = json.loads(shapegym(f"check {CAR} --env MountainCar-v0 --json").out)
    assert facts["pay"]["effort"]["min"] == -0.01 and not facts["keeps_optimal_policy"]


def test_check_imports_a_term_kind(shapegym, monkeypatch):
    monkeypatch.setattr("shapegym.reward_specs.terms.base._KINDS", dict(term_kinds()))
    Path("east.yaml").write_text("terms: {east: {kind: record, value: x}}")
    assert "record" in shapegym("check east.yaml", code=2).err
    recipe = Path(CAR).parent / "recipes/term_kind.py"
    facts = json.loads(shapegym(f"check east.yaml --env {DOOR_KEY} --import {recipe} --json").out)
    assert facts["pay"]["east"]["min"] == 0 and not facts["keeps_optimal_policy"]


@pytest.mark.parametrize(
    "env_id", ["MountainCar-v0", "Blackjack-v1", "MiniGrid-Empty-5x5-v0", "Pendulum-v1"]
)
def test_train_takes_any_id(shapegym, env_id):
    result = json.loads(shapegym(f"train {env_id} {SMALL} --set n_epochs=1 --json").out)
    assert (result["success_rate"] is None) == (env_id == "Pendulum-v1")
    assert Path(result["out"], "model.zip").exists()


def test_compare(shapegym):
    line = (
        f"compare {DOOR_KEY} --reward Sparse --reward naive --seeds 2 --workers 1 --out o {SMALL}"
    )
    assert "steps to 90%" in shapegym(line).out
    results = json.loads(shapegym(f"{line} --json").out)["results"]
    assert [(r["reward"], len(r["success_rate"])) for r in results] == [("Sparse", 2), ("naive", 2)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("show shapegym/DoorKy-8x8-v0", "Did you mean 'shapegym/DoorKey-8x8-v0'"),
        ("show no_module:Maze-v0", "cannot make"),
        (f"check {CAR} --env {DOOR_KEY}", "mountain_car.yaml:5: signals.position"),
        ("check missing.yaml", "cannot read the file"),
        (f"train {DOOR_KEY} --reward potental", "Did you mean 'potential'"),
        (f"train {DOOR_KEY} --steps lots", "--steps should be like"),
        (f"train {DOOR_KEY} --set gamma=0.9", "gamma is 0.9"),
        (f"train {DOOR_KEY} --env-arg max_step=5", "Did you mean 'max_steps'"),
        (f"train {DOOR_KEY} --out {Path(CAR).parent}", "already holds"),
        (f"train {DOOR_KEY} --out {CAR}", "cannot write"),
        (f"compare {DOOR_KEY} --reward sparse --seeds 0", "seeds must be"),
    ],
)
def test_bad_input_is_one_message_and_code_2(shapegym, line, message):
    output = shapegym(line, code=2)
    assert message in output.err and len(output.err.splitlines()) == 1 and not output.out


def test_a_nan_fails_the_run(shapegym):
    Path("nan.yaml").write_text("terms:\n  late:\n    kind: dense\n    value: sqrt(5 - step)")
    assert (
        "nan.yaml:2: terms.late: is nan" in shapegym(f"train {DOOR_KEY} --reward nan.yaml", 1).err
    )


def test_options_read_no_as_false():
    assert key_values(["a=no", "b=Yes", "c='no'"]) == {"a": False, "b": True, "c": "no"}


def test_a_setting_of_keywords_must_be_a_mapping(shapegym):
    assert "should be a mapping" in shapegym("train CartPole-v1 --set policy_kwargs=5", 2).err
