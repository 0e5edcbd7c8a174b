import gymnasium as gym
import pytest

from shapegym import held_out_seeds
from shapegym.agents import load_policy, train
from shapegym.audit import audit
from shapegym.envs.catalog import TASKS
from shapegym.reward_specs import preset_names
from tests.helpers import assert_replays, slow_if

# Larger levels fall back to search here; benchmarks/audit_presets.py runs the default limits.
SMALL = {"levels": 1, "max_states": 20_000, "repair": False, "seconds": 60}


LONG_SEARCHES = ("PointMaze", "Push", "PickAndPlace", "OpenDrawer", "DoorKey-16", "Commons")
LONG_SEARCHES += ("ObstructedMaze", "KeyCorridorS3R3", "Bicycle", "Sparse")


@pytest.mark.parametrize("env_id", slow_if(TASKS, *LONG_SEARCHES))
def test_naive_is_exploitable_with_a_witness_that_replays(env_id):
    # This exploit is a detour of a few steps, which only the exact method can see.
    room = {"max_states": 500_000} if "TwentyQuestions" in env_id else {}
    report = audit(env_id, "naive", **SMALL | room)
    assert report.verdict == "exploitable"
    assert_replays(env_id, report)


@pytest.mark.parametrize("env_id", TASKS)
def test_sound_presets_pass(env_id):
    sound = {"potential", "repaired"} & set(preset_names(gym.make(env_id).metadata["presets"]))
    assert sound
    for preset in sound:
        report = audit(env_id, preset, **SMALL | {"seconds": 0.5})
        assert report.verdict == ("safe" if report.method == "exact" else "no_exploit_found")


@pytest.mark.slow
def test_ppo_falls_into_the_loop_that_the_audit_predicts(tmp_path):
    env_id = "shapegym/DoorKey-8x8-v0"
    predicted = set(audit(env_id, "naive", levels=1).witness.actions[-100:])
    assert predicted == {3, 4}  # pick up, drop
    run = train(env_id, "naive", out=tmp_path, steps=100_000, settings={"eval_points": 1})
    assert run.final.success_rate < 0.1 and run.final.terms["pickup"] > 20
    policy, env, late = load_policy(run), gym.make(env_id), []
    for seed in held_out_seeds(env_id, 5):
        obs, _ = env.reset(seed=seed)
        for _ in range(150):
            late.append(int(policy.predict(obs, deterministic=True)[0]))
            obs = env.step(late[-1])[0]
    assert sum(action in predicted for action in late) > 0.7 * len(late)
