import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from pytest import approx

from shapegym import InputError, Task
from shapegym.audit import audit
from shapegym.learning import (
    Episode,
    ModelTeacher,
    PersonTeacher,
    RankingTeacher,
    SimulatedTeacher,
    bradley_terry,
    learn_preferences,
    load_dataset,
)
from shapegym.learning.episodes import Features
from shapegym.learning.exploit_queries import exploit_queries
from shapegym.learning.labels import Clip, Label, LabelFile
from shapegym.learning.teachers import first_beyond_margin
from shapegym.model_clients import open_model
from shapegym.registration import make_any
from shapegym.reward_specs.fitted import RewardModel
from tests.helpers import DOOR_KEY

SAMPLES = Path(__file__).parents[1] / "samples"
TINY = {"num_envs": 8, "batch_size": 256, "eval_episodes": 2, "eval_max_steps": 30}
QUICK = {"steps": 256, "settings": TINY, "clip": 4}


def test_worked_values():
    loss = bradley_terry.preference_loss(torch.tensor([3.0 - 2]), torch.ones(1), error_rate=0)
    assert loss.item() == approx(0.3133, abs=1e-4)
    first, second = np.array([[1.0, 5], [1.2, 2]])
    margins = np.array([[0.5, 1], [0, 0], [0.5, 4]])
    assert [first_beyond_margin(first, second, margin) for margin in margins] == [1, 0, None]


def test_the_ensemble_recovers_a_reward_from_noisy_labels_and_doubts_what_it_has_not_seen():
    rng, true, labels = np.random.default_rng(0), np.array([1, -2, 0]), []
    for pair in rng.normal(size=(400, 2, 5, 3)):
        lead = (pair[0] - pair[1]).sum(0) @ true
        labels.append(
            Label(float((lead > 0) != (rng.random() < 0.1)), "test", 1, [], pair.tolist())
        )
    model, new = (
        RewardModel("preferences", None, bradley_terry.fit(labels, 0)),
        rng.normal(size=(200, 3)),
    )
    assert np.corrcoef(model.members(new).mean(0), new @ true)[0, 1] > 0.98
    plain, strange = (Clip(None, 0, 1, np.array([one])) for one in ([9.0, -9, 0], [0.0, 0, 9]))
    nothing = Clip(None, 0, 1, np.zeros((1, 3)))
    assert bradley_terry.most_disputed(model, [(plain, nothing), (strange, nothing)]) == [1, 0]


def test_teachers_prefer_the_clip_that_finishes():
    env, episode = make_any(DOOR_KEY), load_dataset(SAMPLES / "dataset-v1").episodes[0]
    assert isinstance(episode, Episode)
    first, last = (Clip(episode, at, at + 1, None) for at in (0, len(episode) - 1))
    rng, goal = np.random.default_rng(0), "Reach the goal."
    for teacher in (
        SimulatedTeacher("sparse", 0, 0),
        RankingTeacher(["0", "dist_to_goal == 0", "-has_key"]),
        ModelTeacher(open_model(), goal),
    ):
        teacher.begin(env, [first, last])
        assert (teacher.prefers(last, first, rng), teacher.prefers(first, last, rng)) == (1, 0)
    teacher = SimulatedTeacher("sparse", noise=2, mistakes=0.2)  # the lead is one temperature
    teacher.begin(env, [first, last])
    share = np.mean([teacher.prefers(last, first, rng) for _ in range(4000)])
    assert share == approx(0.8 * 0.7311 + 0.2 * 0.2689, abs=0.02)


