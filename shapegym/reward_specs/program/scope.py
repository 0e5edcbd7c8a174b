"""What the names in an expression refer to, and the state slots that a spec declares."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from shapegym.errors import KeyPath, SpecError, suggest
from shapegym.reward_specs.budget import MemoryBudget
from shapegym.reward_specs.interface import NUMERIC_SPACES, EnvInterface, numeric_leaves, parts
from shapegym.reward_specs.params import Params
from shapegym.reward_specs.program.graph import Node, Slot, constant, inherited
from shapegym.reward_specs.program.names import CONSTANTS, ROOTS, STEP_NAMES, as_read
from shapegym.reward_specs.reading import IS_PRESENT, label
from shapegym.signals import ATTRIBUTES, Signal, Steps

STEP_COUNT = "step"  # its key in memory
RECURRENT = "recurrent"  # among the uses of a signal that reads its own past
_HAS_STEPPED = "has stepped"


class Scope:
    """Resolves names against an environment, and declares a slot for each value to remember."""

    def __init__(self, interface: EnvInterface, params: Params | None = None) -> None:
        self.interface, self.params = interface, params or Params()
        self.attributes: dict[str, Steps] = {}  # those of the environment that are read, by label
        self.signals = {as_read(signal.name): signal for signal in interface.signals}
        self.slots: dict[str, Slot] = {}
        self.last_state: dict[KeyPath, Node] = {}  # see `remember_state`
        arrays: list[Any] = [space for _, space in numeric_leaves(interface.observation_space)]
        self.budget = MemoryBudget(
            sum(math.prod(one.shape or ()) for one in (*arrays, *interface.signals))
        )

    def lookup(self, name: str, also_known: Iterable[str] = ()) -> Node:
        """A signal of the environment, or a built-in name."""
        if name in ROOTS:
            return self.part((name,))
        if name in CONSTANTS:
            return constant(CONSTANTS[name])
        if name in STEP_NAMES:
            is_flag = name in ("terminated", "truncated")
            return _input(name, name, name, is_flag=is_flag, may_be_nan=name == "task_reward")
        if name in self.params:
            return self.params.node(name)
        if name in self.signals:
            return self._signal(name, self.signals[name])
        if name == "dt" and name in self.interface.readable:
            return self.attribute(name, (name,))
        if self.interface.is_unknown:
            return self._info(("info", "signals", name))
        known = [*also_known, *self.params.given, *self.signals, "obs", "info", *STEP_NAMES]
        raise SpecError(f"unknown signal {name!r}. {suggest(name, known)}")

    def _signal(self, name: str, signal: Signal) -> Node:
        path, is_ours = ("info", "signals", signal.name), self.interface.is_ours
        facts: dict[str, Any] = {"is_flag": signal.type == "bool", "scale": signal.scale}
        facts |= {"may_be_nan": signal.type == "float" or not is_ours, "shape": tuple(signal.shape)}
        facts |= {"optional": frozenset([] if is_ours else [label(path)]), "params": {"path": path}}
        return _input("signal", name, "signals", **facts)

    def space(self, path: KeyPath) -> gym.Space:
        """The space of a part of the observation or action."""
        interface = self.interface
        space: Any = interface.observation_space if path[0] == "obs" else interface.action_space
        for key in path[1:]:
            space = space[key]
        return space

    def known_space(self, path: KeyPath) -> gym.Space | None:
        """As :meth:`space`, for a path that may be wrong. None if there is no environment."""
        if self.interface.is_unknown:
            return None
        for length, key in enumerate(path[1:], 1):
            if not self.has_part(path[:length], key):
                raise SpecError(f"{label(path[:length])} has no parts")
        return self.space(path)

    def has_part(self, path: KeyPath, key: Any) -> bool:
        """Whether ``key`` goes into a mapping or tuple at ``path``, and not into an array."""
        if path[0] == "info" or self.interface.is_unknown:
            return isinstance(key, str)
        inner = parts(self.space(path))
        if inner is None:
            return False
        from_the_end = type(key) is int and key < 0 and key + len(inner) in inner
        if isinstance(key, float) or not (key in inner or from_the_end):
            raise SpecError(f"{label(path)} has no part {key!r}. {suggest(key, inner)}")
        return True

    def part(self, path: KeyPath) -> Node:
        """An array in the observation, info or action."""
        if path == ("info",):
            raise SpecError("name a key of info, as in info['key']")
        if path[0] == "info":
            return self._info(path)
        root, facts = str(path[0]), dict[str, Any](params={"path": path})
        if self.interface.is_unknown:
            return _input(root, label(path), root, is_sized=False, **facts)
        space = self.space(path)
        if inner := parts(space):
            options = ", ".join(label((*path, key)) for key in inner)
            raise SpecError(f"{label(path)} has several parts; pick one of {options}")
        if not isinstance(space, NUMERIC_SPACES):
            raise SpecError(f"{label(path)} is a {type(space).__name__}, which is not numeric")
        is_float = bool(np.issubdtype(space.dtype, np.floating))
        return _input(
            root, label(path), root, may_be_nan=is_float, shape=space.shape or (), **facts
        )

    def _info(self, path: KeyPath) -> Node:
        facts: dict[str, Any] = {"optional": frozenset([label(path)]), "params": {"path": path}}
        return _input("info", label(path), "info", may_be_nan=True, is_sized=False, **facts)

    def has_key(self, path: KeyPath) -> Node:
        """Whether the info has a value at ``path``."""
        facts: dict[str, Any] = {"is_flag": True, "params": {"path": (*path, IS_PRESENT)}}
        return _input("info", f"{path[-1]!r} in {label(path[:-1])}", "info", **facts)

    def attribute(self, text: str, steps: Steps) -> Node:
        """Something of the environment itself, which its wrapper will copy into the info."""
        if steps[0] not in self.interface.readable and not self.interface.is_unknown:
            raise SpecError(f"cannot read {text}: {_why_unreadable(self.interface)}")
        self.attributes[text] = steps
        return self._info(("info", ATTRIBUTES, text))

    def previous(self, text: str, node: Node) -> Node:
        """The value of ``node`` one step earlier. If missing at reset, the first step's value."""
        if node.constant is not None:
            return node
        key = f"prev({text})"
        self.slots[key] = Slot(key, node, self._may_grow(node))
        gaps = self._slot_for_gaps(key, node.optional)
        return replace(
            _reading(key, "prev", node, gaps=gaps), is_flag=node.is_flag, scale=node.scale
        )

    def _may_grow(self, node: Node) -> bool:
        return RECURRENT in node.uses or any(self.slots[one].is_running_sum for one in node.slots)

    def remember_state(self, with_signals: bool) -> None:
        """Put the previous observation, and signals, in ``last_state`` by their paths."""
        for path, _ in numeric_leaves(self.interface.observation_space, ("obs",)):
            self.last_state[path] = self.previous(label(path), self.part(path))
        for name in self.signals if with_signals else ():
            self.last_state[name,] = self.previous(name, self.lookup(name))

    def over_episode(self, key: str, fold: str, node: Node, rate: Node | None = None) -> Node:
        """``node`` folded over the episode. All but a sum include the reset value, if any."""
        has_stepped = None
        if fold != "add" and node.uses & {*STEP_NAMES, "part"}:
            self.slots[has_stepped := _HAS_STEPPED] = Slot(_HAS_STEPPED, Node("has_stepped"))
        folded = _reading(key, "fold", node, *filter(None, [rate]), fold=fold)
        return self._stored(folded, fold in ("add", "ema"), has_stepped)

    def window(self, key: str, node: Node, length: int) -> Node:
        """The last ``length`` values of ``node``, on a new last axis. It starts full."""
        folded = _reading(key, "fold", node, fold="window", length=length)
        return self._stored(
            replace(folded, shape=(*node.shape, length)), self._may_grow(node), None
        )

    def _stored(self, folded: Node, may_grow: bool, has_stepped: str | None) -> Node:
        gaps = self._slot_for_gaps(key := folded.params["key"], folded.optional)
        folded = replace(folded, params={**folded.params, "gaps": gaps, "has_stepped": has_stepped})
        self.slots[key] = Slot(key, folded, may_grow)
        if gaps:  # it records what the fold has noted, so it is updated after the fold
            self.slots[gaps] = self.slots.pop(gaps)
        return folded

    def last_known(self, key: str, node: Node) -> Node:
        """The episode's latest value of ``node`` that was finite, or else 0."""
        self.slots[key] = Slot(key, replace(_reading(key, "last_known", node), label=""))
        return self.slots[key].update

    def _slot_for_gaps(self, key: str, names: frozenset[str]) -> str | None:
        """A slot that records whether an input was missing when ``key`` was last stored."""
        if not names:
            return None
        own = f"gaps of {key}"
        self.slots[own] = Slot(own, Node("gaps", params={"names": names}))
        return own


def _input(op: str, name: str, use: str, **facts: Any) -> Node:
    return Node(op, label=name, uses=frozenset([use]), **facts)


def _why_unreadable(interface: EnvInterface) -> str:
    if interface.readable:
        return "this is not a MuJoCo environment"
    if interface.is_ours or interface.signals:
        return "only this environment's signals are visible; 'shapegym show' lists them"
    return (
        "attributes are read from a live Gymnasium environment of one agent. For an asynchronous "
        "vector environment, give wrappers=[shapegym.wrappers.AddSignals] to make_vec"
    )


def _reading(key: str, op: str, node: Node, *others: Node, **params: Any) -> Node:
    """A node that reads the slot ``key``, and has the shape of ``node``."""
    facts = inherited(node, *others)
    facts |= {"uses": facts["uses"] | {"prev"}, "slots": facts["slots"] | {key}}
    facts["optional"] = frozenset([key] if node.optional else [])
    return Node(op, params={"key": key, **params}, shape=node.shape, label=key, **facts)
