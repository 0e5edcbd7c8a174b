import csv
import io
import json
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from typer.testing import CliRunner

from shapegym.cli import app
from shapegym.errors import InputError
from shapegym.grading import grade, grade_class, grade_submission
from shapegym.grading.submissions import submissions_in

SAMPLES = Path(__file__).parents[1] / "samples"
COURSE = Path(__file__).parents[2] / "examples/course"
GOOD = "gamma: 0.9\nterms:\n  guide: {kind: potential, value: 1 - moves_left / 15}\n"
FARMED = "gamma: 0.9\nterms:\n  near: {kind: dense, value: 1 / (1 + moves_left)}\n"
USELESS = "gamma: 0.9\nterms:\n  aside: {kind: potential, value: x / 12}\n"
HOSTILE_NAME = "=cmd|' <img src=x onerror=alert(1)>"
GREEDY_KINDS = """
import os, time
from typing import Literal
import numpy as np
from shapegym.reward_specs import Term, register_term

@register_term
class Greedy(Term):
    keeps_optimal_policy = True
    state = "none"
    kind: Literal["greedy"] = "greedy"
    wants: str

    def bind(self, binder):
        {"time": lambda: time.sleep(999), "memory": lambda: np.ones(2**27),
         "death": lambda: os._exit(9)}[self.wants]()
"""


@pytest.fixture
def exercise(tmp_path):
    shutil.copy(SAMPLES / "exercise-v1-start.yaml", tmp_path)
    text = (SAMPLES / "exercise-v1.yaml").read_text()
    (path := tmp_path / "exercise.yaml").write_text(
        text + "\nweights: {rules: 1, audit: 2.5, training: 4}\n"
    )
    return path


def folder_of(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def rows_of(folder):
    with (folder / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["submission"]: row for row in csv.DictReader(file)}


def found_in(source):
    with submissions_in(source) as readers:
        return {name: (one := read()).problem or one.spec for name, read in readers.items()}


@pytest.mark.parametrize("as_zip", [False, True])
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["ann.yaml", "bo.json", ".DS_Store"], {"ann": "ann.yaml", "bo": "bo.json"}),
        (["ann.yaml", "ann.yml"], {"ann.yaml": "ann.yaml", "ann.yml": "ann.yml"}),
        (["hw/ann.yaml", "hw/bo.yaml", "__MACOSX/._a"], {"ann": "ann.yaml", "bo": "bo.yaml"}),
        (["ann/a.yaml", "ann/notes.txt"], {"ann": "a.yaml"}),
        (
            ["ann/x/my_spec.yaml", "ann/x/old.yaml", "bo.txt"],
            {"ann": "x/my_spec.yaml", "bo": "bo.txt"},
        ),
        (
            ["Zoë Li_17_assignsubmission_file_/r.yaml.txt"],
            {"Zoë Li_17_assignsubmission_file_": "r.yaml.txt"},
        ),
        (
            [
                "export/submission_metadata.yml",
                "export/submission_1/a.yml",
                "export/submission_2/a.yml",
            ],
            {"submission_1": "a.yml", "submission_2": "a.yml"},
        ),
        (
            ["liann_12_345_my_spec.yaml", "liann_12_346_notes.pdf", "kimbo_LATE_13_347_r-1.yaml"],
            {"liann_12": "my_spec.yaml", "kimbo_LATE_13": "r-1.yaml"},
        ),
        (
            ["HW_ann_attempt_2026-01-02-03.txt", "HW_ann_attempt_2026-01-02-03_r.yaml"],
            {"HW_ann_attempt_2026-01-02-03": "r.yaml"},
        ),
    ],
)
def test_the_layouts_of_course_sites(files, expected, as_zip, tmp_path):
    files = dict.fromkeys(files, GOOD)
    source = folder_of(tmp_path, {"class.zip": zipped(files)} if as_zip else files)
    assert found_in(source / "class.zip" if as_zip else source) == expected


def test_what_cannot_be_read_fails_alone_and_nothing_unpacks_outside(exercise, tmp_path):
    files = {"good/a.yaml": GOOD, "nested.zip": zipped({"x/a.yaml": GOOD})}
    files |= {"up/../../../escaped.yaml": GOOD, f"{tmp_path}/absolute.yaml": GOOD}
    files |= {"back\\..\\..\\escaped.yaml": GOOD, "bomb.yaml": "#" * 21 * 2**20}
    files |= {"essay.pdf": "%PDF", "two/a.yaml": GOOD, "two/b.yaml": GOOD, "none/": ""}
    files |= {"clash/a.yaml": GOOD, "clash/a.yaml/b": "", "torn.zip": "PK"}
    folder_of(tmp_path, {"class.zip": zipped(files)})
    grade_class(exercise, tmp_path / "class.zip", out=tmp_path / "out", workers=1)
    rows = rows_of(tmp_path / "out")
    assert {name for name, row in rows.items() if row["passed"] == "true"} == {"good", "nested"}
    reasons = {"up": "outside", "back": "outside", "bomb": "20 MB", "essay": "only essay.pdf"}
    reasons |= {"two": "several specs", "none": "no files", "torn": "as a zip", "clash": "a.yaml"}
    assert all(words in rows[name]["reason"] for name, words in reasons.items())
    assert len(rows) == 11
    assert not [*tmp_path.parent.rglob("escaped.yaml"), *tmp_path.rglob("absolute.yaml")]


