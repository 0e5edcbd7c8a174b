import json
from pathlib import Path

import pytest

from shapegym.learning import record
from tests.benchmark.suites import write_suite
from tests.helpers import DOOR_KEY

TINY = "--steps 256 --set num_envs=8 --set batch_size=256 --set eval_episodes=2 --set eval_points=1"
DESIGN = f"design {DOOR_KEY} --goal win --samples 1 --rounds 1 --workers 1 {TINY}"


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    """Two episodes of the solver."""
    folder = tmp_path_factory.mktemp("recorded") / "demos"
    record(DOOR_KEY, out=folder, episodes=2)
    return folder


def test_record_counts_its_episodes(shapegym):
    printed = shapegym(f"record {DOOR_KEY} --episodes 2 --out d").out
    assert "2 episodes, of which 2 succeeded" in printed


@pytest.mark.parametrize("method", ["progress", "stages", "occupancy"])
def test_learn_writes_a_spec_that_scores_episodes(shapegym, demos, method):
    spec = json.loads(shapegym(f"learn {method} {demos} --json").out)["spec"]
    scored = json.loads(shapegym(f"score {demos} --reward {spec} --json").out)["episodes"]
    assert [list(episode["terms"]) for episode in scored] == [["task", method]] * 2


def test_score_prints_a_table_of_the_terms(shapegym, demos):
    assert "pickup" in shapegym(f"score {demos} --reward naive").out


def test_score_totals_each_term_and_plots_them(shapegym, demos):
    scored = json.loads(shapegym(f"score {demos} --reward naive --plot p.png --json").out)
    assert scored["episodes"][0]["terms"] == {"task": 1, "pickup": 0.1}
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_score_refuses_an_episode_that_was_not_recorded(shapegym, demos):
    assert "has the episodes 0 to 1" in shapegym(f"score {demos} --episode 2", 2).err


def test_learn_preferences_asks_a_ranking_teacher(shapegym):
    ranked = f"learn preferences {DOOR_KEY} --teacher ranking --rank has_key --rank -dist_to_key"
    assert json.loads(shapegym(f"{ranked} --labels 6 --rounds 1 {TINY} --json").out)["labels"] == 6


def test_tune_exits_with_1_when_no_trial_passes_the_audit(shapegym):
    assert "No trial passed" in shapegym(f"tune {DOOR_KEY} --reward naive --trials 1 {TINY}", 1).out


def test_tune_by_exprd_reports_its_loss(shapegym):
    assert "The loss falls" in shapegym("tune FrozenLake-v1 --method exprd --states 0").out


def test_a_design_with_no_gain_exits_with_1_and_so_does_its_replay(shapegym, server):
    assert "No candidate beat" in shapegym(f"{DESIGN} --model random --out r", 1).out
    assert json.loads(shapegym("replay r --json", 1).out)["best"]["name"] == "1.1"


def test_design_reports_a_server_that_refuses(shapegym, server):
    assert "the server refused" in shapegym(DESIGN, 1).err


def test_agent_plays_the_commands_of_the_model(shapegym, server):
    server.script = [{"command": "submit"}]
    played = json.loads(shapegym("agent shapegym/Repair-v0 --episodes 1 --json").out)["results"]
    assert [one["commands"] for one in played] == [["submit"]]


def test_a_planned_benchmark_has_nothing_to_report(shapegym, tmp_path):
    suite = write_suite(tmp_path, rewards=["sparse", "potential"], seeds=1)
    assert json.loads(shapegym(f"bench {suite} --out b --plan --json").out)["missing"] == 2
    assert "no run in b has finished" in shapegym("report b", 2).err


def test_a_finished_benchmark_has_a_report(shapegym, tmp_path):
    suite = write_suite(tmp_path, rewards=["sparse", "potential"], seeds=1)
    assert "No winner" in shapegym(f"bench {suite} --out b --workers 1").out
    assert Path(json.loads(shapegym("report b --json").out)["page"]).exists()


def test_bench_suggests_the_suite_that_was_meant(shapegym):
    assert "Did you mean 'quick'" in shapegym("bench quik", 2).err


def test_a_judge_that_is_no_better_than_chance_exits_with_1_and_writes_nothing(shapegym, server):
    server.script = [{"answer": "yes"}]
    Path("j.yaml").write_text("terms: {j: {kind: oni, goal: Win.}}")
    printed = shapegym(f"judge {DOOR_KEY} --reward j.yaml --out tested.yaml", 1).out
    assert "no better than chance" in printed and not Path("tested.yaml").exists()
    assert "no better than chance" in shapegym(f"train {DOOR_KEY} --reward j.yaml {TINY}", 1).err
