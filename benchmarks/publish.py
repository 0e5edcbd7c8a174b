"""Store a shipped suite's finished results in the package, where `against` and `report` find them.

shapegym bench core --out runs/core
python benchmarks/publish.py core runs/core
"""

import json
import sys

from shapegym.benchmark.listings import listing_of
from shapegym.benchmark.suite import SHIPPED


def rounded(value: object) -> object:
    """With five significant digits."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(rounded, value))
    return float(f"{value:.5g}") if isinstance(value, float) else value


if __name__ == "__main__":
    name, folder = sys.argv[1:]
    record, cells = listing_of(folder)
    runs = [run for cell in cells for run in cell["found"].values()]
    if not all(run and "steps" in run for run in runs):
        sys.exit(f"{folder} has runs that failed or are not done")
    versions = [run.pop("versions") for run in runs]
    if any(one != versions[0] for one in versions):
        sys.exit(f"{folder} has runs from several versions of the packages")
    for cell in cells:
        cell["found"], cell["extras"] = rounded(cell["found"]), {"audit": cell["extras"]["audit"]}
        for key in ("clip", "runs", "trials", "identity"):
            cell.pop(key, None)
    head = {key: record[key] for key in ("format_version", "description", "threshold")}
    head |= {"command": f"shapegym bench {name}", "versions": versions[0], "cells": []}
    lines = ",\n".join(json.dumps(cell, separators=(",", ":")) for cell in cells)
    (SHIPPED / f"{name}.json").write_text(f"{json.dumps(head)[:-2]}\n{lines}\n]}}\n")
