"""Prove a reward safe, or show the exploit, before any training.

The package is callable: ``shapegym.audit(env, reward)`` is :func:`audit`.
"""

import sys
from types import ModuleType
from typing import Any

from shapegym.audit.auditing import assert_safe, audit, warn_if_exploitable
from shapegym.audit.distances import Distances, diff
from shapegym.audit.fixing import fix
from shapegym.audit.groups.report import GroupAuditReport, GroupFinding, GroupMember
from shapegym.audit.report import (
    AuditReport,
    Behaviour,
    CandidateVerdict,
    Diagnosis,
    PolicyScore,
    TermRepair,
)

__all__ = [
    "AuditReport",
    "Behaviour",
    "CandidateVerdict",
    "Diagnosis",
    "Distances",
    "GroupAuditReport",
    "GroupFinding",
    "GroupMember",
    "PolicyScore",
    "TermRepair",
    "assert_safe",
    "audit",
    "diff",
    "fix",
    "warn_if_exploitable",
]


class _CallablePackage(ModuleType):
    def __call__(self, *args: Any, **kwargs: Any) -> AuditReport:
        return audit(*args, **kwargs)


sys.modules[__name__].__class__ = _CallablePackage
