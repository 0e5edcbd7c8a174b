"""The base classes of term kinds, and the registry of kinds."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

import gymnasium as gym
import numpy as np
from pydantic import ConfigDict, PlainValidator, model_validator

from shapegym._util import user_modules
from shapegym._util.masks import Mask
from shapegym.errors import SpecError, suggest
from shapegym.reward_specs import limits
from shapegym.reward_specs.backends.straight_line import Value
from shapegym.reward_specs.backends.trace import Trace
from shapegym.reward_specs.batch import Array, Batch, Memory
from shapegym.reward_specs.binder import Binder
from shapegym.reward_specs.fields import (
    Bounds,
    Expression,
    KindModel,
    Names,
    PositiveNumber,
    Share,
    keyword,
    kind_key,
    to_number,
)
from shapegym.reward_specs.gates import AnyGate
from shapegym.reward_specs.schedules import Schedule, Weight
from shapegym.reward_specs.stateful import Stateful

ScheduleEnd = Literal["start", "end"]
Normalise = Annotated[Literal["none", "std", "return", "z"], keyword("none", "std", "return", "z")]
SPOILERS = ("normalise", "clip", "when", "cap", "gate")


def _to_delay(value: Any) -> bool | int | str:
    word = str(value).strip().lower()
    if word in ("true", "yes", "on", "false", "no", "off"):
        return word in ("true", "yes", "on")
    if word == "end":
        return word
    if not word.isdecimal() or not 0 < to_number(word) <= limits.MAX_EPISODE_VALUES:
        raise SpecError(f"should be true, false, 'end' or a number of steps, not {value!r}")
    return int(word)


Delay = Annotated[
    Any, PlainValidator(_to_delay, json_schema_input_type=bool | int | Literal["end"])
]


class BoundTerm(Stateful):
    """A term's batched computation in one environment.

    Episode state goes in ``batch.memory``, which the engine keeps for each environment. Learned
    state is shared by the environments, lives on the object, and must not change while ``frozen``
    is true. To have it saved, list its attributes in ``kept``, or implement ``state_dict`` and
    ``load_state_dict``.
    """

    frozen = False
    can_be_traced = False
    zero_is_idle = False  # a reward of 0 means that nothing happened, so `clip` leaves it
    observation_space: gym.Space | None = None  # set by a term that adds to the observation

    def start(self, batch: Batch, weight: float) -> None:
        """Put the initial episode state of these environments in ``batch.memory``."""

    def pay(self, batch: Batch, weight: float, allowed: Mask | None) -> Array:
        """Each environment's weighted reward. The engine zeroes it where ``allowed`` is false."""
        raise NotImplementedError

    def trace_start(self, trace: Trace, weight: Value | None) -> None:
        """As :meth:`start`, for the compiled and torch backends."""

    def trace(self, trace: Trace, weight: Value | None, allowed: Value | None) -> Value:
        """As :meth:`pay`, for the compiled and torch backends. Only built-in kinds are traced."""
        raise NotImplementedError

    def observe(self, memory: Memory) -> np.ndarray:
        """What the term adds to the observation, with the environments on the first axis."""
        raise NotImplementedError


