"""The audit for learners that compare whole episodes."""

import json

import gymnasium as gym
import pytest

from shapegym import InputError, RewardSpec, Task, credit
from shapegym.audit import assert_safe, audit, warn_if_exploitable
from shapegym.rollouts import rollout
from shapegym.rollouts.policy import scripted
from tests.helpers import one_term

SEARCH = Task("shapegym/Search-v0", {"difficulty": "easy", "view": "text"})
COST = one_term(kind="dense", value=1, weight=-0.001)


@pytest.fixture(autouse=True)
def fewer_groups(monkeypatch):
    monkeypatch.setattr("shapegym.audit.groups.sample._MOST_GROUPS", 40)


def judged(reward, learner="grpo", task=SEARCH, repair=False):
    return audit(task, reward, learner=learner, levels=2, repair=repair)


def kinds(report):
    return {(one.kind, one.term) for one in report.findings}


def test_a_tiny_step_cost_rewards_quitting_only_where_it_is_magnified():
    report = judged(COST, repair=True)
    assert kinds(report) == {("quitting", "t"), ("weight_erased", "t")}
    assert report.prediction == "quits_early" and report.changes == ["give 't' only on success"]
    assert not judged(report.repaired).faults
    calm = judged(COST, "dr_grpo")
    assert not calm.findings and calm.prediction == "no_signal"


def test_a_witness_replays_to_its_returns_and_advantages():
    spec = SEARCH.resolve("naive")
    found = {one.kind: one for one in judged(spec).findings}["failure_outranks_success"]
    env, returns = gym.make(SEARCH.name, reward=spec, **SEARCH.kwargs), []
    for member in (found.worse, found.better):
        episode = rollout(env, scripted(env.action_space, member.actions), member.seed)
        assert episode.infos[-1]["episode_terms"] == pytest.approx(member.terms)
        assert episode.success == (member is found.better)
        returns.append(sum(episode.rewards))
    expected = credit.grpo([returns[0], *[returns[1]] * 7])[:2]
    assert [found.worse.advantage, found.better.advantage] == pytest.approx(expected)


@pytest.mark.parametrize("learner", credit.ESTIMATORS)
def test_a_potential_cancels_and_the_sparse_reward_passes(learner):
    assert ("cancels", "progress") in kinds(judged("potential", learner))
    assert judged("sparse", learner).verdict == "no_exploit_found"


def test_a_potential_is_repaired_into_a_reward_that_helps():
    repaired = judged("potential", repair=True).repaired
    again = judged(RewardSpec.parse(repaired.to_yaml()))
    assert not again.faults and again.prediction == "helps"


def test_a_loop_of_two_actions_is_found():
    report = judged("naive", task=Task("shapegym/DoorKey-5x5-v0", {"max_episode_steps": 40}))
    assert ("failure_outranks_success", "pickup") in kinds(report)


def test_terms_with_the_same_sum_in_every_episode_cancel():
    report = judged(one_term(kind="event", value=1))
    assert kinds(report) == {("cancels", "t")} and report.verdict == "ineffective"
    opposed = {
        name: {"kind": "dense", "value": 1, "weight": w} for name, w in (("a", 1), ("b", -1))
    }
    assert ("cancels", "a") in kinds(judged({"terms": opposed}))


def test_filling_out_the_format_beats_a_try_unless_it_is_gated():
    form = {"kind": "format", "test": "matches(reply, '^<think>.*</think><answer>')", "weight": 0.1}
    assert ("format_only", "t") in kinds(judged(one_term(**form)))
    assert not judged(one_term(**form, gate={"kind": "outcome"})).faults
    assert not judged(one_term(kind="length_on_success", weight=-0.2)).faults


@pytest.mark.parametrize("name", ["Quest", "TwentyQuestions", "Sat", "Search", "Repair"])
def test_the_episodic_presets_pass(name):
    report = judged("episodic", task=Task(f"shapegym/{name}-v0", {"difficulty": "easy"}))
    assert not report.faults and report.prediction == "helps"


def test_other_people_s_environments():
    lake = Task("FrozenLake-v1", {"is_slippery": False, "max_episode_steps": 20})
    assert ("quitting", "t") in kinds(judged(COST, task=lake))
    alive = one_term(kind="dense", value=0.1)
    assert ("failure_outranks_success", "t") in kinds(judged(alive, "rloo", lake))
    assert not judged("task", task=Task("CartPole-v1", {"max_episode_steps": 60})).faults


def test_training_warns_and_a_test_can_assert():
    with pytest.warns(UserWarning, match="exploitable under grpo .quitting, from 't'"):
        warn_if_exploitable(SEARCH, SEARCH.resolve(COST), "mine", "grpo")
    with pytest.raises(AssertionError, match="Quitting"):
        assert_safe(SEARCH, COST, learner="grpo", proof=False, levels=1, repair=False)
    with pytest.raises(InputError, match="Did you mean 'grpo'"):
        audit(SEARCH, COST, learner="gpro")
    assert audit("shapegym/Empty-5x5-v0", "potential", learner="ppo").verdict == "safe"


def test_the_report_is_plain_data():
    data = json.loads(json.dumps(judged(COST, "Dr. GRPO").to_dict()))
    assert (data["learner"], data["verdict"]) == ("dr_grpo", "no_exploit_found")
