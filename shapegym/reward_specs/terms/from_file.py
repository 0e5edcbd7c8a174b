"""Shared code for terms that load a fitted reward model."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

import numpy as np

from shapegym.errors import InputError, SpecError
from shapegym.reward_specs.batch import Array, Batch
from shapegym.reward_specs.binder import Binder, require_finite
from shapegym.reward_specs.fields import File, stored_in, to_expression
from shapegym.reward_specs.fitted import RewardModel
from shapegym.reward_specs.inputs import Inputs
from shapegym.reward_specs.terms.base import Term

Reader = Callable[[Batch], Array]


class FromFile(Term):
    """The settings that name a reward model."""

    opens_files = True
    methods: ClassVar[tuple[str, ...]]  # the learning methods whose files it accepts

    file: File
    """An `.npz` file from `shapegym learn`. In a spec file, relative to that file."""
    digest: str | None = None
    """If given, the model in the file must have this hash."""

    def open(self, binder: Binder, state_only: bool = False) -> tuple[RewardModel, Reader]:
        """The model, and a function that reads its inputs from a batch."""
        try:
            model = RewardModel.load(self.file)
            if model.method not in self.methods:
                wanted = " or ".join(self.methods)
                raise InputError(f"{self.file} is a model of {model.method}, not of {wanted}")
            if self.digest not in (None, model.digest()):
                raise InputError(f"{self.file} has changed: its digest is now {model.digest()}")
        except InputError as error:
            raise SpecError(str(error), (*binder.path, "file")) from None
        binder.reserve(shared=sum(array.size for array in model.arrays.values()))
        try:
            with stored_in(Path(self.file).parent):
                over = model.over and list(map(to_expression, model.over))
            read, size = reader(over, model.encoder, binder, state_only)
            if size != model.size:
                raise SpecError(f"it takes {model.size} numbers as input, but gets {size}")
        except SpecError as error:
            problem = f"{self.file} does not fit this environment: {error.problem}"
            raise SpecError(problem, (*binder.path, "file")) from None
        return model, read


def reader(
    over: list[str] | None, encoder: str | None, binder: Binder, state_only: bool = False
) -> tuple[Reader, int]:
    """A function that reads a model's inputs, environments on the first axis, and their size."""
    if encoder is None:
        inputs = Inputs(over, binder, state_only=state_only)
        return inputs.features, inputs.size
    from shapegym.model_clients.images import open_encoder

    images = open_encoder(encoder, binder.context.device)
    frames = binder.array((over or ["obs"])[0], "over", state_only=state_only)

    def read(batch: Batch) -> Array:
        value = frames.any_shape(batch)
        if frames.node.optional:  # a missing image is one NaN
            require_finite(value.sum(tuple(range(value.ndim - 1))), batch, frames.path, [frames])
        if value.ndim != 4 or value.shape[2] != 3:
            raise SpecError(f"needs RGB frames, not arrays of {value.shape[:-1]}", frames.path)
        return images(np.moveaxis(value, -1, 0))

    return read, images.size
