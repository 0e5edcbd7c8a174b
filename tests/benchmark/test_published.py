"""The results that ship with a suite, and suites that run against them."""

import json
from pathlib import Path

import pytest

from shapegym import InputError
from shapegym.benchmark import bench, figures, load_benchmark, merge, report, summarise
from shapegym.benchmark.listings import published_listing
from shapegym.benchmark.merging import is_same_reward, place_of, require_comparable
from shapegym.benchmark.plan import plan
from shapegym.benchmark.suite import load_suite, published_names
from shapegym.reward_specs import term_kinds

OURS = "rewards: {ours: {terms: {key: {kind: potential, value: has_key}}}}\n"
DOORKEY = "environments: [DoorKey-8x8-v0]\n"
RECIPE = Path(__file__).parents[2] / "examples/recipes/term_kind.py"


def planned(folder, text):
    (folder / "paper.yaml").write_text(text)
    return bench(folder / "paper.yaml", out=folder / "out", plan_only=True)


def test_the_suites_with_published_results():
    assert published_names() == ["core", "hard"]


@pytest.mark.parametrize("name", published_names())
def test_published_results_are_of_the_present_tasks_presets_and_settings(name):
    """If this fails, run the suite again and publish it: see benchmarks/publish.py."""
    cells = plan(*load_suite(name)[:2])
    now = [json.loads(json.dumps(cell.to_dict())) | {"from": "the suite"} for cell in cells]
    published = published_listing(name).cells
    assert list(map(place_of, now)) == list(map(place_of, published))
    require_comparable(published, now)
    assert all(map(is_same_reward, now, published))
    assert all(len(cell.seeds) == 5 and not cell.errors for cell in load_benchmark(name).cells)


def test_no_reward_saturates_a_hard_task():
    assert max(cell.success_rate[:, -1].mean() for cell in load_benchmark("hard").cells) < 0.9


def test_a_reward_has_one_colour_and_each_learner_its_own_panel():
    summary = summarise(load_benchmark("core"))
    quest = {"Quest": [cell for cell in summary.cells if cell.results.env == "Quest-v0"]}
    panels = figures.curves_figure(quest, figures.styles(summary)).axes
    assert [axes.get_title() for axes in panels] == ["Quest\nppo", "Quest\noff-policy"]
    colours = [{line.get_label(): line.get_color() for line in axes.lines} for axes in panels]
    assert colours[0] == colours[1] and len(set(colours[0].values())) == 6


def test_only_the_new_reward_is_planned(tmp_path):
    found = planned(tmp_path, f"against: core\n{DOORKEY}{OURS[:-2]}, sparse: sparse}}\n")
    assert [(cell.reward, cell.learner, cell.missing) for cell in found.cells] == [
        ("ours", "ppo", 5),
        ("ours", "off-policy", 5),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{DOORKEY}settings: {{learning_rate: 0.1}}", "learning_rate is 0.002 in the first"),
        (f"{DOORKEY}steps: 1000", "steps is 150000 in the first and 1000 in the second"),
        (f"{DOORKEY}algorithms: {{ppo: {{steps: 1000}}}}", "steps is 150000 in the first"),
        ("environments: [{id: DoorKey-8x8-v0, steps: 1000}]", "steps is 150000 in the first"),
        (f"{DOORKEY}tuning: 9", "tuning.trials is 5 in the first and 9 in the second"),
        ("environments: [{id: DoorKey-8x8-v0, env_args: {max_steps: 9}}]", "max_steps is not set"),
        ("environments: [shapegym/DoorKey-5x5-v0]", "core has no task"),
        (f"{DOORKEY}algorithms: [a2c]", "core has no algorithm 'a2c'"),
    ],
)
def test_other_tasks_and_settings_are_refused_before_training(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        planned(tmp_path, f"against: core\n{OURS}{text}")
    assert not (tmp_path / "out").exists()


def test_a_published_name_keeps_its_meaning(tmp_path):
    with pytest.raises(InputError, match="core has another reward called 'dense'"):
        planned(tmp_path, f"against: core\n{DOORKEY}{OURS.replace('ours', 'dense')}")


@pytest.mark.slow
def test_a_term_kind_of_one_s_own_ends_in_a_table_beside_the_published_ones(tmp_path, monkeypatch):
    monkeypatch.setattr("shapegym.reward_specs.terms.base._KINDS", dict(term_kinds()))
    suite = {"against": "core", "imports": [str(RECIPE)], "environments": ["Quest-v0"]}
    suite |= {"algorithms": ["ppo"], "clips": False, "audits": False}
    suite["rewards"] = {"ours": {"terms": {"best": {"kind": "record", "value": "-chores_left"}}}}
    (tmp_path / "paper.yaml").write_text(json.dumps(suite))
    bench(tmp_path / "paper.yaml", out=tmp_path / "out")
    ranked = {row.method for row in summarise(merge([tmp_path / "out"])).ranking}
    assert ranked == {"ours", "sparse", "dense", "potential", "intrinsic", "gated", "llm"}
    report(tmp_path / "out")
    table = (tmp_path / "out/report/ranking.tex").read_text()
    assert all(name in table for name in ranked)


def test_a_suite_imports_a_file_from_outside_its_folder(tmp_path):
    (tmp_path / "my_terms.py").write_text("")
    (suites := tmp_path / "suites").mkdir()
    for name in ("../my_terms.py", tmp_path / "my_terms.py"):
        (suites / "a.yaml").write_text(f"imports: ['{name}']\nagainst: core\n{OURS}")
        assert load_suite(suites / "a.yaml")[0].imports == ["my_terms"]
    (suites / "a.yaml").write_text(f"imports: [../absent.py]\nagainst: core\n{OURS}")
    with pytest.raises(InputError, match=r"absent\.py: there is no such file"):
        load_suite(suites / "a.yaml")
