"""Audit the presets of every task with the default limits, and time each audit.

python benchmarks/audit_presets.py [ID ...]
"""

import sys
import time

from shapegym.audit import audit
from shapegym.envs.catalog import TASKS
from shapegym.reward_specs import preset_names

if __name__ == "__main__":
    audit("shapegym/DoorKey-5x5-v0", "naive")  # compiles
    for env_id in sys.argv[1:] or TASKS:
        for preset in preset_names(TASKS[env_id].build(1).presets):
            if preset in ("naive", "potential", "repaired"):
                started = time.perf_counter()
                report = audit(env_id, preset)
                fault = report.diagnosis.kind if report.diagnosis else ""
                print(
                    f"{env_id:36} {preset:10} {report.verdict:17} {fault:12} {report.method:7}"
                    f"{len(report.seeds)} levels {report.states or 0:>8,} states "
                    f"{time.perf_counter() - started:6.1f} s",
                    flush=True,
                )
