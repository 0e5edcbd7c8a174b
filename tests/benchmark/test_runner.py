import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch

from shapegym import InputError
from shapegym.agents import RunRequest, TrainingJob, load_policy
from shapegym.benchmark import bench, load_benchmark
from shapegym.benchmark.plan import plan
from shapegym.benchmark.suite import load_suite
from shapegym.experiments import Runner
from shapegym.experiments.folder import locked
from shapegym.reward_specs import term_kinds
from tests.benchmark.suites import MODULE, TINY, numbers, write_suite
from tests.helpers import DOOR_KEY, one_term, slow_if

CURIOUS = one_term(0.99, kind="rnd", batch_size=50, weight={"start": 1, "end": 0, "steps": 999})


def identities(path):
    return [name for cell in plan(*load_suite(path)[:2]) for name in cell.runs.names.values()]


def test_identity_follows_content_and_not_names(tmp_path):
    spec, model = tmp_path / "mine.yaml", tmp_path / "m.npz"
    shutil.copy("examples/door_key_progress.npz", model)
    spec.write_text("terms: {t: {kind: progress, file: m.npz}}")
    suite = write_suite(tmp_path, environments=[DOOR_KEY], rewards=["mine.yaml"])
    first = identities(suite)
    moved = shutil.copytree(tmp_path, tmp_path / "elsewhere") / "suite.yaml"
    (moved.parent / "mine.yaml").write_text(
        "description: new\nterms: {t: {file: m.npz, kind: progress}}"
    )
    assert identities(moved) == first and len(set(first)) == 2
    shutil.copy("tests/samples/progress-v1/model.npz", model)
    second = identities(suite)
    spec.write_text("terms: {t: {kind: progress, file: m.npz, weight: 2}}")
    assert len({*first, *second, *identities(suite)}) == 6


def test_only_what_is_missing_is_run_and_a_failure_is_recorded(tmp_path):
    rewards = {"sparse": "sparse", "broken": one_term(kind="dense", value="log(9 - step)")}
    out, options = tmp_path / "out", {"workers": 1}
    done = bench(write_suite(tmp_path, rewards=rewards, seeds=1), out=out, **options)
    assert "step = 9" in done.cells[1].errors[0] and done.cells[0].seeds == [0]
    times = {path: path.stat().st_mtime_ns for path in out.glob("runs/*/model.zip")}
    done = bench(write_suite(tmp_path, rewards={"renamed": "sparse"}), out=out, **options)
    assert done.cells[0].seeds == [0, 1] and len(list(out.glob("runs/*/model.zip"))) == 2
    assert all(path.stat().st_mtime_ns == then for path, then in times.items())
    with locked(out), pytest.raises(InputError, match="another process"):
        bench(tmp_path / "suite.yaml", out=out)
    with pytest.raises(InputError, match="already holds"):
        bench(tmp_path / "suite.yaml", out=tmp_path)


@pytest.mark.parametrize("extra", [{}, {"barfi": True, "normalise": True}])
def test_a_checkpoint_carries_the_policy_and_the_shaper(extra, tmp_path):
    spec = CURIOUS if not extra else one_term(0.99, kind="count")
    settings = TINY | {"checkpoint_steps": 256} | extra
    request = RunRequest.create(DOOR_KEY, spec, steps=768, settings=settings)
    whole = Runner(1, "cpu").result(TrainingJob(request, tmp_path / "whole"))
    seen = []

    def interrupt(steps):
        seen.append(steps)
        if steps > 400:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Runner(1, "cpu").result(TrainingJob(request, tmp_path / "broken"), interrupt)
    seen.clear()
    broken = Runner(1, "cpu").result(TrainingJob(request, tmp_path / "broken"), seen.append)
    assert seen[0] > 256 and broken.curve == whole.curve
    torch.testing.assert_close(
        load_policy(broken).state_dict(), load_policy(whole).state_dict(), rtol=0, atol=0
    )
    assert not (tmp_path / "broken/checkpoint.npz").exists()


def test_a_full_disk_stops_the_suite_and_blames_no_run(tmp_path, monkeypatch):
    def full(*details):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("shapegym.agents.runs.Run.curves_csv", full)
        bench(write_suite(tmp_path), out=tmp_path / "out", workers=1)
    assert not list((tmp_path / "out/results").iterdir())
    assert bench(tmp_path / "suite.yaml", out=tmp_path / "out", workers=1).cells[0].seeds == [0, 1]


