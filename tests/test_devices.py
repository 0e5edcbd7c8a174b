"""Everything that can run on a GPU does: on a real one if there is one, else on a simulated one."""

from contextlib import nullcontext

import gymnasium as gym
import numpy as np
import pytest
import torch
from pytest import approx

from shapegym.agents import load_policy, train
from shapegym.model_clients import Question, open_model, pretrained
from shapegym.model_clients.backend import list_of, object_of
from shapegym.model_clients.images import open_encoder
from shapegym.model_clients.model import _local_backend
from shapegym.replies import POLICY_FACTS
from shapegym.reward_specs import term_kinds
from shapegym.reward_specs.fitted import RewardModel
from shapegym.reward_specs.terms.neural import NetworkSettings
from shapegym.rollouts import rollout
from shapegym.trl.chat import ChatFormat
from shapegym.trl.player import ModelPlayer
from shapegym.trl.sampling import Sampling
from shapegym.wrappers import ShapeReward
from tests import tiny_models
from tests.helpers import DOOR_KEY, episode, one_term
from tests.simulated_cuda import simulated_cuda

HAS_GPU = torch.cuda.is_available()
SHORT = {"num_envs": 2, "eval_episodes": 2, "eval_points": 1, "eval_max_steps": 5}
ON_POLICY = {**SHORT, "n_steps": 16}
PPO = {**ON_POLICY, "batch_size": 32, "n_epochs": 1}
OFF_POLICY = {**SHORT, "batch_size": 8, "learning_starts": 32, "buffer_size": 500}
HER = {**OFF_POLICY, "learning_starts": 48, "gradient_steps": 1}
GROUPS = {"groups": 1, "eval_episodes": 2, "eval_points": 1}
PIXELS, BRIEF = {"pixels": True}, {"max_episode_steps": 10}


def example(kind, **options):
    return one_term(0.99, kind=kind, **term_kinds()[kind].example | options)


def has_network(kind):
    term = term_kinds()[kind](**term_kinds()[kind].example)
    return any(isinstance(part, NetworkSettings) for part in term.walk())


@pytest.fixture
def cuda():
    """The models that a test loads are forgotten, since a simulated device ends with it."""
    with nullcontext() if HAS_GPU else simulated_cuda():
        yield
    pretrained._load.cache_clear()
    _local_backend.cache_clear()
    open_encoder.cache_clear()


@pytest.fixture(scope="module")
def chat_model(tmp_path_factory):
    return tiny_models.chat_model(tmp_path_factory.mktemp("chat"))


