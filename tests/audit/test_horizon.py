import math

import gymnasium as gym
import numpy as np
import pytest

import shapegym
from shapegym import RewardSpec, Task
from shapegym.audit import diff
from shapegym.audit.dynamics import dynamics_of
from shapegym.audit.graph import explore
from shapegym.audit.horizon import Gorp, effective_horizons
from shapegym.audit.target import Target


class Needle(gym.Env):
    """Five choices between two actions. The state is the time, and whether all were right."""

    observation_space, action_space = gym.spaces.Discrete(12), gym.spaces.Discrete(2)
    initial_state_distrib = np.eye(12)[1]

    def __init__(self):
        self.P = {s: {a: [self._outcome(s, a)] for a in range(2)} for s in range(12)}

    def _outcome(self, state, action):
        after = min(state // 2 + 1, 5) * 2 + (state % 2 and action)
        return 1.0, after, float(after == 11 and state < 10), after >= 10

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = 1
        return self.s, {}

    def step(self, action):
        _, self.s, reward, ended = self._outcome(self.s, int(action))
        return self.s, reward, ended, False, {}


def gorp(spec, discount=1.0):
    dynamics = dynamics_of(target := Target(Task(Needle)))
    graph = explore(dynamics, target.engine(RewardSpec(**spec)), next(dynamics.starts(1)), 99)
    return Gorp(graph, discount, 5, attempts=40_000)


def test_the_worked_example():
    needle = gorp({})
    assert needle.success_rate(1, 6) == pytest.approx(0.4631, abs=0.006)
    assert needle.success_rate(1, 7) == pytest.approx(0.5093, abs=0.006)
    assert needle.horizon() == pytest.approx(3.8074, abs=1e-4)


def test_a_potential_lowers_it_only_for_a_learner_that_looks_a_short_way_ahead():
    on_course = {"kind": "potential", "value": "1 + (obs % 2) * (obs // 2)"}
    spec, target = RewardSpec(gamma=0.5, terms={"on": on_course}), Target(Task(Needle))
    assert gorp(spec.to_dict(), discount=0.5).horizon() == pytest.approx(3.8074, abs=1e-4)
    assert effective_horizons(target, [spec], 99, gae_lambda=0.3) == [1]


def test_a_reward_that_leads_away_has_none():
    away = {"terms": {"wrong": {"kind": "dense", "value": "action == 0", "weight": 5}}}
    assert gorp(away).horizon() == math.inf
    report = shapegym.audit(Needle, away, horizon=True)
    assert report.effective_horizon["reward"] is None and "horizon: unbounded" in str(report)


def test_audit_and_diff_report_it_for_a_task_without_chance():
    env = "shapegym/MultiRoom-N4-S5-v0"
    found = shapegym.audit(env, "potential", levels=1, horizon=True).effective_horizon
    assert found["reward"] < 2 and found["task"] > 8
    apart = diff(env, "potential", "sparse", horizon=True).effective_horizon
    assert list(apart.values()) == list(found.values())
    assert shapegym.audit("FrozenLake-v1", horizon=True).effective_horizon == {}
