"""What the designer learns of a task before it writes anything."""

import gymnasium as gym
import numpy as np
import pytest

from shapegym import InputError, Task
from shapegym.llm.forms import StagesForm
from shapegym.llm.survey import survey
from shapegym.rollouts import rollout
from shapegym.rollouts.exploring import CellArchive
from shapegym.rollouts.inspection import check_spec
from shapegym.rollouts.policy import scripted


class Lock(gym.Env):
    """Enter twelve digits. A wrong one starts over, so random play never succeeds."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.right, self.clock, self.name, self.memo = 0, 0, "lock", None
        return 0, {}

    def step(self, action):
        self.right = self.right + 1 if action == self.right % 3 else 0
        self.clock += 1
        won = self.right == 12
        return 0, 50.0 * won, won, self.clock == 60, {"is_success": won}


def test_exploration_opens_a_lock_and_its_actions_replay():
    archive = CellArchive(env := Lock(), 0, lambda step: [env.right])
    while archive.success is None and archive.steps < 50_000:
        archive.explore()
    assert rollout(env, scripted(env.action_space, archive.success), 0).success


def test_an_attribute_that_rises_towards_success_is_found_and_a_clock_is_not():
    found = survey(Task(Lock), 0.99, 50_000)
    assert [(one.name, one.doc[:23]) for one in found.quantities] == [
        ("env.right", "self.right = self.right")
    ]
    assert found.evidence.endswith("Stage 1: raise env.right, until done")
    assert (found.source, found.weight) == ("exploration", 50)


def test_the_stages_of_a_solver_come_in_order():
    lines = survey(Task("shapegym/PickAndPlace-v0"), 0.99, 1).evidence.splitlines()
    assert lines[1:] == [
        "Stage 1: lower dist_to_object, until grasped",
        "Stage 2: lower dist_to_goal, until done",
    ]


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Acrobot-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_every_quantity_that_is_offered_can_be_read_by_a_spec(env_id):
    found = survey(task := Task(env_id), 0.99, 500)
    form = StagesForm(found.quantities)
    aims = form.schema()["properties"]["stages"]["items"]["properties"]["aim"]["enum"]
    terms = {
        f"t{n}": form.to_spec({"stages": [{"aim": aim, "until": "done"}]}).terms["progress"]
        for n, aim in enumerate(aims)
    }
    assert np.isfinite(
        [one["mean"] for one in check_spec({"terms": terms}, task)[1]["pay"].values()]
    ).all()
    if env_id == "CartPole-v1":
        assert "lower abs(obs[2])" in found.evidence
        assert {one.name: one.doc for one in found.quantities}["obs[2]"] == "Pole Angle"


def test_an_environment_in_which_nothing_changes_is_refused():
    class Still(Lock):
        def step(self, action):
            return 0, 0.0, True, False, {}

    with pytest.raises(InputError, match="no number that changes"):
        survey(Task(Still), 0.99, 100)
