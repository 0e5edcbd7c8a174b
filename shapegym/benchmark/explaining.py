"""One page on what a run learned, and whether its reward is to blame."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from shapegym._util.outputs import require_unedited, start_ledger, write_output
from shapegym.agents.divergence import Divergence, best_step
from shapegym.agents.policies import saved_policy
from shapegym.agents.run_episodes import play_run, term_rewards, with_part_named
from shapegym.agents.runs import Run
from shapegym.agents.videos import policy_video
from shapegym.audit.auditing import audit_target
from shapegym.audit.candidates import contenders_of
from shapegym.audit.effort import Effort
from shapegym.audit.groups.auditing import audit_groups
from shapegym.audit.groups.report import GroupAuditReport
from shapegym.audit.report import AuditReport
from shapegym.audit.risk import Risk, risk_of
from shapegym.audit.target import Target
from shapegym.audit.yardsticks import NoYardstick
from shapegym.benchmark.pages import data_url, inline, render_page
from shapegym.benchmark.run_figures import curves_of_run, episodes_figure
from shapegym.benchmark.term_use import TermUse, term_uses
from shapegym.errors import InputError
from shapegym.experiments.folder import locked
from shapegym.reward_specs.judging.permission import require_allowed_models
from shapegym.rollouts import Task
from shapegym.rollouts.task import EnvLike

PAGE, _EPISODES = "explain.html", 20


@dataclass(frozen=True)
class Explanation:
    """What :func:`explain` puts on its page. ``audit`` is None if there is no yardstick."""

    page: Path
    best_step: int
    divergence: Divergence | None
    terms: list[TermUse]
    audit: AuditReport | None
    risk: Risk | None
    notes: list[str]
    group_audit: GroupAuditReport | None = None
    """In place of ``audit``, for a learner with no critic."""

    def findings(self) -> list[str]:
        """The main points, a sentence each."""
        found = [f"In training, {self.divergence}."] if self.divergence else []
        if self.audit:
            fault, verdict = self.audit.diagnosis, self.audit.verdict.replace("_", " ")
            found += [
                f"The audit found {fault.explanation}"
                if fault
                else f"The audit's verdict: {verdict}."
            ]
            found += [f"The last policy: {one.explanation}" for one in self.audit.candidates[:1]]
        if groups := self.group_audit:
            found += [
                f"The audit's verdict for {groups.learner}: {groups.verdict.replace('_', ' ')}."
            ]
            found += [f"It found that {one.explanation}" for one in groups.faults]
        for flag, words in (("never_fires", "Never fired"), ("never_varies", "Never varied")):
            names = ", ".join(repr(use.name) for use in self.terms if getattr(use, flag))
            found += [f"{words}: {names}."] * bool(names)
        return found + (self.risk.in_words() if self.risk else [])

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        checks = ("failing_beats_idling", "failures_per_success")
        return {
            "page": str(self.page),
            "best_step": self.best_step,
            "divergence": self.divergence and asdict(self.divergence),
            "terms": list(map(asdict, self.terms)),
            "audit": (report := self.audit or self.group_audit) and report.to_dict(),
            "risk": self.risk and asdict(self.risk) | {k: getattr(self.risk, k) for k in checks},
            "notes": self.notes,
        }


def explain(
    run: Run | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    env: EnvLike | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    success: Any = None,
    objective: Any = None,
    seconds: float | None = None,
) -> Explanation:
    """Write a page about a run to ``out``, by default ``run/explain``.

    ``env`` names the run's environment where that is your own code. ``env_kwargs``, ``success``
    and ``objective`` replace the run's, and ``seconds`` is the audit's time.
    """
    effort, found = Effort(seconds=seconds), saved_policy(run)
    if not isinstance(found, Run):
        raise InputError(f"{run} is not a run's folder; give an SB3 .zip to 'audit --candidate'")
    require_allowed_models(found.request.spec.terms, f"the run in {found.folder}")
    last = replace(found if env is None else found.on(env), uses_best=False)
    task = Task(last.request.task, env_kwargs, success=success, objective=objective)
    last = replace(last, request=replace(last.request, task=task))
    target, page = Target(task), Path(out or last.folder / "explain") / PAGE
    with locked(page.parent):
        if not page.exists():
            start_ledger(page.parent)
        require_unedited(page)
        explanation, pictures = _explained(with_part_named(last), target, effort, page)
        facts = {"run": last, "request": last.request, "explanation": explanation}
        write_output(page, render_page(PAGE, **facts, **pictures))
    return explanation


def _explained(
    last: Run, target: Target, effort: Effort, page: Path
) -> tuple[Explanation, dict[str, Any]]:
    best, spec, notes = last.at_best(), last.request.spec, _caveats(last, target)
    episodes = {"best": play_run(best, _EPISODES)} if best.uses_best else {}
    episodes["last"] = play_run(last, _EPISODES)
    terms = term_rewards([one for own in episodes.values() for one in own], spec.task_weight)
    candidates, report, groups = contenders_of(target, last), None, None
    try:
        if estimator := last.request.learner_class.estimator:
            groups = audit_groups(target.task, spec.as_left_in(last.folder), estimator, effort)
        else:
            report = audit_target(target, spec.as_left_in(last.folder), effort, candidates)
    except NoYardstick as reason:
        notes.append(f"There is no audit: {reason}")
    risk = risk_of(target, report, candidates) if report and target.knows_success else None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        firsts = {
            name: (own[0], terms[n * _EPISODES]) for n, (name, own) in enumerate(episodes.items())
        }
        pictures: dict[str, Any] = {"curves": inline(curves_of_run(last))}
        pictures["episodes"] = inline(episodes_figure(firsts))
    try:
        runs = {name: best if name == "best" else last for name in episodes}
        pictures["clips"] = {k: data_url(policy_video(one, k, 2), "gif") for k, one in runs.items()}
    except Exception as error:  # renderers fail in many ways, and the rest matters more
        notes.append(f"There are no clips: {error}")
    uses = term_uses(terms[-_EPISODES:], terms[:_EPISODES])
    return Explanation(
        page, best_step(last.curve), last.divergence, uses, report, risk, notes, groups
    ), pictures


def _caveats(run: Run, target: Target) -> list[str]:
    notes, stored = [], run.request.source_code
    now = target.task.code_hashes(run.request.spec.kinds(), strict=False) if stored else {}
    if any(now[name] != stored[name] for name in now.keys() & stored.keys()):
        notes.append(
            "The environment's code has changed since the run. The curves are of the old code, "
            "and all else is of the new"
        )
    if not run.at_best().uses_best and best_step(run.curve) != max(run.curve):
        notes.append("This run did not keep its best policy")
    return notes
