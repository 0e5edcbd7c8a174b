"""The ``oni`` term."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from shapegym._util.masks import Mask
from shapegym.model_clients.prompts import as_data
from shapegym.reward_specs.batch import Array, Batch
from shapegym.reward_specs.binder import Binder
from shapegym.reward_specs.fields import Number, Share, Size, keyword
from shapegym.reward_specs.judging.judge import Judge, JudgeSettings, Words, key_of, keys_of
from shapegym.reward_specs.judging.labels import LABEL_SIZE, Labels
from shapegym.reward_specs.statistics import RunningMoments
from shapegym.reward_specs.terms.base import BoundTerm, ScheduleEnd, Term, register_term
from shapegym.reward_specs.visits import VisitCounts

_FORMS = ("retrieval", "classification", "ranking")
PROMPTS = ("subgoal", "progress", "step")
_RIVALS = 3
_BETWEEN_CLAUSES = re.compile(r"(?:[,;.](?:\s+|$)|\s+(?=(?:and|then)\s))(?:and\s+)?(?:then\s+)?")


def clauses_of(goal: str) -> list[str]:
    """The parts of a goal.

    >>> clauses_of("Open doors, take the key and then leave.")
    ['Open doors', 'take the key', 'leave']
    """
    return [part for part in _BETWEEN_CLAUSES.split(goal.strip()) if part] or [goal]


@register_term
class Oni(JudgeSettings, Term):
    """A bonus of `score / n**power` for captions that a language model finds helpful.

    ONI (Zheng et al. 2024). `n` counts the caption in this episode. Captions are labelled in the
    background, and until then score 0, or what the labels so far predict. The default model is
    `google/flan-t5-base`.
    """

    keeps_optimal_policy = False
    state = "unbounded"
    learns = opens_files = True
    default_model = "google/flan-t5-base"
    example: ClassVar = {"goal": "Pick up the key and unlock the door.", "blocking": True}

    kind: Literal["oni"] = "oni"
    goal: Words
    """What the player should do."""
    form: Annotated[Literal["retrieval", "classification", "ranking"], keyword(*_FORMS)] = _FORMS[0]  # type: ignore[assignment]
    """`retrieval` looks up a yes or no. `classification` fits those to the captions' words.
    `ranking` fits a Bradley-Terry score to comparisons, and converts it to a z-score."""
    prompt: Annotated[Literal["subgoal", "progress", "step"], keyword(*PROMPTS)] | None = None
    """`subgoal` asks whether a caption does one clause of the goal, for each clause. `progress` and
    `step` ask once, about the whole goal. With none, training [tests](../llm.md#testing-a-judge)
    the judge and takes the best, and a wrapper takes `subgoal`."""
    cutoff: Share = 0.5
    """A caption is helpful if the model's probability of yes is above this."""
    threshold: Number = 1.0
    """In `ranking`, a z-score below this counts as 0."""
    power: Number = 3.0
    """How fast the bonus for a repeated caption decays."""
    blocking: bool = False
    """Wait for each label, which makes runs repeatable."""
    capacity: Size = 100_000
    """How many labels are kept."""

    def _chances(self, judge: Judge, caption: str) -> Iterator[float]:
        text = as_data(caption)
        if self.prompt in ("progress", "step"):
            name = "judge_helpful" if self.prompt == "progress" else "judge_step"
            yield judge.probability(name, goal=self.goal, text=text)
        else:
            for clause in clauses_of(self.goal):
                yield judge.probability("judge_subgoal", subgoal=clause, text=text)

    def chance_helpful(self, judge: Judge, caption: str) -> float:
        """The model's probability that the caption is helpful."""
        return max(self._chances(judge, caption))

    def is_helpful(self, judge: Judge, caption: str) -> bool:
        """The model's label."""
        return any(chance > self.cutoff for chance in self._chances(judge, caption))

    def accepts(self, judge: Judge, text: str) -> bool:
        return self.is_helpful(judge, text)

    def fixed_at(self, moment: ScheduleEnd) -> Term:
        form = "retrieval"  # the other forms have learned nothing yet
        return super().fixed_at(moment).model_copy(update={"blocking": True, "form": form})

    def bind(self, binder: Binder) -> BoundTerm:
        return _BoundOni(self, binder)


class _CaptionLabels(Labels):
    def __init__(self, term: Oni, judge: Judge) -> None:
        super().__init__(judge, partial(term.is_helpful, judge), term.blocking, term.capacity)
        self._term = term
        self._model: Any = None

    def question(self, text: str) -> Callable[[], Any]:
        if self._term.form != "ranking":
            return super().question(text)
        rivals = sorted(self.known, key=lambda other: key_of(text + other))[:_RIVALS]
        return lambda: {rival: self._prefers(text, rival) for rival in rivals}

    def _prefers(self, one: str, other: str) -> float:
        """Asked in both orders, since models favour a position."""
        ask = partial(
            self._judge.probability, "judge_compare", ("first", "second"), goal=self._term.goal
        )
        one, other = as_data(one), as_data(other)
        return (ask(first=one, second=other) + 1 - ask(first=other, second=one)) / 2

    def changed(self) -> None:
        self._model = None

    def log_odds(self, captions: list[str]) -> Array:
        """The log-odds of each caption, under a model fitted to all the labels so far."""
        if self._model is None:
            from shapegym.reward_specs.judging.caption_model import CaptionModel

            if self._term.form == "ranking":
                comparisons = [(a, p, b) for a, won in self.known.items() for b, p in won.items()]
                self._model = CaptionModel(
                    *(zip(*comparisons, strict=True) if comparisons else ((), ()))
                )
            else:
                self._model = CaptionModel(list(self.known), list(map(float, self.known.values())))
        return self._model.scores(captions)


class _BoundOni(BoundTerm):
    kept = ("labels", "_moments")

    def __init__(self, term: Oni, binder: Binder) -> None:
        binder.reserve(shared=LABEL_SIZE * term.capacity)
        self._term, self._judge = term, Judge.of(term, binder)
        self.labels, self._moments = _CaptionLabels(term, self._judge), RunningMoments()
        self._history = VisitCounts(binder)

    def start(self, batch: Batch, weight: float) -> None:
        self._history.start(batch)

    def _scores(self, captions: list[str]) -> Array:
        answers = self.labels.answers(captions, self.frozen)
        if self._term.form == "retrieval":
            return np.fromiter(map(bool, answers), np.float64, len(answers))
        odds = self.labels.log_odds(captions)
        if self._term.form == "classification":
            return (odds > 0).astype(np.float64)
        if not self.frozen:
            self._moments.add(odds)
        standard = (odds - self._moments.mean) / self._moments.std
        return np.where(standard >= self._term.threshold, standard, 0.0)

    def pay(self, batch: Batch, weight: float, allowed: Mask | None) -> Array:
        captions = self._judge.read(batch)
        visits = self._history.visit(keys_of(captions), batch, allowed)
        return weight * self._scores(captions) / visits**self._term.power
