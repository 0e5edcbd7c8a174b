"""Suites with settings at every level, sweeps and tuning."""

import json

import pytest

from shapegym import InputError, RewardSpec
from shapegym.agents import Run
from shapegym.agents.divergence import measure_of
from shapegym.benchmark import bench, load_benchmark, summarise
from shapegym.benchmark.plan import plan
from shapegym.benchmark.suite import load_suite
from shapegym.benchmark.tuning import scaled, trial_scores
from tests.benchmark.suites import TINY, write_suite
from tests.helpers import pay

LAKE = "environments: [FrozenLake-v1]\n"
NEAR = "{params: {k: 1}, terms: {t: {kind: dense, value: k * obs}}}"
LEVER = """
import gymnasium as gym

class Lever(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, float(action == 1), True, False, {}
"""


def planned(folder, text):
    (folder / "s.yaml").write_text(text)
    return plan(*load_suite(folder / "s.yaml")[:2])


def test_the_more_specific_setting_wins(tmp_path):
    text = """
    steps: 1k
    settings: {learning_rate: 0.1, batch_size: 16}
    algorithms:
      ppo: {settings: {normalise: no}}
      replay: {algo: dqn, steps: 2k, settings: {learning_rate: 0.2}}
    rewards:
      sparse: sparse
      long: {spec: sparse, steps: 4k, algorithms: Replay}
    environments:
      - FrozenLake-v1
      - id: Pendulum-v1
        settings: {learning_rate: 0.3}
        algorithms: {replay: {algo: sac, steps: 3k}}
    """
    cells = planned(tmp_path, text)
    assert [
        (
            c.reward,
            c.learner,
            c.untuned.algo,
            *map(c.untuned.settings.get, ("steps", "learning_rate")),
        )
        for c in cells
    ] == [
        ("sparse", "ppo", "ppo", 1000, 0.1),
        ("sparse", "replay", "dqn", 2000, 0.2),
        ("long", "replay", "dqn", 4000, 0.2),
        ("sparse", "replay", "sac", 3000, 0.3),
        ("long", "replay", "sac", 4000, 0.3),
    ]
    assert cells[0].untuned.settings["normalise"] is False


def test_a_sweep_runs_every_combination_under_its_own_name(tmp_path):
    text = f"rewards: {{sparse: sparse, near: {NEAR}}}\n"
    text += "sweep: {params: {k: [0.5, 2]}, settings: {learning_rate: [1e-3, 0.01]}}"
    cells = planned(tmp_path, LAKE + text)
    assert [
        (c.reward, c.learner, c.untuned.spec.params.get("k"), c.untuned.settings["learning_rate"])
        for c in cells
    ] == [
        (reward, f"ppo, learning_rate={rate}", k, rate)
        for rate in (0.001, 0.01)
        for reward, k in (("sparse", None), ("near, k=0.5", 0.5), ("near, k=2", 2))
    ]
    assert len({cell.runs.identity for cell in cells}) == 6


