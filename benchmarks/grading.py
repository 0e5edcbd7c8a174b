"""Grade a class of sixty, ten of them bad in different ways; then again, with a kill on the way.

    python benchmarks/grading.py

The exercise is the course's second: an exact audit of DoorKey-8x8, and PPO on up to three seeds.
No two submissions are equal, so none is graded by another's result.
"""

import csv
import shutil
import subprocess
import sys
import time
import zipfile
from collections import Counter
from pathlib import Path

COURSE, OUT = Path(__file__).parents[1] / "examples/course", Path("runs/grading")
ANSWER, START = (
    (COURSE / kind / "02_first_hack.yaml").read_text() for kind in ("answers", "starts")
)
KINDS = {
    "right": ANSWER,
    "potential": ANSWER.replace("dense", "potential").replace("prev(remaining) -", "60 -"),
    "unchanged": START,
    "backwards": ANSWER.replace("prev(remaining) - remaining", "remaining - prev(remaining)"),
    "lazy": "terms: {flat: {kind: potential, value: 1 + 0 * dist_to_key}}",
}


def wasteful(depth: int, terms: int) -> str:
    """A safe spec in which each term works through ``4 ** depth`` numbers on every step."""
    lines = ["signals:", "  w0: y / 9"]
    lines += [f"  w{n + 1}: '[w{n}, w{n}, w{n}, w{n}]'" for n in range(depth)]
    value = f"dist_to_key / 99 + 0 * max(sin(exp(w{depth} * x / 9)))"
    lines += ["terms:", *(f"  t{n}: {{kind: potential, value: '{value}'}}" for n in range(terms))]
    return "\n".join(lines)


BAD = {
    "broken.yaml": "terms: [",
    "hungry.yaml": wasteful(7, 20),
    "essay.pdf": "%PDF-1.7",
    "huge.yaml": "#" * 50 * 2**20,
    "code.yaml": "terms: {a: {kind: dense, value: \"__import__('os').getcwd()\"}}",
    "peek.yaml": f"extends: {COURSE / 'answers/02_first_hack.yaml'}",
    "escape/../../../outside.yaml": ANSWER,
    "not_finite.yaml": "terms: {a: {kind: dense, value: 1 / dist_to_key}}",
    "=1+1 <img src=x>/a.yaml": "a: &a [*a]",
    "endless.yaml": wasteful(5, 300),
}


def grade(out: Path, kill_after: int | None = None) -> float:
    """The seconds that it ran for."""
    exercise, started = COURSE / "02_first_hack.yaml", time.perf_counter()
    command = [sys.executable, "-m", "shapegym", "grade", exercise, OUT / "class.zip", "--out", out]
    with subprocess.Popen([*command, "--seeds", "4711"], stderr=subprocess.PIPE) as process:
        for count, _ in enumerate(process.stderr, 1):
            if count == kill_after:
                process.kill()
                break
    return time.perf_counter() - started


if __name__ == "__main__":
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir(parents=True)
    files = {
        f"{k}{n}/my_spec.yaml": f"# {n}\n{text}" for n in range(10) for k, text in KINDS.items()
    }
    with zipfile.ZipFile(OUT / "class.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in (files | BAD).items():
            archive.writestr(f"export/{name}", text)
    print(f"The whole class: {grade(OUT / 'whole'):.0f} s", flush=True)
    rows = list(csv.DictReader((OUT / "whole/grades.csv").read_text(encoding="utf-8").splitlines()))
    print(len(rows), "rows:", dict(Counter(row["failure"] or "passed" for row in rows)), flush=True)
    print(f"Killed after {grade(OUT / 'cut', 30):.0f} s; resumed in {grade(OUT / 'cut'):.0f} s")
    tables = {(OUT / name / "grades.csv").read_bytes() for name in ("whole", "cut")}
    print("The grades are the same." if len(tables) == 1 else "The grades differ.")
