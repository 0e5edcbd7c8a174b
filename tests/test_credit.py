"""The estimators, on values worked by hand."""

import numpy as np
import pytest

from shapegym import InputError, credit

ONE_OF_FOUR = [1, 0, 0, 0]


def close(values):
    return pytest.approx(np.array(values), abs=1e-4)


def test_one_success_in_four():
    assert credit.grpo(ONE_OF_FOUR) == close([1.5, -0.5, -0.5, -0.5])
    assert credit.dr_grpo(ONE_OF_FOUR) == close([0.75, -0.25, -0.25, -0.25])
    assert credit.rloo(ONE_OF_FOUR) == close([1, -1 / 3, -1 / 3, -1 / 3])


def test_bnpo():
    found = credit.bnpo([ONE_OF_FOUR, [1, 1, 0, 0], [1, 1, 1, 0]])
    assert found[0] == close([0.6802, -0.2267, -0.2267, -0.2267])
    assert credit.bnpo([ONE_OF_FOUR] * 2)[0] == close(credit.dr_grpo(ONE_OF_FOUR))
    extremes = credit.bnpo([[0] * 4, [1] * 4, *[ONE_OF_FOUR, [1, 1, 0, 0]] * 9])
    assert np.isfinite(extremes).all() and not extremes[:2].any()


def test_gdpo_weighs_after_it_normalises():
    terms = np.array([[1, 0, 0], [0, 0.1, 0]])
    assert credit.gdpo(terms, over_batch=False) == close([0.5774, 0.5773, -1.1547])
    assert credit.grpo(terms.sum(0)) == close([1.1499, -0.4842, -0.6657])
    assert credit.gdpo(terms, [1, 0]) == close(credit.grpo(terms[0]))


def test_credit_by_turn():
    assert credit.returns_to_go([0, 0, 1], 0.9) == close([0.81, 0.9, 1])
    assert credit.per_turn([[0, 1], [0, 0]], 0.9) == close([[0.45, 0.5], [-0.45, -0.5]])
    found = credit.gigpo([[0, 1], [0, 0]], ["ab", "ac"], 0.9)
    assert found == close([[0.95, 0.5], [-0.95, -0.5]])


def groups_of(*episodes, gamma=1.0, weights=None):
    seen = [
        ["start", *((n, t) for t in range(1, len(one["task"])))] for n, one in enumerate(episodes)
    ]
    return credit.Groups.of(episodes, seen, len(episodes), gamma, weights or {})


@pytest.mark.parametrize("name", credit.ESTIMATORS)
def test_a_potential_gives_the_first_move_no_credit(name):
    good, poor = ({"task": [0, 0], "p": f} for f in ([0.6, -0.8], [-0.1, -0.1]))
    assert credit.advantages(name, groups_of(good, poor))[0, :, 0] == close([0, 0])


def test_dividing_by_the_spread_magnifies_a_step_cost():
    failures = [{"task": [0] * n, "cost": [-0.001] * n} for n in (2, 10, 10, 10)]
    expected = {"grpo": [1.4996, -0.4999], "dr_grpo": [0.006, -0.002], "rloo": [0.008, -0.00267]}
    for name, values in expected.items():
        found = credit.advantages(name, groups_of(*failures))[0]
        assert found[:2, 0] == close(values) and not found[0, 2:].any()
    mixed = [{**failures[1], "task": [0] * 9 + [1]}, *failures[:3]]
    terms = [[sum(one[name]) for one in mixed] for name in ("task", "cost")]
    assert credit.gdpo(terms, over_batch=False) == close([1.0001, 0.9996, -0.9999, -0.9999])
    weighed = credit.advantages("gdpo", groups_of(*mixed, weights={"cost": -0.001}))
    assert weighed[0, :, 0] == pytest.approx([1.5, -0.5, -0.5, -0.5], abs=3e-3)


@pytest.mark.parametrize("function", [credit.grpo, credit.dr_grpo, credit.rloo, credit.bnpo])
def test_equal_returns_teach_nothing_and_one_episode_is_refused(function):
    assert not function([0.1] * 3).any()
    for returns, message in (([1], "two episodes"), ([1, np.nan], "NaN")):
        with pytest.raises(InputError, match=message):
            function(returns)
