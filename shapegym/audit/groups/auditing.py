"""Audit a spec for one estimator, predict what training does, and find a repair."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.spaces import Text

from shapegym.audit.candidates import contenders_of
from shapegym.audit.effort import Effort
from shapegym.audit.groups.exploits import exploits_in
from shapegym.audit.groups.judge import AdvantageJudge
from shapegym.audit.groups.players import Attempt, Playground
from shapegym.audit.groups.repair import changes_to
from shapegym.audit.groups.report import GroupAuditReport, GroupFinding, Prediction
from shapegym.audit.groups.sample import level_attempts, untrained_groups
from shapegym.audit.groups.signals import Pushes, cancelling, erased_weights, pushes
from shapegym.audit.pool import Contender
from shapegym.audit.target import Target
from shapegym.credit import ESTIMATORS
from shapegym.errors import InputError
from shapegym.replies import POLICY_FACTS
from shapegym.reward_specs import RewardSpec
from shapegym.rollouts import Task

# Sizes of a push, set on training runs of the text tasks. See benchmarks/estimators.py.
_FAINT, _CLEAR, _RULING = 0.1, 0.35, 1.5


class GroupAudit:
    """One sample of episodes, on which any number of specs and estimators can be judged."""

    def __init__(
        self, target: Target, levels: int, seconds: float, candidates: Sequence[Contender] = ()
    ) -> None:
        if target.interface.team:
            raise InputError(f"these learners train one agent, and {target.name} has a team")
        self._target, self._ground = target, Playground(target, seconds)
        self._batch = untrained_groups(self._ground, max(levels, 2))
        self._levels = [
            level_attempts(self._ground, group, self._score, candidates)
            for group in self._batch[:levels]
        ]
        for one in candidates:
            for case in (one.cases or ())[:levels]:  # a record has its own seeds
                group = [self._ground.play("random play", case.seed) for _ in self._batch[0]]
                self._levels.append(
                    level_attempts(self._ground, group, self._score, [replace(one, cases=())])
                )
        self._attempts = [one for level in self._levels for one in level.attempts]

    def _score(self, attempt: Attempt) -> float:
        """By the objective, or else by success, or else by the task's return."""
        episode = attempt.episode
        if episode.objectives is not None:
            return sum(episode.objectives)
        return float(bool(episode.success)) if self._target.knows_success else sum(episode.rewards)

    def judge(self, spec: RewardSpec, estimator: str) -> AdvantageJudge:
        """That of a spec, whose terms do not learn meanwhile."""
        return AdvantageJudge(self._target.engine(spec), estimator, self._batch)

    def _faults(self, judge: AdvantageJudge, push: Pushes) -> list[GroupFinding]:
        self._ground.restart()
        is_pushed = push.to_quit > _RULING
        found = exploits_in(self._ground, judge, self._levels, self._score, is_pushed)
        return [*found, *cancelling(judge, self._levels, _unjudged(judge))]

    def report(self, spec: RewardSpec, estimator: str, repairs: bool = True) -> GroupAuditReport:
        """The findings for one estimator."""
        judge = self.judge(spec, estimator)
        push = self._pushes(judge)
        faults = self._faults(judge, push)
        findings, notes = [*faults, *erased_weights(judge)], []
        if unjudged := _unjudged(judge):
            notes.append(
                f"{', '.join(map(repr, unjudged))} read the language model, which was not "
                "there, so they were not judged"
            )
        if not (self._target.knows_success or self._target.has_hidden_objective):
            notes.append("with no success condition or objective, the task's return ranks episodes")
        if all(len({*map(self._score, level.attempts)}) == 1 for level in self._levels):
            notes.append(
                "no episode did better than another, so no failure was compared with a "
                "success; give one of your own agents as a candidate"
            )
        report = GroupAuditReport(
            self._target.name,
            spec,
            estimator,
            findings,
            self._predict(judge, faults, push),
            self._ground.episodes,
            notes=notes,
        )
        return self._repaired(report, judge) if faults and repairs else report

    def _pushes(self, judge: AdvantageJudge) -> Pushes:
        best = max(map(self._score, self._attempts))
        is_failure = [[self._score(one) < best for one in group] for group in self._batch]
        return pushes(judge, np.array(is_failure))

    def _predict(
        self, judge: AdvantageJudge, faults: list[GroupFinding], push: Pushes
    ) -> Prediction:
        kinds = {one.kind for one in faults}
        if "quitting" in kinds and push.to_quit > _CLEAR:
            return "quits_early"
        is_stalling = "stalling" in kinds and push.to_quit < -_CLEAR and push.to_solve < _CLEAR
        if is_stalling or kinds & {"failure_outranks_success", "format_only"}:
            return "exploited"
        if {one.term for one in faults if one.kind == "cancels"} >= judge.engine.spec.terms.keys():
            return "no_signal"
        if not self._ground.has_solver:
            return "unknown"
        return "helps" if push.to_solve > _FAINT else "no_signal"

    def _repaired(self, report: GroupAuditReport, judge: AdvantageJudge) -> GroupAuditReport:
        """Each term to blame gets the mildest change after which it is no longer to blame."""
        faults, changes, success = report.faults, list[str](), self._success_condition()
        for _ in range(2 * len(report.spec.terms)):
            if not faults or (name := faults[0].term) == "task":
                break
            for said, changed in changes_to(judge, name, self._attempts, success):
                tried = self.judge(changed, report.learner)
                left = self._faults(tried, self._pushes(tried))
                if name not in {one.term for one in left}:
                    judge, faults, changes = tried, left, [*changes, said]
                    break
        if faults:
            return replace(report, notes=[*report.notes, "no change to the terms made it pass"])
        return replace(report, repaired=judge.engine.spec, changes=changes)

    def _success_condition(self) -> str | None:
        episodes = [one.episode for one in self._attempts]
        if not self._target.knows_success:
            return None
        is_rewarded = all((one.rewards[-1] > 0) == bool(one.success) for one in episodes)
        return "task_reward > 0" if is_rewarded else "info.get('is_success', 0)"


def _unjudged(judge: AdvantageJudge) -> list[str]:
    histories = judge.engine.history.items()
    return [name for name, one in histories if one.reads & {*POLICY_FACTS}]


def estimator_of(learner: str | None, task: Task | None = None) -> str | None:
    """The estimator of an algorithm, or None for one that has a critic or values."""
    if learner is None:
        return "grpo" if task and isinstance(task.interface.action_space, Text) else None
    if (name := re.sub(r"[\W_]+", "_", learner.strip().lower())) in ESTIMATORS:
        return name
    from shapegym.agents.learner import learner_named

    return learner_named(learner.lower()).estimator


def audit_groups(
    task: Task, spec: RewardSpec, estimator: str, effort: Effort, candidates: Any = ()
) -> GroupAuditReport:
    """One of our text games is played in its text view, unless the spec reads the numeric one."""
    if effort.method != "auto":
        raise InputError(f"an audit for {estimator} samples groups, and takes no method")
    target = Target(task.view_for(spec))
    try:
        target.engine(spec)  # from now on the environment reports the attributes that it reads
        seconds, known = effort.seconds_for(False), contenders_of(target, candidates)
        return GroupAudit(target, effort.levels, seconds, known).report(
            spec, estimator, effort.repair
        )
    finally:
        if not task.source.is_instance:
            target.env.close()
