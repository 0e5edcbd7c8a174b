"""Train a run a slice at a time, so that its budget can be decided as it goes."""

from pathlib import Path
from typing import Any

from shapegym.agents.checkpoints import CHECKPOINT, progress_in
from shapegym.agents.runs import Run, RunRequest
from shapegym.agents.training import TrainingJob


class TrainingSlice(TrainingJob):
    """A run up to its first checkpoint after ``past`` steps. Its result has the curve so far."""

    def __init__(self, request: RunRequest, folder: Path, past: int) -> None:
        super().__init__(request, folder)
        self._past = past

    def saved_result(self) -> Any:
        if (result := super().saved_result()) or not (self.folder / CHECKPOINT).exists():
            return result
        so_far = progress_in(self.folder / CHECKPOINT)
        if max(so_far.curve) <= self._past:
            return None
        return Run(self.folder, self.request, so_far.curve, so_far.seconds, "", {}).result()
