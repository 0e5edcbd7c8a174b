import gymnasium as gym
import pytest
from gymnasium import spaces

from shapegym.agents import QLearner
from shapegym.errors import InputError
from tests.helpers import one_term

OFFICE = "shapegym/OfficeCoffee-v0"


class Corridor(gym.Env):
    """Five cells and no task. The agent starts in the middle."""

    observation_space, action_space = spaces.Discrete(5), spaces.Discrete(2, start=-1)

    def reset(self, *, seed=None, options=None):
        self.cell, self.time = 2, 0
        return self.cell, {}

    def step(self, action):
        self.cell, self.time = min(max(self.cell + 2 * action + 1, 0), 4), self.time + 1
        return self.cell, 0.0, False, self.time == 9, {}


def errand(*stops, **options):
    return one_term(kind="machine", goal={"sequence": list(stops)}, reward=1, **options)


def values(learner, spec=0):
    return {(cell, u): max(q) for (cell, (u,)), q in learner.tables[spec].items()}


@pytest.mark.parametrize("counterfactual", [False, True])
@pytest.mark.parametrize("shaping", [False, True])
def test_values_are_the_discounted_distance_less_the_potential(counterfactual, shaping):
    spec = errand("obs == 0", "obs == 4", shaping=shaping)
    options = {"counterfactual": counterfactual, "end_at_final": True}
    learner = QLearner(Corridor(), spec, learning_rate=1, epsilon=0.5, **options)
    learner.learn(3000)
    found = values(learner)
    for cell in (1, 2, 3):
        assert found[cell, 0] == pytest.approx(0.9 ** (cell + 3) + 0.9 * shaping)
        assert found[cell, 1] == pytest.approx(0.9 ** (3 - cell) + shaping)
    assert (learner.play().length, learner.play().success) == (6, True)


def test_counterfactuals_teach_other_machines_but_skip_impossible_states():
    specs = [errand(*stops, shaping=False) for stops in (["obs > 0"], ["obs == 0", "obs == 4"])]
    learner = QLearner(Corridor(), *specs, counterfactual=True, end_at_final=True)
    learner.learn(1)
    assert {key for key, q in learner.tables[1].items() if q != [2, 2]} == {(2, (0,)), (2, (1,))}
    learner.learn(2000)
    assert (0, 1) in values(learner, 1) and (0, 0) not in values(learner, 1)


@pytest.mark.parametrize(("observe", "states"), [(True, 3), (False, 1)])
def test_a_hidden_machine_gives_the_learner_no_memory(observe, states):
    goal = {"sequence": ["obs == 0", "obs == 4"]}
    learner = QLearner(Corridor(), one_term(kind="machine", goal=goal, observe=observe), epsilon=1)
    learner.learn(5000)
    assert len({memory for _, memory in learner.tables[0]}) == states


def test_the_table_holds_the_stage_of_a_potential():
    stages = [{"until": "obs == 0"}, {"until": "obs == 9"}]
    learner = QLearner(Corridor(), one_term(kind="stages", stages=stages), epsilon=1)
    learner.learn(5000)
    assert len(learner.tables[0]) == 9


def test_caching_rewards_changes_nothing():
    """A callable turns the remembering off."""
    tables = []
    for last in ("obs == 4", lambda state: state["obs"] == 4):
        learner = QLearner(Corridor(), errand("obs == 0", last), counterfactual=True)
        learner.learn(300)
        tables.append(dict(learner.tables[0]))
    assert tables[0] == tables[1]


def test_learns_a_third_party_task_with_no_spec():
    learner = QLearner(gym.make("FrozenLake-v1", is_slippery=False))
    learner.learn(6000)
    assert (learner.play().task_return, learner.play().length) == (1, 6)


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("Pendulum-v1", {}, "discrete actions"),
        ("CartPole-v1", {}, "discrete observations"),
        (OFFICE, {"counterfactual": True}, "one machine term"),
        (OFFICE, {"epsilon": 2}, "epsilon"),
        (gym.make(OFFICE, reward="dense"), {}, "unshaped"),
    ],
)
def test_bad_input(env, options, message):
    with pytest.raises(InputError, match=message):
        QLearner(env, **options)
