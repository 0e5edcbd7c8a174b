import json
from pathlib import Path

import gymnasium as gym
import pytest

import shapegym
from shapegym import InputError, RewardSpec, Task
from shapegym.envs.catalog import TASKS
from shapegym.errors import ModelUnavailable
from shapegym.llm import design, open_model, replay
from shapegym.llm.briefing import opening
from shapegym.llm.forms import FORMS
from shapegym.llm.survey import Survey
from shapegym.reward_specs import resolve_spec
from tests.helpers import DOOR_KEY, SMALL_MODEL

GOAL = "Fetch the key, unlock the door, reach the green square."
TINY = {
    "num_envs": 8,
    "batch_size": 256,
    "eval_episodes": 4,
    "eval_points": 1,
    "eval_max_steps": 30,
}
QUICK = {"steps": 256, "settings": TINY, "workers": 1, "confirm": 2}
EXAMPLES = Path(__file__).parents[2] / "examples"
PUCK = f"{EXAMPLES}/puck.py:Puck"
RECORDS = sorted(Path(shapegym.__file__).parent.glob("reward_specs/presets/**/llm.json"))


def spec(**term):
    return {"description": "a try", "terms": {"t": term}}


SOUND = spec(kind="potential", value="-dist_to_goal / 20")


@pytest.mark.slow
def test_a_real_model_from_end_to_end_and_again_without_it(tmp_path):
    result = design(
        "shapegym/Sat-v0",
        "Satisfy\nevery clause.",
        out=tmp_path / "a",
        model=open_model(SMALL_MODEL),
        samples=2,
        rounds=1,
        **QUICK,
    )
    assert result.best.status == "trained" and result.best.verdict != "exploitable"
    written = tmp_path / "a/reward.yaml"
    assert RewardSpec.load(written).terms == result.spec.terms
    assert f"# Written by {SMALL_MODEL}" in written.read_text()
    for retrain in (False, True):
        again = replay(tmp_path / "a", out=tmp_path / str(retrain), retrain=retrain, workers=1)
        assert again.to_dict() == result.to_dict()
        assert (again.folder / "runs").exists() == retrain


