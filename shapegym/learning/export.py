"""Write a learned reward into its folder."""

from pathlib import Path
from typing import Any

from shapegym._util.outputs import require_unedited, write_output
from shapegym.reward_specs import RewardSpec
from shapegym.reward_specs.fitted import RewardModel

MODEL, SPEC = "model.npz", "reward.yaml"
_KINDS = {
    "progress": "progress",
    "stages": "progress",
    "preferences": "preference",
    "ideal_point": "preference",
}


def write_spec(spec: RewardSpec, folder: Path) -> None:
    """Put the resulting spec in a locked folder of results."""
    write_output(folder / SPEC, spec.text_at(folder / SPEC).encode())


def export(model: RewardModel, folder: Path, description: str, **options: Any) -> RewardSpec:
    """Write a model, and the spec that uses it, in a locked folder. They can move together."""
    file = str((folder / MODEL).absolute())
    name = options.pop("kind", model.method)
    term: Any = {"kind": _KINDS.get(name, name), "file": file}
    term |= options.pop("term", {})
    term |= {"digest": model.digest(), "weight": options.pop("weight", 1.0)}
    require_unedited(folder / SPEC)  # a new model would not fit the old spec's digest
    write_output(folder / MODEL, model.to_bytes())
    write_spec(RewardSpec(description=description, terms={name: term}, **options), folder)
    return RewardSpec.load(folder / SPEC)
