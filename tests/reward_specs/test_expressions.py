import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import assume, given
from hypothesis import strategies as st

from shapegym import RewardError, RewardSpec, SpecError
from shapegym.reward_specs import Batch, EnvInterface, RewardEngine
from shapegym.wrappers import ShapeReward
from tests.helpers import Script, one_term, pay


def value(text, obs=(3.0, -4.0, 0.5)):
    return pay(one_term(kind="dense", value=text), [obs, obs])[0]


def batched(text, rows):
    interface = EnvInterface(spaces.Box(-9, 9, rows.shape[1:]), spaces.Discrete(2))
    engine = RewardEngine(RewardSpec.load(one_term(kind="dense", value=text)), interface)
    memory, zeros = engine.start(Batch(rows, {}, len(rows))), np.zeros(len(rows))
    return engine.evaluate(Batch(rows, {}, len(rows)).after(zeros, zeros, zeros, zeros), memory)[0]


def grow(inner):
    binary = st.sampled_from(["+", "-", "*", "/", "//", "%", "<", "<=", "==", "!=", "and", "or"])
    return st.one_of(
        st.builds("({} {} {})".format, inner, binary, inner),
        st.builds("({} if {} else {})".format, inner, inner, inner),
        st.builds("({} < {} >= {})".format, inner, inner, inner),
        st.builds("({} {})".format, st.sampled_from(["not", "-", "+"]), inner),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner),
        st.builds("abs({})**2".format, inner),
    )


EXPRESSIONS = st.recursive(
    st.sampled_from(["obs[0]", "obs[1]", "obs[-1]", "0", "2", "0.5", "True"]), grow, max_leaves=10
)


@given(
    EXPRESSIONS,
    st.lists(
        st.tuples(*[st.sampled_from([-2.0, 0.0, 0.25, 1.0, 3.0])] * 3), min_size=1, max_size=4
    ),
)
def test_agrees_with_python_for_one_environment_and_for_many(text, rows):
    try:
        expected = [float(eval(text, {"obs": row})) for row in rows]
        got = batched(text, np.array(rows))
    except ZeroDivisionError:
        assume(False)
    except SpecError as error:  # a constant division by zero, in a branch that Python skipped
        assume("division by zero" not in str(error))
        raise
    assert got == pytest.approx(expected)
    assert [value(text, row) for row in rows] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("norm(obs[:2])", 5),
        ("norm(obs[0:2] - [0, -8])", 5),
        ("norm([obs[0], 4])", 5),
        ("norm(obs[1])", 4),
        ("sum(obs * obs[2])", -0.25),
        ("mean(abs(obs))", 2.5),
        ("max(obs) - min(obs)", 7),
        ("max(obs[1], 1, obs[2])", 1),
        ("any(obs < 0) + 2 * all(obs < 0)", 1),
        ("clip(obs[1], -1, 1)", -1),
        ("[10, 20, 30][obs[0] - 1]", 30),
        ("obs[action + 1]", -4),
        ("log(exp(obs[0])) + sqrt(4) + tanh(0) + cos(pi) + sin(0) + tan(0)", 4),
        ("atan2(obs[0], obs[0])", math.pi / 4),
        ("floor(obs[2]) + ceil(obs[2]) + round(2.6) + sign(obs[1])", 3),
        ("log(obs[1]) if obs[1] > 0 else 7", 7),
        ("obs[1] > 0 and log(obs[1]) > 1", 0),
        ("obs[0] > 0 AND NOT false", 1),
        ("ABS(\u22122)", 2),
        ("obs[0]  # first\n + 1", 4),
        ("gaussian([1, 1], [0, 0], [4, 2])", 0.5353),
        ("tolerance(obs[0], bounds=(0, inf))", 1),
        ("tolerance(obs[1], bounds=(0, inf))", 0),
        ("tolerance(9, (0, 1), 1, 'cosine', 0)", 0),
    ],
)
def test_worked_values(text, expected):
    assert value(text) == pytest.approx(expected, abs=1e-4)
    assert batched(text, np.tile([3.0, -4.0, 0.5], (3, 1))) == pytest.approx(
        [expected] * 3, abs=1e-4
    )


@pytest.mark.parametrize(
    ("sigmoid", "halfway"),
    [
        ("gaussian", 0.5623),
        ("hyperbolic", 0.4264),
        ("long_tail", 0.3077),
        ("reciprocal", 0.1818),
        ("tanh_squared", 0.4805),
        ("linear", 0.55),
        ("quadratic", 0.775),
        ("cosine", 0.6581),
    ],
)
def test_tolerance_curves(sigmoid, halfway):
    text = f"tolerance(obs[0], bounds=(1, 2), margin=2, sigmoid='{sigmoid}')"
    got = batched(text, np.array([[1.0], [2.0], [3.0], [0.0], [4.0]]))
    assert got == pytest.approx([1, 1, halfway, halfway, 0.1], abs=1e-4)
    assert (np.diff(batched(text, np.linspace(2, 30, 99)[:, None])) <= 0).all()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("prev(obs[0])", [1, 2, 4]),
        ("prev(obs)[0]", [1, 2, 4]),
        ("prev(prev(obs[0]))", [1, 1, 2]),
        ("action - prev(action)", [2, -1, -1]),
        ("step + 10 * prev(step)", [1, 12, 23]),
        ("info['always'] - prev(info['always']) + info['on_step']", [3, 5, 7]),
        ("task_reward + terminated + truncated", [0, 0, 2]),
    ],
)
def test_values_over_time(text, expected):
    assert pay(one_term(kind="dense", value=text), [1, 2, 4, 8], "both", [2, 1, 0]) == expected


