"""Reports over several folders: baselines, filters, groups, agreement and LaTeX."""

import json
import shutil
import subprocess

import pytest

from shapegym import InputError
from shapegym.benchmark import merge, report, summarise

GRID, ROBOT = "shapegym/Empty-5x5-v0", "shapegym/Reach-v0"


def folder_of(path, *cells, seeds=range(5), **request):
    """Cells are (environment, algorithm, reward, score); each seed adds a thousandth."""
    (path / "results").mkdir(parents=True)
    listed = []
    for number, (env_id, algo, reward, score) in enumerate(cells):
        for seed in seeds:
            run = dict.fromkeys(
                ("success_rate", "task_return", "shaped_return"), [score + seed / 1e3] * 2
            )
            run |= {"format_version": 1, "steps": [0, 10], "seconds": 1, "versions": {}}
            run["terms"] = {"task": run["task_return"]}
            (path / f"results/{number}-{seed}.json").write_text(json.dumps(run))
        asked = {"env_id": env_id, "algo": algo, "spec": {"gamma": 0.99, "terms": reward}}
        listed.append({"env": env_id[9:], "reward": reward, "algo": algo, "identity": number})
        listed[-1]["request"] = asked | {"settings": {"steps": 10}, "env_kwargs": {}} | request
        listed[-1]["runs"] = {seed: f"{number}-{seed}" for seed in seeds}
    record = {"format_version": 1, "threshold": 0.8, "command": "", "description": None}
    (path / "bench.json").write_text(json.dumps(record | {"cells": listed}))
    return path


@pytest.fixture
def two_learners(tmp_path):
    scores = {(GRID, "ppo"): (0.1, 0.5, 0.9), (GRID, "dqn"): (0.1, 0.9, 0.5)}
    scores |= {(ROBOT, "ppo"): (0.1, 0.6, 0.7), (ROBOT, "dqn"): (0.1, 0.6, 0.7)}
    cells = [
        (*where, reward, score)
        for where, own in scores.items()
        for reward, score in zip(("sparse", "a", "b"), own, strict=True)
    ]
    return folder_of(tmp_path / "both", *cells)


def ranking(summary):
    return [row.method for row in summary.ranking]


def test_a_ranking_that_changes_with_the_learner_is_named(two_learners):
    (found,) = summarise(merge([two_learners])).agreements
    assert found.rankings == (["b", "a", "sparse"], ["a", "b", "sparse"])
    assert found.kendall_tau == pytest.approx(1 / 3)
    assert [(one.better, one.worse, one.env) for one in found.reversals] == [("b", "a", GRID[9:])]
    (same,) = summarise(merge([two_learners], environments=["reach*"])).agreements
    assert same.kendall_tau == 1 and "is the same" in str(same) and not same.reversals


def test_groups_filters_and_baselines(two_learners):
    summary = summarise(merge([two_learners], rewards=["!sparse"]), "A", "algorithm")
    assert {name: ranking(group) for name, group in summary.groups.items()} == {
        "ppo": ["b", "a"],
        "dqn": ["a", "b"],
    }
    assert summary.groups["ppo"].ranking[0].beats_baseline.value == 1
    assert summary.groups["dqn"].ranking[1].beats_baseline.value == 0.5
    by_family = summarise(merge([two_learners], algorithms=["dqn"]), group="family").groups
    assert [ranking(by_family[name])[0] for name in ("grid", "robot")] == ["a", "b"]
    with pytest.raises(InputError, match=r"no reward is called 'spars'\. Did you mean"):
        summarise(merge([two_learners]), "spars")
    with pytest.raises(InputError, match="no algorithm matches 'sac'"):
        merge([two_learners], algorithms=["sac"])


@pytest.mark.parametrize(("others", "beats"), [({}, 0), ({"sparse": 0.1}, 1)])
def test_the_own_reward_is_the_baseline_where_no_sparse_one_was_run(tmp_path, others, beats):
    cells = [(GRID, "ppo", *one) for one in ({"a": 0.5, "task": 0.9} | others).items()]
    summary = summarise(merge([folder_of(tmp_path, *cells)]))
    assert {row.method: row for row in summary.ranking}["a"].beats_baseline.value == beats


def test_tasks_with_one_learner_each_share_a_ranking(tmp_path):
    grids = folder_of(tmp_path / "g", (GRID, "dqn", "sparse", 0.1), (GRID, "dqn", "a", 0.5))
    robots = folder_of(tmp_path / "r", (ROBOT, "sac", "sparse", 0.1), (ROBOT, "sac", "a", 0.5))
    assert ranking(summarise(merge([grids, robots]))) == ["a", "sparse"]


def test_seeds_are_pooled_and_none_counts_twice(tmp_path):
    cell = GRID, "ppo", "a", 0.5
    folders = [folder_of(tmp_path / str(n), cell, seeds=range(n, n + 3)) for n in (0, 2)]
    assert merge(folders).cells[0].seeds == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("reward", "request_", "message"),
    [
        ("b", {"settings": {"steps": 20}}, "steps is 10 in the first and 20 in the second"),
        ("b", {"env_kwargs": {"max_steps": 5}}, "env_kwargs.max_steps is not set in the first"),
        ("b", {"spec": {"gamma": 0.9}}, "gamma is 0.99"),
        ("a", {"spec": {"gamma": 0.99, "terms": "other"}}, "under the name 'a'"),
    ],
)
def test_unequal_experiments_are_refused(tmp_path, reward, request_, message):
    first = folder_of(tmp_path / "1", (GRID, "ppo", "a", 0.5))
    second = folder_of(tmp_path / "2", (GRID, "ppo", reward, 0.5), **request_)
    with pytest.raises(InputError, match=message):
        merge([first, second])


def test_latex_tables_hold_the_figures_and_names_stay_text(tmp_path):
    name = r"[50%] \input{x}_$&#^~<"
    folder = folder_of(tmp_path / "f", (GRID, "ppo", "sparse", 0.1), (GRID, "ppo", name, 0.7))
    report(folder, out := tmp_path / "out")
    table = (out / "ranking.tex").read_text()
    assert r"{[}50\%] \textbackslash{}input\{x\}\_\$\&\#" in table
    assert r" & 1 & 0.70 [0.70, 0.70] & 0.70 [0.70, 0.70] & 1.00 [1.00, 1.00] \\" in table
    assert r"& 0.10{\tiny$\pm$0.00} & \textbf{0.70}" in (out / "tasks.tex").read_text()
    if shutil.which("pdflatex"):
        paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        paper += r"\input{ranking}\input{tasks}\end{document}"
        subprocess.run(["pdflatex", "-halt-on-error", paper], cwd=out, check=True)
