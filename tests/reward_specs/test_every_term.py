"""The contract that every registered term kind must meet."""

import gymnasium as gym
import numpy as np
import pytest

from shapegym import RewardSpec
from shapegym.reward_specs import term_kinds
from tests.helpers import DOOR_KEY, discounted, episode, one_term

pytestmark = pytest.mark.parametrize("kind", term_kinds())


def spec_of(kind, **options):
    return one_term(0.99, kind=kind, **term_kinds()[kind].example, **options)


def play(reward):
    return episode(gym.make(DOOR_KEY, reward=reward), seed=3, randomness=0.5)


def paid(steps):
    return np.array([step[4]["reward_terms"]["t"] for step in steps])


def test_shaping_changes_nothing_but_the_reward(kind):
    for shaped, plain in zip(play(spec_of(kind)), play(None), strict=True):
        np.testing.assert_equal(shaped[0], plain[0])
        assert shaped[2:4] == plain[2:4]
        assert shaped[4]["reward_terms"]["task"] == plain[1]
        assert shaped[1] == sum(shaped[4]["reward_terms"].values())


def test_weights_scale_and_zero_gives_the_task_reward(kind):
    unit = paid(play(spec_of(kind)))
    assert unit.any()
    assert paid(play(spec_of(kind, weight=-3))) == pytest.approx(-3 * unit)
    assert [s[1] for s in play(spec_of(kind, weight=0))] == [s[1] for s in play(None)]


def test_when_switches_the_term_off(kind):
    assert not paid(play(spec_of(kind, when="x < 0"))).any()


def test_the_declared_guarantee_is_true(kind):
    """A term keeps the optimal policy if its discounted sum does not depend on the actions."""
    sums = set()
    for randomness in (0.0, 0.5, 0.7):
        steps = episode(gym.make(DOOR_KEY, reward=spec_of(kind)), 3, randomness)
        assert steps[-1][2]
        sums.add(round(discounted(paid(steps), 0.99), 9))
    assert (len(sums) == 1) == term_kinds()[kind].keeps_optimal_policy


def test_round_trips(kind):
    spec = RewardSpec.load(spec_of(kind, weight={"start": 1, "end": 1e-9, "steps": 5}, when="x"))
    assert RewardSpec.parse(spec.to_yaml()) == RewardSpec.parse(spec.to_json()) == spec
    assert RewardSpec.load(spec.to_dict()) == spec != RewardSpec.load(spec_of(kind))


def test_is_documented(kind):
    term = term_kinds()[kind]
    assert term.__doc__
    assert all(field.description for name, field in term.model_fields.items() if name != "kind")
