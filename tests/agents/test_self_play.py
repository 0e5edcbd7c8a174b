import numpy as np
import pytest
from pettingzoo.classic import rps_v2
from pettingzoo.test import parallel_api_test, parallel_seed_test

import shapegym
from shapegym import Task
from shapegym.agents import RunRequest, TrainingJob, train
from shapegym.agents.checkpoints import CHECKPOINT, load_checkpoint
from shapegym.agents.opponents import OneSeat, fixed_opponent
from shapegym.agents.training import _train_to_checkpoint
from shapegym.envs.multiagent.soccer import FORWARD, WAIT, keeper, runner
from shapegym.errors import InputError

SOCCER = "shapegym/Soccer-v0"
TINY = {"num_envs": 4, "n_steps": 16, "batch_size": 64, "eval_points": 2, "eval_episodes": 4}


def match(players, seed):
    env = shapegym.parallel_env(SOCCER)
    obs, _ = env.reset(seed=seed)
    while env.agents:
        actions = {name: play(obs[name]) for name, play in zip(env.agents, players, strict=True)}
        obs, rewards, _, _, infos = env.step(actions)
        assert sum(rewards.values()) == 0 and not (env.agents and any(rewards.values()))
    assert [info["is_success"] for info in infos.values()] == [r > 0 for r in rewards.values()]
    return rewards["agent_0"]


def test_soccer_passes_pettingzoo_s_own_tests():
    parallel_api_test(shapegym.parallel_env(SOCCER, reward="sparse"), 200)
    parallel_seed_test(lambda: shapegym.parallel_env(SOCCER))


@pytest.mark.parametrize("scripted", [runner, keeper])
def test_the_scripted_opponents_beat_random_play_from_either_seat(scripted):
    rng = np.random.default_rng(0)
    players = (scripted, lambda obs: rng.integers(5))
    first, second = (np.mean([match(p, s) for s in range(150)]) for p in (players, players[::-1]))
    assert first > 0.5 and first == pytest.approx(-second, abs=0.15)


def test_running_into_the_rival_loses_the_ball():
    env = shapegym.parallel_env(SOCCER)
    env.reset(seed=0)
    env._places, env._carrier = [(2, 1), (3, 1)], 0  # face to face
    infos = env.step({"agent_0": FORWARD, "agent_1": WAIT})[4]
    assert infos["agent_0"]["signals"] == {"has_ball": False, "dist_to_goal": 5, "dist_to_rival": 1}


def test_the_learner_gets_its_own_seat_s_rewards_in_every_seat():
    games = Task(rps_v2.parallel_env).make_vector(4)
    paper = fixed_opponent("1", games)
    envs = OneSeat(games, 2, lambda game, rng: paper)
    envs.reset(seed=0)
    assert envs.step([0, 0, 2, 1])[1].tolist() == [-1, -1, 1, 0]


def test_it_learns_to_beat_the_opponent_that_it_trains_against(tmp_path):
    settings = TINY | {"train_against": "0", "opponents": ["0", "1"], "learning_rate": 0.01}
    run = train(rps_v2.parallel_env, algo="self_play", steps=640, settings=settings, out=tmp_path)
    assert run.final.task_return == 15 / 2  # paper wins each round against rock, and ties paper


def test_the_pool_holds_past_policies_and_outlives_a_checkpoint(tmp_path):
    spec = {"terms": {"ball": {"kind": "dense", "value": "has_ball", "weight": 0.01}}}
    asked = {"algo": "self_play", "steps": 768}
    asked["settings"] = TINY | {"checkpoint_steps": 384, "pool": 5}
    request = RunRequest.create(SOCCER, spec, **asked)
    _train_to_checkpoint(TrainingJob(request, tmp_path / "cut"), "cpu", lambda steps: None)
    with request.learner() as learner:
        load_checkpoint(tmp_path / "cut" / CHECKPOINT, learner)
        policies = [*learner._pool, learner.model.policy]
        assert len({one.action_net.weight.sum().item() for one in policies}) == 3
        learner._before_rollout()
        rng = np.random.default_rng(0)
        latest = [learner._draw(0, rng) is learner._latest for _ in range(500)]
        assert np.mean(latest) == pytest.approx(0.3, abs=0.07)
    whole, resumed = (train(SOCCER, spec, out=tmp_path / n, **asked) for n in ("whole", "cut"))
    assert whole.curve == resumed.curve and whole.final.terms["ball"] > 0


def test_bad_input():
    with pytest.raises(InputError, match="two or more agents"):
        RunRequest.create("CartPole-v1", algo="self_play")
    with pytest.raises(InputError, match="Did you mean 'keeper'"):
        RunRequest.create(SOCCER, algo="self_play", settings={"opponents": "keper"}).learner()
    with pytest.raises(InputError, match="no setting 'size'"):
        shapegym.parallel_env(SOCCER, size=3)
