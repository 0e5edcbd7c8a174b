import json
import shutil
import sys
from pathlib import Path
from typing import get_args

import pytest

from shapegym import SpecError
from shapegym.audit.report import Fault
from shapegym.cli import main
from shapegym.grading import grade, load_exercise
from shapegym.grading.hints import hint_for

SAMPLES = Path(__file__).parents[1] / "samples"
SAMPLE = SAMPLES / "exercise-v1.yaml"
GUIDE = {"kind": "potential", "value": "1 - moves_left / 15"}
FARMED = {"kind": "dense", "value": "1 / (1 + moves_left)"}
OFF = {"start": 0, "end": 0, "steps": 10}


def spec(gamma=0.9, **terms):
    return {"gamma": gamma, "terms": terms}


@pytest.fixture
def edited(tmp_path):
    """The sample with some of its text replaced."""
    shutil.copy(SAMPLES / "exercise-v1-start.yaml", tmp_path)

    def write(*changes):
        text = SAMPLE.read_text()
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "exercise.yaml").write_text(text)
        return tmp_path / "exercise.yaml"

    return write


def test_the_first_format_opens_whole():
    exercise = load_exercise(SAMPLE)
    assert (exercise.title, exercise.env_args) == ("Coffee", {"max_steps": 100})
    assert Path(exercise.start) == SAMPLES.absolute() / "exercise-v1-start.yaml"
    assert (exercise.audit.max_regret, exercise.audit.levels) == (0.01, 2)
    assert (exercise.training.steps, exercise.training.needed) == (3000, 2)


def test_a_repair_passes_and_training_stops_once_that_is_certain():
    result = grade(SAMPLE, spec(guide=GUIDE))
    assert result.passed and result.failure is None
    assert [trial["seed"] for trial in result.checks[2].details["trials"]] == [0, 1]


def test_the_start_fails_with_the_teachers_hint_and_is_not_trained():
    rules, audit, training = grade(SAMPLE).checks
    assert (rules.status, audit.status, training.status) == ("passed", "failed", "skipped")
    assert (audit.failure, audit.hint) == ("parking", "Pay for getting closer.")
    assert "closeness" in audit.reason and audit.details["witness"]["actions"]


@pytest.mark.parametrize(
    ("reward", "failure"),
    [
        (spec(), "sparse"),
        (spec() | {"task_weight": 5}, "sparse"),
        (spec(guide=GUIDE | {"weight": 0}), "sparse"),
        (spec(guide=GUIDE | {"weight": OFF}), "sparse"),
        (spec(nothing={"kind": "dense", "value": "0"}), "constant"),
        (spec(flat={"kind": "potential", "value": "1"}), "constant"),
        (spec(guide=GUIDE | {"weight": 1e-9}), "constant"),
        (spec(again={"kind": "dense", "value": "3 * task_reward"}), "constant"),
        (spec(aside={"kind": "potential", "value": "x / 12"}), "not_learned"),
        (spec(gamma=0.01, guide=GUIDE, farmed=FARMED), "gamma"),
        (spec(guide=GUIDE) | {"task_weight": 0}, "indifference"),
        (spec(guide=GUIDE, late=FARMED | {"weight": OFF | {"end": 1, "delay": 9999}}), "parking"),
        (spec(guide=GUIDE, new={"kind": "count", "weight": 1e-9}), "unproved"),
        (spec(guide={"kind": "dense", "value": "1 / moves_left"}), "not_finite"),
    ],
)
def test_what_does_not_pass(reward, failure):
    result = grade(SAMPLE, reward)
    assert (result.passed, result.failure) == (False, failure), str(result)
    assert next(check.hint for check in result.checks if check.failure)


def test_a_saved_state_is_no_head_start():
    run = SAMPLES / "compare-v1/potential/seed0"
    exercise = load_exercise(SAMPLE).model_copy(
        update={
            "environment": "shapegym/DoorKey-5x5-v0",
            "env_args": {},
            "start": run / "spec.yaml",
        }
    )
    assert grade(exercise, run).failure == "saved_state"


def test_one_good_seed_is_not_enough(edited):
    path = edited(("seeds: 3", "seeds: 12"), ("must_pass: 2", "must_pass: 8"), ("3k", "6k"))
    near = {"kind": "potential", "value": "max(0, 7 - moves_left) / 15"}
    training = grade(path, spec(near=near)).checks[2]
    assert (training.failure, training.hint) == ("unreliable", "Guide it from the first move.")


