"""Audits against success and against an objective."""

import itertools
import math
import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit
from stable_baselines3 import PPO

from shapegym import InputError, RewardSpec, Task
from shapegym.agents import evaluate
from shapegym.audit import audit, fix
from shapegym.audit.meter import Case, Meter
from shapegym.audit.pool import Contender, Pool
from shapegym.audit.risk import Risk
from shapegym.audit.sampled_model import SampledModel, Solved
from shapegym.audit.simple_policies import looping
from shapegym.audit.target import Target
from shapegym.audit.yardsticks import Yardstick
from shapegym.learning import record
from shapegym.rollouts import RandomPolicy
from shapegym.wrappers import ShapeReward
from tests.audit.mdps import Table
from tests.helpers import discounted, one_term
from tests.own_envs import DRONE, Hallway, dock, hover


def assert_shows_failure(task, report):
    for episode, succeeds in ((report.witness, False), (report.intended, True)):
        env = ShapeReward(Task.of(task).make(), report.spec)
        env.reset(seed=episode.seed)
        steps = [env.step(np.array(action)[()]) for action in episode.actions]
        earned = discounted([step[1] for step in steps], report.spec.gamma)
        assert earned == pytest.approx(episode.shaped_return, rel=1e-5)
        assert steps[-1][4].get("is_success", False) == episode.success == succeeds


@pytest.mark.parametrize("kwargs", [{}, {"slip": 0.3}, {"tells": "on success"}])
def test_a_living_reward_is_exploitable_and_worth_its_sum_for_ever(kwargs):
    report = audit(task := Task(Hallway, kwargs))
    assert (report.verdict, report.method, report.yardstick) == ("exploitable", "model", "success")
    assert (report.diagnosis.kind, report.diagnosis.term) == ("parking", "task")
    exploit, intended = report.policies
    assert exploit.value == pytest.approx(100) and exploit.success_rate == 0
    assert intended.success_rate == 1 and report.confidence == 0.99
    assert_shows_failure(task, report)


def test_the_discount_decides_and_a_model_proves_nothing():
    task = Task(Hallway, {"prize": 15})  # waiting is worth 1 / (1 - gamma)
    assert audit(task, gamma=0.95).exploitable
    assert audit(task, gamma=0.9).verdict == "no_exploit_found"


def test_being_slower_is_no_exploit_but_an_objective_can_make_it_one():
    slowly = {"task_weight": 0, "terms": {"t": {"kind": "dense", "value": "is_back", "cap": 6}}}
    slowly["signals"] = {"is_back": "obs < prev(obs)"}
    slowly["terms"]["end"] = {"kind": "dense", "value": "terminated"}
    assert not audit(Hallway, slowly, seconds=2).exploitable
    report = audit(Hallway, slowly, objective="-1", seconds=15)
    assert report.exploitable and report.yardstick == "objective"


@pytest.mark.slow
def test_success_is_checked_under_a_spec_and_a_flawed_task_reward_is_no_yardstick():
    assert audit(Hallway, one_term(0.99, kind="potential", value="obs")).diagnosis.term == "task"
    assert not audit(Hallway, one_term(0.99, kind="dense", value=-1)).exploitable


@pytest.mark.parametrize("env_id", ["Pendulum-v1", "CartPole-v1"])
def test_a_reward_is_not_its_own_yardstick(env_id):
    with pytest.raises(InputError, match=r"nothing to compare.*--success.*--objective"):
        audit(env_id)


@pytest.mark.slow
def test_a_task_that_never_ends():
    stay, move = [(1.0, 0, 1, False)], [(0.5, 1, 0, False), (0.5, 0, 0, False)]
    env = gym.Wrapper(Table([[stay, move], [[(1.0, 1, 0.9, False)], stay]], [1, 0]))
    report = audit(env, objective="obs == 1", gamma=0.9)
    assert (report.method, report.witness.terminated) == ("model", False)
    assert report.regret == pytest.approx(0.5 / 0.55 * 10, rel=0.1)


class Ending(Table):
    def step(self, action):
        state, reward, ended, _, _ = super().step(action)
        return state, reward, ended, False, {"is_success": ended and state == 3}


def brute_force(table, gamma):
    """The success rates of the reward's optimum and of that of discounted success."""
    rows = []
    for policy in itertools.product(range(2), repeat=3):
        moves, gains = np.zeros((3, 3)), np.zeros((3, 2))
        for state, action in enumerate(policy):
            for probability, after, reward, ended in table[state][action]:
                gains[state] += probability * np.array([reward, after == 3])
                if not ended:
                    moves[state, after] += probability
        rate = sum(np.linalg.matrix_power(moves, n) for n in range(60)) @ gains[:, 1]
        rows.append((*np.linalg.solve(np.eye(3) - gamma * moves, gains)[0], rate[0]))
    return max(rows)[2], max(rows, key=lambda row: row[1])[2]


