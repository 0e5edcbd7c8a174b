import gymnasium as gym
import pytest
import reasoning_gym
from gymnasium.utils.env_checker import check_env

import shapegym
from shapegym import InputError
from shapegym.audit import audit
from tests.helpers import one_term

ID = "shapegym/ReasoningGym-v0"
EVALUATING = ("binary_matrix", "countdown", "n_queens", "polynomial_multiplication", "puzzle24")
EVALUATING += (
    "simple_integration",
    "intermediate_integration",
    "spiral_matrix",
    "string_insertion",
)


def test_a_question_is_one_turn_and_only_a_right_answer_succeeds():
    env = gym.make(ID, dataset="chain_sum", max_terms=2, reward=one_term(kind="format", weight=0.1))
    check_env(env.unwrapped, skip_render_check=True)
    answer = eval(env.reset(seed=0)[0].rpartition(":")[2].strip(" ="))
    assert env.step(f"<think>1</think><answer>{answer}</answer>")[1:4] == (1.1, True, False)
    env.reset(seed=0)
    assert env.step(f"{answer + 1}")[1] == 0


def test_part_credit_is_a_signal_and_no_reward():
    env = gym.make(ID, dataset="spell_backward")
    env.reset(seed=0)
    _, reward, *_, info = env.step(env.unwrapped.solver_action()[:-1] + "0")
    assert reward == 0 and 0 < info["signals"]["score"] < 1


@pytest.mark.parametrize("dataset", [*EVALUATING, "acre", "gsm_symbolic", "game_of_life_halting"])
def test_the_reference_answer_wins_and_a_reply_never_runs(dataset, tmp_path):
    env, code = gym.make(ID, dataset=dataset), f"open('{tmp_path}/ran', 'w')"
    for reply in (code, repr(code), f"[{code}]", "999**999**999", "[0] * 10**12", "anything"):
        env.reset(seed=1)
        assert env.step(reply)[1] == 0 and not [*tmp_path.iterdir()]
    env.reset(seed=1)
    assert env.step(f"<answer>{env.unwrapped.solver_action()}</answer>")[1] == 1


def test_the_library_itself_runs_a_reply(tmp_path):
    """The reason for the guard."""
    dataset = reasoning_gym.create_dataset("spiral_matrix", size=1, seed=0)
    dataset.score_answer(f"[open('{tmp_path}/ran', 'w').close()]", dataset[0])
    assert (tmp_path / "ran").exists()


def test_held_out_questions_are_never_trained_on_even_when_there_are_few():
    few = {"dataset": "chain_sum", "max_terms": 2, "max_digits": 1}
    env, kinds = gym.make(ID, **few), (shapegym.training_seeds, shapegym.held_out_seeds)
    train, held_out = ({env.reset(seed=s)[0] for s in kind(ID, 200, **few)} for kind in kinds)
    assert len(held_out) > 20 and not train & held_out


def test_a_length_cost_on_every_reply_is_found_to_reward_giving_up():
    report = audit(ID, one_term(kind="length", weight=-0.1), levels=2)
    assert [one.kind for one in report.faults] == ["quitting"]
    assert report.repaired.terms["t"].gate.kind == "outcome"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dataset": "chain_sun"}, "Did you mean 'chain_sum'"),
        ({"terms": 3}, "terms"),
        ({"seed": 1}, "leave out"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(InputError, match=message):
        gym.make(ID, **options)