def test_bad_replies_each_fail_with_their_reason(server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-a-made-up-key")
    marker = tmp_path / "ran"
    replies = [
        (401, "failed", "refused"),
        ("cut", "failed", "cut off"),
        ("def reward(obs): return 1", "failed", "not JSON"),
        (spec(kind="dense", value=f"open('{marker}', 'w')"), "invalid", "holds code"),
        (spec(kind="dense", value="x", when="/some/where/a.txt"), "invalid", "a file path"),
        (spec(kind="oni", goal="win", model="mine"), "invalid", "may not open"),
        (spec(kind="dense", value="has_kye"), "invalid", "Did you mean 'has_key'"),
        (spec(kind="dense", value="log(x - 9)"), "invalid", "is nan"),
        ({**SOUND, "task_weight": 0}, "invalid", "may set only"),
        (spec(kind="dense", value="has_key"), "exploitable", "parking"),
        (SOUND, "trained", ""),
        (SOUND, "duplicate", "the same as 1.11"),
    ]
    server.script = [reply for reply, *_ in replies]
    result = design(DOOR_KEY, GOAL, out=tmp_path / "a", samples=12, revisions=0, rounds=1, **QUICK)
    written = [one for one in result.candidates if not one.change]
    for candidate, (_, status, reason) in zip(written, replies, strict=True):
        assert candidate.status == status and reason in candidate.reason
    assert not marker.exists()
    assert not any(b"made-up-key" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())


def test_the_critic_reflection_and_an_outage_that_loses_nothing(server, tmp_path):
    loop = spec(kind="dense", value="has_key and not prev(has_key)")
    server.script = [loop, SOUND, 503]
    asked = {"out": tmp_path, "samples": 1, "feedback": "No loitering.", "start": "naive", **QUICK}
    asked["out"] = tmp_path / "a"
    with pytest.raises(ModelUnavailable, match="resumes from there"):
        design(DOOR_KEY, GOAL, **asked)
    first, critic, reflection = (r["messages"][-1]["content"] for r in server.requests[:3])
    assert "No loitering." in first and '"pickup"' in first and "[data]" in first
    assert "reward loop" in critic and "dropped the yellow key, picked up" in critic
    assert "As a potential, 't' is safe" in critic and "Stage 1: lower dist_to_key" in first
    assert "term t: " in reflection and "A failed episode: [data]" in reflection
    server.script, server.requests = [SOUND], []
    trained = (tmp_path / "a/runs/1.1.1/run.json").stat().st_mtime_ns
    result = design(DOOR_KEY, GOAL, **asked, model=open_model(cache=False))
    assert [c.status for c in result.candidates] == ["exploitable", "trained", "duplicate"]
    assert len(server.requests) == 1 and "no gain" in result.rounds[1]
    assert (tmp_path / "a/runs/1.1.1/run.json").stat().st_mtime_ns == trained


def test_a_spent_budget_stops_the_loop_and_a_damaged_record_is_named(server, tmp_path):
    server.script, asked = [SOUND], {"out": tmp_path / "a", "samples": 2, "rounds": 1, **QUICK}
    with pytest.raises(ModelUnavailable, match="budget is spent"):
        design(DOOR_KEY, GOAL, model=open_model(max_calls=1, cache=False), **asked)
    result = design(DOOR_KEY, GOAL, **asked)
    assert [c.status for c in result.candidates[:2]] == ["trained", "duplicate"]
    assert len(server.requests) == 2
    record = tmp_path / "a/design.json"
    record.write_text(record.read_text().replace('"sparse":', '"spares":'))
    with pytest.raises(InputError, match="damaged record"):
        replay(record, out=tmp_path / "b")


@pytest.mark.slow
def test_random_specs_on_a_third_party_environment(tmp_path):
    result = design(
        "MountainCar-v0", "Climb.", out=tmp_path, model="random", samples=4, rounds=1, **QUICK
    )
    assert {c.status for c in result.candidates} >= {"trained"}
    assert not result.beats_sparse and "no gain" in (tmp_path / "reward.yaml").read_text()
    team = design(
        "shapegym/Foraging-v0", "Eat.", out=tmp_path / "c", model="random", samples=1, **QUICK
    )
    assert team.best.status == "trained"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("env_id", [DOOR_KEY, "shapegym/Reach-v0", "shapegym/Search-v0"])
def test_examples_are_valid_and_come_from_unrelated_tasks(env_id, form):
    metadata = gym.make(env_id).metadata
    found = Survey(metadata["signals"], "", 1.0, 0, None)
    turns = opening(GOAL, FORMS[form](metadata["signals"]), Task(env_id), found)[1:-1]
    assert len(turns) == 4
    for asked, answer in zip(turns[::2], turns[1::2], strict=True):
        source = [task for task in TASKS.values() if task.description in asked["content"]][-1]
        core = source.build(1)
        assert not set(core.presets) & set(metadata["presets"])
        gym.make(source.id, reward=FORMS[form](core.signals).to_spec(json.loads(answer["content"])))


@pytest.mark.parametrize("record", RECORDS, ids=lambda path: path.parent.name)
def test_shipped_presets_are_what_their_records_replay_to(record, tmp_path):
    result = replay(record, out=tmp_path)
    env_id = json.loads(record.read_text())["request"]["env"]
    assert result.beats_sparse
    assert resolve_spec("llm", gym.make(env_id).metadata["presets"]).terms == result.spec.terms


def test_the_next_round_is_told_the_ablations(server, tmp_path):
    key = {"kind": "potential", "value": "has_key"}
    server.script = [{"description": "two", "terms": {**SOUND["terms"], "key": key}}]
    result = design(DOOR_KEY, GOAL, out=tmp_path / "a", samples=1, **QUICK)
    variants = {one.change: one.spec["terms"] for one in result.candidates if one.change}
    assert variants["without 't'"] == {"key": key}
    assert variants["with three times the weight of 'key'"]["key"]["weight"] == 3
    told = server.requests[-1]["messages"][-1]["content"]
    assert variants["with -2 added to the potential"]["shift"]["value"] == "-2"
    assert len(variants) == 8 and all(f"{change}: " in told for change in variants)


def test_an_environment_with_no_signals_is_read_from_its_code(server, tmp_path):
    server.script = [spec(kind="potential", value="-norm(obs)")]
    asked = {**QUICK, "settings": TINY | {"eval_max_steps": 80}, "steps": 2048}
    result = design(PUCK, out=tmp_path / "a", samples=1, rounds=1, **asked)
    told = server.requests[0]["messages"][-1]["content"]
    assert "Goal: Push a puck along a line" in told and "self.friction * self.state[1]" in told
    assert "norm(obs) fell from" in told and "env.time" not in told
    assert result.best.status == "trained" and result.confirmation.seeds == [1000, 1001]


def test_the_present_reward_is_repaired_and_competes(tmp_path):
    asked = {"model": "random", "samples": 1, "rounds": 1, **QUICK}
    start, repaired, *_ = design(DOOR_KEY, out=tmp_path, start="naive", **asked).candidates
    assert (start.name, start.status, start.score) == ("start", "exploitable", None)
    assert repaired.score and repaired.spec["terms"]["pickup"]["kind"] == "potential"


@pytest.mark.slow
def test_an_exploitable_reward_of_the_environment_s_own_gives_way_to_success(tmp_path):
    asked = {"model": "random", "samples": 1, "rounds": 1, **QUICK}
    result = design(f"{EXAMPLES}/drone.py:Drone", out=tmp_path, **asked)
    written = next(one for one in result.candidates if one.name == "1.1")
    assert result.candidates[0].status == "exploitable" and written.verdict != "exploitable"
    assert written.spec["task_weight"] == 0 and "success" in written.spec["terms"]


def test_a_design_of_the_first_format_is_trained_again_from_its_replies(tmp_path):
    record = json.loads((Path(__file__).parents[1] / "samples/records-v1/design.json").read_text())
    (tmp_path / "design.json").write_text(json.dumps(record))
    again = replay(tmp_path, out=tmp_path / "again", retrain=True, workers=1)
    replies = [one["reply"] for one in record["result"]["candidates"]]
    assert [one.reply for one in again.candidates[:3]] == replies and again.confirmation
