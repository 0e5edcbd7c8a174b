"""Every code block of the manual runs, in order, in a folder of its page's own."""

import io
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from shapegym import RewardSpec
from shapegym.agents import runs
from shapegym.benchmark import merging, runner
from shapegym.cli import main
from shapegym.reward_specs import term_kinds
from tests.helpers import SMALL_MODEL, slow_if
from tests.memory import unload_models
from tests.tiny_models import chat_model

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# The API's blocks are signatures, and doctests that run with their modules.
WITH_EXAMPLES = [
    page.relative_to(ROOT).as_posix()
    for page in PAGES
    if page.parent.name != "api" and "```" in page.read_text(encoding="utf-8")
]
LONGEST = ("docs/llm.md", "docs/own-reward.md", "docs/vision.md", "docs/grading.md")
# CI runs these for real: the make targets from .ci/run, the install in .ci/check_package.py.
RUN_BY_CI = ("make test", "make test-all", "make docs", "make package", "pip install .")
FINE_TUNING = ROOT / "docs/lm-training.md"
# Added after a command's own options, which they override.
SHORTER = {
    "compare": "--seeds 1 --workers 1",
    "ablate": "--seeds 2 --workers 1",
    "explain": "--seconds 1",
    "audit examples/drone.py:Drone": "--seconds 12",
    "audit examples/drone.py:Drone --fix": "--seconds 20",
    "bench": "--workers 1",
    "design": f"--model {SMALL_MODEL} --samples 1 --rounds 1 --revisions 0 --confirm 2 --workers 1",
    "agent": f"--model {SMALL_MODEL} --episodes 1 --rounds 1",
    "agent shapegym/Repair-v0": "--env-arg max_steps=2",
    "tune": "--trials 2",
    "learn preferences": "--labels 2 --rounds 1 --teacher simulated --steps 512",
    "learn preferences Pendulum-v1": "--labels 12 --teacher ranking",
    "learn vision": "--frames 20",
}
# These commands exit with 1 on a finding. Each use of one is listed by how it begins, with its exit
# code and its verdict. Every other command must exit with 0.
GIVE_VERDICTS = ("audit", "design", "replay", "grade")
VERDICTS = {
    "audit shapegym/DoorKey-8x8-v0 --reward naive": (1, "EXPLOITABLE"),
    "audit shapegym/DoorKey-6x6-v0 --reward key.yaml": (1, "EXPLOITABLE"),
    "audit shapegym/Search-v0 --reward potential": (1, "Wrote kept.yaml"),
    "audit FrozenLake-v1": (1, "EXPLOITABLE"),
    "audit examples/drone.py:Drone --candidate": (1, "'reward_near'"),
    "audit examples/drone.py:Drone --fix": (1, "Wrote repaired.yaml"),
    "grade examples/course/05_gating.yaml examples/course/answers --out": (0, "1 of 13"),
    "audit examples/drone.py:Drone --reward port.yaml": (1, "Wrote repaired.yaml"),
    "grade examples/course/05_gating.yaml examples/course/answers/": (0, "PASSED"),
    "grade coffee.yaml": (1, "NOT PASSED"),
    # One update teaches no policy to solve DoorKey, whatever the reward.
    "design shapegym/DoorKey-8x8-v0": (1, "No candidate beat"),
    "design examples/puck.py:Puck": (1, "No candidate beat"),
    "replay runs/key": (1, "No candidate beat"),
}


