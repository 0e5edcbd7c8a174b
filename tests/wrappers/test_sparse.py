import gymnasium as gym
import pytest

from shapegym import InputError, SpecError
from shapegym.wrappers import DelayReward, ReportSuccess, Sparsify
from tests.helpers import Script


def finish(env, policy):
    obs, _ = env.reset(seed=0)
    steps = []
    while not steps or not (steps[-1][2] or steps[-1][3]):
        steps.append(env.step(policy(obs)))
        obs = steps[-1][0]
    return steps


def test_sparsify_knows_mountain_car():
    steps = finish(Sparsify(gym.make("MountainCar-v0")), lambda obs: 2 * int(obs[1] >= 0))
    assert [step[1] for step in steps] == [0] * (len(steps) - 1) + [1]
    assert {step[4]["dense_reward"] for step in steps} == {-1}


@pytest.mark.parametrize(("terminate", "expected"), [(False, [0, 1, 0, 1]), (True, [0, 1])])
def test_sparsify_on_a_condition(terminate, expected):
    env = Sparsify(Script([0, 0, 2, 0, 2], "truncated"), "obs[0] > 1", terminate)
    assert [step[1] for step in finish(env, lambda obs: 0)] == expected


def test_sparsify_will_not_guess():
    with pytest.raises(InputError, match="cannot tell"):
        finish(Sparsify(Script([0, 0])), lambda obs: 0)
    with pytest.raises(SpecError, match="success: unknown signal"):
        Sparsify(Script([0, 0]), "height > 1")


def test_falling_over_is_no_success_but_the_threshold_is():
    env = ReportSuccess(gym.make("CartPole-v1"))
    assert not finish(env, lambda obs: 0)[-1][4]["is_success"]
    assert finish(env, lambda obs: int(obs @ [0.1, 0.5, 10, 2] > 0))[-1][4]["is_success"]


@pytest.mark.parametrize("every", [None, 7])
def test_delay_keeps_the_return(every):
    plain = [step[1] for step in finish(gym.make("Pendulum-v1"), lambda obs: [1.0])]
    late = [
        step[1] for step in finish(DelayReward(gym.make("Pendulum-v1"), every), lambda obs: [1.0])
    ]
    assert sum(late) == pytest.approx(sum(plain))
    assert sum(reward != 0 for reward in late) == (29 if every else 1)


def test_delay_needs_a_positive_period():
    with pytest.raises(InputError, match="every"):
        DelayReward(gym.make("Pendulum-v1"), 0)
