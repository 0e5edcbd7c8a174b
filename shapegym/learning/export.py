"""Write a reward model with the spec that uses it."""

from pathlib import Path
from typing import Any

from shapegym.reward_specs import RewardSpec
from shapegym.reward_specs.fitted import RewardModel

MODEL, SPEC = "model.npz", "reward.yaml"
_KINDS = {"progress": "progress", "stages": "progress", "preferences": "preference"}


def export(model: RewardModel, folder: Path, description: str, **options: Any) -> RewardSpec:
    """The two files can move together, as the spec names the model by a relative path."""
    folder.mkdir(parents=True, exist_ok=True)
    model.save(folder / MODEL)
    term: Any = {
        "kind": _KINDS.get(model.method, model.method),
        "file": MODEL,
        "digest": model.digest(),
    }
    term["weight"] = options.pop("weight", 1.0)
    RewardSpec(description=description, terms={model.method: term}, **options).save(folder / SPEC)
    return RewardSpec.load(folder / SPEC)