def test_an_exercise_may_allow_a_small_regret(edited):
    detour = spec(guide=GUIDE, aside={"kind": "event", "value": "x == 0", "weight": 5})
    strict = grade(SAMPLE, detour).checks[1]
    lenient = grade(edited(("max_regret: 0.01", "max_regret: 1")), detour).checks[1]
    assert strict.failure == "detour"
    assert lenient.status == "passed" and "is allowed" in lenient.reason


def test_a_third_party_task_is_graded_by_the_exercises_success(tmp_path):
    (tmp_path / "start.yaml").write_text("terms: {south: {kind: potential, value: obs // 4}}")
    exercise = {"title": "Ice", "environment": "FrozenLake-v1", "start": "start.yaml"}
    exercise |= {"success": "obs > 99", "training": {"steps": 1000, "seeds": 1, "episodes": 2}}
    (tmp_path / "ice.json").write_text(json.dumps(exercise))
    assert grade(tmp_path / "ice.json").failure == "not_learned"


def test_a_hint_for_a_whole_check_gives_way_where_it_would_not_fit():
    teachers = {"audit": "Cap it.", "parking": "Move on."}
    assert [hint_for("audit", key, teachers) for key in ("detour", "parking")] == [
        *teachers.values()
    ]
    assert "proof" in hint_for("audit", "unproved", teachers)


def test_every_fault_of_the_audit_has_a_hint():
    assert all(hint_for("audit", fault, {}) for fault in get_args(Fault))


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("version: 1", "version: 2\nnew_key: 1", 1, "reads version 1, not 2"),
        ("task:", "tasks:", 3, "Did you mean 'task'"),
        ("OfficeCoffee", "OfficeCofee", 4, "unknown environment"),
        ("max_steps", "max_step", 4, "no setting 'max_step'"),
        ("[json]", "[no_such_module]", 7, "cannot import"),
        ("exercise-v1-start", "missing", 8, "cannot read the file"),
        ("OfficeCoffee", "Empty-5x5", 8, "exercise-v1-start.yaml:3"),
        ("verdict: safe", "verdict: save", 9, "Did you mean 'safe'"),
        ("learner: tabular", "learner: ppo", 10, "no setting 'initial_q'"),
        ("initial_q", "initial", 10, "Did you mean 'initial_q'"),
        ("  steps: 3k\n", "", 10, "missing the key 'steps'"),
        ("success_rate: 0.9", "success_rate: 90", 13, "less than or equal to 1"),
        ("success_rate: 0.9", "success_rate: 0", 13, "greater than 0"),
        ("must_pass: 2", "must_pass: 4", 16, "more than the 3 seeds"),
        ("parking:", "parkin:", 19, "Did you mean 'parking'"),
    ],
)
def test_a_faulty_exercise_is_refused_by_file_and_line(edited, old, new, line, words):
    path = edited((old, new))
    with pytest.raises(SpecError) as refusal:
        load_exercise(path)
    assert str(refusal.value).startswith(f"{path}:{line}: ") and words in str(refusal.value)


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["shapegym", "grade", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_the_command_passes_and_fails(command, tmp_path):
    (mine := tmp_path / "mine.json").write_text(json.dumps(spec(guide=GUIDE)))
    code, out, err = command(SAMPLE, mine, "--json")
    assert (code, json.loads(out)["passed"]) == (0, True) and "Seed 1" in err
    code, out, _ = command(SAMPLE)
    assert code == 1 and "FAILED   audit" in out and "Hint: Pay for getting closer." in out


@pytest.mark.parametrize("text", ["", "terms: {a: {kind: dense, value: no_such_signal}}", None])
def test_the_command_refuses_a_spec_that_is_empty_unfit_or_missing(command, tmp_path, text):
    if text is not None:
        (tmp_path / "mine.yaml").write_text(text)
    code, out, err = command(SAMPLE, tmp_path / "mine.yaml")
    assert (code, out) == (2, "") and "mine.yaml" in err


def test_the_command_notices_swapped_arguments(command):
    code, _, err = command(SAMPLES / "exercise-v1-start.yaml", SAMPLE)
    assert code == 2 and "an exercise is a mapping" in err


def test_an_exercise_reads_no_as_false(tmp_path):
    (tmp_path / "start.yaml").write_text("terms: {}")
    lines = ["title: no", "environment: FrozenLake-v1", "env_args: {is_slippery: no}"]
    lines += ["start: start.yaml", "training: {learner: tabular, steps: 1k}"]
    (tmp_path / "lake.yaml").write_text("\n".join(lines))
    exercise = load_exercise(tmp_path / "lake.yaml")
    assert (exercise.title, exercise.env_args) == ("no", {"is_slippery": False})
