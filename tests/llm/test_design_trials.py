"""How a design spends its training, and what it may claim."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from shapegym import RewardSpec
from shapegym._util.intervals import difference_interval
from shapegym.agents import RunRequest, TrainingJob
from shapegym.agents.slices import TrainingSlice
from shapegym.experiments import Runner
from shapegym.llm import Candidate, Confirmation, Design, design
from shapegym.llm.bandit import Bandit
from shapegym.llm.outcome import Score, commented
from shapegym.llm.trials import Trials
from tests.helpers import DOOR_KEY

TINY = {"num_envs": 4, "n_steps": 16, "batch_size": 64, "eval_episodes": 2, "eval_max_steps": 10}


def test_the_bandit_gives_most_slices_to_the_best_arm():
    means, scores = {"poor": 0.1, "good": 0.8, "fair": 0.6}, {"poor": [], "good": [], "fair": []}
    bandit = Bandit(means)
    for _ in range(60):
        (arm,) = bandit.pick(means, 1)
        scores[arm].append(means[arm])
        bandit.update(scores, [arm])
    assert len(scores["good"]) > 45 and len(scores["fair"]) >= len(scores["poor"]) >= 1


def test_slices_add_up_to_the_run_that_was_never_stopped(tmp_path):
    settings = TINY | {"checkpoint_steps": 64, "eval_points": 1}
    request, runner = (
        RunRequest.create(DOOR_KEY, "potential", steps=192, settings=settings),
        Runner(1),
    )
    ends = [0]
    for _ in range(3):
        ends.append(
            max((run := runner.result(TrainingSlice(request, tmp_path / "a", ends[-1]))).curve)
        )
    assert ends == [0, 64, 128, 192]
    assert run.curve == runner.result(TrainingJob(request, tmp_path / "b")).curve


def test_the_interval_is_welch_s():
    own, other = np.random.default_rng(0).normal([[1], [0]], [[1], [3]], (2, 5))
    expected = stats.ttest_ind(own, other, equal_var=False).confidence_interval()
    assert difference_interval(own, other)[1:] == approx(expected)


@pytest.mark.parametrize(
    ("best", "is_gain", "keeps_best"),
    [
        ([0.6, 0.7, 0.6, 0.8, 0.7], True, True),
        ([1.0, 0.1, 0.1, 0.1, 0.1], False, True),  # one lucky seed
        ([0.0, 0.1, 0.0, 0.1, 0.0], False, False),
    ],
)
def test_a_gain_must_hold_on_fresh_seeds(best, is_gain, keeps_best, tmp_path):
    spec = RewardSpec(terms={"t": {"kind": "potential", "value": "x"}})
    confirmation = Confirmation.of(list(range(5)), best, [0.1, 0.2, 0.1, 0.0, 0.1])
    winner = Candidate("1.1", "{}", spec=spec.to_dict(), score=Score(1, 1, 1))
    result = Design(tmp_path, Score(1, 0, 0), winner, [winner], [], is_gain, confirmation)
    assert confirmation.is_gain == is_gain
    written = commented(result, dict.fromkeys(("model", "env", "goal", "feedback"), "a"), [])
    assert (
        RewardSpec.parse(written).terms == result.spec.terms == (spec.terms if keeps_best else {})
    )
    assert Design.from_dict(tmp_path, result.to_dict()) == result


def test_a_design_that_is_stopped_in_a_race_resumes_to_the_same_result(tmp_path, monkeypatch):
    asked = {"model": "random", "samples": 2, "rounds": 1, "confirm": 2, "workers": 1}
    asked |= {"steps": 128, "settings": TINY | {"eval_points": 1}}
    whole, advance, calls = design(DOOR_KEY, out=tmp_path / "a", **asked), Trials._advance, []

    def stopping(self, specs):
        advance(self, specs)
        calls.append(specs)
        if len(calls) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(Trials, "_advance", stopping)
    with pytest.raises(KeyboardInterrupt):
        design(DOOR_KEY, out=tmp_path / "b", **asked)
    assert design(DOOR_KEY, out=tmp_path / "b", **asked).to_dict() == whole.to_dict()


def test_a_later_round_must_beat_the_best_as_it_was_tuned(tmp_path, monkeypatch):
    def scripted(self, jobs):
        scores = {"1.1": 0.1, "1.1-a": 0.9, "2.1": 0.5}
        found = (scores.get(key.rpartition(" of ")[2], 0.2) for key in jobs)
        return [{"steps": [0, 128], "scores": [one, one], "is_success": True} for one in found]

    monkeypatch.setattr(Trials, "_curves", scripted)
    monkeypatch.setattr("shapegym.llm.design_loop._Loop._prompt", lambda *_: [])
    result = design(DOOR_KEY, out=tmp_path, model="random", samples=1, steps=128, settings=TINY)
    assert result.best.name == "1.1-a" and "2.1-a" in {one.name for one in result.candidates}
