"""The ``preference`` term."""

from typing import ClassVar, Literal

from shapegym._util.masks import Mask
from shapegym.reward_specs.batch import Array, Batch
from shapegym.reward_specs.binder import Binder
from shapegym.reward_specs.fields import Number
from shapegym.reward_specs.terms.base import BoundTerm, register_term
from shapegym.reward_specs.terms.from_file import FromFile


@register_term
class Preference(FromFile):
    """The mean reward of a Bradley-Terry ensemble from `shapegym learn preferences`.

    Our reading of Christiano et al. 2017.
    """

    keeps_optimal_policy = False
    state = "none"
    methods = ("preferences", "ideal_point")
    example: ClassVar = {"file": "examples/door_key_preferences.npz"}

    kind: Literal["preference"] = "preference"
    pessimism: Number = 0.0
    """Subtract this many standard deviations of the ensemble members' predictions."""

    def bind(self, binder: Binder) -> BoundTerm:
        return _BoundPreference(self, binder)


class _BoundPreference(BoundTerm):
    def __init__(self, term: Preference, binder: Binder) -> None:
        self.model, self._read = term.open(binder)
        self._pessimism = term.pessimism

    def pay(self, batch: Batch, weight: float, allowed: Mask | None) -> Array:
        members = self.model.members(self._read(batch))
        penalty = self._pessimism * members.std(0) if self._pessimism else 0
        return weight * (members.mean(0) - penalty)
