"""Test a spec's text judges on episodes whose outcome is known, and choose their prompts."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from shapegym.agents.judge_accuracy import JudgeCheck, accuracy_of
from shapegym.errors import InputError, JudgeError, KeyPath, ModelError, UselessJudge
from shapegym.reward_specs import RewardSpec, SpecLike, Term
from shapegym.reward_specs.judging.judge import Judge
from shapegym.reward_specs.teams import engine_for
from shapegym.reward_specs.terms.oni import PROMPTS, Oni
from shapegym.rollouts import Episode, Task
from shapegym.rollouts.datasets import load_dataset
from shapegym.rollouts.episode import replay
from shapegym.rollouts.examples import find_examples
from shapegym.rollouts.task import EnvLike

_OF_EACH, _LEAST_OF_EACH, _MOST_CAPTIONS = 24, 8, 100
_CUTOFFS = (0.7, 0.6, 0.8, 0.5)  # none rewards a "no". Of two that tie, the earlier is taken
_KINDS = ("oni", "subgoals", "rubric")
_SHARED_OPTIONS = Term.model_fields.keys() - {"kind"}  # weights and gates are not under test
_COST_IN_FAILURE = 2
_WORTH_CHANGING = 0.1  # helpful events an episode


class NoExamples(InputError):
    """There are too few successes or failures to test a judge on."""


class _Outcomes(NamedTuple):
    won: Sequence[Episode]
    lost: Sequence[Episode]

    def half(self, which: int) -> "_Outcomes":
        return _Outcomes(self.won[which::2], self.lost[which::2])


def _cut(episode: Episode, steps: int) -> Episode:
    if len(episode) <= steps:
        return episode
    states = {name: getattr(episode, name)[: steps + 1] for name in ("observations", "infos")}
    moves = {name: getattr(episode, name)[:steps] for name in ("actions", "rewards")}
    return replace(episode, **states, **moves, terminated=False, truncated=True)


def _outcomes(task: Task, dataset: str | PathLike[str] | None) -> _Outcomes:
    """Failures are cut to the length of successes, so that length tells nothing."""
    if dataset is None:
        with task.open() as env:
            found = find_examples(task, env, _OF_EACH, 2 * _OF_EACH)
        episodes = [one.episode for one in found.won + found.random]
    else:
        episodes = load_dataset(dataset).episodes
    won = [one for one in episodes if one.success][:_OF_EACH]
    lost = [one for one in episodes if not one.success][:_OF_EACH]
    if min(len(won), len(lost)) < _LEAST_OF_EACH:
        raise NoExamples(
            f"testing a judge takes {_LEAST_OF_EACH} successful episodes and as many failed ones, "
            f"and there are {len(won)} and {len(lost)}; record some, and give them as --episodes"
        )
    return _Outcomes(won, [_cut(one, len(won[n % len(won)])) for n, one in enumerate(lost)])


def _judge_terms(data: Any, path: KeyPath = ("terms",)) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    for key, inner in data.items() if isinstance(data, dict) else ():
        if isinstance(inner, dict) and inner.get("kind") in _KINDS and key != "gate":
            yield (*path, key), inner
        else:
            yield from _judge_terms(inner, (*path, key))


def _check_oni(term: Oni, path: KeyPath, outcomes: _Outcomes) -> JudgeCheck:
    """Half of the episodes choose the prompt and the cutoff, and the other half score the choice.

    A caption is rewarded about once an episode. It counts for a choice by the share of successes
    that have it, and against by twice the share of failures.
    """
    judge = Judge(term, path)

    def captions(episode: Episode) -> list[str]:
        return [judge.read(batch)[0] for batch in list(episode.batches())[1:]]

    def presence(episodes: Sequence[Episode]) -> Counter[str]:
        return Counter(caption for one in episodes for caption in dict.fromkeys(captions(one)))

    choosing, scoring = outcomes.half(0), outcomes.half(1)
    won, lost = map(presence, choosing)
    seen = [caption for caption, _ in (won + lost).most_common(_MOST_CAPTIONS)]
    shares = np.array([(won[c] / len(choosing.won), lost[c] / len(choosing.lost)) for c in seen])
    gaps = shares @ (1, -_COST_IN_FAILURE)
    best, best_gap, accepted = term, -np.inf, np.zeros(len(seen), np.bool_)
    for prompt in [term.prompt] if term.prompt else PROMPTS:
        asked = term.model_copy(update={"prompt": prompt})
        chances = np.array([asked.chance_helpful(judge, caption) for caption in seen])
        for cutoff in (
            [term.cutoff] if term.prompt or "cutoff" in term.model_fields_set else _CUTOFFS
        ):
            if (gap := gaps[chances > cutoff].sum()) > best_gap + _WORTH_CHANGING:
                best, best_gap = asked.model_copy(update={"cutoff": cutoff}), gap
                accepted = chances > cutoff
    tested = (presence(scoring.won) + presence(scoring.lost)).most_common(_MOST_CAPTIONS)
    helpful = {caption for caption, _ in tested if best.is_helpful(judge, caption)}
    good, bad = ([len(helpful.intersection(captions(one))) for one in some] for some in scoring)
    check = accuracy_of(str(path[-1]), good, bad, {"prompt": best.prompt, "cutoff": best.cutoff})
    # Successes may just have more kinds of event, and then a judge that accepts anything wins too.
    tells_apart = 0 < accepted.mean() < 1 and gaps[accepted].mean() > gaps[~accepted].mean()
    return check if tells_apart else replace(check, is_better_than_chance=False)


def _check_by_reward(task: Task, name: str, term: Any, outcomes: _Outcomes) -> JudgeCheck:
    alone = RewardSpec(terms={"judge": term.fixed_at("start")})
    engine = engine_for(alone, task.interface)
    good, bad = ([replay(engine, one)["judge"].sum() for one in some] for some in outcomes.half(1))
    return accuracy_of(name, good, bad, {})


def _checked(
    task: Task, spec: RewardSpec, dataset: str | PathLike[str] | None, only_unchecked: bool
) -> tuple[RewardSpec, list[JudgeCheck]]:
    data, checks = spec.to_dict(), []
    terms = [
        (path, written)
        for path, written in _judge_terms(data["terms"])
        if not only_unchecked or _is_unchecked(written)
    ]
    outcomes = _outcomes(task, dataset) if terms else _Outcomes((), ())
    for path, written in terms:
        own = {key: value for key, value in written.items() if key not in _SHARED_OPTIONS}
        term = RewardSpec.from_dict({"terms": {"judge": own}}).terms["judge"]
        try:
            if isinstance(term, Oni):
                checks.append(_check_oni(term, path, outcomes))
            else:
                checks.append(_check_by_reward(task, str(path[-1]), term, outcomes))
        except ModelError as error:
            failure = JudgeError(f"the judge failed in its test: {error}", path)
            if not (only_unchecked and written.get("on_failure") == "warn"):
                raise failure from None
            warnings.warn(str(failure), stacklevel=2)
            continue
        written |= checks[-1].choice
    return (RewardSpec.from_dict(data) if checks else spec), checks


def _is_unchecked(written: Mapping[str, Any]) -> bool:
    is_oni = written["kind"] == "oni" and written.get("form") != "ranking"
    return is_oni and written.get("prompt") is None


def check_judges(
    env: EnvLike,
    reward: SpecLike,
    *,
    episodes: str | PathLike[str] | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    success: Any = None,
) -> tuple[RewardSpec, list[JudgeCheck]]:
    """The spec with the best prompt for each ``oni`` term, and how well each judge does.

    The episodes are those of the dataset ``episodes``. With none, they come from random play and
    from the task's solver, or else from exploration.
    """
    task = Task.of(env, env_kwargs, success)
    spec, checks = _checked(task, task.resolve(reward), episodes, only_unchecked=False)
    if not checks:
        raise InputError(f"the spec has no judge to test: no term is {', '.join(_KINDS)}")
    return spec, checks


def with_checked_judges(task: Task, spec: RewardSpec) -> RewardSpec:
    """Before training: test each ``oni`` term that names no prompt, and refuse a useless one."""
    if not any(isinstance(one, Oni) for term in spec.terms.values() for one in term.walk()):
        return spec
    try:
        spec, checks = _checked(task, spec, None, only_unchecked=True)
    except NoExamples as error:
        warnings.warn(f"the judge is untested: {error} to 'shapegym judge'", stacklevel=2)
        return spec
    for check in checks:
        if not check.is_better_than_chance:
            raise UselessJudge(f"{check}. Reword its goal, or name a 'prompt' to train untested")
        warnings.warn(str(check), stacklevel=2)
    return spec
