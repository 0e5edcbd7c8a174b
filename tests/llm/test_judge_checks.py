"""A judge is tested on known outcomes before anything trains on it."""

import json

import pytest

from shapegym import InputError, RewardSpec
from shapegym.agents import RunRequest, check_judges
from shapegym.agents.judge_accuracy import accuracy_of, accuracy_of_pairs
from shapegym.errors import JudgeError, UselessJudge
from shapegym.reward_specs.judging.judge import Judge
from tests.helpers import DOOR_KEY, one_term
from tests.llm.faulty_server import completion

GOAL = "Pick up the key, unlock the door, and reach the goal."
ONI = one_term(kind="oni", goal=GOAL, weight=0.05)


def answering(is_helpful):
    def reply(request):
        prompt = request["messages"][-1]["content"]
        caption = prompt.split("[data] ")[1].split(" [/data]")[0]
        return completion(json.dumps({"answer": "yes" if is_helpful(caption, prompt) else "no"}))

    return [reply]


def test_the_tests_of_significance():
    assert accuracy_of("j", [3, 4, 5, 6], [0, 1, 2, 2.5], {}).is_better_than_chance  # p = 1/70
    assert not accuracy_of("j", [3, 4], [0, 1], {}).is_better_than_chance  # p = 1/6
    assert accuracy_of_pairs("j", [1] * 5 + [0.5] * 5, {}).is_better_than_chance  # p = 1/32
    assert not accuracy_of_pairs("j", [1] * 7 + [0] * 3, {}).is_better_than_chance  # p = 0.17


def test_a_real_judge_gets_a_prompt_that_tells_events_from_moves():
    spec, (check,) = check_judges("shapegym/DoorKey-6x6-v0", ONI)
    (term,) = spec.terms.values()
    assert check.is_better_than_chance and check.accuracy > 0.9 and term.weight == 0.05
    captions = (
        "picked up the yellow key",
        "unlocked the yellow door",
        "moved forward",
        "did nothing",
    )
    assert [term.is_helpful(Judge(term), one) for one in captions] == [True, True, False, False]


def test_training_takes_the_prompt_that_works(server):
    server.script = answering(lambda caption, prompt: "steps" in prompt and "reached" in caption)
    with pytest.warns(UserWarning, match="100% of the time"):
        (term,) = RunRequest.create(DOOR_KEY, ONI).spec.terms.values()
    assert term.prompt == "step"


@pytest.mark.parametrize(
    "is_helpful",
    [lambda caption, _: "bumped" in caption, lambda *_: True, lambda *_: False],
    ids=["reversed", "always", "never"],
)
def test_training_refuses_a_judge_that_is_no_better_than_chance(server, is_helpful):
    server.script = answering(is_helpful)
    with pytest.raises(UselessJudge, match="no better than chance"):
        RunRequest.create(DOOR_KEY, ONI)
    named = one_term(kind="oni", goal=GOAL, prompt="progress")
    assert RunRequest.create(DOOR_KEY, named).spec == RewardSpec.load(named)


def test_a_rubric_is_scored_and_a_spec_with_no_judge_is_refused(server):
    server.script = answering(lambda log, _: "reached the goal" in log)
    _, (check,) = check_judges(DOOR_KEY, one_term(kind="rubric", rubric="the player won"))
    assert (check.accuracy, check.examples) == (1, 24)
    with pytest.raises(InputError, match="no judge to test"):
        check_judges(DOOR_KEY, "potential")


def test_a_judge_that_may_fail_is_trained_on_untested_once_its_budget_is_spent(server):
    server.script, term = [{"answer": "no"}], {"kind": "oni", "goal": GOAL, "max_calls": 3}
    with pytest.raises(JudgeError, match="failed in its test: the budget is spent"):
        RunRequest.create(DOOR_KEY, one_term(**term))
    with pytest.warns(UserWarning, match="failed in its test"):
        request = RunRequest.create(DOOR_KEY, lenient := one_term(**term, on_failure="warn"))
    assert request.spec == RewardSpec.load(lenient)
