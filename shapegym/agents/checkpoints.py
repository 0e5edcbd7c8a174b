"""Stop a long run and resume it, with the same result as if it had never stopped.

A checkpoint holds no environment. At each one, whether or not the run stops there, every
environment is reset and every generator is reseeded.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from shapegym._util.archives import read_archive, write_archive
from shapegym.agents.learner import Learner
from shapegym.reward_specs.stateful import under, within
from shapegym.rollouts import Evaluation

CHECKPOINT = "checkpoint.npz"


@dataclass
class TrainingProgress:
    """A run's results so far."""

    curve: dict[int, Evaluation] = field(default_factory=dict)
    seconds: float = 0.0


def save_checkpoint(path: Path, learner: Learner, so_far: TrainingProgress) -> None:
    """Write the learner, the state of the shaper and the curriculum, and the curve in one step."""
    curve = [[steps, asdict(score)] for steps, score in so_far.curve.items()]
    facts = json.dumps({"steps": learner.steps, "seconds": so_far.seconds, "curve": curve})
    shaper = under("shaper", learner.engine.state_dict())
    curriculum = under("curriculum", learner.curriculum.state_dict() if learner.curriculum else {})
    write_archive(path, {"facts": facts, **learner.checkpoint(), **shaper, **curriculum})


def _progress(facts: dict[str, Any]) -> TrainingProgress:
    curve = {steps: Evaluation(**score) for steps, score in facts["curve"]}
    return TrainingProgress(curve, facts["seconds"])


def progress_in(path: Path) -> TrainingProgress:
    """The results that a checkpoint holds."""
    return _progress(json.loads(str(read_archive(path, "checkpoint")["facts"])))


def load_checkpoint(path: Path, learner: Learner) -> TrainingProgress:
    """Put a new learner where the saved one was."""
    arrays = read_archive(path, "checkpoint")
    facts = json.loads(str(arrays["facts"]))
    learner.engine.load_state_dict(within("shaper", arrays))
    if learner.curriculum:
        learner.curriculum.load_state_dict(within("curriculum", arrays))
    learner.restore(arrays, facts["steps"])
    return _progress(facts)
