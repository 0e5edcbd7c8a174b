"""Pretrained reward models and their file format. They run in NumPy."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from shapegym._util.archives import archive_bytes, read_archive
from shapegym._util.files import replacing
from shapegym.errors import InputError
from shapegym.reward_specs.batch import Array

# The axes of each method's arrays: e members, f features, h hidden units, n stages or samples,
# a numbers of an action, k dimensions of an embedding.
_PERCEPTRONS = {
    "mean": "f",
    "std": "f",
    "w1": "efh",
    "b1": "eh",
    "w2": "eh",
    "skip": "ef",
    "b2": "e",
}
_AXES = {
    "progress": {**_PERCEPTRONS, "goal": "f"},
    "preferences": _PERCEPTRONS,
    "vision": _PERCEPTRONS,
    "ideal_point": {
        "mean": "f",
        "std": "f",
        "w1": "efh",
        "b1": "eh",
        "embed": "ehk",
        "ideal": "ek",
        "b2": "e",
    },
    "stages": {"means": "nf", "precisions": "nf"},
    "occupancy": {"samples": "nf"},
    "demonstrations": {"before": "nf", "actions": "na", "after": "nf", "terminated": "n"},
}


@dataclass(frozen=True)
class RewardModel:
    """Model weights, and the input expressions ``over``, which default to the observation."""

    method: str
    over: list[str] | None
    arrays: Mapping[str, Array]
    encoder: str | None = None  # a Hugging Face image model that ``over`` goes through first
    about: dict[str, Any] = field(default_factory=dict)  # where it came from

    @property
    def size(self) -> int:
        """The number of input features."""
        name, axes = next(iter(_AXES[self.method].items()))
        return self.arrays[name].shape[axes.index("f")]

    def digest(self) -> str:
        """A short hash of everything that determines its output."""
        found = hashlib.sha256(json.dumps([self.method, self.over, self.encoder]).encode())
        for name in _AXES[self.method]:
            found.update(np.ascontiguousarray(self.arrays[name], "<f8").tobytes())
        return f"sha256-{found.hexdigest()[:16]}"

    def members(self, inputs: Array) -> Array:
        """Each ensemble member's output, as (members, samples)."""
        a = self.arrays
        scores = (inputs - a["mean"]) / a["std"]
        hidden = np.maximum(scores @ a["w1"] + a["b1"][:, None], 0)
        if self.method == "ideal_point":
            return a["b2"][:, None] - np.linalg.norm(
                hidden @ a["embed"] - a["ideal"][:, None], axis=2
            )
        return (hidden @ a["w2"][..., None])[..., 0] + a["skip"] @ scores.T + a["b2"][:, None]

    def stage_distances(self, inputs: Array) -> Array:
        """The mean squared z-score over each stage's selected features, as (stages, samples)."""
        means, precisions = self.arrays["means"], self.arrays["precisions"]
        squares = np.square(inputs - means[:, None]) * precisions[:, None]
        return squares.sum(2) / np.count_nonzero(precisions, 1).clip(1)[:, None]

    def progress(self, inputs: Array) -> Array:
        """About 0 at the start of a demonstration, and 1 at its end."""
        if self.method != "stages":
            return self.members(inputs).mean(0)
        # Each stage after the first is worth twice the one before (Sermanet et al. 2016).
        weights = 2.0 ** np.arange(1, len(self.arrays["means"]))
        return weights @ np.exp(-self.stage_distances(inputs)[1:] / 2) / weights[-1]

    def to_bytes(self) -> bytes:
        """The content of its ``.npz`` file."""
        header = {key: getattr(self, key) for key in ("method", "over", "encoder", "about")}
        return archive_bytes({"reward_model": json.dumps(header), **self.arrays})

    def save(self, path: str | PathLike[str]) -> None:
        """Write an ``.npz`` file."""
        with replacing(Path(path)) as file:
            file.write(self.to_bytes())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "RewardModel":
        """Read a file. Only numbers and text are read, so nothing in it can run."""
        arrays = read_archive(Path(path), "reward model")
        try:
            header = json.loads(str(arrays.pop("reward_model")))
            model = cls(**header, arrays={k: v.astype(np.float64) for k, v in arrays.items()})
            model._check()
        except (KeyError, TypeError, ValueError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path} is not a valid reward model: {cause}") from None
        return model

    def _check(self) -> None:
        texts = [*(self.over or ()), self.encoder or ""]
        if not (isinstance(self.over, list | None) and all(isinstance(t, str) for t in texts)):
            raise ValueError("its inputs are not expressions")
        sizes: dict[str, int] = {}
        for name, axes in _AXES[self.method].items():
            array = self.arrays[name]
            fits = array.ndim == len(axes) and all(
                sizes.setdefault(axis, n) == n > 0
                for axis, n in zip(axes, array.shape, strict=True)
            )
            if not fits:
                raise ValueError(f"{name!r} has the wrong shape, {array.shape}")
            if not np.isfinite(array).all():
                raise ValueError(f"{name!r} is not finite")
        if self.method == "stages" and len(self.arrays["means"]) < 2:
            raise ValueError("it needs at least two stages")
