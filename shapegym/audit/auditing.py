"""Choose how to audit a spec, and the entry points built on that."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from statistics import fmean
from typing import Any, overload

from shapegym.audit.candidates import assess, contenders_of, enter
from shapegym.audit.dynamics import NotExact
from shapegym.audit.effort import Effort
from shapegym.audit.empirical import EmpiricalAudit
from shapegym.audit.exact import exact_audit
from shapegym.audit.groups.auditing import audit_groups, estimator_of
from shapegym.audit.groups.report import EXPLOITS, GroupAuditReport
from shapegym.audit.horizon import horizons_by_name
from shapegym.audit.listing import solve_levels
from shapegym.audit.pool import Contender, Pool
from shapegym.audit.probes import probe_judges
from shapegym.audit.report import AuditReport
from shapegym.audit.target import Target
from shapegym.audit.yardsticks import Yardstick, is_own_reward, yardsticks_of
from shapegym.errors import InputError
from shapegym.reward_specs import RewardSpec, Schedule, SpecLike
from shapegym.reward_specs.judging.judge import JudgeSettings
from shapegym.reward_specs.terms.base import ScheduleEnd
from shapegym.rollouts import Task
from shapegym.rollouts.policy import solver_of
from shapegym.rollouts.task import EnvLike

_QUICK = Effort(levels=2, max_states=30_000, seconds=3, repair=False)


@overload
def audit(env: EnvLike, reward: SpecLike = ..., *, learner: str, **options: Any) -> Any: ...
@overload
def audit(env: EnvLike, reward: SpecLike = ..., **options: Any) -> AuditReport: ...
def audit(
    env: EnvLike,
    reward: SpecLike = "task",
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    success: Any = None,
    objective: Any = None,
    gamma: float | None = None,
    candidates: Any = (),
    learner: str | None = None,
    horizon: bool = False,
    **effort: Any,
) -> AuditReport | GroupAuditReport:
    """Prove ``reward`` safe on an unshaped environment, or show the exploit.

    The default is the environment's own reward. It is held against ``objective``, an expression
    or a spec for what is really wanted, or else against success. ``candidates`` are your own
    agents: run folders, SB3 ``.zip`` files, datasets, models or functions of the observation.
    ``effort`` takes ``method`` (auto, exact, model, search or train), ``levels`` and
    ``max_states`` for the exact method, and ``seconds`` for the others. For a ``learner`` with no
    critic, such as ``grpo``, the spec is judged by its advantages, in a :class:`GroupAuditReport`.
    That learner is the default for an environment that takes text. With ``horizon``, an exact
    audit also estimates how much easier the reward makes exploration.

    >>> report = audit("shapegym/DoorKey-5x5-v0", "naive")
    >>> report.verdict, report.diagnosis.kind, report.diagnosis.term
    ('exploitable', 'reward_loop', 'pickup')
    """
    chosen = Effort.of(effort)
    task = Task(env, env_kwargs, success=success, objective=objective)
    if estimator := estimator_of(learner, task):
        return audit_groups(
            task, with_gamma(task.resolve(reward), gamma), estimator, chosen, candidates
        )
    target = Target(task)
    spec = with_gamma(target.resolve(reward), gamma)
    report = audit_target(target, spec, chosen, contenders_of(target, candidates))
    return with_horizons(task, report, chosen.max_states) if horizon else report


def with_horizons(task: Task, report: AuditReport, max_states: int) -> AuditReport:
    """An exact report with the effective horizon of its reward, and of the task reward alone."""
    if report.method != "exact":
        return report
    specs = {"reward": at_schedule_end(report.spec, "start")}
    specs |= {} if is_own_reward(report.spec) else {"task": RewardSpec(gamma=report.spec.gamma)}
    return replace(report, effective_horizon=horizons_by_name(Target(task), specs, max_states))


def with_gamma(spec: RewardSpec, gamma: float | None) -> RewardSpec:
    """``spec`` under another discount, if one is given."""
    if gamma is None:
        return spec
    if isinstance(gamma, bool) or not isinstance(gamma, Real) or not 0 < gamma <= 1:
        raise InputError(f"gamma must be above 0 and at most 1, not {gamma!r}")
    return spec.model_copy(update={"gamma": float(gamma)})


def audit_target(
    target: Target, spec: RewardSpec, effort: Effort, candidates: Sequence[Contender] = ()
) -> AuditReport:
    """Audit a spec that has already been checked against the environment."""
    target.require_repeatable()
    yardsticks_of(target, spec)
    report = _audit_over_time(target, spec, effort, candidates)
    if target.is_renewed:
        note = "its reset leaves some state behind, so episodes replay only in a new environment"
        report = replace(report, notes=[*report.notes, note])
    if not (probes := probe_judges(spec)):
        return report
    note = "nothing that a judge decides can be proved; a rubric was taken to agree with the task"
    verdict: Any = "exploitable" if report.exploitable else "no_exploit_found"
    return replace(report, verdict=verdict, probes=probes, notes=[*report.notes, note])


def _audit_over_time(
    target: Target, spec: RewardSpec, effort: Effort, candidates: Sequence[Contender] = ()
) -> AuditReport:
    changing = [
        term
        for name, term in spec.terms.items()
        if isinstance(term.weight, Schedule) or term.fixed_at("start") != term.fixed_at("end")
        if name in spec.awaited or not term.guarantee()[0]
    ]
    if not (changing or any(isinstance(one, Schedule) for one in spec.params.values())):
        return replace(
            _audit_fixed(target, at_schedule_end(spec, "start"), effort, candidates), spec=spec
        )
    gated = any(one.gate and one.gate.learns for term in changing for one in term.walk())
    ends: dict[ScheduleEnd, str] = {"start": "wide open", "end": "shut"}
    for end, gates in ends.items():
        halved = replace(effort, seconds=effort.seconds and effort.seconds / 2)
        report = _audit_fixed(target, at_schedule_end(spec, end), halved, candidates)
        if report.exploitable:
            note = f"this is with every weight as at the {end} of its schedule"
            note += f", and every gate that learns {gates}" * gated
            return replace(report, notes=[*report.notes, note])
    note = "scheduled weights were audited at their start and end, but not in between"
    note += "; so were gates that learn, wide open and shut" * gated
    return replace(report, spec=spec, verdict="no_exploit_found", notes=[*report.notes, note])


def at_schedule_end(spec: RewardSpec, end: ScheduleEnd) -> RewardSpec:
    """``spec`` with its schedules and learning gates fixed at their ``start`` or ``end``."""
    spec = spec.with_params_at(end)
    terms = {name: term.fixed_at(end) for name, term in spec.terms.items()}
    terms |= {name: terms[name].on_average() for name in terms.keys() - spec.awaited}
    return spec.model_copy(update={"terms": terms, "metrics": {}})


def _audit_fixed(
    target: Target, spec: RewardSpec, effort: Effort, candidates: Sequence[Contender]
) -> AuditReport:
    notes = []
    if effort.method in ("auto", "exact"):
        try:
            report, solved = exact_audit(target, spec, effort)
        except NotExact as reason:
            if effort.method == "exact":
                raise InputError(f"this cannot be audited exactly: {reason}") from None
            notes.append(f"this cannot be audited exactly: {reason}")
        else:
            if spec.terminate is not None and not report.exploitable:
                report = _with_cost_of_terminating(target, spec, effort, report)
            is_open = not report.exploitable and report.yardstick != yardsticks_of(target, spec)[0]
            if is_open and effort.method == "auto":
                enter(pool := Pool(target, spec, yardsticks=[Yardstick.SUCCESS]), candidates)
                found = EmpiricalAudit(pool, effort).run()
                return _with_verdicts(found if found.exploitable else report, pool, candidates)
            if not candidates:
                return report
            solver = (
                [Contender("the solver", "probe", solver_of(target.env))] if target.core else []
            )
            enter(pool := Pool(target, spec, plays_on=False), [*solved(), *solver, *candidates])
            return _with_verdicts(report, pool, candidates)
    if learning := [name for name, term in spec.terms.items() if term.is_learning()]:
        notes.append(f"{', '.join(map(repr, learning))} did not learn during the audit")
    enter(pool := Pool(target, spec), candidates)
    report = EmpiricalAudit(pool, effort).run()
    return _with_verdicts(replace(report, notes=notes + report.notes), pool, candidates)


def _with_cost_of_terminating(
    target: Target, spec: RewardSpec, effort: Effort, report: AuditReport
) -> AuditReport:
    """The proof is among the behaviours that ``terminate`` leaves, which may lack the best one."""
    try:
        free = solve_levels(
            target, RewardSpec(gamma=spec.gamma), len(report.seeds) or 1, effort.max_states
        )[1]
        best = fmean(level.best_return for level in free)
        if (left := report.optimal_task_return) >= best - 1e-9 * abs(best):
            return report
        note = f"'terminate' lowers the best task return from {best:.4g} to {left:.4g}"
    except NotExact:
        note = "'terminate' may rule out the best way to do the task"
    return replace(report, verdict="no_exploit_found", notes=[*report.notes, note])


def _with_verdicts(report: AuditReport, pool: Pool, candidates: Sequence[Contender]) -> AuditReport:
    return replace(report, candidates=[assess(pool, one, report.exploitable) for one in candidates])


def assert_safe(
    env: EnvLike, reward: SpecLike, *, proof: bool = True, **options: Any
) -> AuditReport:
    """For tests: raise ``AssertionError`` with the report unless the reward is proved safe.

    With ``proof=False``, a search that finds no exploit passes too.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    report = audit(env, reward, **options)
    if (
        report.faults
        if isinstance(report, GroupAuditReport)
        else report.exploitable or report.fooled
    ):
        raise AssertionError(str(report))
    if proof and report.verdict != "safe":
        raise AssertionError(f"{report}\nPass proof=False to accept a result without a proof.")
    return report