class Term(KindModel):
    """The settings that all kinds share. A kind adds its own and declares its properties."""

    model_config = ConfigDict(defer_build=True)  # most kinds are never used in one program

    keeps_optimal_policy: ClassVar[bool]
    state: ClassVar[Literal["none", "finite", "unbounded"]]  # beyond the environment's own
    learns: ClassVar[bool] = False
    pure_when_frozen: ClassVar[bool] = False  # when frozen, it depends only on the transition
    opens_files: ClassVar[bool] = False  # or models, so it is not allowed in LLM-written specs
    rewards_at_end: ClassVar[bool] = False  # it gives its reward on an episode's last step
    example: ClassVar[dict[str, Any]]  # settings for DoorKey, used by the docs and shared tests
    text_example: ClassVar[dict[str, Any] | None] = None  # of a kind that is meant for replies

    kind: str
    """The type of term."""
    weight: Weight = 1.0
    """A number, a schedule or an expression over params, which multiplies the term."""
    when: Expression | None = None
    """The term applies only on steps where this holds."""
    clip: Bounds | None = None
    """`[low, high]` bounds on each step's value, applied before the weight."""
    normalise: Normalise = "none"
    """Divide the value by the running standard deviation of itself (`std`) or of its discounted
    sum (`return`), or make it a z-score (`z`)."""
    cap: PositiveNumber | None = None
    """Keeps the sum of an episode's values within `[-cap, cap]`, before the weight."""
    gate: AnyGate = None
    """Blocks or scales the reward, or withholds it until the episode's outcome is known."""
    invariant: Delay = False
    """Subtract each reward again later, scaled so that a terminated episode's discounted sum is 0:
    `true` for one step later, a number of steps, or `end`."""
    agents: Names | None = None
    """With several agents: which ones receive it, as names or patterns such as `adversary_*`."""
    share: Share = 0.0
    """With several agents: the fraction that is pooled and split evenly. 1 makes a team term."""
    zero_sum: Share = 0.0
    """With `sides`: the fraction of a side's reward from it that the other sides lose."""

    @model_validator(mode="after")
    def _check_invariant(self) -> Self:
        if self.invariant and self.gate and self.gate.holds:
            raise SpecError(
                "an invariant term gives no bonus on the last step, the only step that this gate "
                "rewards",
                ("invariant",),
            )
        return self

    def shared(self) -> dict[str, Any]:
        """The common options that are set, to pass on to another term."""
        names = Term.model_fields.keys() - {"kind"}
        return {name: value for name, value in self if name in names and value is not None}

    def is_shipped(self) -> bool:
        """Whether its kind is one of shapegym's own."""
        return _is_shipped(type(self))

    def is_for(self, agent: Any) -> bool:
        """Whether ``agent`` receives this term's reward."""
        return self.agents is None or any(fnmatchcase(str(agent), one) for one in self.agents)

    def settles_at_end(self) -> bool:
        """Whether it gives a reward on truncation because the episode ends there."""
        holds = bool(self.gate and self.gate.holds)
        return holds or self.rewards_at_end or self.invariant == "end"

    def expanded(self) -> "Term":
        """The term that is evaluated: this one, or the expansion of a recipe."""
        return self

    def walk(self) -> Iterator["Term"]:
        """This term, expanded, and all that are nested in it."""
        yield self

    def is_learning(self) -> bool:
        """Whether anything in it carries over from one episode to the next."""
        return any(
            term.learns or term.normalise != "none" or (term.gate and term.gate.learns)
            for term in self.walk()
        )

    def changes_over_time(self) -> bool:
        """Whether an episode may get different rewards from an identical earlier one."""
        nested = list(self.walk())[1:]
        return self.is_learning() or any(isinstance(term.weight, Schedule) for term in nested)

    def is_gated_to_end(self) -> bool:
        """Whether some reward is withheld until the episode ends."""
        return any(term.gate and term.gate.holds for term in self.walk())

    def fixed_at(self, moment: ScheduleEnd) -> "Term":
        """A stand-in for audits: schedules at one end, and learning gates fully open or closed."""
        update: dict[str, Any] = {"weight": getattr(self.weight, moment, self.weight)}
        if self.gate:
            update["gate"] = self.gate.stand_in()
            update |= {"weight": 0.0} if self.gate.learns and moment == "end" else {}
        return self.model_copy(update=update)

    def on_average(self) -> "Term":
        """A stand-in that gives the expected reward, for a term whose reward is random."""
        return self

    def remembers(self) -> bool:
        """Whether its reward can depend on more of the episode than the last transition."""
        return self.state != "none"

    def bind(self, binder: Binder) -> BoundTerm:
        """Compile this term for one environment."""
        raise NotImplementedError

    def guarantee(self) -> tuple[bool, str]:
        """Whether the optimal policy is sure to be kept, and the reason as text."""
        invariant = self.invariant
        if not (self.keeps_optimal_policy or invariant):
            return False, "may change the optimal policy"
        keys = (*(() if invariant else SPOILERS), "share", "zero_sum")
        spoilers = [key for key in keys if getattr(self, key) not in (None, "none", 0)]
        if spoilers:
            named = " and ".join(f"'{key}'" for key in spoilers)
            return False, f"may change the optimal policy: with {named} the guarantee is lost"
        return True, "keeps the optimal policy"


_KINDS: dict[str, type[Term]] = {}
_SHIPPED: dict[str, type[Term]] = {}
_FIRST_KINDS = ("dense", "event", "potential", "stages")
TermType = TypeVar("TermType", bound=type[Term])


def _is_shipped(kind: type) -> bool:
    return kind.__module__.startswith("shapegym.")


def register_term(term_type: TermType) -> TermType:
    """Class decorator that makes a kind usable in specs, under the default of its ``kind``.

    It may take the name of a built-in kind other than the four basic ones, so that a kind added to
    shapegym never breaks a program. Recipes keep using the built-in one.
    """
    kind = term_type.__pydantic_fields__["kind"].default
    if not isinstance(kind, str) or kind != kind.lower():
        raise SpecError(f"{term_type.__name__} needs a lower-case default for 'kind'")
    for name in ("keeps_optimal_policy", "state"):
        if not hasattr(term_type, name):
            raise SpecError(f"{term_type.__name__} must declare {name!r}")
    own = (
        vars(one).get("__annotations__", ()) for one in term_type.__mro__ if not _is_shipped(one)
    )
    for name in {"normalise", "cap", "invariant", "zero_sum"} & set().union(*own):
        raise SpecError(f"every term has the key {name!r}; give {kind}'s own another name")
    taken = _KINDS.get(kind, term_type)
    yields = _is_shipped(taken) and kind not in _FIRST_KINDS
    if taken.__qualname__ != term_type.__qualname__ and not yields:
        raise SpecError(f"the kind {kind!r} is already taken by {taken.__name__}")
    _KINDS[kind] = term_type
    if _is_shipped(term_type):
        _SHIPPED[kind] = term_type
    return term_type


def _forget_kinds(packages: set[str]) -> None:
    for name in [k for k, kind in _KINDS.items() if kind.__module__.partition(".")[0] in packages]:
        del _KINDS[name]
        _KINDS.update({name: _SHIPPED[name]} if name in _SHIPPED else {})


user_modules.on_forget.append(_forget_kinds)


def term_kinds() -> dict[str, type[Term]]:
    """Every registered kind by name."""
    return dict(_KINDS)


def shipped_kind(kind: str) -> type[Term]:
    """One of shapegym's own kinds, even if a user's has taken its name."""
    return _SHIPPED[kind]


def to_term(value: Any) -> Term:
    """A term from its mapping."""
    if isinstance(value, Term):
        return value
    if not isinstance(value, Mapping):
        raise SpecError("a term is a mapping with a 'kind', such as {kind: dense, value: x}")
    key = kind_key(value, _KINDS)
    kind = str(value[key]).strip().lower()
    if kind not in _KINDS:
        raise SpecError(f"unknown kind {value[key]!r}. {suggest(kind, _KINDS)}", (key,))
    return _KINDS[kind](**{**value, key: kind})
