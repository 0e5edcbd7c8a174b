"""What every term kind has, and the registry of kinds."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, TypeVar

import gymnasium as gym
import numpy as np

from shapegym.errors import SpecError, suggest
from shapegym.masks import Mask
from shapegym.reward_specs.batch import Array, Batch, Memory
from shapegym.reward_specs.binder import Binder
from shapegym.reward_specs.fields import Bounds, Expression, Names, Share, SpecModel
from shapegym.reward_specs.gates import OutcomeGate
from shapegym.reward_specs.schedules import Weight


class BoundTerm:
    """A term's batched computation in one environment.

    Episode state goes in ``batch.memory``, which the engine keeps for each row. Learned state is
    shared by the rows, lives on the object, and must not change while ``frozen`` is true.
    """

    frozen = False
    zero_is_idle = False  # a pay of 0 means that nothing happened, so `clip` leaves it
    observation_space: gym.Space | None = None  # set by a term that adds to the observation

    def start(self, batch: Batch, weight: float) -> None:
        """Put the first episode state of these rows in ``batch.memory``."""

    def pay(self, batch: Batch, weight: float, allowed: Mask | None) -> Array:
        """The weighted pay of each row. The engine zeroes rows that ``allowed`` rules out."""
        raise NotImplementedError

    def observe(self, memory: Memory) -> np.ndarray:
        """What the term adds to the observation, with the rows on the first axis."""
        raise NotImplementedError

    def state_dict(self) -> dict[str, np.ndarray]:
        """The learned state."""
        return {}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        """Take up a learned state."""


class Term(SpecModel):
    """The settings that all kinds share. A kind adds its own and declares its properties."""

    keeps_optimal_policy: ClassVar[bool]
    state: ClassVar[Literal["none", "finite", "unbounded"]]  # beyond the environment's own
    learns: ClassVar[bool] = False
    example: ClassVar[dict[str, Any]]  # settings for DoorKey, used by the docs and shared tests

    kind: str
    """The sort of term."""
    weight: Weight = 1.0
    """A number or a schedule that multiplies the term."""
    when: Expression | None = None
    """The term pays only on steps where this holds."""
    clip: Bounds | None = None
    """`[low, high]` bounds on each step's value, applied before the weight."""
    gate: OutcomeGate | None = None
    """Holds the pay back until the episode's outcome is known."""
    agents: Names | None = None
    """With several agents: the names, or patterns such as `adversary_*`, of those who earn it."""
    share: Share = 0.0
    """With several agents: the part that is pooled and split evenly. 1 makes a team term."""

    def remembers(self) -> bool:
        """Whether its pay can depend on more of the episode than the last transition."""
        return self.state != "none"

    def bind(self, binder: Binder) -> BoundTerm:
        """Compile this term for one environment."""
        raise NotImplementedError

    def guarantee(self) -> tuple[bool, str]:
        """Whether the optimal policy is sure to be kept, and the reason in words."""
        if not self.keeps_optimal_policy:
            return False, "may change the optimal policy"
        spoilers = [key for key in ("when", "clip", "gate", "share") if getattr(self, key)]
        if spoilers:
            named = " and ".join(f"'{key}'" for key in spoilers)
            return False, f"may change the optimal policy: with {named} the guarantee is lost"
        return True, "keeps the optimal policy"


_KINDS: dict[str, type[Term]] = {}
TermType = TypeVar("TermType", bound=type[Term])


def register_term(term_type: TermType) -> TermType:
    """Class decorator that makes a kind usable in specs, under the default of its ``kind``."""
    kind = term_type.__pydantic_fields__["kind"].default
    if not isinstance(kind, str) or kind != kind.lower():
        raise SpecError(f"{term_type.__name__} needs a lower-case default for 'kind'")
    for name in ("keeps_optimal_policy", "state"):
        if not hasattr(term_type, name):
            raise SpecError(f"{term_type.__name__} must declare {name!r}")
    if kind in _KINDS and _KINDS[kind].__qualname__ != term_type.__qualname__:
        raise SpecError(f"the kind {kind!r} is already taken by {_KINDS[kind].__name__}")
    _KINDS[kind] = term_type
    return term_type


def term_kinds() -> dict[str, type[Term]]:
    """Every registered kind by name."""
    return dict(_KINDS)


def to_term(value: Any) -> Term:
    """A term from its mapping."""
    if isinstance(value, Term):
        return value
    if not isinstance(value, Mapping):
        raise SpecError("a term is a mapping with a 'kind', such as {kind: dense, value: x}")
    key = next((key for key in value if key.strip().lower() == "kind"), None)
    if key is None:
        for other in value:
            if suggest(other, ["kind"]).startswith("Did") or other.lower() == "type":
                raise SpecError(f"unknown key {other!r}. Did you mean 'kind'?", (other,))
        raise SpecError(f"missing the key 'kind'. Choose from: {', '.join(_KINDS)}.")
    kind = str(value[key]).strip().lower()
    if kind not in _KINDS:
        raise SpecError(f"unknown kind {value[key]!r}. {suggest(kind, _KINDS)}", (key,))
    return _KINDS[kind](**{**value, key: kind})
