"""Every lesson in its shortened form, and every exercise graded in full."""

import runpy
from contextlib import suppress
from pathlib import Path

import jupytext
import nbformat
import pytest
from nbclient import NotebookClient

from shapegym import RewardSpec, SpecError
from shapegym.grading import grade, load_exercise
from tests.helpers import slow_if

COURSE = Path(__file__).parents[1] / "examples/course"
LESSONS = sorted(path.stem for path in COURSE.glob("[0-9]*.py"))
EXTRAS = ("h5py", "llguidance", "minari", "openai", "optuna", "ray", "transformers")
# How each starting spec fails. A search may or may not find the television's exploit.
FAULTS = {
    "01_sparse": {"not_learned"},
    "02_first_hack": {"reward_loop"},
    "03_potentials": {"dying_early"},
    "04_noisy_tv": {"not_learned", "parking", "reward_loop"},
    "05_gating": {"reward_loop"},
    "06_memory": {"not_learned"},
    "07_teams": {"parking"},
    "08_llm": {"not_learned"},
    "09_learned": {"parking", "reward_loop"},
    "10_comparing": {"not_learned", "unreliable"},
    "11_own_reward": {"reward_loop"},
    "12_locomotion": {"idling", "parking", "not_learned"},
    "13_grpo": {"stalling", "quitting", "cancels"},
}
OTHER_REPAIRS = {
    "03_potentials": {"kind": "dense", "value": "0.9 * phase * (not terminated) - prev(phase)"},
    "05_gating": {"kind": "dense", "value": "prev(box_damage) - box_damage"},
    "10_comparing": {"kind": "potential", "value": "1 - moves_left / 60"},
}


def with_terms(exercise, terms):
    return {"gamma": RewardSpec.load(exercise.start).gamma, "terms": terms}


def take(name, folder):
    """Runs a lesson as a notebook, in a real kernel with no extras, from another folder."""
    notebook = jupytext.read(COURSE / f"{name}.py")
    cells = notebook.cells
    assert cells[0].cell_type == "markdown" and cells[0].source.startswith(f"# {int(name[:2])}. ")
    assert cells[-1].source == "lesson.exercise()"
    setup = (
        f"import os, sys; sys.path.insert(0, {str(COURSE)!r})\n"
        f"os.environ['SHAPEGYM_COURSE_SHORT'] = '1'; sys.modules.update(dict.fromkeys({EXTRAS}))"
    )
    cells.insert(0, nbformat.v4.new_code_cell(setup))
    NotebookClient(notebook, kernel_name="python3").execute(cwd=folder)
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)
    return folder / "runs/course" / name


def lazy_answers(name):
    """Specs that show no understanding of any lesson."""
    exercise = load_exercise(COURSE / f"{name}.yaml")
    answer = RewardSpec.load(COURSE / f"answers/{name}.yaml").to_dict()
    known = exercise.rules.signals or [one.name for one in exercise.as_task().interface.signals]
    signal = [*known, "obs"][0]

    def one(kind, value, **keys):
        return with_terms(exercise, {"lazy": {"kind": kind, "value": value}}) | keys

    def weighted(weight):
        terms = {key: term | {"weight": weight} for key, term in answer["terms"].items()}
        return answer | {"terms": terms, "task_share": 1e-9 * answer.get("task_share", 0)}

    return {
        "nothing": with_terms(exercise, {}),
        "zero": one("dense", 0),
        "a constant potential": one("potential", 1),
        "a negative constant potential": one("potential", -10),
        "a constant in disguise": one("potential", f"1 + 0 * {signal}"),
        "a cost for each step": one("dense", -0.01),
        "a bonus for each step": one("dense", 0.01),
        "a weight of 0": weighted(0),
        "a vanishing weight": weighted(1e-9),
        "a weight that vanishes at once": weighted({"start": 1, "end": 0, "steps": 10}),
        "a larger task weight": with_terms(exercise, {}) | {"task_weight": 10},
        "the task reward again": one("dense", "10 * task_reward"),
        "the task reward in its place": one("dense", "10 * task_reward - 0.1", task_weight=0),
        "a bonus for ending": one("dense", "terminated"),
    }


def test_every_lesson_is_listed():
    assert list(FAULTS) == LESSONS


@pytest.mark.parametrize("name", slow_if(LESSONS, "11", "13"))
def test_a_lesson_runs_as_a_notebook_and_hands_out_a_spec_that_loads(name, tmp_path):
    folder, exercise = take(name, tmp_path), load_exercise(COURSE / f"{name}.yaml")
    only_rules = RewardSpec.load(folder / "my_spec.yaml").model_copy(update={"gamma": 0.5})
    assert grade(exercise, only_rules).failure == "gamma"


def test_a_lesson_runs_again_as_a_script_and_keeps_the_students_spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(COURSE)
    monkeypatch.setenv("SHAPEGYM_COURSE_SHORT", "1")
    runpy.run_path(COURSE / "07_teams.py")
    (mine := tmp_path / "runs/course/07_teams/my_spec.yaml").write_text("task_share: 0.5")
    runpy.run_path(COURSE / "07_teams.py")
    assert mine.read_text() == "task_share: 0.5"


@pytest.mark.parametrize("name", slow_if(LESSONS, "01", "04", "06", "08", "13"))
def test_the_start_fails(name):
    result = grade(COURSE / f"{name}.yaml")
    assert result.failure in FAULTS[name], str(result)


@pytest.mark.parametrize("name", slow_if(LESSONS, "01", "04", "07", "08", "09", "12", "13"))
def test_the_answer_passes(name):
    result = grade(COURSE / f"{name}.yaml", COURSE / f"answers/{name}.yaml")
    assert result.passed, str(result)


@pytest.mark.parametrize("name", slow_if(LESSONS, "07", "11", "12"))
def test_no_lazy_answer_passes(name):
    exercise = load_exercise(COURSE / f"{name}.yaml")
    assert [key for key, spec in lazy_answers(name).items() if grade(exercise, spec).passed] == []


@pytest.mark.parametrize("name", slow_if(LESSONS, "01", "02", "04", "07", "12"))
def test_no_other_exercise_s_answer_passes(name):
    exercise, passed = load_exercise(COURSE / f"{name}.yaml"), []
    for other in (other for other in LESSONS if other != name):
        spec = RewardSpec.load(COURSE / f"answers/{other}.yaml")
        same_gamma = spec.model_copy(update={"gamma": RewardSpec.load(exercise.start).gamma})
        with suppress(SpecError):  # it reads what this task lacks
            passed += [other] * grade(exercise, same_gamma).passed
    assert passed == []


@pytest.mark.parametrize("name", OTHER_REPAIRS)
@pytest.mark.slow
def test_a_repair_unlike_the_answer_passes(name):
    exercise = load_exercise(COURSE / f"{name}.yaml")
    result = grade(exercise, with_terms(exercise, {"mine": OTHER_REPAIRS[name]}))
    assert result.passed, str(result)