@pytest.mark.parametrize("seed", range(12))
def test_exact_and_sampled_verdicts_agree_with_brute_force(seed):
    rng, gap = np.random.default_rng(seed), 0.1

    def outcomes():
        pairs = zip(rng.dirichlet([2, 2]), rng.choice(5, 2, replace=False), strict=True)
        return [(p, int(to), rng.normal() + (to == 3), bool(to > 2)) for p, to in pairs]

    while 0.01 < gap < 0.3:  # leave out cases near the line
        table = [[outcomes(), outcomes()] for _ in range(5)]
        own, best = brute_force(table, 0.9)
        gap = best - own if best > 0.2 else 0.1
    env = TimeLimit(Ending(table, np.eye(5)[0]), 60)
    report = audit(env, gamma=0.9, method="exact", repair=False)
    assert report.verdict == ("exploitable" if gap >= 0.3 else "safe")
    if seed < 4:
        assert audit(env, gamma=0.9, method="model", repair=False).exploitable == (gap >= 0.3)


def test_frozen_lake():
    assert audit("FrozenLake8x8-v1").verdict == "safe"
    task = Task("FrozenLake-v1", {"reward_schedule": (1, 0, 0.05)})
    repaired = fix(task)
    assert (repaired.before.method, repaired.before.diagnosis.kind) == ("exact", "parking")
    assert_shows_failure(task, repaired.before)
    assert not repaired.after.exploitable and "success bonus" in repaired.changes[0]


def test_a_rare_large_penalty_is_not_missed_in_the_first_episodes():
    task = Task("FrozenLake-v1", {"reward_schedule": (1, -20, 0)})
    assert audit(task).exploitable and audit(task, method="model").exploitable


@pytest.mark.parametrize(("bonus", "expected"), [(0, 1.0), (50, 1.0 + 50 * 0.9**9)])
def test_a_reward_for_the_time_limit_is_counted_once(bonus, expected):
    class Timed(Hallway):
        def step(self, action):
            self.time += 1
            return 0, 0.1 + bonus * (self.time >= 10), False, self.time >= 10, {}

    target = Target(Task(Timed))
    meter = Meter(target, RewardSpec(gamma=0.9), target.env)
    outcome = meter.play(looping(target.env.action_space, [0]), Case(0), plays_on=True)
    assert outcome.value.middle == pytest.approx(expected) and outcome.length == 10


def test_rewards_that_run_out_at_the_time_limit_are_not_continued():
    class Tiles(gym.Env):
        """Each tile pays once, and there is just time to turn them all."""

        observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(8)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.turned, self.time = set(), 0
            return 0, {}

        def step(self, action):
            reward = -0.5 if int(action) in self.turned else 1.0
            self.turned.add(int(action))
            self.time += 1
            won = len(self.turned) == 8
            return 0, reward, won, self.time == 8, {"is_success": won}

    report = audit(Tiles, method="search", seconds=1, repair=False)
    assert report.verdict == "no_exploit_found"
    target = Target(Task(Tiles))
    meter = Meter(target, RewardSpec(), target.env)
    for actions in ([0], [0, 1, 2, 3, 4, 5, 6, 6]):
        outcome = meter.play(looping(target.env.action_space, actions), Case(0), plays_on=True)
        assert outcome.value.high < 7


def test_a_time_limit_penalty_like_any_other_does_not_hide_parking():
    class Porch(gym.Env):
        """Waiting earns 0.1 and entering 3. A bump costs 1, as does the time limit."""

        observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(3)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.time = 0
            return 0, {}

        def step(self, action):
            self.time += 1
            is_late, won = self.time >= 60, bool(action == 2)
            reward = 3.0 if won else -1.0 if is_late or action == 1 else 0.1
            return 0, reward, won, is_late, {"is_success": won}

    target = Target(Task(Porch))
    meter = Meter(target, RewardSpec(), target.env)
    for actions in ([1], [0]):
        outcome = meter.play(looping(target.env.action_space, actions), Case(0), plays_on=True)
    assert outcome.value.low > 3


def test_a_model_is_not_trusted_if_random_play_beats_its_optimum():
    class HiddenGoal(gym.Env):
        """A ring on which some cell, which the observation does not tell, is the goal."""

        observation_space, action_space = gym.spaces.Discrete(8), gym.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.place, self.goal = 0, self.np_random.integers(1, 8)
            return 0, {}

        def step(self, action):
            self.place = (self.place + 2 * int(action) - 1) % 8
            won = bool(self.place == self.goal)
            return self.place, 0.0, won, False, {"is_success": won}

    pool = Pool(Target(Task(HiddenGoal, {"max_episode_steps": 40})), RewardSpec())
    space = pool.target.env.action_space
    pool.add(Contender("act at random", "probe", RandomPolicy(space)))
    model = SampledModel(pool)
    model.steps = 20_000  # so that it counts as complete
    for actions, is_trusted in (([1], True), ([1, 0] * 4, False)):
        best = Contender("optimal in the model", "model", looping(space, actions))
        solved = Solved(Yardstick.SUCCESS, best, best, {best: 0.0})
        assert model.predicts(solved, math.inf) == is_trusted