@pytest.fixture(scope="module")
def encoder_spec(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("encoder"), np.random.default_rng(0)
    arrays = {"means": rng.normal(size=(2, 32)), "precisions": np.ones((2, 32))}
    model = RewardModel("stages", ["obs['image']"], arrays, tiny_models.image_model(folder))
    model.save(folder / "model.npz")
    return one_term(0.99, kind="progress", file=str(folder / "model.npz"))


@pytest.fixture
def devices_loaded(monkeypatch):
    """The device of each pretrained model that has been asked for, as it is at the test's end."""
    models, load = [], pretrained._load
    recording = lambda *args, **kwargs: models.append(load(*args, **kwargs)) or models[-1]  # noqa: E731
    recording.cache_clear = load.cache_clear
    monkeypatch.setattr(pretrained, "_load", recording)
    return lambda: {model.device.type for model in models if isinstance(model, torch.nn.Module)}


def rewards(env):
    return [step[1] for seed in (1, 3, 2) for step in episode(env, seed, 0.4)]


def shaped(spec, device, **kwargs):
    return ShapeReward(gym.make(DOOR_KEY, max_episode_steps=20, **kwargs), spec, device=device)


def test_the_check_catches_what_cuda_refuses(cuda):
    placed = torch.ones(2).to("cuda")
    with pytest.raises(RuntimeError):
        placed + torch.ones(2)
    with pytest.raises(TypeError):
        (2 * placed).numpy()
    assert (placed + torch.tensor(1.0)).cpu().numpy().tolist() == [2, 2]


@pytest.mark.parametrize("kind", list(filter(has_network, term_kinds())))
def test_a_neural_term_gives_the_cpu_s_rewards_and_its_state_moves(kind, cuda, tmp_path):
    envs = [shaped(example(kind), device) for device in ("cpu", "cuda")]
    assert rewards(envs[1]) == approx(rewards(envs[0]), rel=0.05, abs=2e-3)
    for source, device in zip(envs, ("cuda", "cpu"), strict=True):
        source.save_state(tmp_path / "state")
        (twin := shaped(example(kind), device)).load_state(tmp_path / "state")
        assert rewards(twin) == approx(rewards(source), rel=0.05, abs=2e-3)


def test_an_encoder_runs_on_both_devices_in_one_process(encoder_spec, cuda):
    on_gpu, on_cpu = (shaped(encoder_spec, device, **PIXELS) for device in ("cuda", "cpu"))
    assert rewards(on_gpu) == approx(rewards(on_cpu), abs=2e-3)


@pytest.mark.parametrize("device", ["cuda", "auto"])
def test_training_and_evaluation_share_an_encoder_on_the_gpu(
    device, encoder_spec, cuda, devices_loaded, tmp_path
):
    options = {"steps": 32, "settings": PPO, "env_kwargs": PIXELS, "device": device}
    assert train(DOOR_KEY, encoder_spec, out=tmp_path, **options).device.startswith("cuda")
    assert devices_loaded() == {"cuda"}


@pytest.mark.parametrize("device", ["cuda", "auto"])
@pytest.mark.parametrize("kind", ["oni", "rubric", "subgoals"])
def test_a_judge_takes_the_gpu_even_if_the_policy_does_not(
    kind, device, chat_model, cuda, devices_loaded, tmp_path, monkeypatch
):
    monkeypatch.setenv("SHAPEGYM_CACHE", str(tmp_path / "cache"))
    options = {"steps": 32, "settings": PPO, "env_kwargs": {"max_episode_steps": 4}}
    spec = example(kind, model=chat_model)
    run = train(DOOR_KEY, spec, out=tmp_path / "run", device=device, **options)
    assert run.device.startswith("cuda" if device == "cuda" else "cpu")
    assert devices_loaded() == {"cuda"}


def test_a_language_model_plays_the_same_episode_on_both_devices(chat_model, cuda):
    env, played = gym.make("shapegym/Sat-v0", view="text", difficulty="tiny", max_steps=2), []
    for device in ("cpu", "cuda"):
        model = pretrained.load_copy(chat_model, "AutoModelForCausalLM", device)
        chat = ChatFormat(pretrained.load(chat_model, "AutoTokenizer"), "Play.")
        player = ModelPlayer(model, chat, Sampling(3, temperature=0), POLICY_FACTS)
        player.reference = lambda slot: "set"
        played.append(rollout(env, player, 0).actions)
    assert played[0] == played[1] and played[0][1].facts == approx(played[1][1].facts, rel=0.05)


@pytest.mark.skipif(not HAS_GPU, reason="Accelerate cannot use the simulated device")
def test_trl_trains_on_the_gpu(chat_model, tmp_path):
    settings = GROUPS | {"model": chat_model, "reply_tokens": 4, "warm_start": 2}
    options = {"algo": "gigpo", "steps": 64, "env_kwargs": {"difficulty": "tiny"}}
    spec = one_term(kind="length", budget=10, weight=-1)
    run = train("shapegym/Sat-v0", spec, out=tmp_path, settings=settings, **options)
    assert run.device.startswith("cuda") and load_policy(run).model.device.type == "cpu"


def test_a_local_model_chooses_and_writes(chat_model, cuda):
    messages = [{"role": "user", "content": "Name some colours."}]
    on_gpu, on_cpu = (open_model(chat_model, device=d, cache=False) for d in ("cuda", "cpu"))
    chances = [model.choose(messages, ["yes", "no"]) for model in (on_gpu, on_cpu)]
    assert chances[0] == approx(chances[1], abs=0.05)
    question = Question(messages, object_of(colours=list_of({"enum": ["red", "teal"]}, 3)), 60, 2)
    for reply in on_gpu.sample(question, range(3)):
        assert {"red", "teal"} >= set(reply.data()["colours"]) != set()


@pytest.mark.parametrize(
    ("algo", "env_id", "reward", "settings", "env_kwargs"),
    [
        ("ppo", DOOR_KEY, "intrinsic", {**PPO, "checkpoint_steps": 32}, {}),
        ("ppo", DOOR_KEY, "potential", PPO, PIXELS),
        ("ppo", DOOR_KEY, "naive", {**PPO, "barfi": True, "num_envs": 4}, {}),
        ("ppo", "CartPole-v1", "sparse", {**PPO, "normalise": True, "checkpoint_steps": 32}, {}),
        ("ppo", "shapegym/Quest-v0", "potential", PPO, {}),
        ("ppo", "shapegym/SwitchDoor-v0", "potential", PPO, {}),
        ("recurrent_ppo", DOOR_KEY, "potential", {**PPO, "checkpoint_steps": 32}, {}),
        ("recurrent_ppo", DOOR_KEY, "potential", PPO, PIXELS),
        ("recurrent_ppo", "Pendulum-v1", "sparse", PPO, {}),
        ("maskable_ppo", "shapegym/Quest-v0", "potential", PPO, {}),
        ("maskable_ppo", "Taxi-v4", "sparse", {**PPO, "normalise": True}, {}),
        ("dqn", DOOR_KEY, "intrinsic", OFF_POLICY, BRIEF),
        ("dqn", "shapegym/Quest-v0", "potential", OFF_POLICY, {}),
        ("sac", "MountainCarContinuous-v0", "sparse", {**OFF_POLICY, "gradient_steps": 1}, {}),
        ("tqc", "shapegym/Reach-v0", "potential", HER, BRIEF),
        ("tqc", "shapegym/SparseHopper-v0", "intrinsic", OFF_POLICY, BRIEF),
        ("grpo", DOOR_KEY, "dense", GROUPS, BRIEF),
        ("gigpo", "shapegym/Quest-v0", "episodic", GROUPS, BRIEF),
        ("a2c", DOOR_KEY, "potential", ON_POLICY, {}),
        ("dqn", DOOR_KEY, "potential", OFF_POLICY, {}),
        ("dqn", "CartPole-v1", "sparse", OFF_POLICY, {}),
        ("sac", "shapegym/Reach-v0", "potential", HER, BRIEF),
        ("td3", "shapegym/Reach-v0", "potential", HER, BRIEF),
        ("td3", "Pendulum-v1", "sparse", OFF_POLICY, {}),
    ],
)
def test_each_algorithm_trains_and_its_policy_loads_on_both_devices(
    algo, env_id, reward, settings, env_kwargs, cuda, tmp_path
):
    options = {"algo": algo, "steps": 64, "settings": settings, "env_kwargs": env_kwargs}
    run = train(env_id, reward, out=tmp_path, device="cuda", **options)
    policies = [load_policy(run, device) for device in ("cpu", "cuda")]
    assert run.device.startswith("cuda") and [p.device.type for p in policies] == ["cpu", "cuda"]
    for here, there in zip(*(policy.parameters() for policy in policies), strict=True):
        assert torch.equal(here, there.cpu())


@pytest.mark.skipif(not HAS_GPU, reason="torch finds no CUDA device")
def test_ppo_learns_on_a_gpu_and_repeats_however_often_it_is_scored(tmp_path):
    def weights(points):
        options = {"steps": 60_000, "device": "cuda", "settings": {"eval_points": points}}
        run = train(DOOR_KEY, "potential", out=tmp_path / str(points), **options)
        assert run.final.success_rate >= 0.9
        return torch.cat([p.flatten() for p in load_policy(run).parameters()])

    assert torch.equal(weights(1), weights(3))
