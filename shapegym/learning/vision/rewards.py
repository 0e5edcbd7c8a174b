"""Learn a reward from what a vision model says of a task's frames."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from shapegym._util.validation import one_of, whole_between
from shapegym.agents.judge_accuracy import (
    JudgeCheck,
    accuracy_of,
    accuracy_of_pairs,
)
from shapegym.errors import InputError, UselessJudge
from shapegym.experiments.folder import new_folder, require_new_folder
from shapegym.learning.demonstrations import chosen_inputs
from shapegym.learning.episodes import Features
from shapegym.learning.export import export
from shapegym.learning.vision import distilling, judges
from shapegym.learning.vision.frames import Frames, spread_out
from shapegym.learning.vision.judges import FrameJudge, Shot
from shapegym.model_clients import LanguageModel, open_model
from shapegym.model_clients.images import PIXELS, Shrinker, open_encoder
from shapegym.reward_specs import EnvInterface, RewardSpec
from shapegym.reward_specs.batch import Array
from shapegym.reward_specs.fitted import RewardModel
from shapegym.rollouts import Task
from shapegym.rollouts.task import EnvLike

DEFAULT_ENCODER = "google/siglip-base-patch16-224"
ASKING = {
    "progress": judges.by_progress,
    "completion": judges.by_completion,
    "preferences": judges.by_preference,
}
METHODS = ("similarity", "examples", *ASKING)
_WEIGHT_ALONE = 0.1  # keeps returns near 10, which a critic learns sooner than 100
_FRAME = ["info['frame']"]


@dataclass(frozen=True)
class VisionReward:
    """The outcome of :func:`learn_vision`."""

    spec: RewardSpec
    judge: JudgeCheck  # the vision model's test
    distilled: JudgeCheck  # the same test of the small model
    agreement: float  # their correlation, on frames that the small model was not fitted to


def _picture(path: str | PathLike[str]) -> np.ndarray:
    try:
        with Image.open(path) as picture:
            return np.array(ImageOps.exif_transpose(picture).convert("RGB"))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the picture {path}: {error}") from None


def _candidates(
    method: str,
    model: Any,
    goals: list[str],
    neutral: str | None,
    solved: Sequence[np.ndarray],
    unsolved: Sequence[np.ndarray],
) -> list[FrameJudge]:
    if method in ASKING:
        asked = model if isinstance(model, LanguageModel) else open_model(model, sees=True)
        return [ASKING[method](asked, goal) for goal in goals]
    encoder: Any = open_encoder(model or DEFAULT_ENCODER, "auto")
    if method == "examples":
        return [judges.by_examples(encoder, solved, unsolved)]
    if model == PIXELS:
        raise InputError(f"{PIXELS} reads no text; leave out the goal, or the model")
    return judges.by_similarity(encoder, goals, neutral)


def _tested(name: str, judge: FrameJudge, solved: list[Shot], unsolved: list[Shot]) -> JudgeCheck:
    if judge.prefers:
        wins = np.nan_to_num(list(map(judge.prefers, solved, unsolved)), nan=0.5)
        return accuracy_of_pairs(name, wins.tolist(), judge.choice)
    assert judge.scores
    won, lost = (scores[np.isfinite(scores)] for scores in map(judge.scores, (solved, unsolved)))
    if not (len(won) and len(lost)):
        raise InputError(f"the model {name!r} gave no usable answer")
    return accuracy_of(name, won, lost, judge.choice)


def learn_vision(
    env: EnvLike,
    goal: str | Sequence[str] = (),
    *,
    out: str | PathLike[str],
    method: str | None = None,
    model: LanguageModel | str | None = None,
    neutral: str | None = None,
    examples: Sequence[str | PathLike[str]] = (),
    episodes: str | PathLike[str] | None = None,
    frames: int = 200,
    over: Sequence[str] | None = None,
    task_reward: bool = True,
    seed: int = 0,
    env_kwargs: Mapping[str, Any] | None = None,
    success: Any = None,
    say: Callable[[str], None] | None = None,
) -> VisionReward:
    """Test a vision model on frames of known outcome, have it label ``frames`` more, and distil it.

    Of several goal texts, the test picks the best. With no goal, the ``method`` is ``examples``:
    the picture files ``examples``, or else frames of successes. A model that is no better than
    chance is refused. The result is a potential or, without the ``task_reward``, the whole reward.
    """
    folder, say = require_new_folder(out), say or (lambda line: None)
    goals = [one for one in ([goal] if isinstance(goal, str) else goal) if one.strip()]
    method = one_of("method", method or ("similarity" if goals else "examples"), METHODS)
    if bool(goals) == (method == "examples") or (examples and goals):
        raise InputError("the method 'examples' takes pictures and no goal, and the others a goal")
    if neutral and method != "similarity":
        raise InputError("a neutral text goes with the method 'similarity'")
    if isinstance(model, LanguageModel) and method not in ASKING:
        raise InputError(f"the method {method!r} takes the name of an encoder, not a chat model")
    count, pictures = whole_between("frames", frames, 20, 5000), list(map(_picture, examples))
    task, rng = Task.of(env, env_kwargs, success), np.random.default_rng(seed)
    with task.open(render_mode="rgb_array") as drawn:
        pool = Frames(task, drawn, episodes)
        inputs = _Inputs(pool, EnvInterface.of(drawn), over)
        known = pool.known(rng)
        choosing, scoring = ([pool.shots(some[half::2]) for some in known] for half in (0, 1))
        shown = [[shot.frame for shot in some] for some in choosing]
        candidates = _candidates(method, model, goals, neutral, pictures or shown[0], shown[1])
        judge = candidates[0]
        if len(candidates) > 1:
            judge = max(candidates, key=lambda one: _tested(method, one, *choosing).accuracy)
        if not (check := _tested(method, judge, *scoring)).is_better_than_chance:
            raise UselessJudge(f"{check}. Try other goal texts, another model, or example frames")
        say(f"T{str(check)[1:]}. Labelling {count} frames")
        held_out = {state for some in known for state in some[1::2]}
        states = inputs.sample(
            [state for state in pool.states if state not in held_out], count, rng
        )
        said = _answers(judge, pool.shots(states), inputs.of(states))
        solved, unsolved = (inputs.of(some[::2]) for some in known)
        arrays, agreement = distilling.distil(said, solved, unsolved, seed)
        small = RewardModel("vision", inputs.over, arrays, inputs.encoder)
        won, lost = (small.progress(inputs.of(some[1::2])) for some in known)
        distilled = accuracy_of("distilled", won, lost, {})
    if not distilled.is_better_than_chance:
        raise UselessJudge(f"{distilled}. Give it more --frames, or other inputs with --over")
    source = model.name if isinstance(model, LanguageModel) else model or "the default model"
    small.about.update(env=task.name, source=f"model-labelled: {source}", check=asdict(check))
    about = f"Distilled from {len(states)} model-labelled frames, where {check}."
    alone = (
        {}
        if task_reward
        else {"task_weight": 0, "weight": _WEIGHT_ALONE, "term": {"form": "score"}}
    )
    with new_folder(folder):
        return VisionReward(
            export(small, Path(folder), about, **alone), check, distilled, agreement
        )


class _Inputs:
    """What the small model reads in each state."""

    def __init__(self, pool: Frames, interface: EnvInterface, over: Sequence[str] | None) -> None:
        self._pool, reads_frames = pool, list(over or ()) == ["frames"]
        if "frames" in (over or ()) and not reads_frames:
            raise InputError("'frames' cannot be mixed with other inputs")
        plain = chosen_inputs(interface, ["obs"] if reads_frames or not over else over)
        self.over: list[str] | None = _FRAME if reads_frames else plain
        self.encoder: str | None = PIXELS if reads_frames else None
        self._rows = list(map(Features(interface, plain, state_only=True), pool.episodes))

    def sample(self, states: list[Any], count: int, rng: np.random.Generator) -> list[Any]:
        rows = np.array([self._rows[n][at] for n, at in states])
        return [states[n] for n in spread_out(rows, count, rng)]

    def of(self, states: list[Any]) -> Array:
        if self.encoder:
            return np.vstack([Shrinker()(shot.frame[None]) for shot in self._pool.shots(states)])
        return np.array([self._rows[n][at] for n, at in states])


def _answers(judge: FrameJudge, shots: list[Shot], inputs: Array) -> distilling.Answers:
    if judge.prefers:  # each frame meets the one before it, and so two others
        rivals = [shots[-1], *shots[:-1]]
        return distilling.Choices(inputs, np.array(list(map(judge.prefers, shots, rivals))))
    assert judge.scores
    return distilling.Scores(inputs, judge.scores(shots))
