"""The ways in which a vision model can score frames."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shapegym.errors import ModelError, ModelUnavailable
from shapegym.model_clients import LanguageModel, Question
from shapegym.model_clients.images import ImageEncoder
from shapegym.model_clients.pictures import with_frames
from shapegym.model_clients.prompts import as_data, chat, render
from shapegym.reward_specs.batch import Array

_TEMPLATES, _ALPHAS = ("{}", "a picture of {}"), (0.5, 1.0)
_GRADES, _DESCRIPTION_TOKENS = ("1", "2", "3", "4", "5"), 160


class Shot(NamedTuple):
    """A frame, and the first of its episode."""

    frame: np.ndarray
    first: np.ndarray


@dataclass(frozen=True)
class FrameJudge:
    """One way to ask. It has ``scores``, or else it ``prefers``. NaN stands for no answer."""

    choice: dict[str, Any]  # what tells it from the other candidates
    scores: Callable[[Sequence[Shot]], Array] | None = None
    prefers: Callable[[Shot, Shot], float] | None = None  # 1 for the first


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)


def goal_similarity(frames: Array, goal: Array, neutral: Array, alpha: float) -> Array:
    """``1 - |(alpha P + (1 - alpha) I)(s - g)|^2 / 2`` (VLM-RM, Rocamonde et al. 2024).

    ``P`` projects onto the line from a neutral text to the goal. With ``alpha`` 0 it is the cosine.
    """
    line, offsets = _unit(goal - neutral), frames - goal
    mixed = alpha * np.outer(offsets @ line, line) + (1 - alpha) * offsets
    return 1 - np.square(mixed).sum(1) / 2


def _embedded(encoder: ImageEncoder, shots: Sequence[Shot]) -> Array:
    return _unit(encoder([shot.frame for shot in shots]))


def by_similarity(
    encoder: ImageEncoder, goals: Sequence[str], neutral: str | None
) -> list[FrameJudge]:
    """A candidate for each goal, wording and use of the neutral text."""

    def scores(goal: Array, plain: Array, alpha: float, shots: Sequence[Shot]) -> Array:
        return goal_similarity(_embedded(encoder, shots), goal, plain, alpha)

    judges = []
    for template in _TEMPLATES:
        texts = [template.format(text) for text in (*goals, neutral or "")]
        *vectors, plain = _unit(encoder.of_texts(texts))
        for text, goal in zip(texts, vectors, strict=False):
            for alpha in (0.0, *(_ALPHAS if neutral else ())):
                choice = {"goal": text} | ({"alpha": alpha} if neutral else {})
                judges.append(FrameJudge(choice, partial(scores, goal, plain, alpha)))
    return judges


def by_examples(
    encoder: ImageEncoder, solved: Sequence[np.ndarray], unsolved: Sequence[np.ndarray]
) -> FrameJudge:
    """Scores along the line from the mean of unsolved frames to that of solved ones."""
    goal, plain = (
        np.mean([_unit(encoder([one])[0]) for one in some], 0) for some in (solved, unsolved)
    )
    return FrameJudge(
        {"examples": len(solved)}, lambda shots: _embedded(encoder, shots) @ (goal - plain)
    )


def _or_nan(ask: Callable[[], float]) -> float:
    try:
        return ask()
    except ModelUnavailable:
        raise
    except ModelError as error:
        warnings.warn(f"a frame was skipped: {error}", stacklevel=2)
        return np.nan


def _each(ask: Callable[[Shot], float]) -> Callable[[Sequence[Shot]], Array]:
    return lambda shots: np.array([_or_nan(partial(ask, shot)) for shot in shots])


def by_progress(model: LanguageModel, goal: str) -> FrameJudge:
    """``(grade - 1) / 4`` for a grade of 1 to 5, as in RoboReward."""

    def ask(shot: Shot) -> float:
        question = with_frames(render("frame_grade", goal=goal), [shot.first, shot.frame])
        return float(np.dot(model.choose(question, _GRADES), np.linspace(0, 1, len(_GRADES))))

    return FrameJudge({"goal": goal}, _each(ask))


def by_completion(model: LanguageModel, goal: str) -> FrameJudge:
    """Whether the task is complete, as in Large Reward Models."""

    def ask(shot: Shot) -> float:
        question = with_frames(render("frame_done", goal=goal), [shot.frame])
        return model.choose(question, ("yes", "no"))[0]

    return FrameJudge({"goal": goal}, _each(ask))


def by_preference(model: LanguageModel, goal: str) -> FrameJudge:
    """The model describes two frames, then picks one from its words (RL-VLM-F, Wang et al. 2024).

    It is asked in both orders. If it is unsure, or favours a position, there is no answer.
    """

    def pick(first: Shot, second: Shot) -> int:
        shown = with_frames(render("frame_describe", goal=goal), [first.frame, second.frame])
        (reply,) = model.sample(Question(shown, max_tokens=_DESCRIPTION_TOKENS), [0])
        if reply.is_outage or not reply.text:  # a description that was cut off will do
            raise (ModelUnavailable if reply.is_outage else ModelError)(
                reply.failure or "no description"
            )
        asked = chat("frame_prefer", goal=goal, description=as_data(reply.text))
        return int(np.argmax(model.choose(asked, ("first", "second", "unsure"))))

    def prefers(one: Shot, other: Shot) -> float:
        return {(0, 1): 1.0, (1, 0): 0.0}.get((pick(one, other), pick(other, one)), np.nan)

    return FrameJudge({"goal": goal}, prefers=lambda *pair: _or_nan(partial(prefers, *pair)))
