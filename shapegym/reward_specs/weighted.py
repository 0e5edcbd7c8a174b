"""Terms with the options that all kinds share, and the order in which they are evaluated."""

from collections.abc import Callable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING

import gymnasium as gym
import numpy as np

from shapegym._util.masks import Mask
from shapegym.errors import KeyPath, SpecError, suggest
from shapegym.reward_specs.backends.straight_line import Value
from shapegym.reward_specs.backends.trace import Trace
from shapegym.reward_specs.batch import Array, Batch, Memory
from shapegym.reward_specs.binder import Binder
from shapegym.reward_specs.gates.holding import EPISODE_SUM
from shapegym.reward_specs.interface import EnvInterface
from shapegym.reward_specs.modifiers import BonusCorrection, Cap, Normaliser
from shapegym.reward_specs.params import Params
from shapegym.reward_specs.program.builder import Builder
from shapegym.reward_specs.program.operators import value_now
from shapegym.reward_specs.program.scope import Scope
from shapegym.reward_specs.schedules import Schedule
from shapegym.reward_specs.stateful import State, Stateful, under, within

if TYPE_CHECKING:
    from shapegym.reward_specs.terms.base import Term

_OPTIONS = "@options"  # the prefix of the options' entries in the term's state dict


class WeightedTerm(Stateful):
    """Applies normalise, clip, when, cap, weight, gate and invariant, in that order."""

    kept = ("_normaliser", "_gate")

    def __init__(self, term: "Term", binder: Binder) -> None:
        term, known = term.expanded(), len(binder.formulas)
        self.binder, self._context = binder, binder.context
        self._term, self._context.weighted[binder.name] = term, self
        try:
            self.set_weight(term.weight)
        except SpecError as error:
            raise SpecError(error.problem, (*binder.path, "weight")) from None
        binder.passes_on_nan = term.is_shipped()
        self.bound = term.bind(binder)
        binder.passes_on_nan = True
        self._context.bound[binder.name] = self.bound
        self._when = None if term.when is None else binder.formula(term.when, "when")
        self._clip = term.clip
        self._gate = term.gate.bind(binder) if term.gate else None
        form, cap, delay = term.normalise != "none" and term.normalise, term.cap, term.invariant
        self._normaliser = Normaliser(form, binder) if form else None
        self._cap = Cap(cap, binder) if cap else None
        self._correction = (
            BonusCorrection(None if delay == "end" else int(delay), binder) if delay else None
        )
        self._gates_first = bool(term.gate and term.gate.before_weight)
        self._weighs_late = bool(self._clip or form or cap or self._gates_first)
        agents = binder.interface.agents if term.agents else ()
        self._others = np.array([not term.is_for(agent) for agent in agents], np.bool_)
        self._is_plain = not (self._weighs_late or self._when or self._gate or delay or agents)
        self._is_potential = term.guarantee()[0]
        self._tally: str | None = None
        self.waits_for = term.gate.waits_for() if term.gate else []
        reads_limit = any("truncated" in one.node.uses for one in binder.formulas[known:])
        self.settles = reads_limit or any(one.settles_at_end() for one in term.walk())

    def keep_tally(self) -> None:
        """Track this term's sum over each episode, for a gate that waits for it."""
        self._tally, self._is_plain = self.binder.running_sum(EPISODE_SUM), False

    def set_weight(self, weight: float | Schedule | str) -> None:
        """Replace the weight."""
        if isinstance(weight, str):
            self._read_weight = weight_reader(weight, self.binder.scope.params)
        self.weight = weight

    def weight_now(self) -> float:
        """The weight as a number, at this step."""
        if isinstance(self.weight, Schedule):
            return self._context.value_of(self.weight)
        return self._read_weight() if isinstance(self.weight, str) else self.weight

    def _unneeded(self, batch: Batch, weight: float) -> Mask | None:
        """The environments in which the term contributes nothing, whatever its value."""
        if not weight:
            return np.ones(batch.size, np.bool_)
        if not len(self._others):
            return batch.ignored
        return _either(np.resize(self._others, batch.size), batch.ignored)

    def start(self, batch: Batch) -> None:
        """Put the initial episode state of these environments in ``batch.memory``."""
        weight, outer = self.weight_now(), batch.ignored
        batch.ignored = self._unneeded(batch, weight)
        self.bound.start(batch, 1.0 if self._weighs_late else weight)
        batch.ignored = outer
        if self._is_plain:
            return
        for option in filter(None, (self._normaliser, self._cap, self._gate, self._correction)):
            option.start(batch)  # type: ignore[attr-defined]
        if self._tally:
            batch.memory[self._tally] = np.zeros(batch.size)

    def pay(self, batch: Batch) -> Array:
        """Each environment's reward from this term."""
        weight = self.weight if type(self.weight) is float else self.weight_now()
        if self._is_plain and weight:
            return self.bound.pay(batch, weight, None)
        outer, batch.ignored = batch.ignored, self._unneeded(batch, weight)
        try:
            return self._with_options(batch, weight)
        finally:
            batch.ignored = outer

    def _value(self, batch: Batch, weight: float) -> tuple[Array, Mask | None]:
        """The term's own value, and the environments in which it counts."""
        unneeded, allowed = batch.ignored, None
        if self._when is not None:
            allowed = self._when.holds(batch)
            batch.ignored = _either(~allowed, unneeded)
        value = self.bound.pay(batch, 1.0 if self._weighs_late else weight, allowed)
        batch.ignored = unneeded
        if unneeded is None:
            return value, allowed
        usable = np.isfinite(value) | ~unneeded
        return value, usable if allowed is None else allowed & usable

    def _with_options(self, batch: Batch, weight: float) -> Array:
        reward, allowed = self._value(batch, weight)
        if self._normaliser:
            reward = self._normaliser(reward, batch, allowed)
        if self._clip:  # an infinity is left in, to be reported
            kept = np.isinf(reward) | ((reward == 0) & self.bound.zero_is_idle)
            reward = np.where(kept, reward, np.clip(reward, *self._clip))
        if allowed is not None:
            reward = np.where(allowed, reward, 0.0)
        if self._cap:
            reward = self._cap(reward, batch)
        if self._gate and self._gates_first:
            reward = self._gate.release(reward, batch)
        if self._weighs_late:
            reward = weight * reward + 0.0
        if self._gate and not self._gates_first:
            reward = self._gate.release(reward, batch)
        if self._correction:
            reward = self._correction(reward, batch)
        if self._tally:
            batch.memory[self._tally] = batch.memory[self._tally] + reward
        return reward if weight else reward + 0.0  # never -0.0

    def obstacles(self) -> list[tuple[KeyPath, str]]:
        """What in it only the NumPy backend can run, each with its place in the spec."""
        term, path = self._term, self.binder.path
        found = [((*path, k), repr(k)) for k in ("invariant", "agents") if getattr(term, k)]
        found += [((*path, "normalise"), "'normalise'")] * bool(self._normaliser)
        found += [
            (f.path, "a Python callable") for f in self.binder.formulas if "callable" in f.node.uses
        ]
        found += [(f.path, "text") for f in self.binder.formulas if "text" in f.node.uses]
        if term.gate and self._gate and not self._gate.can_be_traced:
            found.append(((*path, "gate"), f"the {term.gate.kind!r} gate"))
        if not (self.bound.can_be_traced and term.is_shipped()):
            found.append((path, f"the kind {term.kind!r}"))
        return found

    def trace_start(self, trace: Trace) -> None:
        """As :meth:`start`, for the compiled and torch backends."""
        self.bound.trace_start(trace, None if self._weighs_late else trace.number(self.weight_now))
        for option in filter(None, (self._cap, self._gate)):
            option.trace_start(trace)  # type: ignore[attr-defined]
        if self._tally:
            trace.memory[self._tally] = trace.zero

    def trace(self, trace: Trace) -> Value:
        """As :meth:`pay`, for the compiled and torch backends."""
        weight, op = trace.number(self.weight_now), trace.code.op
        allowed = None if self._when is None else trace.holds(self._when)
        reward = self.bound.trace(trace, None if self._weighs_late else weight, allowed)
        if self._clip:
            trace.finite(reward if allowed is None else allowed.choose(reward, 0))
            clipped = op("minimum", op("maximum", reward, self._clip[0]), self._clip[1])
            reward = reward.choose(clipped, 0) if self.bound.zero_is_idle else clipped
        if allowed is not None:
            reward = allowed.choose(reward, 0)
        if self._cap:
            reward = self._cap.trace(reward, trace)
        if self._weighs_late:
            reward = trace.weigh(weight, reward)
        if self._gate:
            reward = self._gate.trace(reward, trace)
        if self._tally:
            trace.memory[self._tally] = trace.memory[self._tally] + reward
        return reward

    def outstanding(self, memory: Memory) -> Array | None:
        """What it would subtract if the last step were terminal, or None if it tracks nothing."""
        if self._correction:
            return self._correction.outstanding(memory)
        potential = memory.get(self.binder.slot("potential")) if self._is_potential else None
        return None if potential is None else self.binder.gamma * potential

    def state_dict(self) -> State:
        own = {key: np.array(value) for key, value in self.bound.state_dict().items()}
        return own | under(_OPTIONS, super().state_dict())

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        own = {key: np.array(v) for key, v in state.items() if not key.startswith(_OPTIONS)}
        try:
            self.bound.load_state_dict(own)
            super().load_state_dict(within(_OPTIONS, state))
        except SpecError as error:
            raise SpecError(error.problem, error.path or self.binder.path) from None