@pytest.mark.parametrize("where", slow_if(["processes", "ray"], "ray"))
def test_a_killed_worker_changes_no_number(where, tmp_path, monkeypatch):
    monkeypatch.setattr("shapegym.reward_specs.terms.base._KINDS", term_kinds())
    (tmp_path / f"own_{where}.py").write_text(MODULE.format(name=where))
    fused = one_term(0.99, kind=f"fuse_{where}", value="0.1", fuse=str(tmp_path / "fuse"))
    fused["terms"]["new"] = {"kind": "count"}
    from_file = one_term(
        0.99, kind="progress", file=str(Path("examples/door_key_progress.npz").absolute())
    )
    environments = [{"id": f"Short{where}-v0", "rewards": {"fused": fused}}]
    environments.append({"id": DOOR_KEY, "rewards": {"learned": from_file}})
    keys = {"imports": [f"own_{where}"], "steps": 512, "settings": TINY | {"checkpoint_steps": 256}}
    suite = write_suite(tmp_path, environments=environments, seeds=1, **keys)
    bench(suite, out=tmp_path / "here", workers=1)
    (tmp_path / "fuse").touch()
    if where == "ray":
        script = Path(__file__).with_name("on_ray.py")
        subprocess.run([sys.executable, script, suite, tmp_path / "there"], check=True)
    else:
        bench(suite, out=tmp_path / "there", workers=2)
    done = load_benchmark(tmp_path / "there")
    assert not (tmp_path / "fuse").exists() and not any(cell.errors for cell in done.cells)
    assert numbers(tmp_path / "there") == numbers(tmp_path / "here")
    assert all(
        load_policy(run)
        for run in (tmp_path / "there/runs").glob("*")
        if "Door" in (run / "run.json").read_text()
    )


@pytest.mark.slow
def test_ctrl_c_and_kill_leave_no_process_and_lose_no_result(tmp_path):
    suite, out = write_suite(tmp_path, seeds=12), tmp_path / "out"
    command = [
        sys.executable,
        "-m",
        "shapegym",
        "bench",
        str(suite),
        "--out",
        str(out),
        "--workers",
        "2",
    ]
    for stop in (
        lambda pid: os.killpg(pid, signal.SIGINT),
        lambda pid: os.kill(pid, signal.SIGKILL),
    ):
        before = len(list(out.glob("results/*.json")))
        runner = subprocess.Popen(
            command, start_new_session=True, stderr=subprocess.PIPE, text=True
        )
        while len(list(out.glob("results/*.json"))) == before:
            assert runner.poll() is None, runner.stderr.read()
            time.sleep(0.01)
        children = psutil.Process(runner.pid).children(recursive=True)
        stop(runner.pid)
        assert "Traceback" not in runner.communicate(timeout=30)[1] and len(children) >= 2
        left = psutil.wait_procs(children, timeout=0.5)[1]
        assert all(child.status() == psutil.STATUS_ZOMBIE for child in left)
    bench(suite, out=out, workers=1), bench(suite, out=tmp_path / "whole", workers=1)
    assert numbers(out) == numbers(tmp_path / "whole")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"seed": 3}, "suite.yaml:1: seed: unknown key 'seed'. Did you mean 'seeds'"),
        ({"seeds": [1, 1]}, "1 is there twice"),
        ({"steps": "many"}, "should be a number"),
        ({"environments": [DOOR_KEY, DOOR_KEY]}, "its own 'name'"),
        ({"environments": ["shapegym/DoorKey"]}, r"environments\[0\]: unknown environment"),
        ({"rewards": ["potental"]}, "Did you mean 'potential'"),
        ({"rewards": ["gone.yaml"]}, "cannot read the file"),
        ({"algorithms": "sac", "settings": {}}, "needs Box actions"),
        ({"imports": "no_such_module"}, "cannot import"),
        ({"version": 2}, "reads version 1"),
    ],
)
def test_a_mistake_stops_the_suite_before_it_starts(keys, words, tmp_path):
    with pytest.raises(InputError, match=words):
        bench(write_suite(tmp_path, **keys), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_shipped_suites_are_sound():
    assert load_suite("core")[0].environments[0].algorithms["ppo"].steps == 150_000
    assert len(json.dumps(identities("quick")).split(",")) == 36