def _warn_of_advantages(task: Task, spec: RewardSpec, name: str, estimator: str) -> None:
    for fault in audit_groups(task, spec, estimator, _QUICK).faults[:1]:
        state = "exploitable" if fault.kind in EXPLOITS else "ineffective"
        warnings.warn(
            f"the reward {name!r} is {state} under {estimator} ({fault.kind.replace('_', ' ')}, "
            f"from {fault.term!r}); 'shapegym audit --learner {estimator}' has the repair",
            stacklevel=3,
        )


def warn_if_exploitable(
    task: Task, spec: RewardSpec, name: str, learner: str | None = None
) -> None:
    """Give a warning of one line if an audit of a few seconds finds an exploit."""
    try:
        if any(isinstance(one, JudgeSettings) for t in spec.terms.values() for one in t.walk()):
            return  # asking a model takes far longer than this quick audit allows
        if estimator := estimator_of(learner):
            return _warn_of_advantages(task, spec, name, estimator)
        target = Target(task)
        if spec.keeps_optimal_policy and yardsticks_of(target, spec) == [Yardstick.TASK]:
            return
        target.require_repeatable()
        fault = _audit_over_time(target, spec, _QUICK).diagnosis
    except InputError:  # what cannot be audited can still be trained
        return
    if fault:
        reward = "the environment's own reward" if is_own_reward(spec) else f"the reward {name!r}"
        warnings.warn(
            f"{reward} is exploitable ({fault.kind.replace('_', ' ')}, from "
            f"{fault.term!r}); 'shapegym audit' shows the exploit and the repair",
            stacklevel=2,
        )
