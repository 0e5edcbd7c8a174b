"""A suite's `tuning`: one search for every reward, over its size and the learner's settings."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from shapegym.agents import RunRequest
from shapegym.benchmark.seeds import Seeds
from shapegym.benchmark.statistics import mean_over_training, ranked_by_success
from shapegym.errors import SpecError
from shapegym.reward_specs import RewardSpec, Schedule
from shapegym.reward_specs.fields import Number, PositiveCount, SpecModel

FIRST_SEED = 1000


class SearchRange(SpecModel):
    """The numbers that a search tries: evenly by ratio, or by difference if `low` is 0 or less."""

    low: Number | None = None
    """The lowest."""
    high: Number | None = None
    """The highest."""
    factor: Annotated[Number, Field(ge=1)] | None = None
    """In place of both: from the untuned value divided by this, to that value times this."""

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        has_ends = self.low is not None and self.high is not None and self.low <= self.high
        if (self.low, self.high) != (None, None) if self.factor else not has_ends:
            raise SpecError("give 'low' and a 'high' that is no lower, or else 'factor'")
        return self

    def at(self, share: float, untuned: Any) -> Any:
        """The value ``share`` of the way along. It is whole if the untuned one is a count."""
        if self.factor and (isinstance(untuned, bool) or not isinstance(untuned, int | float)):
            return untuned
        low, high = (untuned / self.factor, untuned * self.factor) if self.factor else self._ends()
        value = low * (high / low) ** share if low > 0 else low + share * (high - low)
        return max(round(value), 1) if type(untuned) is int and untuned else float(f"{value:.3g}")

    def _ends(self) -> tuple[float, float]:
        return self.low or 0.0, self.high or 0.0


def _to_choices(given: Any) -> SearchRange | list[Any]:
    if isinstance(given, SearchRange) or (isinstance(given, list) and given):
        return given
    if not isinstance(given, dict):
        raise SpecError("should be a list of values, {low: ..., high: ...} or {factor: ...}")
    return SearchRange(**given)


class TuningChoice(NamedTuple):
    """One point of the search."""

    size: float
    settings: dict[str, Any]

    def applied_to(self, request: RunRequest) -> RunRequest:
        """The run with this size and these settings."""
        spec = scaled(request.spec, self.size)
        return replace(request, spec=spec, settings=request.settings | self.settings)


class TuningBudget(SpecModel):
    """The search that each environment, reward and algorithm gets before its reported runs.

    The first trial is the untuned one, and the others form a Latin hypercube. The best mean score
    over training wins. Trials are scored on other held-out episodes than the reported runs.
    """

    trials: Annotated[PositiveCount, Field(ge=2, le=1000)]
    """How many candidates are trained."""
    seeds: Seeds = Field(default_factory=lambda: [FIRST_SEED])
    """Each is trained on these: how many, from 1000, or a list. None may be a reported seed."""
    steps: PositiveCount | None = None
    """Steps per trial. By default those of a reported run."""
    size: Any = Field(default={"factor": 4}, validate_default=True)
    """What multiplies the terms' weights, or the task reward if there is no term. A list of values
    or a range."""
    settings: dict[str, Any] | None = None
    """A list of values or a range for each setting. An algorithm skips those that it lacks, and
    those in a sweep. By default [each algorithm's own](benchmark.md#equal-tuning)."""

    @model_validator(mode="before")
    @classmethod
    def _count_seeds_from_the_first(cls, data: Any) -> Any:
        count = data.get("seeds", 0) if isinstance(data, Mapping) else 0
        if not isinstance(count, int) or not 0 < count <= FIRST_SEED:
            return data
        return {**data, "seeds": list(range(FIRST_SEED, FIRST_SEED + count))}

    @field_validator("size")
    @classmethod
    def _check_size(cls, given: Any) -> Any:
        choices = _to_choices(given)
        sizes: list[Any] = choices if isinstance(choices, list) else [choices.factor or choices.low]
        if not all(type(size) in (int, float) and size > 0 for size in sizes):
            raise SpecError("a size is a number above 0")
        return choices

    @field_validator("settings")
    @classmethod
    def _check_settings(cls, given: dict[str, Any] | None) -> Any:
        checked = {}
        for name, choices in (given or {}).items():
            if name in ("steps", "gamma") or name.startswith("eval_"):
                raise SpecError("must be the same in every trial", (name,))
            try:
                checked[name] = _to_choices(choices)
            except SpecError as error:
                raise SpecError(error.problem, (name, *error.path)) from None
        return None if given is None else checked

    def candidates(self, request: RunRequest, swept: Sequence[str] = ()) -> list[TuningChoice]:
        """They depend on the untuned settings alone, so every reward gets the same ones."""
        learner, untuned = request.learner_class, request.settings
        space = learner.search_space if self.settings is None else self.settings
        known = {*untuned, *learner.optional_settings()} - {*swept}
        columns = {
            name: self._column(name, _to_choices(choices), untuned.get(name))
            for name, choices in space.items()
            if name in known
        }
        return [TuningChoice(1.0, {})] + [
            TuningChoice(size, {k: v[n] for k, v in columns.items() if v[n] != untuned.get(k)})
            for n, size in enumerate(self._column("size", self.size, 1.0))
        ]

    def _column(self, name: str, choices: SearchRange | list[Any], untuned: Any) -> list[Any]:
        count, draw = self.trials - 1, random.Random(name).random  # the same in every Python
        shares = [(n + 0.5) / count for n in sorted(range(count), key=lambda _: draw())]
        if isinstance(choices, list):
            return [choices[int(share * len(choices))] for share in shares]
        return [choices.at(share, untuned) for share in shares]

    def trial(self, candidate: TuningChoice, request: RunRequest) -> RunRequest:
        """The run that tries a candidate."""
        own = {"steps": self.steps or request.settings["steps"]}
        own["eval_skip"] = request.settings["eval_episodes"] + request.settings.get("eval_skip", 0)
        return TuningChoice(candidate.size, candidate.settings | own).applied_to(request)


def scaled(spec: RewardSpec, size: float) -> RewardSpec:
    """Every term's weight times ``size``. With no term, the task reward's weight is scaled."""

    def times(weight: Any) -> Any:
        if isinstance(weight, Schedule):
            return weight.model_copy(
                update={"start": size * weight.start, "end": size * weight.end}
            )
        return f"{size!r} * ({weight})" if isinstance(weight, str) else size * weight

    if size == 1:
        return spec
    terms = {k: t.model_copy(update={"weight": times(t.weight)}) for k, t in spec.terms.items()}
    changes = {"terms": terms} if terms else {"task_weight": size * spec.task_weight}
    return spec.model_copy(update=changes)


def trial_scores(trials: Sequence[Sequence[Mapping[str, Any]]]) -> list[float | None]:
    """Each candidate's mean score over training, from its stored runs. None if one failed."""
    every = [run for runs in trials for run in runs]
    series = "success_rate" if ranked_by_success(every) else "task_return"

    def score(run: Mapping[str, Any]) -> float:
        curve = np.nan_to_num(np.array([run[series]], np.float64))
        return mean_over_training(np.array(run["steps"]), curve).item()

    return [
        float(np.mean(list(map(score, runs)))) if all("steps" in run for run in runs) else None
        for runs in trials
    ]
