import json
from pathlib import Path

from tests.benchmark.suites import write_suite
from tests.helpers import DOOR_KEY

TINY = "--steps 256 --set num_envs=8 --set batch_size=256 --set eval_episodes=2 --set eval_points=1"


def test_record_score_learn_and_tune(shapegym):
    assert (
        "2 episodes, of which 2 succeeded"
        in shapegym(f"record {DOOR_KEY} --episodes 2 --out d").out
    )
    for method in ("progress", "stages", "occupancy"):
        spec = json.loads(shapegym(f"learn {method} d --json").out)["spec"]
        assert method in shapegym(f"score d --reward {spec}").out
    scored = json.loads(shapegym("score d --reward naive --plot p.png --json").out)["episodes"][0]
    assert scored["terms"] == {"task": 1, "pickup": 0.1} and Path("p.png").exists()
    assert "has the episodes 0 to 1" in shapegym("score d --episode 2", 2).err
    ranked = f"learn preferences {DOOR_KEY} --teacher ranking --rank has_key --rank -dist_to_key"
    assert json.loads(shapegym(f"{ranked} --labels 6 --rounds 1 {TINY} --json").out)["labels"] == 6
    assert "No trial passed" in shapegym(f"tune {DOOR_KEY} --reward naive --trials 1 {TINY}", 1).out
    assert "The loss falls" in shapegym("tune FrozenLake-v1 --method exprd --states 0").out


def test_design_replay_and_agent(shapegym, server):
    asked = f"design {DOOR_KEY} --goal win --samples 1 --rounds 1 --workers 1 {TINY}"
    assert "No candidate beat" in shapegym(f"{asked} --model random --out r", 1).out
    assert json.loads(shapegym("replay r --json", 1).out)["best"]["name"] == "1.1"
    assert "the server refused" in shapegym(asked, 1).err
    server.script = [{"command": "submit"}]
    played = json.loads(shapegym("agent shapegym/Repair-v0 --episodes 1 --json").out)["results"]
    assert [one["commands"] for one in played] == [["submit"]]


def test_bench_and_report(shapegym, tmp_path):
    suite = write_suite(tmp_path, rewards=["sparse", "potential"], seeds=1)
    assert json.loads(shapegym(f"bench {suite} --out b --plan --json").out)["missing"] == 2
    assert "no run in b has finished" in shapegym("report b", 2).err
    assert "No winner" in shapegym(f"bench {suite} --out b --workers 1").out
    assert Path(json.loads(shapegym("report b --json").out)["page"]).exists()
    assert "Did you mean 'quick'" in shapegym("bench quik", 2).err
