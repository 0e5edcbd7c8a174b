import json
from pathlib import Path

import pytest
from PIL import Image

from tests.helpers import DOOR_KEY


def test_audit_writes_a_witness_pictures_and_a_fix(shapegym):
    line = f"audit {DOOR_KEY} --reward naive --fix safe.yaml --gif w.gif --map m.png"
    report = json.loads(shapegym(f"{line} --json", code=1).out)
    assert (report["verdict"], report["method"]) == ("exploitable", "exact")
    assert report["regret"] == pytest.approx(report["optimal_task_return"])
    assert report["witness"]["actions"] and report["repair"]["safe_weight"] < 0.1
    assert Image.open("w.gif").n_frames > 20 and Image.open("m.png").width > 1000
    passed = json.loads(shapegym(f"audit {DOOR_KEY} --reward safe.yaml --json").out)
    assert (passed["verdict"], passed["regret"], passed["witness"]) == ("safe", 0, None)
    kept = Path("safe.yaml").read_text()
    assert "already exists" in shapegym(line, code=2).err
    assert Path("safe.yaml").read_text() == kept


def test_audit_in_words(shapegym):
    text = shapegym(f"audit {DOOR_KEY} --reward naive", code=1).out
    assert all(
        part in text for part in ("EXPLOITABLE", "reward loop", "'pickup'", "largest safe weight")
    )
    assert shapegym("audit FrozenLake-v1 --map lake.png").out.startswith("SAFE")


def test_diff(shapegym):
    line = f"diff {DOOR_KEY} --reward sparse --reward potential"
    assert json.loads(shapegym(f"{line} --json").out)["epic"] == pytest.approx(0, abs=1e-6)
    assert "STARC" in shapegym(line).out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"audit {DOOR_KEY} --method exakt", "Did you mean 'exact'"),
        (f"audit {DOOR_KEY} --seconds 0", "seconds must be"),
        (f"audit {DOOR_KEY} --gif no/such.gif", "does not exist"),
        (f"audit {DOOR_KEY} --gif spec.yaml", "should end in .gif"),
        (f"audit {DOOR_KEY} --reward naive --reward dense", "takes one --reward"),
        ("audit FrozenLake-v1 --env-arg map_name=9x9", "cannot make"),
        ("audit MountainCar-v0 --method exact", "cannot be audited exactly"),
        ("audit MountainCar-v0 --method model", "no model of this can be estimated"),
        ("audit MountainCar-v0 --objective obs[9]", "objective"),
        ("audit MountainCar-v0 --candidate nowhere", "not a run's folder"),
        ("audit Taxi-v4 --map m.png", "not a grid"),
        (f"diff {DOOR_KEY} --reward naive", "twice"),
    ],
)
def test_bad_input(shapegym, line, message):
    assert message in shapegym(line, code=2).err


@pytest.mark.parametrize("command", ["train", "compare --seeds 1"])
@pytest.mark.parametrize(("reward", "lines"), [("naive", 1), ("dense", 0)])
def test_training_warns_in_one_line(shapegym, command, reward, lines):
    small = "--steps 1k --set eval_points=1 --set eval_episodes=1 --env-arg max_steps=20"
    errors = shapegym(f"{command} {DOOR_KEY} --reward {reward} {small}").err.splitlines()
    assert sum(line.startswith("warning") and "reward loop" in line for line in errors) == lines


def test_audit_and_check_for_a_learner_with_no_critic(shapegym):
    task = "shapegym/Search-v0 --env-arg difficulty=tiny --learner grpo"
    line = f"audit {task} --levels 2 --json --reward"
    report = json.loads(shapegym(f"{line} potential --fix kept.yaml", code=1).out)
    assert "cancels" in [one["kind"] for one in report["findings"]] and report["changes"]
    assert json.loads(shapegym(f"{line} kept.yaml").out)["verdict"] == "no_exploit_found"
    said = shapegym(f"check potential --env {task}").out
    assert "cancels in an episode's sum" in said and "may differ from that of the task" in said
    Path("short.yaml").write_text("terms: {short: {kind: length, weight: -0.1}}")
    facts = json.loads(shapegym(f"check short.yaml --env {task} --json").out)
    assert "its weight is erased" in facts["terms"]["short"]["guarantee"]
    assert "is that of the task" in shapegym(f"check potential --env {DOOR_KEY} --learner ppo").out
