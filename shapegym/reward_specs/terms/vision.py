"""The ``vision`` term."""

from collections.abc import Callable
from typing import Annotated, ClassVar, Literal

import numpy as np

from shapegym._util.masks import Mask
from shapegym.reward_specs.batch import Array, Batch
from shapegym.reward_specs.binder import Binder
from shapegym.reward_specs.fields import keyword
from shapegym.reward_specs.terms.base import BoundTerm, register_term
from shapegym.reward_specs.terms.from_file import FromFile
from shapegym.reward_specs.terms.potential import BoundPotential

_LARGEST_GAMMA = 0.999
_DIGITS = 9  # rounding errors vary with the batch size, and a potential must not


@register_term
class Vision(FromFile):
    """A vision model's score of a state, from about 0 to 1, distilled by `shapegym learn vision`.

    After VLM-RM (Rocamonde et al. 2024), RL-VLM-F (Wang et al. 2024), RoboReward and Large Reward
    Models.
    """

    keeps_optimal_policy = True
    state = "none"
    methods = ("vision",)
    example: ClassVar = {"file": "examples/door_key_vision.npz"}

    kind: Literal["vision"] = "vision"
    form: Annotated[Literal["potential", "score"], keyword("potential", "score")] = "potential"
    """A `potential` needs a task reward beside it. `score` gives the score on every step, as the
    papers do, and can be the whole reward. A terminal state's score then counts for ever, so that
    neither ending nor surviving is rewarded for itself."""

    def guarantee(self) -> tuple[bool, str]:
        if self.form == "potential" or self.invariant:
            return super().guarantee()
        return False, "may change the optimal policy"

    def bind(self, binder: Binder) -> BoundTerm:
        model, read = self.open(binder, state_only=True)

        def score(batch: Batch) -> Array:
            return model.progress(read(batch)).clip(max=1).round(_DIGITS)  # above 1 it extrapolates

        return (BoundPotential if self.form == "potential" else _BoundScore)(binder, score)


class _BoundScore(BoundTerm):
    def __init__(self, binder: Binder, score: Callable[[Batch], Array]) -> None:
        self._score, self._for_ever = score, 1 / (1 - min(binder.gamma, _LARGEST_GAMMA))

    def pay(self, batch: Batch, weight: float, allowed: Mask | None) -> Array:
        return weight * self._score(batch) * np.where(batch.terminated, self._for_ever, 1.0)
