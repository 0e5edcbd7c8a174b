import json

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image
from pytest import approx

from shapegym import InputError, RewardSpec
from shapegym.errors import UselessJudge
from shapegym.learning import learn_vision
from shapegym.learning.vision.judges import Shot, by_completion, by_progress, goal_similarity
from shapegym.model_clients import open_model
from shapegym.model_clients.images import open_encoder
from shapegym.model_clients.pictures import picture_in
from shapegym.rollouts import rollout
from shapegym.rollouts.policy import scripted
from shapegym.wrappers import AddFrames, ShapeReward
from tests.llm.faulty_server import completion


class Lamp(gym.Env):
    """Turn a lamp up to its brightest. The second number of the observation is not drawn."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space, action_space = gym.spaces.Box(0, 1, (2,), np.float64), gym.spaces.Discrete(2)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.steps = 0, 0
        return np.array([0, self.np_random.random()]), {}

    def step(self, action):
        self.level, self.steps = max(self.level + 2 * action - 1, 0), self.steps + 1
        won, obs = self.level == 10, np.array([self.level / 10, self.np_random.random()])
        return obs, float(won), bool(won), self.steps == 14, {"is_success": won}

    def render(self):
        return np.full((8, 8, 3), (25 * self.level, 25 * self.level, 100), np.uint8)


@pytest.fixture(autouse=True)
def _little_exploration(monkeypatch):
    monkeypatch.setattr("shapegym.learning.vision.frames._EXPLORED_STEPS", 300)


def rewards(spec, actions, frames=False):
    env = ShapeReward(AddFrames(Lamp("rgb_array")) if frames else Lamp(), spec)
    return np.array(rollout(env, scripted(env.action_space, actions), 0).term_rewards()["vision"])


def seeing(is_reversed=False):
    """A model that reads the lamp's level off the pictures that it is sent."""

    def reply(request):
        content = request["messages"][-1]["content"]
        if isinstance(content, str):
            return completion(json.dumps({"answer": content.split("[data] ")[1].split()[0]}))
        levels = [picture_in(part).getpixel((0, 0))[0] / 250 for part in content[:-1]]
        *first, last = (1 - level if is_reversed else level for level in levels)
        if "response_format" not in request:
            return completion(
                "unsure" if first == [last] else "first" if first[0] > last else "second"
            )
        answer = str(1 + round(4 * last)) if first else "yes" if last > 0.75 else "no"
        return completion(json.dumps({"answer": answer}))

    return [reply]


def test_vlm_rm_s_worked_values():
    goal, neutral, frames = *np.eye(3)[:2], np.array([[0.6, 0, 0.8], [0, 0, 1]])
    found = [goal_similarity(frames, goal, neutral, alpha) for alpha in (0, 0.5, 1)]
    assert [one[0] for one in found] == approx([0.6, 0.87, 0.96]) and found[2][1] == approx(0.75)


def test_a_grade_of_four_is_three_quarters(server):
    server.script, frame = [{"answer": "4"}], np.zeros((4, 4, 3))
    assert by_progress(open_model(sees=True), "Go.").scores([Shot(frame, frame)]) == approx([0.75])


@pytest.mark.parametrize("method", ["progress", "completion", "preferences"])
def test_a_server_s_answers_become_a_potential_that_rises(method, server, tmp_path):
    server.script = seeing()
    found = learn_vision(Lamp, "Light the lamp.", out=tmp_path / "a", method=method, frames=40)
    assert found.judge.accuracy == found.distilled.accuracy == 1 and found.agreement > 0.6
    up = rewards(found.spec, [1] * 10)
    assert found.spec.keeps_optimal_policy and up[:-1].sum() > 0.5
    assert "model-labelled" in found.spec.description


@pytest.mark.parametrize("method", ["progress", "preferences"])
def test_a_reversed_judge_is_refused_and_nothing_is_written(method, server, tmp_path):
    server.script = seeing(is_reversed=True)
    with pytest.raises(UselessJudge, match=" 0% of the time"):
        learn_vision(Lamp, "Light the lamp.", out=tmp_path / "a", method=method)
    assert not (tmp_path / "a").exists()


def test_as_the_whole_reward_finishing_beats_parking(tmp_path):
    Image.new("RGB", (30, 20), (250, 250, 100)).convert("P").save(picture := tmp_path / "lit.png")
    asked = {"model": "pixels", "examples": [picture], "frames": 30, "task_reward": False}
    spec = learn_vision(Lamp, out=tmp_path / "a", over=["frames"], **asked).spec
    finishing, parking = (rewards(spec, one, True) for one in ([1] * 10, [1] * 9 + [0, 1]))
    parked_for_ever = np.r_[parking, np.tile(parking[-2:], 1000)]
    assert spec.task_weight == 0 and not spec.guarantee("vision")[0]
    assert np.polyval(finishing[::-1], 0.99) > np.polyval(parked_for_ever[::-1], 0.99)
    assert RewardSpec.load(tmp_path / "a/reward.yaml") == spec


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"goal": "Lit.", "method": "examples"}, "takes pictures and no goal"),
        ({"method": "progress"}, "the others a goal"),
        ({"examples": [__file__]}, "cannot read the picture"),
        ({"success": "false"}, "12 successful episodes"),
        ({"goal": "Lit.", "model": "pixels"}, "reads no text"),
    ],
)
def test_bad_input_is_named(options, problem, tmp_path, monkeypatch):
    monkeypatch.setattr("shapegym.rollouts.examples.find_examples.__defaults__", (2000,))
    with pytest.raises(InputError, match=problem):
        learn_vision(Lamp, out=tmp_path, **options)


def colours():
    return np.array([np.full((64, 64, 3), one, np.uint8) for one in ((255, 0, 0), (0, 0, 255))])


def test_siglip_s_embeddings_are_those_of_its_own_processor():
    import torch
    from transformers import AutoProcessor

    name, texts = "google/siglip-base-patch16-224", ["a red square", "a blue square"]
    encoder = open_encoder(name)
    inputs = AutoProcessor.from_pretrained(name)(
        text=texts, images=list(colours()), padding="max_length", return_tensors="pt"
    )
    with torch.inference_mode():
        expected = encoder._model(**inputs)
    for own, theirs in (
        (encoder(colours()), expected.image_embeds),
        (encoder.of_texts(texts), expected.text_embeds),
    ):
        assert own / np.linalg.norm(own, axis=1, keepdims=True) == approx(theirs.numpy(), abs=2e-3)


@pytest.mark.slow
def test_a_real_vision_model_in_process_sees_the_picture():
    judge = by_completion(open_model(sees=True), "Paint everything red.")
    red, blue = judge.scores([Shot(frame, frame) for frame in colours()])
    assert 0 < blue < red < 1
