from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from mpe2 import simple_spread_v4

from shapegym import Task
from shapegym.agents import Run, RunRequest, TrainingJob, evaluate, load_policy, train
from shapegym.agents.checkpoints import CHECKPOINT, load_checkpoint
from shapegym.agents.training import _train_to_checkpoint
from shapegym.benchmark.plan import plan
from shapegym.benchmark.suite import load_suite
from shapegym.curricula import (
    Curriculum,
    Level,
    LevelResult,
    curriculum_envs,
    make_curriculum,
    register_curriculum,
)
from shapegym.curricula.loading import _shipped
from shapegym.errors import InputError
from shapegym.rollouts import Evaluation

DOOR_KEY = "shapegym/DoorKey-8x8-v0"
TINY = {"num_envs": 4, "n_steps": 16, "batch_size": 64, "eval_points": 2, "eval_episodes": 2}


class Corridor(gym.Env):
    """Action 1 moves right. It counts every step of every copy."""

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)
    steps_taken = 0

    def __init__(self, length=6):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = self.time = 0
        self.is_held_out = seed is not None and seed >= 2_000_000_000
        return np.zeros(1, np.float32), {}

    def step(self, action):
        Corridor.steps_taken += not self.is_held_out
        self.at, self.time = self.at + int(action), self.time + 1
        won = self.at == self.length
        return (
            np.float32([self.at / self.length]),
            float(won),
            won,
            self.time >= 8,
            {"success": won},
        )


SHORT = [{"env_args": {"length": 1}}, {"env_args": {"length": 3}}]


@register_curriculum("in_turn")
class InTurn(Curriculum):
    def __init__(self, *args):
        super().__init__(*args)
        self.begun, self.results, self.sizes = [], [], []

    def next_level(self):
        self.begun.append(Level(len(self.begun) % len(self.stages), len(self.begun)))
        return self.begun[-1]

    def record(self, result):
        self.results.append(result)

    def record_advantage(self, level, size):
        self.sizes.append((level, size))


@pytest.mark.parametrize(
    "env",
    [DOOR_KEY, "MiniGrid-DoorKey-6x6-v0", "shapegym/Sat-v0", "shapegym/Reach-v0"],
)
def test_each_row_plays_as_a_single_environment_of_its_level(env):
    task = Task(env, {"max_steps": 5})
    curriculum = make_curriculum(task, "in_turn", 3)
    envs = curriculum_envs(curriculum)
    envs.action_space.seed(0)
    obs, _ = envs.reset(seed=0)

    def begin(row):
        level = curriculum.playing[row]
        single = curriculum.stages[level.stage].make(numeric=True)
        first = single.reset(seed=level.seed)[0]
        np.testing.assert_equal(first, {key: part[row] for key, part in obs.items()})
        return single

    singles = [begin(row) for row in range(3)]
    for _ in range(16):
        obs, rewards, terminated, truncated, info = envs.step(actions := envs.action_space.sample())
        for row, single in enumerate(singles):
            seen, *outcome, own = single.step(actions[row])
            assert outcome == [rewards[row], terminated[row], truncated[row]]
            ended = terminated[row] or truncated[row]
            for name, value in own["signals"].items():
                assert (info["final_info"] if ended else info)["signals"][name][row] == value
            if ended:
                singles[row] = begin(row)
            else:
                np.testing.assert_equal(seen, {key: part[row] for key, part in obs.items()})
    assert {one.level.stage for one in curriculum.results} == set(range(len(curriculum.stages)))


def test_results_are_those_of_whole_episodes_and_a_full_reset_counts_none():
    curriculum = make_curriculum(Corridor, {"method": "in_turn", "stages": SHORT}, 1)
    envs = curriculum_envs(curriculum)
    envs.reset()
    for action in [1, *[0] * 8, 1]:
        envs.step([action])
    envs.reset()
    assert curriculum.results == [(Level(0, 0), 0, 1, 1), (Level(1, 1), 0, 0, 8)]


