"""Replies as models write them, in the text view and in specs."""

import json
import re

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapegym import InputError, SpecError
from shapegym.replies import FORMS, POLICY_FACTS, SampledReply, read_reply, split_thinking
from shapegym.reward_specs import term_kinds
from shapegym.rollouts import RandomPolicy, rollout
from shapegym.wrappers import ReadReplies, ShapeReward
from tests.helpers import one_term

QUEST = "shapegym/Quest-v0"
CALL = {"name": "go", "arguments": {"direction": "@"}}
OPENAI_CALL = {"function": {"name": "go", "arguments": '{"direction": "@"}'}, "type": "function"}
CLEAR = [
    "go @",
    "<answer>go @</answer>",
    "I will explore.\n<ANSWER>\n  Go @.\n</ANSWER>\nDone.",
    "My answer goes in <answer> tags: <answer>go @</answer>",
    "<think>Not <answer>cook</answer>, nor Action: cook</think><answer>go @</answer>",
    "the template opened this, so not \\boxed{cook}</think>\n\ngo @",
    "<thinking>hm</thinking> go @",
    "Thought: the key is elsewhere.\nAction: go @\n",
    "Thought: explore. Action: go @",
    "**Action:** `go @`",
    "action:\ngo @",
    "Action:\n```\ngo @\n```",
    "Action 2: go[@]",
    "Action: go\nAction Input: @",
    "Action: <answer>go @</answer>",
    "So $\\boxed{\\text{go @}}$.",
    "<answer>\\boxed{go\\ @}</answer>",
    '{"command": "go @"}',
    'Sure {see below}:\n```json\n{"thought": "Action: cook {", "Command": "go @"}\n```',
    "{'command': 'go @'}",
    f"<tool_call>\n{json.dumps(CALL)}\n</tool_call>",
    json.dumps({"tool_calls": [OPENAI_CALL]}),
    '<tool_call>{"name": "step", "arguments": {"command": "go @"}}</tool_call>',
    "<tool_call><function=go><parameter=direction>\n@\n</parameter></function></tool_call>",
    '{"name": "act", "arguments": {"action": "go @"}}',
    '<function=go>{"direction": "@"}</function>',
    "<answer>go @</answer> that is, \\boxed{Walk @}",
    "Überlegung 你好 \ud800 " * 500 + "<answer>go @</answer>",
]
UNCLEAR = {
    "<answer>go @</answer> or <answer>cook</answer>": "ambiguous: it gives both",
    "Action: go @ Action: cook": "ambiguous",
    "Action: cook\n\\boxed{go @}": "ambiguous",
    "<answer>\\boxed{go @} \\boxed{nimm Äpfel}</answer>": "ambiguous",
    '{"command": "cook", "command": "go @"}': "two commands",
    json.dumps({"tool_calls": [OPENAI_CALL, {"name": "cook"}]}): "ambiguous",
    "<think>go @</think>": "no command outside",
    "<think>cut short: <answer>go @</answer>": "no command outside",
    "<answer>go @": "does not close",
    "\\boxed{go @": "does not close",
    "I could go @. " * 30: "Mark it as <answer>",
}


def quest(reply, **options):
    env = gym.make(QUEST, view="text", **options)
    env.reset(seed=0)
    way = env.unwrapped.available_commands()[0].removeprefix("go ")
    text, reward, *_, info = env.step(reply.replace("@", way))
    assert text in env.observation_space and reply in env.action_space
    return text, reward, info["signals"]["invalid"]


def value_of(expression, reply):
    return quest(reply, reward=one_term(kind="dense", value=expression))[1]


@pytest.mark.parametrize("reply", CLEAR, ids=range(len(CLEAR)))
def test_a_clear_reply_plays_as_its_command(reply):
    assert quest(reply) == quest("go @") and not quest(reply)[2]


@pytest.mark.parametrize("reply", UNCLEAR, ids=range(len(UNCLEAR)))
def test_an_unclear_reply_costs_a_turn_and_the_player_is_told_why(reply):
    text, _, invalid = quest(reply)
    assert invalid and UNCLEAR[reply] in text.partition("\n")[0]