def test_points_pages_and_gradescope_files(exercise, tmp_path):
    files = {"ann.yaml": GOOD, "Ann.yaml": FARMED, "cy.yaml": USELESS, "di.yaml": "terms: ["}
    files[f"{HOSTILE_NAME}.yaml"] = f"# </pre><script>alert(1)</script>\n{GOOD}".encode("utf-16")
    source, out = folder_of(tmp_path / "class", files), tmp_path / "out"
    grade_class(exercise, source, out=out, workers=1, seeds=[987_654])
    rows = rows_of(out)
    scores = {name: (row["passed"], row["score"], row["failure"]) for name, row in rows.items()}
    assert scores == {
        "ann": ("true", "7.5", ""),
        f"'{HOSTILE_NAME}": ("true", "7.5", ""),
        "cy": ("false", "3.5", "not_learned"),
        "Ann": ("false", "1", "parking"),
        "di": ("false", "0", "unreadable"),
    }
    assert rows["di"]["reason"].startswith("di.yaml:1")
    assert len({row["feedback"].lower() for row in rows.values()}) == 5
    pages = {
        k: BeautifulSoup((out / v["feedback"]).read_bytes(), "html.parser") for k, v in rows.items()
    }
    kinds = {k: [image["src"][11:14] for image in page("img")] for k, page in pages.items()}
    assert (kinds["Ann"], kinds["ann"], kinds["di"]) == (["gif", "png", "png"], ["png"], [])
    hostile = pages[f"'{HOSTILE_NAME}"]
    assert HOSTILE_NAME in hostile.text and "<script>" in hostile.pre.text and not hostile("script")
    results = json.loads((out / "gradescope/cy/results.json").read_text())
    tests = [(one["score"], one["max_score"], one["status"]) for one in results["tests"]]
    assert (results["score"], tests) == (
        3.5,
        [(1, 1, "passed"), (2.5, 2.5, "passed"), (0, 4, "failed")],
    )
    assert not any(b"98765" in file.read_bytes() for file in out.rglob("*.json"))


@pytest.mark.parametrize(
    ("files", "code", "score"),
    [({"work/my_spec.yaml": GOOD}, 0, 7.5), ({"a.yaml": FARMED}, 1, 1), ({"essay.pdf": ""}, 1, 0)],
)
def test_an_autograder_always_gets_its_results(exercise, tmp_path, files, code, score):
    source, results = folder_of(tmp_path / "submission", files), tmp_path / "results.json"
    asked = ["grade", exercise, source, "--gradescope", results, "--seeds", 987_654]
    assert CliRunner().invoke(app, [str(one) for one in asked]).exit_code == code
    assert json.loads(results.read_text())["score"] == score
    assert "98765" not in results.read_text()


def test_private_seeds_are_the_ones_trained_on(exercise, tmp_path):
    (mine := tmp_path / "mine.yaml").write_text(GOOD)
    for seeds, expected in (([40], [40, 41]), ([7, 3, 9], [7, 3])):
        trials = grade(exercise, mine, seeds=seeds).checks[2].details["trials"]
        assert [one["seed"] for one in trials] == expected
    with pytest.raises(InputError, match="trains on 3 seeds"):
        grade(exercise, mine, seeds=[1, 2])


def test_a_submission_reads_only_its_own_files_and_the_exercise_s(exercise, tmp_path):
    (tmp_path / "answer.yaml").write_text(GOOD)
    files = {"peek.yaml": f"extends: {tmp_path}/answer.yaml", "copy.yaml": "extends: ../own/b.yaml"}
    files |= {"own/my_spec.yaml": "extends: b.yaml", "own/b.yaml": GOOD}
    files["judge.yaml"] = "terms: {j: {kind: oni, goal: Coffee., model: some/huge-model}}"
    (source := folder_of(tmp_path / "class", files)).joinpath("link.yaml").symlink_to(
        tmp_path / "answer.yaml"
    )
    found = grade_class(exercise, source, out=tmp_path / "out", workers=1).grades
    assert [name for name, one in found.items() if one.passed] == ["own"]
    assert all("not part of the submission" in found[name].reason for name in ("peek", "copy"))
    assert "is a link" in found["link"].reason and "huge-model" in found["judge"].reason
    learned = grade_submission(COURSE / "09_learned.yaml", _with_gamma(tmp_path))
    assert learned.failure == "gamma"  # so its model was found