@pytest.fixture
def briefly(monkeypatch):
    """Cuts every training to one small update, and every suite to one run a reward."""
    settings_for, load_suite = runs.settings_for, runner.load_suite

    def tiny_settings(*args):
        if args[1] == "tabular":  # it is quick, and the documented grades depend on it
            return settings_for(*args)
        tiny = {"steps": 64, "num_envs": 4, "eval_points": 1, "eval_episodes": 2}
        if args[1] == "go_explore":
            del tiny["num_envs"]
        if "model" in args[2]:
            tiny |= {"steps": 2, "warm_start": 1, "groups": 1, "group_size": 2, "reply_tokens": 2}
        return settings_for(*args) | tiny | {"eval_max_steps": 20}

    def first_task(suite):
        loaded, *rest = load_suite(suite)
        less = {"environments": loaded.environments[:1], "seeds": [0], "clips": False}
        if loaded.against:  # runs this short could not be compared with the published ones
            less["tuning"] = None
            monkeypatch.setattr(runner, "require_comparable", lambda *sides: None)
            monkeypatch.setattr(merging, "require_comparable", lambda *sides: None)
        return loaded.model_copy(update=less), *rest

    monkeypatch.setattr(runs, "settings_for", tiny_settings)
    monkeypatch.setattr(runner, "load_suite", first_task)
    monkeypatch.setattr("shapegym.rollouts.filming._SECONDS", 0.2)
    monkeypatch.setattr("shapegym.audit.distances._STARTS", 1)
    monkeypatch.setattr("shapegym.audit.risk._EPISODES", 2)
    monkeypatch.setattr("shapegym.benchmark.explaining._EPISODES", 2)


def expected_of(words):
    """The exit code of a command, and words that it must print."""
    if words[1] not in GIVE_VERDICTS:
        return 0, ""
    command = " ".join(words[1:])
    listed = [verdict for start, verdict in VERDICTS.items() if command.startswith(start)]
    assert len(listed) == 1, f"VERDICTS needs one entry for {command!r}"
    return listed[0]


def run_command(line, monkeypatch):
    words = shlex.split(line, comments=True)
    if " ".join(words) in RUN_BY_CI:
        return
    if words[0] == "make":
        dry_run = ["make", "-n", "--no-print-directory", words[1]]
        recipe = subprocess.check_output(dry_run, cwd=ROOT, text=True)
        words = shlex.split(recipe.replace("\\\n", " ").rpartition(".venv/bin/shapegym")[2])
        words = ["shapegym", *words]
    assert words[0] == "shapegym", f"nothing runs {line!r}"
    saved_as = words.pop() if words[-2] == ">" and words.pop(-2) else None
    shorter = " ".join(SHORTER.get(" ".join(words[1:end]), "") for end in (2, 3, 4))
    code, verdict = expected_of(words)
    monkeypatch.setattr(sys, "argv", words + shorter.split())
    with pytest.raises(SystemExit) as stop, redirect_stdout(io.StringIO()) as printed:
        main()
    assert stop.value.code == code, line
    assert printed.getvalue() and verdict in printed.getvalue(), line
    if saved_as:
        Path(saved_as).write_text(printed.getvalue(), encoding="utf-8")


def test_generated_pages_are_current(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs")  # as running the script does
    pages = runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]()
    assert set(ROOT.glob("docs/*/*.md")) <= pages.keys()
    for path, text in pages.items():
        assert path.read_text(encoding="utf-8") == text, "run python docs/generate.py"


def run_blocks(text, folder, monkeypatch):
    (folder / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(folder)
    monkeypatch.setattr("shapegym.reward_specs.terms.base._KINDS", dict(term_kinds()))
    names = {"__name__": "example"}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                run_command(line, monkeypatch)
        elif named := re.match(r"# ([\w.]+\.yaml)\n", code):
            Path(named[1]).write_text(code, encoding="utf-8")
            assert text.count(named[1]) > 1, "no command reads it"
        elif language != "text":
            RewardSpec.parse(code)
        unload_models()


@pytest.mark.filterwarnings("ignore:You have specified a mini-batch size")
@pytest.mark.parametrize("page", slow_if(WITH_EXAMPLES, *LONGEST))
def test_examples_run(page, tmp_path, monkeypatch, briefly):
    text = (ROOT / page).read_text(encoding="utf-8")
    if ROOT / page == FINE_TUNING:  # training the real model takes gigabytes
        text = text.replace(SMALL_MODEL, chat_model(tmp_path / "model"))
    run_blocks(text, tmp_path, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()


@pytest.mark.slow
def test_the_fine_tuning_examples_run_on_the_real_model(tmp_path, monkeypatch, briefly):
    run_blocks(FINE_TUNING.read_text(encoding="utf-8"), tmp_path, monkeypatch)
    assert any((tmp_path / "runs").rglob("*.safetensors"))