@pytest.mark.parametrize("form", FORMS)
def test_one_format_can_be_required(form):
    for other, template in FORMS.items():
        text, _, invalid = quest(template.replace("COMMAND", "go @"), reply_format=form)
        assert invalid == (other != form) and (FORMS[form] in text) == invalid
    assert quest(FORMS[form].replace("COMMAND", "go @"), reply_format="plain")[2]


PIECES = [*"{}\"\\:'\n []", *FORMS.values(), "<think>", "</think>", "<answer>", "</answer>"]
PIECES += ['"name"', '"command"', '{"name":', "Action:", "\\boxed{", "<function=a>", "</function>"]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_reply_gives_a_command_or_a_reason(reply):
    command, _, problem = read_reply(reply)
    assert (command is None) == bool(problem) and problem.isascii()
    assert sum(map(len, split_thinking(reply))) <= len(reply)


@pytest.mark.parametrize("piece", [*PIECES, '{"name":[', "a"])
def test_a_reply_of_a_megabyte_is_played_and_scored(piece):
    """Quadratic work here would take hours. benchmarks/replies.py times it."""
    reply = piece * (2**20 // len(piece))
    terms = "len(reply) + 0 * (matches(reply, '(a+)+b') + has_format(reply))"
    assert value_of(terms, reply) == len(reply)


REPLY = "<think>Hm \u2014 wait.</think>\nIt's 5% # so <answer>Go  far</answer>"


@pytest.mark.parametrize(
    "expression",
    [
        "len(reply)",
        "len(reply.split())",
        "len(reply.split('\\n'))",
        "'wait' in reply",
        "'WAIT' not in reply",
        "'go  far' in reply.lower()",
        "'\u2014' in reply",
        "'-' in reply",
        "'5% #' in reply",
        "'It\\'s' in reply",
        "reply.count('<') + 2 * reply.count('think')",
        "reply.startswith(('x', '<think>')) + 2 * reply.strip().endswith('x')",
        "reply == 'x' or reply != reply.upper()",
        "reply.lower() in ['a', 'b']",
    ],
)
def test_text_expressions_mean_what_they_do_in_python(expression):
    assert value_of(expression, REPLY) == eval(expression, {"reply": REPLY})


@pytest.mark.parametrize(
    "pattern", [r"^<think>.*</think>\s*\w", r"\d%$", r"(?is)HM.*FAR", "\u2014"]
)
def test_a_match_is_a_search_as_in_python(pattern):
    assert value_of(f"matches(reply, r'{pattern}')", REPLY) == bool(re.search(pattern, REPLY))


def test_the_parts_of_a_reply():
    assert value_of("len(thinking(reply))", REPLY) == 10
    assert value_of("answer(reply) == 'Go  far' and count(reply, 'a') == 4", REPLY) == 1
    assert value_of("has_format(reply, 'answer') + 2 * has_format(reply, 'boxed')", REPLY) == 1
    assert value_of("'nothing' in obs and info['caption'] == 'did nothing'", REPLY) == 1


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("reply", "is not a number"),
        ("reply.lower() + 1", "is not a number"),
        ("matches(reply, '(a')", r"the pattern '\(a'"),
        ("matches(reply, r'(a)\\1')", "no backreferences"),
        ("matches(reply, reply)", "in quotes"),
        ("'\\boxed' in reply", "control character"),
        ("has_format(reply, 'xml')", "unknown format"),
        ("len(chores_left)", "is not text"),
        ("reply.replace('a', 'b')", "attributes are not allowed"),
        ("reply.__class__", "attributes are not allowed"),
        ("thinking_entropy(reply)", "this reply is plain text"),
    ],
)
def test_a_faulty_text_expression_names_its_cause(expression, message):
    with pytest.raises(SpecError, match=message):
        value_of(expression, "cook")


def test_a_reply_needs_the_text_view_and_is_no_state():
    with pytest.raises(SpecError, match="view='text'"):
        gym.make(QUEST, reward=one_term(kind="dense", value="len(reply)"))
    with pytest.raises(SpecError, match="only the state"):
        gym.make(QUEST, view="text", reward=one_term(kind="potential", value="len(reply)"))
    with pytest.raises(InputError, match="view='text'"):
        gym.make(QUEST, reply_format="json")