def test_quick_successes_of_a_few_environments_do_not_advance_a_stage():
    stages = make_curriculum(DOOR_KEY, {"episodes": 4, "threshold": 0.75}, 4)
    for env in [0, 1] * 50:
        stages.record(LevelResult(Level(0), env, 1.0, 5))
    assert stages.next_level() == Level(0)
    stages.record(LevelResult(Level(0), 2, 1.0, 5))
    assert stages.next_level() == Level(1)
    stages.record(LevelResult(Level(0), 3, 1.0, 5))  # begun before the stage changed
    assert np.isnan(stages.recent).all()
    stages.between_updates(None, 75, 100)
    assert stages.next_level() == Level(2)


def test_level_replay_plays_each_training_level_once_and_then_the_highest_score():
    replay = make_curriculum(DOOR_KEY, {"method": "plr", "stages": [], "levels": 10}, 1)
    first = [replay.next_level() for _ in range(10)]
    assert sorted(one.seed for one in first) == Task(DOOR_KEY).training_seeds(10)
    counts = Counter()
    for level in first:
        replay.record_advantage(level, float(level == first[3]))
    for _ in range(2000):
        counts[level := replay.next_level()] += 1
        replay.record_advantage(level, float(level == first[3]))
    assert 0.87 < counts[first[3]] / 2000 < 0.93
    assert len({replay.next_level() for _ in range(10)}) == 10  # none again until it is scored


def test_an_episode_s_advantage_is_its_mean_across_rollouts():
    asked = {"curriculum": {"method": "in_turn", "stages": SHORT}, "steps": 20}
    settings = TINY | {"num_envs": 1, "n_steps": 5, "batch_size": 5}
    with RunRequest.create(Corridor, settings=settings, **asked).learner() as learner:
        seen, train_once = [], learner.model.train
        buffer = learner.model.rollout_buffer
        learner.model.train = lambda: (seen.extend(abs(buffer.advantages[:, 0])), train_once())
        learner.learn(20, _Silent())
        sizes, results = learner.curriculum.sizes, learner.curriculum.results
    parts = np.split(seen, np.cumsum([one.length for one in results]))[:-1]
    assert len(parts) > 2 and [level for level, _ in sizes] == [one.level for one in results]
    assert [size for _, size in sizes] == pytest.approx([part.mean() for part in parts])


class _Silent:
    from stable_baselines3.common.logger import Logger

    logger = Logger(None, [])

    def progress(self, steps):
        pass

    def between_updates(self):
        pass


@pytest.mark.parametrize(
    ("stage", "scores", "is_kept"),
    [(2, [1, 0, 1, 0], True), (2, [1] * 4, False), (2, [0] * 4, False), (0, [1, 1, 0, 1], False)],
)
def test_xland_keeps_only_what_is_sometimes_solved_and_not_by_chance(stage, scores, is_kept):
    edge = make_curriculum(Task(Corridor, {"length": 8}), {"method": "xland", "stages": SHORT}, 1)
    for score in scores:
        edge.record(LevelResult(Level(stage, 0), 0, score, 8))
    assert edge.is_kept.sum() == is_kept
    assert bool(edge.extra_steps) == (0 < sum(scores) < 4)
    share = np.mean([edge.next_level() == (stage, 0) for _ in range(400)])
    assert share == pytest.approx(0.75 * is_kept, abs=0.08)


class _Learns:
    """A student whose skill grows only on stage 1."""

    skill = 0

    def weights(self):
        return np.uint8([self.skill])

    def restart(self, weights):
        self.skill = int(weights[0])

    def evaluate(self, episodes):
        return Evaluation(self.skill / 10, 0, 0, 1, {})


def test_the_teacher_learns_which_stage_helps_and_promotes_the_best_copy():
    given = {"method": "soar", "stages": SHORT, "trial_steps": 1, "proposals": 3}
    teacher, student = make_curriculum(Corridor, given, 1), _Learns()
    for steps in range(31):
        teacher.between_updates(student, steps, 1000)
        student.skill += teacher.next_level().stage == 1
    assert teacher.logits.argmax() == 1
    assert 7 <= teacher.student[0] <= 10  # one gain a round at most, since the others are undone