def _either(mask: Mask, others: Mask | None) -> Mask:
    return mask if others is None else mask | others


def bind_in_order(
    terms: Mapping[str, "Term"], binder_for: Callable[[str], Binder]
) -> dict[str, WeightedTerm]:
    """Bind sibling terms, ordered so that each comes after those that its gate waits for."""
    gates = {name: term.expanded().gate for name, term in terms.items()}
    waits = {name: gate.waits_for() if gate else [] for name, gate in gates.items()}
    for name, above in waits.items():
        for other in set(above) - set(terms):
            problem = f"there is no term {other!r}. {suggest(other, ['task', *terms])}"
            raise SpecError(problem, (*binder_for(name).path, "gate", "after", other))
    try:
        TopologicalSorter(waits).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        problem = f"the gates wait for each other in a cycle: {' -> '.join(cycle)}"
        raise SpecError(problem, (*binder_for(cycle[0]).path, "gate")) from None
    bound: dict[str, WeightedTerm] = {}
    while len(bound) < len(terms):  # in spec order, as far as the gates allow
        name = next(n for n in terms if n not in bound and bound.keys() >= set(waits[n]))
        bound[name] = WeightedTerm(terms[name], binder_for(name))
    for other in set().union(*waits.values()):
        bound[other].keep_tally()
    return bound


def weight_reader(text: str, params: Params) -> Callable[[], float]:
    """Gives the present value of a weight that is an expression over params."""
    node = Builder(Scope(EnvInterface(gym.Space(), gym.Space()), params), {}).build(text)
    if node.uses - {"param"} or node.shape:
        raise SpecError(f"a weight is one number, which may depend only on params, not {text!r}")

    @np.errstate(all="ignore")
    def read() -> float:
        return value_now(node).item()

    return read
