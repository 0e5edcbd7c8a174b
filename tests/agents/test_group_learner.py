"""The small learner that compares episodes."""

import numpy as np
import pytest

from shapegym import InputError, credit
from shapegym.agents import evaluate, load_policy, train
from shapegym.benchmark import explain

SEARCH, TINY = "shapegym/Search-v0", {"difficulty": "tiny"}
BRIEF = {"eval_points": 3, "eval_episodes": 30}


@pytest.mark.parametrize("algo", credit.ESTIMATORS)
def test_every_estimator_learns_and_every_seed_has_the_same_points(algo, tmp_path):
    run = train(
        SEARCH, "episodic", algo=algo, steps=6000, env_kwargs=TINY, settings=BRIEF, out=tmp_path
    )
    assert list(run.curve) == [0, 2000, 4000, 6000]
    assert run.curve[0].success_rate < 0.4 and run.final.success_rate > 0.8
    assert evaluate(run, SEARCH, env_kwargs=TINY, episodes=30).success_rate > 0.8


@pytest.mark.parametrize(
    "env", ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1", "shapegym/Empty-5x5-v0"]
)
def test_it_takes_other_spaces(env, tmp_path):
    settings = {"groups": 1, "eval_points": 1, "eval_episodes": 2}
    before, after = (
        load_policy(
            train(env, algo="gigpo", steps=300, settings=settings | own, out=tmp_path / str(n))
        )
        for n, own in enumerate(({"learning_rate": 0}, {"ent_coef": 0.01}))
    )
    assert not np.allclose(before.parameters_to_vector(), after.parameters_to_vector())


def test_explain_audits_a_run_for_its_own_learner(tmp_path):
    run = train(
        SEARCH, "potential", algo="grpo", steps=200, env_kwargs=TINY, settings=BRIEF, out=tmp_path
    )
    said = " ".join(explain(run, seconds=1).findings())
    assert "'progress' cancels" in said and "safe" not in said


def test_a_run_resumes_to_the_same_result(tmp_path):
    def interrupt(steps):
        if steps > 1000:
            raise KeyboardInterrupt

    asked = {"algo": "rloo", "steps": 2000, "env_kwargs": TINY}
    asked["settings"] = BRIEF | {"checkpoint_steps": 1000}
    with pytest.raises(KeyboardInterrupt):
        train(SEARCH, out=tmp_path / "a", progress=interrupt, **asked)
    assert (
        train(SEARCH, out=tmp_path / "a", **asked).curve
        == train(SEARCH, out=tmp_path / "b", **asked).curve
    )


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        (SEARCH, {"settings": {"group_size": 1}}, "group_size must be"),
        (SEARCH, {"env_kwargs": {"view": "text"}}, "--model"),
        (SEARCH, {"settings": {"gae_lambda": 0.9}}, "has no setting"),
        ("shapegym/Foraging-v0", {}, "has a team"),
    ],
)
def test_what_it_cannot_do_is_refused(env, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(env, algo="grpo", out=tmp_path, **options)
