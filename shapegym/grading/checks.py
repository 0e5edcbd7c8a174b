"""The checks of behaviour: the audit, and training."""

from collections.abc import Callable
from dataclasses import asdict
from statistics import fmean

from shapegym.audit import GroupAuditReport, audit
from shapegym.experiments import Runner
from shapegym.grading.exercise import Exercise
from shapegym.grading.report import Finding
from shapegym.grading.trials import Trial, run_trial
from shapegym.reward_specs import RewardSpec

Say = Callable[[str], None]


def check_audit(exercise: Exercise, spec: RewardSpec) -> Finding:
    """The audit must give the exercise's verdict."""
    bar = exercise.audit
    report = audit(
        exercise.as_task(),
        spec,
        levels=bar.levels,
        seconds=bar.seconds,
        repair=False,
        learner=exercise.training.learner,
    )
    if isinstance(report, GroupAuditReport):
        for fault in report.faults:
            return Finding(
                f"Under {report.learner}: {fault.explanation}", fault.kind, report.to_dict()
            )
        return Finding(f"No fault was found under {report.learner}.", None, report.to_dict())
    details, best = report.to_dict(), report.optimal_task_return
    cost = f"{report.regret:.3g} of a best task return of {best:.3g}"
    if report.diagnosis and report.regret > bar.max_regret * abs(best):
        reason = f"Exploitable: {report.diagnosis.explanation} That costs {cost}."
        return Finding(reason, report.diagnosis.kind, details)
    if report.fooled:
        return Finding("A judge accepted an episode that deserves no reward.", "fooled", details)
    proved = report.verdict == "safe" or (report.exploitable and report.method == "exact")
    if bar.verdict == "safe" and not proved:
        reason = f"No exploit was found, but nothing is proved: {'; '.join(report.notes)}."
        return Finding(reason, "unproved", details)
    if report.exploitable:
        reason = f"The highest-return behaviour costs {cost}, and {bar.max_regret:.0%} is allowed."
        return Finding(reason, details=details)
    if proved:
        return Finding(f"Safe, by {report.scope}.", details=details)
    return Finding(f"No exploit was found by {report.scope}, which proves nothing.", None, details)


def check_training(
    exercise: Exercise, spec: RewardSpec, runner: Runner, say: Say | None = None
) -> Finding:
    """Enough seeds must reach the bar. It stops once the other seeds could not change that."""
    bar, trials, reached = exercise.training, list[Trial](), 0
    seeds = bar.seed_list
    while reached < bar.needed <= reached + len(seeds) - len(trials):
        trials.append(trial := run_trial(exercise, spec, seeds[len(trials)], runner))
        reached += trial.success_rate >= bar.success_rate
        if say:
            say(f"Seed {trial.seed}: {trial.success_rate:.0%} held-out success")
    rates = ", ".join(f"{trial.success_rate:.0%}" for trial in trials)
    reason = (
        f"Held-out success after {bar.steps:,} steps, by seed: {rates}. "
        f"The bar is {bar.success_rate:.0%} on {bar.needed} of {len(seeds)} seeds."
    )
    details = {"trials": list(map(asdict, trials))}
    if reached >= bar.needed:
        return Finding(reason, details=details)
    shaped = fmean(t.shaped_return for t in trials)
    task = fmean(t.task_return for t in trials)
    reason += f" The mean shaped return was {shaped:.3g}, and the task return {task:.3g}."
    return Finding(reason, "unreliable" if reached else "not_learned", details)