def test_bytes_do_not_overflow():
    spec = one_term(kind="dense", value="prev(obs)['image'][3, 6, 0] - 9 * obs['image'][3][6][0]")
    env = ShapeReward(gym.make("shapegym/Empty-5x5-v0"), spec)
    env.reset(seed=0)
    assert env.step(0)[1] == -8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os')", "unknown function"),
        ("obs.__class__", "attributes are not allowed"),
        ("os.sep", "attributes are not allowed"),
        ("(lambda: 1)()", "not allowed"),
        ("[x for x in obs]", "not allowed"),
        ("f'{obs}'", "not allowed"),
        ("(x := 1)", "not allowed"),
        ("abs(*obs)", "not allowed"),
        ("obs[0]^2", r"write '\*\*'"),
        ("0,5 * obs[0]", "decimals with a point"),
        ("obs[0] * 0,05", "decimals with a point"),
        ("obs[0] = 1", "compare with '=='"),
        ("obs[0] && obs[1]", "write 'and'"),
        ("9**9**9", "exponent is larger"),
        ("obs[0]**1000", "exponent is larger"),
        ("-" * 500 + "1", "nested deeper"),
        ("(" * 500 + "1" + ")" * 500, "nested deeper"),
        ("1+" * 2000 + "1", "longer than"),
        ("sqr(2)", "Did you mean 'sqrt'"),
        ("clip(obs[0], 1)", "missing a required argument"),
        ("clip(obs[0], 1, 0)", "lower bound is above"),
        ("obs[3]", "out of range"),
        ("obs[0][0]", "cannot index a single number"),
        ("obs[0.5]", "whole number"),
        ("obs", "one number is needed"),
        ("sum(obs - [1, 2])", "shapes"),
        ("obs[0] / 0", "division by zero"),
        ("log(0)", "infinite"),
        ("obs[0] == 'a'", "is not text"),
        ("tolerance(obs[0], margin=1, sigmoid='linar')", "Did you mean 'linear'"),
        ("tolerance(obs[0], margin=obs[1])", "fixed number"),
        ("gaussian(obs[0], 0, 0)", "must be positive"),
    ],
)
def test_refused_before_any_step(text, message):
    with pytest.raises(SpecError, match=message):
        ShapeReward(Script([(1, 2, 3)] * 2), one_term(kind="dense", value=text))


@given(
    st.lists(
        st.sampled_from(
            [
                *"()[],:.-+*/<'01 ",
                "obs",
                "prev",
                "min",
                "norm",
                "info",
                " if ",
                " else ",
                "1e999",
                "tolerance",
                "=",
            ]
        ),
        max_size=10,
    )
)
def test_any_text_gives_a_finite_number_or_a_spec_error(tokens):
    try:
        assert math.isfinite(value("".join(tokens)))
    except SpecError as error:
        assert str(error).startswith("terms.t")


@pytest.mark.parametrize(
    "term",
    [
        {"kind": "dense", "value": "log(obs[0])"},
        {"kind": "dense", "value": "1 / (obs[0] + 1)"},
        {"kind": "dense", "value": "1 / (obs[0] + 1)", "clip": [0, 1]},
        {"kind": "dense", "value": "sqrt(obs[0]) > 1"},
        {"kind": "dense", "value": "1 if sqrt(obs[0]) else 0"},
        {"kind": "dense", "value": "[1, 2][obs[0] - 5]"},
        {"kind": "dense", "value": "1", "when": "not sqrt(obs[0]) > 1"},
        {"kind": "dense", "value": "log(obs[0])", "gate": {"kind": "outcome"}},
        {"kind": "event", "value": "sqrt(obs[0]) > 5"},
        {"kind": "potential", "value": "log(obs[0])"},
        {"kind": "stages", "stages": [{"until": "sqrt(obs[0]) > 5"}]},
    ],
)
def test_nan_stops_with_the_term_and_its_inputs(term):
    with pytest.raises(RewardError, match=r"terms\.t.*is -?(nan|inf).*obs = \[-1\.\]"):
        pay(one_term(**term), [1, -1, 1])


def test_a_misspelt_key_of_info_is_named():
    with pytest.raises(SpecError, match="Did you mean 'on_step'"):
        pay(one_term(kind="dense", value="info['onstep']"), [1, 2])


def test_signals_build_on_each_other_but_not_in_a_cycle():
    spec = one_term(kind="dense", value="twice - prev(twice)")
    assert pay({**spec, "signals": {"twice": "2 * x", "x": "obs[0]"}}, [1, 2, 4]) == [2, 4]
    with pytest.raises(SpecError, match="twice -> x -> twice"):
        pay({**spec, "signals": {"twice": "2 * x", "x": "twice"}}, [1, 2])


def test_a_long_chain_of_signals_is_refused_in_either_order():
    chain = [(f"s{n + 1}", f"s{n} + s{n}") for n in range(900)] + [("s0", "obs[0]")]
    for signals in (chain, chain[::-1]):
        with pytest.raises(SpecError, match="nested deeper"):
            pay({**one_term(kind="dense", value="s900"), "signals": dict(signals)}, [1, 2])


def test_callables():
    moved = one_term(kind="dense", value=lambda t: (t["obs"] - t.prev("obs"))[:, 0] * t["step"])
    assert pay(moved, [1, 2, 4]) == [1, 4]
    assert pay(
        one_term(kind="potential", value=lambda t: t["obs"][:, 0]), [0.2, 0.5, 0.8]
    ) == pytest.approx([0.25, -0.5])
    with pytest.raises(SpecError, match="only the state"):
        pay(one_term(kind="potential", value=lambda t: t["action"]), [1, 2])
    with pytest.raises(SpecError, match="3 values for a batch of size 1"):
        pay(one_term(kind="dense", value=lambda t: [1, 2, 3]), [1, 2])