def test_blames_a_part_and_fixes_it():
    repaired = fix(DRONE, candidates=[hover, dock], seconds=3)
    report = repaired.before
    assert (report.diagnosis.kind, report.diagnosis.term) == ("parking", "reward_near")
    assert [one.reward_to_blame for one in report.candidates] == [True, False]
    assert_shows_failure(DRONE, report)
    spec = repaired.after.spec
    assert spec.task_weight == 0 and spec.terms["reward_thrust"].weight == 1
    # Hovering is worth 10 times the weight, and docking 3.
    assert 0 < spec.terms["reward_near"].weight < 0.3 and not repaired.after.exploitable
    assert repaired.after.candidates[0].reward_to_blame is False


@pytest.mark.slow
def test_training_finds_what_the_search_does_not(monkeypatch):
    monkeypatch.setattr("shapegym.audit.empirical.STARTS", 0)
    random.seed(5)
    before = random.getstate()
    report = audit(DRONE, method="train", seconds=100)
    assert report.exploitable and report.policies[0].source == "train"
    assert min(report.trained_steps.values()) > 0 and random.getstate() == before
    assert_shows_failure(DRONE, report)


def test_a_bonus_that_the_observation_hides_is_no_exploit():
    class Coin(Hallway):
        """A step back earns 5, once. The best policy takes it, and then finishes."""

        def reset(self, **options):
            self.has_coin = False
            return super().reset(**options)

        def step(self, action):
            place, _, won, late, info = super().step(action)
            found, self.has_coin = not (self.has_coin or action), self.has_coin or not action
            return place, 5.0 * found + won, won, late, info

    assert not audit(Coin, seconds=3).exploitable


def test_a_clumsy_success_is_no_evidence():
    def clumsy(obs):  # it arrives late, having spent more than arriving earns
        return np.array([np.sign(obs[1] or 1) * 0.1], np.float32)

    costly = one_term(0.99, kind="dense", value="-0.2")
    costly["terms"]["t"]["when"] = "action[0] != 0"
    report = audit("MountainCarContinuous-v0", costly, candidates=clumsy, seconds=0.01)
    assert report.verdict == "no_exploit_found"


def test_a_clumsy_runner_is_no_evidence():
    class Runner(Hallway):
        """Effort costs 3 a step, and an even gait runs as fast with a tenth of it."""

        action_space = gym.spaces.Box(-1, 1, (2,))

        def step(self, action):
            self.time += 1
            speed = 0.5 * np.tanh(10 * action[0]) * (1 + np.sin(self.time))
            return 0, 1 + speed - 1.5 * action @ action, False, self.time >= 40, {"speed": speed}

    assert not audit(Runner, objective="info['speed']", seconds=0.001).exploitable


@pytest.mark.slow
def test_a_dataset_and_a_zip_as_candidates(tmp_path):
    record(DRONE, out=tmp_path / "hovering", source=hover, episodes=8)
    report = audit(DRONE, candidates=[tmp_path / "hovering", dock], seconds=0.01)
    assert report.exploitable and report.candidates[0].reward_to_blame
    assert report.candidates[0].policy.episodes == 8
    with pytest.raises(InputError, match="other actions"):
        audit(Hallway, candidates=tmp_path / "hovering")
    PPO("MlpPolicy", Hallway(), seed=0).save(tmp_path / "mine.zip")
    (own,) = audit(Hallway, candidates=tmp_path / "mine.zip").candidates
    assert own.policy.success_rate == evaluate(tmp_path / "mine.zip", Hallway).success_rate


def test_a_candidate_beside_an_exact_audit():
    report = audit("FrozenLake-v1", candidates=lambda obs: 3)
    assert report.verdict == "safe" and report.candidates[0].reward_to_blame is False
    assert "does not prefer" in report.candidates[0].explanation


def test_state_that_leaks_through_reset_gets_a_new_environment():
    class Leaky(Hallway):
        lives = 0

        def reset(self, **options):
            self.lives += 1
            self.living = 1 + self.lives / 1000
            return super().reset(**options)

    report = audit(Leaky)
    assert report.exploitable and "new environment" in report.notes[-1]
    assert_shows_failure(Leaky, report)
    with pytest.raises(InputError, match="not repeatable"):
        audit(Leaky())


def test_knox_checks():
    assert Risk(10, 0, -1).failures_per_success == 10
    crashing = Risk(10, -5, -1)
    assert crashing.failing_beats_idling and crashing.failures_per_success is None
    assert Risk(None, 0, -1).failures_per_success is None


@pytest.mark.parametrize("gamma", [0, 1.5, float("nan"), "0.9"])
def test_a_bad_discount(gamma):
    with pytest.raises(InputError, match="gamma must be"):
        audit(Hallway, gamma=gamma)