def _with_gamma(folder):
    text = (COURSE / "answers/09_learned.yaml").read_text() + "gamma: 0.5\n"
    return folder_of(folder / "one", {"my_spec.yaml": text})


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory limit")
def test_limits_stop_one_submission_and_a_higher_one_grades_it_again(exercise, tmp_path):
    (tmp_path / "greedy_kinds.py").write_text(GREEDY_KINDS)
    text = exercise.read_text().replace("[json]", "[greedy_kinds]")
    exercise.write_text(text + "limits: {seconds: 8, megabytes: 600}\n")
    wants = ("time", "memory", "death")
    files = {f"{one}.yaml": f"terms: {{t: {{kind: greedy, wants: {one}}}}}" for one in wants}
    source = folder_of(tmp_path / "class", files | {"zoe.yaml": "gamma: 0.5"})
    command = [
        sys.executable,
        "-m",
        "shapegym",
        "grade",
        exercise,
        source,
        "--out",
        tmp_path / "out",
    ]
    subprocess.run(command, check=True, capture_output=True)
    failures = {name: row["failure"] for name, row in rows_of(tmp_path / "out").items()}
    assert failures == {
        "time": "too_slow",
        "memory": "too_large",
        "death": "crashed",
        "zoe": "gamma",
    }
    (source / "time.yaml").unlink()
    exercise.write_text(text + "limits: {megabytes: 1500}\n")
    again = subprocess.run(command, check=True, capture_output=True, text=True)
    assert [line.split(":")[0] for line in again.stderr.splitlines()] == ["'memory'"]
    assert rows_of(tmp_path / "out")["memory"]["failure"] != "too_large"


@pytest.mark.slow
def test_a_killed_grading_resumes_to_the_same_grades(exercise, tmp_path):
    files = {f"s{n}.yaml": f"# {n}\n{text}" for n, text in enumerate([GOOD, FARMED, USELESS] * 2)}
    files["s5.yaml"] = FARMED.replace("1 + moves_left", "moves_left")  # its reason names the file
    source, out = folder_of(tmp_path / "class", files), tmp_path / "cut"
    command = [sys.executable, "-m", "shapegym", "grade", exercise, source, "--out", out]
    with subprocess.Popen([*command, "--workers", "1"], stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        process.kill()
    time.sleep(0.2)
    said = []
    grade_class(exercise, source, out=out, workers=1, say=said.append)
    grade_class(exercise, source, out=tmp_path / "whole", workers=1)
    assert 0 < len(said) < 6 and rows_of(out) == rows_of(tmp_path / "whole")
    (source / "s1.yaml").write_text(GOOD)
    said.clear()
    grade_class(exercise, source, out=out, workers=1, say=said.append)
    assert said == ["'s1': 7.5 of 7.5"]
    with (out / "grades.csv").open("a") as file:
        file.write("the teacher's own row\n")
    with pytest.raises(InputError, match="has been edited"):
        grade_class(exercise, source, out=out)


def test_folders_that_are_refused(exercise, tmp_path):
    (tmp_path / "empty").mkdir()
    source = folder_of(tmp_path / "class", {"a.pdf": "", "b.zip": ""})
    grade_class(exercise, source, out=tmp_path / "out")
    for given, out, keys, words in [
        (tmp_path / "empty", "new", {}, "no submissions"),
        (source / "b.zip", "new", {}, "as a zip"),
        (source, "class/out", {}, "among the submissions"),
        (source, "out", {"seeds": [5]}, "other results"),
    ]:
        with pytest.raises(InputError, match=words):
            grade_class(exercise, given, out=tmp_path / out, **keys)
    assert not (tmp_path / "new").exists()


def test_a_stored_class_of_the_first_format_needs_no_grading(tmp_path):
    folder, said = shutil.copytree(SAMPLES / "grading-v1", tmp_path / "kept"), []
    asked = {"out": folder / "grades", "say": said.append}
    found = grade_class(SAMPLES / "exercise-v1.yaml", folder / "class", **asked).grades
    assert ({name: one.score for name, one in found.items()}, said) == ({"ann": 0, "bo": 0}, [])
    assert (found["ann"].failure, found["bo"].failure) == ("gamma", "unreadable")