@pytest.mark.parametrize("method", ["xland", {"method": "soar", "trial_steps": 128}])
def test_steps_that_a_curriculum_plays_come_out_of_the_budget(method, tmp_path):
    given = {"method": method} if isinstance(method, str) else method
    request = RunRequest.create(
        Corridor, steps=2048, settings=TINY, curriculum=given | {"stages": SHORT}
    )
    with request.learner() as learner:
        Corridor.steps_taken = 0
        learner.learn(2048, _Silent())
        assert learner.model._n_updates < 32 * learner.model.n_epochs
        unpaid = max(learner.curriculum.extra_steps, 0)
        assert Corridor.steps_taken - unpaid <= 2048 == learner.steps


@pytest.mark.parametrize(
    "given",
    [
        {"method": "stages", "episodes": 4},
        {"method": "plr", "levels": 4},
        {"method": "xland", "levels": 4},
        {"method": "soar", "trial_steps": 64, "episodes": 2},
    ],
    ids=lambda given: given["method"],
)
def test_a_stopped_run_resumes_to_the_same_result(given, tmp_path):
    spec = {"terms": {"on": {"kind": "dense", "value": "obs[0]"}}}
    spec["terms"]["on"]["weight"] = {"start": 0.1, "end": 0, "success": 0.9}
    asked = {"steps": 768, "settings": TINY | {"checkpoint_steps": 256}}
    asked["curriculum"] = given | {"stages": SHORT}
    whole = train(Corridor, spec, out=tmp_path / "whole", **asked)
    request = RunRequest.create(Corridor, spec, **asked)
    _train_to_checkpoint(TrainingJob(request, tmp_path / "cut"), "cpu", lambda steps: None)
    with request.learner() as learner:
        new = learner.curriculum.state_dict()
        load_checkpoint(tmp_path / "cut" / CHECKPOINT, learner)
        held = learner.curriculum.state_dict()
        assert [key for key in held if key != "rng" and str(held[key]) != str(new[key])]
        assert 0 < learner.engine.weights_now["on"] < 0.1
    resumed = train(Corridor, spec, out=tmp_path / "cut", **asked)
    assert resumed.curve == whole.curve
    weights = [load_policy(run).state_dict() for run in (whole, resumed)]
    assert all((weights[0][name] == weights[1][name]).all() for name in weights[0])


def test_scores_are_on_the_target_and_a_spec_reads_each_stage_s_attributes(tmp_path):
    spec = {"terms": {"size": {"kind": "dense", "value": "env.length", "weight": 1e-3}}}
    given = {"stages": SHORT, "threshold": 2, "deadline": 1}
    run = train(Corridor, spec, out=tmp_path, steps=128, settings=TINY, curriculum=given)
    assert run.final.terms["size"] == pytest.approx(6e-3 * run.final.episode_length)
    with Run.load(tmp_path).request.learner() as learner:
        learner.envs.reset()
        assert learner.envs.step(np.zeros(4, int))[1].tolist() == [1e-3] * 4
    assert evaluate(run, Corridor, spec, episodes=2) == run.final


@pytest.mark.parametrize(
    ("env", "asked"),
    [
        ("shapegym/SwitchDoor-v0", {"curriculum": "plr"}),
        ("shapegym/Search-v0", {"curriculum": "stages", "algo": "maskable_ppo"}),
        ("shapegym/DoorKey-6x6-v0", {"curriculum": "xland", "algo": "dqn"}),
        ("CartPole-v1", {"curriculum": "plr", "algo": "slim"}),
        (
            simple_spread_v4.parallel_env,
            {"curriculum": {"method": "plr", "stages": [{"env_args": {"max_cycles": 5}}]}},
        ),
    ],
)
def test_it_trains_teams_masks_and_other_learners(env, asked, tmp_path):
    env = Task(env, {"num_levels": 4} if "shapegym" in str(env) else {})
    settings = {k: v for k, v in TINY.items() if k != "n_steps" or asked.get("algo") != "dqn"}
    assert max(train(env, out=tmp_path, steps=384, settings=settings, **asked).curve) == 384


