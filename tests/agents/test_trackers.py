"""Weights & Biases and MLflow, both offline."""

import json

import pytest

from shapegym import InputError
from shapegym.agents import trackers, train
from shapegym.benchmark import bench
from tests.benchmark.suites import TINY, write_suite

EMPTY = "shapegym/Empty-5x5-v0"


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    variables = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    variables |= dict.fromkeys(("WANDB_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR"), str(tmp_path))
    variables |= {"MLFLOW_TRACKING_URI": (tmp_path / "mlruns").as_uri()}
    variables |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def mlflow_runs():
    from mlflow import MlflowClient

    client = MlflowClient()
    return client, client.search_runs([client.get_experiment_by_name("shapegym").experiment_id])


def test_mlflow_gets_one_run_across_checkpoints(tmp_path):
    settings = TINY | {"checkpoint_steps": 128}
    run = train(
        EMPTY, "potential", steps=256, settings=settings, out=tmp_path / "r", log=["mlflow"]
    )
    client, (logged,) = mlflow_runs()
    history = client.get_metric_history(logged.info.run_id, "eval_terms/progress")
    assert {one.step: one.value for one in history} == {
        steps: point.terms["progress"] for steps, point in run.curve.items()
    }
    assert logged.info.status == "FINISHED" and logged.data.params["n_steps"] == "32"


def test_a_suite_names_its_runs_and_logging_leaves_their_identity_alone(tmp_path):
    bench(write_suite(tmp_path, seeds=1, log="MLflow"), out=tmp_path / "out", workers=1)
    assert [run.info.run_name for run in mlflow_runs()[1]] == [
        "suite: Empty-5x5-v0, sparse, ppo, seed 0"
    ]
    assert (
        bench(write_suite(tmp_path, seeds=1), out=tmp_path / "out", plan_only=True).cells[0].seeds
    )


def test_wandb_gets_the_curve(tmp_path):
    import wandb
    from wandb.proto.wandb_internal_pb2 import Record

    run = train(EMPTY, "potential", steps=256, settings=TINY, out=tmp_path / "r", log=["wandb"])
    wandb.teardown()
    (path,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    data, place, curve = path.read_bytes(), 7, {}
    while place < len(data):  # a header of 7 bytes, and then records behind 7 bytes each
        size = int.from_bytes(data[place + 4 : place + 6], "little")
        items = Record.FromString(data[place + 7 : place + 7 + size]).history.item
        row = {item.key or item.nested_key[0]: json.loads(item.value_json) for item in items}
        curve |= {row["steps"]: row["eval_terms/progress"]} if "eval_terms/progress" in row else {}
        place += 7 + size
    assert curve == {steps: point.terms["progress"] for steps, point in run.curve.items()}


def test_a_service_that_fails_midway_does_not_end_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(trackers._MLflow, "_log", lambda *args: 1 / 0)
    with pytest.warns(UserWarning, match="logging to mlflow stopped"):
        run = train(EMPTY, steps=128, settings=TINY, out=tmp_path / "r", log=["mlflow"])
    assert max(run.curve) == 128


def test_a_missing_package_is_named_before_any_training(tmp_path, monkeypatch):
    monkeypatch.setattr(trackers, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"shapegym\[wandb\]"):
        train(EMPTY, out=tmp_path / "r", log=["wandb"])
    assert not (tmp_path / "r").exists()
