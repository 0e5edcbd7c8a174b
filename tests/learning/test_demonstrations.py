import itertools
import pickle
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from pytest import approx
from scipy.stats import spearmanr

from shapegym import InputError, SpecError
from shapegym.audit import audit, diff
from shapegym.learning import learn_progress, learn_stages, record, score
from shapegym.learning.demonstrations import segments
from shapegym.reward_specs.fitted import RewardModel
from shapegym.reward_specs.terms.progress import fused, hop
from shapegym.wrappers import AddFrames, ShapeReward
from tests.helpers import DOOR_KEY, discounted, episode, one_term

SAMPLES = Path(__file__).parents[1] / "samples"


def heights(spec, env, seed):
    """The potential along the solver's way, less the first."""
    shaped = ShapeReward(env, spec.model_copy(update={"gamma": 1.0}))
    return np.cumsum([step[1] for step in episode(shaped, seed)[:-1]])


@pytest.mark.parametrize(
    ("learn", "over", "episodes", "least"),
    [
        (learn_progress, None, 1, 0.7),
        (learn_progress, ["obs"], 20, 0.9),  # the raw view takes more examples than signals do
        (learn_stages, None, 5, 0.7),
    ],
)
def test_what_is_learned_rises_along_a_new_episode_and_is_safe(
    learn, over, episodes, least, tmp_path
):
    env_id = "shapegym/DoorKey-6x6-v0"
    data = record(env_id, out=tmp_path / "data", episodes=episodes)
    learn(data, out=tmp_path / "old", over=over)
    spec = gym.make(
        env_id, reward=shutil.move(tmp_path / "old", tmp_path / "moved") / "reward.yaml"
    )
    spec = spec.get_wrapper_attr("reward_spec")
    rises = [
        spearmanr(h := heights(spec, gym.make(env_id), s), range(len(h)))[0] for s in range(50, 55)
    ]
    assert np.mean(rises) > least
    assert audit(env_id, spec, levels=1).verdict == "safe"
    assert diff(DOOR_KEY, spec, "sparse").starc == approx(0, abs=1e-6)


def test_progress_from_frames_through_a_real_encoder(tmp_path):
    env_id = "shapegym/Empty-5x5-v0"
    data = record(env_id, out=tmp_path / "data", episodes=1, frames=True)
    spec = learn_progress(data, out=tmp_path / "model", over=["frames"])
    found = heights(spec, AddFrames(gym.make(env_id, render_mode="rgb_array")), 0)
    assert found == approx([0.2, 0.4, 0.6, 0.8], abs=0.1)
    with pytest.raises(SpecError, match=r"info\['frame'\] is missing"):
        gym.make(env_id, reward=spec).reset()


def test_robo_dopamine_s_worked_value():
    assert hop(np.array([0.4, 0.4, 1]), np.array([0.7, 0.1, 1])) == approx([0.5, -0.75, 0])
    potential = fused(*np.array([0.4, 0.5, 0.6, 0.8 - 1]))
    assert (potential, 0.9 * potential - 0.4) == approx((0.7, 0.23))
    spec = one_term(kind="progress", file="examples/door_key_progress.npz", fuse=True)
    rewards = [
        step[4]["reward_terms"]["t"] for step in episode(gym.make(DOOR_KEY, reward=spec), 0, 0.4)
    ]
    assert any(rewards) and discounted(rewards, 0.9) == approx(0)


def test_segments_agree_with_brute_force_and_the_stage_distance_is_as_worked():
    for values in np.random.default_rng(0).normal(size=(20, 9, 2)):

        def spread(cuts, values=values):
            return sum(len(run) * run.var(0).sum() for run in np.split(values, cuts))

        assert segments(values, 3) == [0, *min(itertools.combinations(range(1, 9), 2), key=spread)]
    arrays = {"means": np.zeros((1, 3)), "precisions": np.array([[1, 1 / 4, 0]])}
    assert RewardModel("stages", None, arrays).stage_distances(np.array([[1.0, 2, 9]])) == 1


def test_stages_are_found_where_the_key_is_taken_and_the_door_opened(tmp_path):
    learn_stages(SAMPLES / "dataset-v1", out=tmp_path, over=["has_key", "door_open"])
    changes = one_term(kind="dense", value="has_key + door_open > prev(has_key + door_open)")
    expected = [
        [0, *(np.flatnonzero(rewards["t"]) + 1)]
        for rewards in score(SAMPLES / "dataset-v1", changes)
    ]
    assert RewardModel.load(tmp_path / "model.npz").about["starts"] == expected


def test_unusable_demonstrations(tmp_path):
    failed = record(DOOR_KEY, out=tmp_path / "a", source="random", env_kwargs={"max_steps": 4})
    with pytest.raises(InputError, match="none of the 5 episodes"):
        learn_progress(failed, out=tmp_path / "b")
    for over, words in (
        ("frames", "--frames"),
        ("action", "only the state"),
        ("1", "never change"),
    ):
        with pytest.raises(InputError, match=words):
            learn_progress(SAMPLES / "dataset-v1", out=tmp_path / "b", over=[over])


class Trap:
    def __reduce__(self):
        return (pytest.fail, ("a pickle was opened",))


def changed(path, **arrays):
    np.savez(path, **{k: v for k, v in (dict(np.load(path)) | arrays).items() if v is not None})


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (Path.unlink, "No such file"),
        (lambda f: f.write_bytes(b""), "empty, cut off"),
        (lambda f: f.write_bytes(f.read_bytes()[:900]), "empty, cut off"),
        (lambda f: f.write_bytes(pickle.dumps(Trap())), "not an .npz"),
        (lambda f: changed(f, w1=np.array([Trap()])), "allow_pickle"),
        (lambda f: changed(f, w1=None), "has no 'w1'"),
        (lambda f: changed(f, b2=np.zeros(2)), "'b2' has the wrong shape"),
        (lambda f: changed(f, b2=np.full(5, np.nan)), "not finite"),
        (lambda f: changed(f, b2=np.zeros(5)), "has changed"),
        (lambda f: changed(f, format_version=2), "upgrade shapegym"),
        (lambda f: shutil.copy("examples/door_key_occupancy.npz", f), "model of occupancy"),
    ],
)
def test_a_bad_model_is_named_and_never_unpickled(damage, words, tmp_path):
    folder = shutil.copytree(SAMPLES / "progress-v1", tmp_path / "copy")
    damage(folder / "model.npz")
    with pytest.raises(SpecError, match=rf"reward.yaml:\d+: terms.progress.file: .*{words}"):
        gym.make(DOOR_KEY, reward=folder / "reward.yaml")


def test_the_released_sample_opens_but_only_where_it_fits():
    spec = SAMPLES / "progress-v1/reward.yaml"
    assert score(SAMPLES / "dataset-v1", spec)[0]["progress"][:-1].sum() > 0.5
    with pytest.raises(SpecError, match="does not fit this environment: unknown signal"):
        gym.make("shapegym/Empty-5x5-v0", reward=spec)