def test_a_signal_may_still_be_called_reply():
    spec = {"signals": {"reply": 3}, **one_term(kind="dense", value="reply + (reply == 3)")}
    assert quest("x", reward=spec)[1] == 4


def test_each_environment_of_a_batch_has_its_own_reply():
    spec = one_term(kind="dense", value="len(reply) + 100 * prev(len(reply))")
    envs = gym.make_vec(QUEST, 2, view="text", reward=spec, reply_format="answer")
    envs.reset(seed=0)
    assert envs.step(("a", "bcd"))[1].tolist() == [1, 3]
    assert envs.step(("ef", ""))[1].tolist() == [102, 300]


def term_rewards(replies, **term):
    """Tiny Repair's level 0 is won by the solver's three commands, and lost by `submit`."""
    env = gym.make("shapegym/Repair-v0", view="text", difficulty="tiny", reward=one_term(**term))
    env.reset(seed=0)
    rewards = []
    for reply in replies:
        text = reply.replace("@", env.unwrapped.solver_action())
        facts = getattr(reply, "facts", {})
        rewards.append(env.step(SampledReply.of(text, facts))[4]["reward_terms"]["t"])
    return rewards


def test_format_and_length_terms():
    mixed = ["<answer>@</answer>", "@", "Action: @"]
    assert term_rewards(mixed, kind="format") == pytest.approx([0, 0, 2 / 3])
    cost = {"kind": "length", "free": 6, "budget": 10, "weight": -1}
    assert term_rewards(["x" * 3, "x" * 11, "x" * 99], **cost) == [0, -0.5, -1]
    cost = {"kind": "length_on_success", "size": 1, "budget": 6, "weight": -0.2}
    assert term_rewards(["@"] * 3, **cost) == pytest.approx([0, 0, -0.1])
    assert term_rewards(["inspect 1", "submit"], **cost) == [0, 0]


def with_facts(text="@", **facts):
    return SampledReply.of(text, dict.fromkeys(POLICY_FACTS, 0.0) | facts)


def test_terms_that_read_the_policy_give_the_worked_values():
    calm, wild = (with_facts(thinking_entropy=h, answer_entropy=0.2) for h in (0.5, 1.5))
    assert 1 + sum(term_rewards([calm] * 3, kind="pear")) == pytest.approx(0.7)
    assert 1 + sum(term_rewards([wild] * 3, kind="pear")) == pytest.approx(0.1)  # above a failure
    assert term_rewards([with_facts("submit", thinking_entropy=1)], kind="pear") == [0]
    known = with_facts(reference_probability=np.mean([0.9, 0.6, 0.3]), reference_prior=0.2)
    assert term_rewards([known, with_facts(reference_prior=0.2)], kind="rlpr") == pytest.approx(
        [0.4, 0]
    )
    rare = with_facts(log_probability=2 * np.log(0.25), tokens=2)
    assert term_rewards([rare] * 3, kind="unlikely") == pytest.approx([0, 0, 0.75])


def test_the_examples_of_the_terms_for_replies_run():
    kinds = {k: v.text_example for k, v in term_kinds().items() if v.text_example is not None}
    terms = {kind: {"kind": kind, **example} for kind, example in kinds.items()}
    env = gym.make(QUEST, view="text", difficulty="tiny", reward={"terms": terms})
    assert len(rollout(env, RandomPolicy(env.action_space), 0).term_rewards()) == 7


class Door(gym.Env):
    observation_space = action_space = gym.spaces.Text(99, min_length=0)

    def reset(self, seed=None, options=None):
        return "shut", {}

    def step(self, action):
        return "shut", float(action == "open"), action == "open", False, {}


def test_an_environment_of_one_s_own_gets_the_command_and_the_spec_the_reply():
    env = ShapeReward(ReadReplies(Door()), one_term(kind="dense", value="len(reply) / 100"))
    env.reset()
    assert "ambiguous" in env.step("Action: open\nAction: wait")[0]
    assert env.step("<answer>open</answer>")[1:3] == (1.21, True)
