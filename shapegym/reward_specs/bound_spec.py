"""A spec's expressions and terms, built for one environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from shapegym.errors import KeyPath, SpecError
from shapegym.reward_specs.backends.numpy_backend import NumpyBackend
from shapegym.reward_specs.backends.straight_line import Value
from shapegym.reward_specs.backends.trace import Trace
from shapegym.reward_specs.binder import Binder, Context, Formula
from shapegym.reward_specs.history import History, history_of
from shapegym.reward_specs.interface import EnvInterface, is_goal_space
from shapegym.reward_specs.params import Params
from shapegym.reward_specs.program.builder import Builder
from shapegym.reward_specs.program.graph import Node
from shapegym.reward_specs.program.names import as_read
from shapegym.reward_specs.program.operators import apply
from shapegym.reward_specs.program.scope import STEP_COUNT, Scope
from shapegym.reward_specs.spec import RewardSpec
from shapegym.reward_specs.weighted import bind_in_order
from shapegym.signals import Steps


class BoundSpec:
    """What an engine evaluates, with the facts that follow from it."""

    def __init__(self, spec: RewardSpec, interface: EnvInterface, context: Context) -> None:
        self.spec, self.interface, self._context = spec, interface, context
        self.params = Params(self.spec.params, context.value_of)
        scope = Scope(self.interface, self.params)
        builder = Builder(scope, self.spec.signals)
        for section in ("params", "signals"):
            for name in (n for n in getattr(self.spec, section) if as_read(n) in scope.signals):
                raise SpecError("the environment has a signal of this name", (section, name))
        signals = {("signals", name): builder.name(name) for name in self.spec.signals}
        backend = NumpyBackend(scope.budget)
        self.terms = bind_in_order(
            self.spec.terms, lambda name: Binder(name, self.spec.gamma, builder, backend, context)
        )
        outside = Binder("", self.spec.gamma, builder, backend, context)  # of any term
        outside.path, self.terminate = (), None
        if self.spec.terminate is not None:
            listed = outside.array(self.spec.terminate, "terminate").node
            self.terminate = Formula(apply("max", apply("abs", listed)), ("terminate",), backend)
        for name, source in self.spec.metrics.items():
            context.metrics[name] = outside.formula(source, "metrics", name)
        self.metrics: dict[str, Formula] = context.metrics
        self.attributes: dict[str, Steps] = scope.attributes
        if is_goal_space(self.interface.observation_space):  # hindsight replay needs both states
            scope.remember_state(with_signals=False)
        self.no_parts: dict[str, Any] = dict.fromkeys(("task", *self.spec.terms))
        self.budget, self.slots, self.last_state = scope.budget, scope.slots, scope.last_state
        self.settling = tuple(name for name, term in self.terms.items() if term.settles)
        self.unshared = frozenset(context.unshared)
        sums = (key for key, slot in scope.slots.items() if slot.is_running_sum)
        self.running_sums = frozenset((*sums, *context.running_sums))
        self.history: dict[str, History] = {}
        users: dict[KeyPath, Node] = dict(signals)  # type: ignore[arg-type]
        for name, term in self.spec.terms.items():
            binder = self.terms[name].binder
            nodes = [formula.node for formula in binder.formulas]
            self.history[name] = history_of(term, nodes, scope.slots, binder.also_reads)
            users |= {formula.path: formula.node for formula in binder.formulas}
        self.uses = frozenset[str]().union(*(one.reads for one in self.history.values()))
        self.uses |= self.terminate.node.uses if self.terminate else frozenset()
        users |= {formula.path: formula.node for formula in outside.formulas}
        self._users = users
        reads = self.uses.union(*(one.node.uses for one in outside.formulas))
        reads = reads.union(*(slot.update.uses for slot in scope.slots.values()))
        self.counts_steps = bool(reads & {"step", "callable"})
        self.remembered = {
            key: Formula(slot.update, _first_user(key, users), backend)
            for key, slot in scope.slots.items()
        }

    def obstacles(self) -> list[tuple[KeyPath, str]]:
        """What only the NumPy backend can run, each with its place in the spec."""
        found = [one for term in self._context.weighted.values() for one in term.obstacles()]
        return found + [((), "several agents")] * bool(self.interface.agents)

    def input_paths(self) -> set[KeyPath]:
        """The parts of the observation and of the info that its expressions read."""
        nodes = [*self._users.values(), *(slot.update for slot in self.slots.values())]
        leaves = (one for node in nodes for one in node.labelled() if not one.args)
        return {one.params["path"] for one in leaves if one.op in ("obs", "info", "signal")}

    def may_read_anything(self) -> bool:
        """Whether it may read more than :meth:`input_paths`: text, or what Python code takes."""
        nested = (one for term in self.spec.terms.values() for one in term.walk())
        return bool(self.uses & {"callable", "text"}) or not all(one.is_shipped() for one in nested)

    def error_at(self, label: str, problem: str) -> SpecError:
        """An error at the first place in the spec that reads ``label``."""
        users = (
            path
            for path, node in self._users.items()
            if any(label in one.label for one in node.labelled())
        )
        return self.spec.locate(SpecError(problem, next(users, ())))

    def trace_start(self, trace: Trace) -> None:
        """As the engine's ``start``, for the compiled and torch backends."""
        if self.counts_steps:
            trace.memory[STEP_COUNT] = trace.zero
        for term in self.terms.values():
            term.trace_start(trace)
        trace.memory |= {key: trace.any_shape(f) for key, f in self.remembered.items()}

    def trace_step(self, trace: Trace) -> tuple[Value, dict[str, Value]]:
        """As the engine's ``evaluate``, for the compiled and torch backends."""
        if self.counts_steps:
            trace.memory[STEP_COUNT] += 1
        if self.terminate:
            trace.terminate_if(trace.holds(self.terminate))
        total = trace.task_reward
        if self.spec.task_weight != 1:
            total = total * self.spec.task_weight if self.spec.task_weight else trace.zero
        parts = self.no_parts | {"task": total}
        for name, term in self.terms.items():
            parts[name] = term.trace(trace)
            total = parts[name] if total is trace.zero else total + parts[name]
        for name, formula in self.metrics.items():
            is_one = formula.path[0] == "metrics" or not trace.any_shape(formula).shape
            trace.metrics[name] = trace.one(formula) if is_one else trace.code.constant(np.nan)
        trace.memory |= {key: trace.any_shape(f) for key, f in self.remembered.items()}
        return total, parts


def _first_user(key: str, users: Mapping[KeyPath, Node]) -> KeyPath:
    return next((path for path, node in users.items() if key in node.slots), ())
