"""The record at the top of each sort of folder, and the newest version of its format."""

from typing import NamedTuple


class Format(NamedTuple):
    """A JSON file with a ``format_version``."""

    record: str
    version: int


RUN = Format("run.json", 1)
COMPARISON = Format("compare.json", 1)
BENCHMARK = Format("bench.json", 1)
TUNING = Format("tuning.json", 1)
DESIGN = Format("design.json", 2)
PREFERENCES = Format("preferences.json", 1)
SAFETY_NOTE = Format("safety.json", 1)
GRADING = Format("grading.json", 1)
RECORDING = Format("recording.json", 2)