def test_every_shipped_stage_fits_and_is_easier():
    names = [ids[-1] for ids in _shipped()["ids"]] + list(_shipped()["settings"])
    for name in names:
        env = f"{name}-v0" if name.startswith("MiniGrid") else f"shapegym/{name}-v0"
        *easier, target = make_curriculum(env, "stages", 1).stages
        assert easier and target not in easier

    def values(env, **given):
        return [one.kwargs for one in make_curriculum(Task(env, given), "uniform", 1).stages[:-1]]

    assert values("shapegym/Sat-v0", clauses=30) == [{"clauses": 14}, {"clauses": 28}]
    assert values("shapegym/Reach-v0", tolerance=0.05) == [{"tolerance": 0.06}]
    assert values("shapegym/Search-v0", hops=1) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("method: prl", r"c.yaml:1.*Did you mean 'plr'"),
        ("stages:\n  - CartPole-v1\n", r"c.yaml:2.*one policy plays every stage"),
        ("stages: [os:system]", "registered one"),
        ("stages: [shapegym/OpenEnv-v0]", "connects to none"),
        ("stages: [shapegym/Empty-5x5-v0]", "lacks the target's signal"),
        ("stages: [{env_args: {size: 3}}]", "no setting 'size'"),
        ("stages: []", "needs easier versions"),
        ("treshold: 0.5", "Did you mean 'threshold'"),
        ("- a", "a mapping"),
    ],
)
def test_a_bad_file_names_its_fault(text, message, tmp_path):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        RunRequest.create(DOOR_KEY, curriculum=tmp_path / "c.yaml")


@pytest.mark.parametrize(("algo", "message"), [("dqn", "on-policy"), ("tabular", "no curriculum")])
def test_a_learner_that_cannot_follow_it_is_refused(algo, message):
    with pytest.raises(InputError, match=message):
        RunRequest.create(DOOR_KEY, algo=algo, curriculum="plr")


def test_a_suite_names_one_in_any_layer(tmp_path):
    (tmp_path / "mine.yaml").write_text("stages: [shapegym/DoorKey-5x5-v0]\nthreshold: 0.9")
    (tmp_path / "suite.yaml").write_text(
        f"environments: [{DOOR_KEY}]\ncurriculum: plr\nseeds: 1\nalgorithms:\n"
        "  ppo: {}\n  own: {algo: ppo, curriculum: mine.yaml}\n"
        "  flat: {algo: ppo, curriculum: none}"
    )
    cells = plan(*load_suite(tmp_path / "suite.yaml")[:2])
    shared, own, flat = (cell.untuned.settings.get("curriculum") for cell in cells)
    assert (shared["method"], own["threshold"], flat) == ("plr", 0.9, None)
    assert len({cell.runs.identity for cell in cells}) == 3


def test_a_stage_may_be_an_id_of_the_targets_package(tmp_path, monkeypatch):
    (tmp_path / "hallways.py").write_text(
        "import gymnasium as gym\n"
        "for name in ('EasyHallway-v0', 'HardHallway-v0'):\n"
        "    gym.register(name, 'tests.own_envs:Hallway')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    target, easy = "hallways:HardHallway-v0", "hallways:EasyHallway-v0"
    with pytest.raises(InputError, match="'its_module:HardHallway-v0'"):
        make_curriculum("HardHallway-v0", "uniform", 1).stages[0].make()
    try:
        stages = make_curriculum(target, {"stages": [{"id": easy}]}, 1).stages
        assert [stage.name for stage in stages] == [easy, target]
        for other in ("hallways:gym", "os:EasyHallway-v0"):
            with pytest.raises(InputError, match="no module but the target's"):
                make_curriculum(target, {"stages": [{"id": other}]}, 1)
    finally:
        for name in ("EasyHallway-v0", "HardHallway-v0"):
            gym.registry.pop(name, None)