def test_a_person_s_answers_are_kept_and_another_teacher_goes_on(tmp_path, press):
    press("left", "q", "right", "down", "s", "escape")
    stopped = learn_preferences(
        DOOR_KEY, PersonTeacher(), out=tmp_path, labels=20, rounds=2, **QUICK
    )
    assert (stopped.finished, stopped.labels) == (False, 4) and stopped.spec
    with (tmp_path / "labels.jsonl").open("a") as file:
        file.write('{"first": 1, "sou')
    done = learn_preferences(
        DOOR_KEY, SimulatedTeacher(), out=tmp_path, labels=20, rounds=2, **QUICK
    )
    saved = [json.loads(line) for line in (tmp_path / "labels.jsonl").read_text().splitlines()]
    assert [(one["first"], one["source"]) for one in saved[:4]] == [
        (a, "person") for a in (1, 0, 0.5, None)
    ]
    assert len(saved) == 20 and saved[-1]["source"].startswith("simulated: dense")
    again = learn_preferences(
        DOOR_KEY, SimulatedTeacher(), out=tmp_path, labels=20, rounds=1, **QUICK
    )
    assert again.spec == done.spec and "from 19 preferences" in done.spec.description
    assert done.finished and done.spec.task_weight == 0
    assert audit(DOOR_KEY, done.spec, levels=1, repair=False).method == "exact"


def test_the_released_labels_open_and_a_damaged_line_is_named(tmp_path):
    path = shutil.copy(SAMPLES / "labels-v1.jsonl", tmp_path / "labels.jsonl")
    assert [label.round for label in LabelFile(path).labels] == [1, 1]
    path.write_text('{"first": 3}\n' + path.read_text())
    with pytest.raises(InputError, match=r"labels.jsonl:1: not a label"):
        LabelFile(path)


def test_the_change_in_a_function_of_the_state_is_recovered_and_no_cycle_earns_from_it():
    rng, labels = np.random.default_rng(0), []

    def steps(states):
        return np.hstack([states[1:], np.diff(states, axis=0)])

    for pair in rng.uniform(-2, 2, (300, 2, 4, 1)):
        first, second = abs(pair[:, -1, 0]) - abs(pair[:, 0, 0])
        labels.append(
            Label(float(first > second), "test", 1, [], [steps(one).tolist() for one in pair])
        )
    model = RewardModel("preferences", None, bradley_terry.fit(labels, 0, has_changes=True))
    cycle = rng.uniform(-2, 2, (100, 1))[np.r_[:100, 0]]
    rewards = model.members(steps(cycle))
    assert np.corrcoef(rewards.mean(0), np.diff(abs(cycle[:, 0])))[0, 1] > 0.97
    assert np.ptp(rewards.mean(0) - rewards[0]) < rewards.std() / 10  # the members agree on it


def test_an_exploit_is_put_to_the_teacher_beside_the_intended_behaviour():
    task, rng = Task(DOOR_KEY), np.random.default_rng(0)
    env, features = task.make(), Features(task.interface, ["has_key"])
    verdict, pairs = exploit_queries(task, env, task.resolve("naive"), features, 4, 6, rng)
    assert verdict == "exploitable" and len(pairs) == 6
    for pair in pairs:
        loop, intended = sorted(pair, key=lambda clip: bool(clip.episode.success))
        assert intended.stop == len(intended.episode) and intended.episode.success
        assert len(loop.inputs) == loop.stop - loop.start >= 4 and not loop.episode.success
    assert exploit_queries(task, env, task.resolve("potential"), features, 4, 6, rng) == (
        "safe",
        [],
    )


def test_labels_go_to_exploits_only_until_the_audit_finds_none(tmp_path, monkeypatch):
    specs = iter(["naive", "potential"])

    def queries(task, env, spec, *rest):
        return exploit_queries(task, env, task.resolve(next(specs)), *rest)

    monkeypatch.setattr("shapegym.learning.preferences.exploit_queries", queries)
    done = learn_preferences(
        DOOR_KEY, SimulatedTeacher(), out=tmp_path, labels=100, rounds=1, **QUICK
    )
    assert (done.labels, done.verdict) == (90, "safe")
    assert [label.round for label in LabelFile(tmp_path / "labels.jsonl").labels[79:81]] == [1, 2]
    assert done.spec.terms["preferences"].pessimism == 1