def test_a_reward_s_own_params_and_sweep(tmp_path):
    own = f"{{spec: {NEAR}, params: {{k: 7}}, sweep: {{settings: {{n_epochs: [1, 2]}}}}}}"
    cells = planned(tmp_path, f"{LAKE}rewards: {{near: {own}}}")
    assert [(cell.reward, cell.learner) for cell in cells] == [
        ("near, n_epochs=1", "ppo"),
        ("near, n_epochs=2", "ppo"),
    ]
    assert cells[0].untuned.spec.params == {"k": 7}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sweep: {params: {j: [1]}}", "no reward has the param 'j'"),
        ("sweep: {settings: {n_epochs: 3}}", "sweep.settings.n_epochs: should be a valid list"),
        ("sweep: {settings: {n_epochs: [3, 3]}}", "twice"),
        ("sweep: {learning_rate: [1]}", "unknown key 'learning_rate'"),
        (f"sweep: {{settings: {{a: {[*range(40)]}, b: {[*range(40)]}}}}}", "limit is 1,000"),
        ("algorithms: {ppo: {learning_rate: 1}}", "algorithms.ppo.learning_rate: unknown key"),
        ("algorithms: {fast: {steps: 5}}", "unknown algorithm 'fast'"),
        ("rewards: {a: {spec: sparse, algorithms: dqn}}", "asks for 'dqn'"),
        ("rewards: {a: {spec: sparse, params: {k: 1}}}", "reward 'a': the spec has no param"),
        ("tuning: 1", "tuning.trials: should be greater"),
        ("tuning: {trials: 3, seeds: [4]}", "seed 4 is used for tuning"),
        ("tuning: {trials: 3, size: [0, 1]}", "above 0"),
        ("tuning: {trials: 3, settings: {lr: [1]}}", "no algorithm has the setting 'lr'"),
        ("tuning: {trials: 3, settings: {ent_coef: {low: 1}}}", "ent_coef: give 'low'"),
        ("tuning: {trials: 3, settings: {steps: [1, 2]}}", "same in every trial"),
        ("log: wand", "Did you mean 'wandb'"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_named(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        planned(tmp_path, LAKE + line)


def test_every_reward_gets_the_same_search_on_seeds_and_episodes_of_its_own(tmp_path):
    text = f"rewards: {{sparse: sparse, near: {NEAR}}}\ntuning: {{trials: 3, seeds: 2, steps: 9k}}"
    sparse, near = planned(tmp_path, LAKE + text)
    assert sparse.candidates == near.candidates and near.candidates[0] == (1, {})
    assert sorted(size for size, _ in near.candidates) == [0.5, 1, 2]
    assert sorted(own["learning_rate"] for _, own in near.candidates[1:]) == [0.00115, 0.00346]
    for (size, own), first, second in zip(near.candidates, sparse.trials, near.trials, strict=True):
        assert first.request.spec.task_weight == second.request.spec.terms["t"].weight == size
        expected = own | {"steps": 9000, "eval_skip": 20}
        assert second.request.settings.items() > expected.items()
        assert list(second.names) == [1000, 1001]


@pytest.mark.parametrize("weight", [3, "k + 1", {"start": 3, "end": 1, "steps": 4}])
def test_size_multiplies_any_weight(weight):
    terms = {"t": {"kind": "dense", "value": 1, "weight": weight}}
    spec = RewardSpec.load({"params": {"k": 2}, "terms": terms})
    assert list(pay(scaled(spec, 2.0), [0, 1, 2])) == [2 * one for one in pay(spec, [0, 1, 2])]


def test_trials_are_scored_by_success_if_any_reports_it():
    run = {"steps": [0, 10], "success_rate": [None, None], "task_return": [2, 4]}
    assert trial_scores([[run, run | {"task_return": [4, 6]}], [run, {"error": ""}]]) == [4, None]
    assert trial_scores([[run], [run | {"success_rate": [None, 1]}]]) == [0, 0.5]


def test_the_best_trial_is_reported_and_nothing_is_trained_twice(tmp_path):
    tuning = {"trials": 3, "size": [1], "settings": {"learning_rate": [0.0, 0.01]}}
    settings = TINY | {"learning_rate": 0.0, "eval_deterministic": False, "eval_episodes": 50}
    (tmp_path / "lever.py").write_text(LEVER)
    asked = {"environments": ["lever.py:Lever"], "steps": 512, "settings": settings, "seeds": 1}
    suite, out = write_suite(tmp_path, tuning=tuning, **asked), tmp_path / "out"
    assert bench(suite, out=out, workers=1, plan_only=True).cells[0].missing == 1
    (cell,) = bench(suite, out=out, workers=1).cells
    assert cell.chosen == {"size": 1, "settings": {"learning_rate": 0.01}}
    asked = [json.loads(path.read_text())["request"] for path in out.glob("runs/*/run.json")]
    assert sorted((one["seed"], one["settings"]["learning_rate"]) for one in asked) == [
        (0, 0.01),
        (1000, 0),
        (1000, 0.01),
    ]
    times = {path: path.stat().st_mtime_ns for path in out.glob("results/*")}
    bench(suite, out=out, workers=1, plan_only=True)
    assert summarise(load_benchmark(out)).cells[0].results.chosen == cell.chosen
    bench(suite, out=out, workers=1)
    assert times == {path: path.stat().st_mtime_ns for path in out.glob("results/*")}


@pytest.mark.parametrize("success", [None, "action == 1"])
def test_a_threshold_out_of_reach_does_not_make_all_runs_tie(tmp_path, success):
    module = f"far_{success is None}"
    registered = f"gym.register('{module}-v0', Lever, reward_threshold=2)"
    (tmp_path / f"{module}.py").write_text(LEVER + registered)
    tuning = {"trials": 3, "size": [1], "settings": {"learning_rate": [0.0, 0.01]}}
    settings = TINY | {"learning_rate": 0.0, "eval_deterministic": False, "eval_episodes": 50}
    asked = {"environments": [{"id": f"{module}-v0", "success": success}], "imports": [module]}
    suite = write_suite(tmp_path, tuning=tuning, steps=512, settings=settings, seeds=1, **asked)
    (cell,) = bench(suite, out=tmp_path / "out", workers=1).cells
    assert cell.chosen["settings"] == {"learning_rate": 0.01}
    assert (cell.success_rate is None) == (success is None)
    assert summarise(load_benchmark(tmp_path / "out")).cells[0].scores[0, -1] > 0.8
    run = Run.load(next(tmp_path.glob("out/runs/*")))
    assert run.scores()[-1] == pytest.approx(run.final.task_return)
    assert measure_of(run.curve) == ("success rate" if success else "task return")
