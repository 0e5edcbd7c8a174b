"""The rewards that exist before a design: the environment's own, and the user's present one."""

from contextlib import suppress
from typing import Any

from shapegym.audit import AuditReport, audit, fix
from shapegym.audit.yardsticks import NoYardstick
from shapegym.llm.briefing import exploit_in_words
from shapegym.reward_specs import RewardSpec
from shapegym.rollouts import Task

AUDIT: dict[str, Any] = {"levels": 2, "max_states": 100_000}
SECONDS = 10
_ON_SUCCESS = {"kind": "dense", "value": "info.get('is_success', 0)"}


def finding_of(task: Task, report: AuditReport) -> dict[str, Any]:
    """What the record keeps of an audit."""
    with task.open() as env:
        reason = exploit_in_words(env, report) if report.exploitable else ""
    return {"verdict": report.verdict, "method": report.method, "reason": reason}


def sparse_reward(task: Task) -> dict[str, Any]:
    """What candidates add to: the task reward or, if that is exploitable, 1 for success.

    No potential could repair an exploitable reward, since it keeps the optimal policy.
    """
    if not task.family and task.objective is None:
        with suppress(NoYardstick):
            if audit(task, "task", seconds=SECONDS, repair=False, **AUDIT).exploitable:
                return {"task_weight": 0, "terms": {"success": _ON_SUCCESS}}
    return {}


def present_reward(task: Task, spec: dict[str, Any]) -> dict[str, Any]:
    """Its audit and, if it is exploitable and can be repaired, the repaired spec and its audit."""
    try:
        fixed = fix(task, RewardSpec.from_dict(spec), seconds=SECONDS, **AUDIT)
    except NoYardstick:
        return {"before": {"verdict": None, "reason": ""}}
    found: dict[str, Any] = {"before": finding_of(task, fixed.before)}
    if fixed.changes and not fixed.after.exploitable:
        found |= {"after": finding_of(task, fixed.after), "spec": fixed.after.spec.to_dict()}
        found["changes"] = "; ".join(fixed.changes)
    return found
