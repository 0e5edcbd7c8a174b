"""The one engine: a spec bound to an environment and evaluated on batches of transitions."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from functools import cached_property
from numbers import Integral
from typing import Any

import gymnasium as gym
import numpy as np

from shapegym._util.archives import read_archive
from shapegym.errors import InputError, KeyPath, SpecError, suggest
from shapegym.reward_specs.batch import Array, Batch, Memory
from shapegym.reward_specs.binder import Context, Formula, require_finite
from shapegym.reward_specs.bound_spec import BoundSpec
from shapegym.reward_specs.history import History
from shapegym.reward_specs.identity import Identity, identity_of, require_same
from shapegym.reward_specs.interface import EnvInterface
from shapegym.reward_specs.params import Params
from shapegym.reward_specs.program.graph import Node, Slot
from shapegym.reward_specs.program.scope import STEP_COUNT
from shapegym.reward_specs.recent_success import RecentSuccess
from shapegym.reward_specs.schedules import Schedule, to_weight, weight_data
from shapegym.reward_specs.spec import RewardSpec
from shapegym.reward_specs.stateful import saved, under, within
from shapegym.reward_specs.unshaped_state import UnshapedState
from shapegym.reward_specs.weighted import WeightedTerm
from shapegym.signals import Steps


class RewardEngine:
    """Evaluates a spec on a batch of transitions, giving one reward array for each term.

    The engine holds only state that persists across episodes: the schedules' clock, the weights and
    any learned state. Episode state is passed in ``batch.memory``, so a batch may be of any size.
    ``seed`` seeds the terms' random generators, and ``device`` is where their networks run.
    """

    def __init__(
        self, spec: RewardSpec, interface: EnvInterface, seed: int = 0, device: str = "cpu"
    ) -> None:
        if isinstance(seed, bool) or not isinstance(seed, Integral) or seed < 0:
            raise InputError(f"a seed is a whole number that is not negative, not {seed!r}")
        self.spec: RewardSpec = spec
        self.interface: EnvInterface = interface
        self._context: Context = Context(int(seed), device)
        self._task_weight: float = spec.task_weight
        try:
            bound = BoundSpec(spec, interface, self._context)
        except SpecError as error:
            raise spec.locate(error) from None
        self.bound: BoundSpec = bound
        self._terms: dict[str, WeightedTerm] = bound.terms
        self._params: Params = bound.params
        self._remembered: dict[str, Formula] = bound.remembered
        self._unshaped: UnshapedState = UnshapedState(bound.remembered)
        self.history: dict[str, History] = bound.history
        self.uses: frozenset[str] = bound.uses
        self.settling: tuple[str, ...] = bound.settling
        self.unshared: frozenset[str] = bound.unshared
        self.running_sums: frozenset[str] = bound.running_sums
        self.slots: dict[str, Slot] = bound.slots
        self.last_state: dict[KeyPath, Node] = bound.last_state
        self.metrics: dict[str, Formula] = bound.metrics
        self.attributes: dict[str, Steps] = bound.attributes
        self.terminates: bool = bound.terminate is not None
        self.version: int = 0
        self._success: RecentSuccess = RecentSuccess(self._context)
        self._numbers_changed()
        try:
            if spec.state:
                self._restore_state(spec.state)
        except SpecError as error:
            raise spec.locate(error) from None

    def _restore_state(self, path: str) -> None:
        try:
            state = read_archive(path, "shaper state")
        except InputError as error:
            raise SpecError(str(error), ("state",)) from None
        if "clock" not in state and "1/clock" not in state:  # from PettingZoo, one agent type
            state = within("0", state)
        self.clock = int(state.get("clock", 0))
        self._context.success_rate = float(state.get("success_rate", 0))
        for name, term in self._terms.items():
            if self.spec.terms[name].is_learning():
                if not (own := within(name, state)):
                    raise SpecError(f"{path} holds nothing for the term {name!r}", ("state",))
                self._require_same(name, state, but_for=["form"])  # audits change a judge's form
                term.load_state_dict(own)

    @cached_property
    def _identities(self) -> dict[str, Identity]:
        return {name: identity_of(self.spec, name) for name in self._terms}

    def _require_same(
        self, name: str, state: Mapping[str, Any], but_for: Sequence[str] = ()
    ) -> None:
        if identity := json.loads(str(state.get("terms", "{}"))).get(name):
            require_same(name, identity, self._identities[name], but_for)
        elif within(name, state) and not self._terms[name].state_dict():
            raise SpecError("the state is that of a term that learns", ("terms", name))

    def require_room(self, rows: int) -> None:
        """Raise if the spec would need too much memory for ``rows`` environments."""
        try:
            self.bound.budget.spread_over(rows)
        except SpecError as error:
            raise self.spec.locate(error) from None

    @np.errstate(all="ignore")
    def start(self, batch: Batch) -> Memory:
        """The initial episode state of environments that were just reset."""
        memory: Memory = {STEP_COUNT: np.zeros(batch.size)} if self.bound.counts_steps else {}
        batch.memory = memory
        try:
            for term in self._terms.values():
                term.start(batch)
            self._remember(batch)
        except SpecError as error:
            raise self.spec.locate(error) from None
        return memory

    @np.errstate(all="ignore")
    def evaluate(self, batch: Batch, memory: Memory) -> tuple[Array, dict[str, Array]]:
        """Each environment's reward, and its breakdown by term. Advances ``memory`` by one step."""
        batch.memory = memory
        if self.bound.counts_steps:
            memory[STEP_COUNT] = memory[STEP_COUNT] + 1
        total = batch.task_reward
        if self._task_weight != 1:
            total = total * self._task_weight if self._task_weight else np.zeros(batch.size)
        parts = self.bound.no_parts.copy()  # in spec order, whatever the order of evaluation
        parts["task"] = total
        try:
            if self._unshaped.formulas:
                self._unshaped.widen(batch)
            if self.bound.terminate:
                batch.terminate_where(self.bound.terminate.holds(batch))
            for name, term in self._terms.items():
                parts[name] = reward = term.pay(batch)
                total = total + reward
            if not math.isfinite(total.dot(total)):  # the cheapest way to check every element
                self._raise_not_finite(batch, parts, total)
            if batch.wants_metrics:
                batch.metrics = [_measured(one, batch) for one in self.metrics.values()]
            if self._remembered:
                self._remember(batch)
        except SpecError as error:
            raise self.spec.locate(error) from None
        self.count_steps(batch.size)
        if self.follows_success and not self._context.frozen:
            self._success.add(batch)
        return (total if self._terms else total.copy()), parts

    def table(self, batch: Batch, memory: Memory) -> Array:
        """As :meth:`evaluate`, in one array with a column for each environment.

        Its rows are the reward, its parts, the metrics and, if the spec ``terminates``, that flag.
        """
        batch.wants_metrics = bool(self.metrics)
        total, parts = self.evaluate(batch, memory)
        flags = [batch.terminated] * self.terminates
        return np.array([total, *parts.values(), *batch.metrics, *flags], np.float64)

    def count_steps(self, steps: int) -> None:
        """Advance the clock, unless it is frozen."""
        if not self._context.frozen:
            self._context.clock += steps

    def _remember(self, batch: Batch) -> None:
        # Computed in full before any is stored, since prev(prev(x)) reads the old prev(x).
        batch.memory.update({key: f.any_shape(batch) for key, f in self._remembered.items()})

    def _raise_not_finite(self, batch: Batch, parts: dict[str, Array], total: Array) -> None:
        require_finite(parts["task"], batch, ("task_reward",))
        for name, term in self._terms.items():
            term.binder.require_finite(parts[name], batch)
        require_finite(total, batch, ("terms",))

    def outstanding(self, memory: Memory) -> dict[str, Array]:
        """By term, what potentials and ``invariant`` would subtract if the last step were terminal.

        A learner that does not bootstrap at a time limit must subtract it from the last reward.
        """
        owed = {name: term.outstanding(memory) for name, term in self._terms.items()}
        return {name: part for name, part in owed.items() if part is not None}

    @property
    def bound_terms(self) -> dict[str, Any]:
        """Every bound term by name. A part of another term is ``term/part``."""
        return dict(self._context.bound)

    @property
    def device(self) -> str:
        """Where the terms' networks run."""
        return self._context.device

    @property
    def clock(self) -> int:
        """The number of steps evaluated while not frozen, summed over the environments."""
        return self._context.clock

    @clock.setter
    def clock(self, clock: int) -> None:
        self._context.clock = clock

    @property
    def frozen(self) -> bool:
        """While true, nothing is learned and the schedules do not advance."""
        return self._context.frozen

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self._context.frozen = frozen
        for bound in self._context.bound.values():
            bound.frozen = frozen

    @property
    def changes_over_time(self) -> bool:
        """Whether an episode may get different rewards from an identical earlier one."""
        terms = self.spec.terms.values()
        return self.is_scheduled or any(term.changes_over_time() for term in terms)

    def changing_terms(self) -> list[str]:
        """The terms under which a stored reward goes stale, with those tied to them by a gate."""
        terms = self.spec.terms
        changing = {name for name in terms if self._goes_stale(name)}
        waits = {name: term.waits_for for name, term in self._terms.items() if term.waits_for}
        tied = set(waits).union(*waits.values())
        return [name for name in terms if name in changing or (name in tied and changing & tied)]

    def _goes_stale(self, name: str) -> bool:
        nested = list(self.spec.terms[name].walk())
        reads_params = "param" in self.history[name].reads
        reads_params |= any(isinstance(term.weight, str) for term in nested)
        return (reads_params and self._params.is_scheduled) or any(
            isinstance(term.weight, Schedule) or term.on_average().is_learning() for term in nested
        )

    def restricted_to(self, names: Collection[str]) -> "RewardEngine":
        """A view that evaluates only these terms and ends no episode. It shares all state."""
        view = object.__new__(type(self))
        vars(view).update(vars(self), bound=copy(self.bound))
        view._terms = {name: term for name, term in self._terms.items() if name in names}
        view.bound.no_parts, view.bound.terminate = dict.fromkeys(("task", *view._terms)), None
        return view

    @property
    def weights(self) -> dict[str, float | Schedule | str]:
        """Each term's current weight."""
        return {name: term.weight for name, term in self._terms.items()}

    @property
    def weights_now(self) -> dict[str, float]:
        """The weight of ``task`` and of each term as a number, at this step."""
        own = {name: term.weight_now() for name, term in self._terms.items()}
        return {"task": self._task_weight, **own}

    def set_weight(self, name: str, weight: float | Schedule | str | Mapping[str, Any]) -> None:
        """Replace the weight of one term from the next step on."""
        if name not in self._terms:
            raise SpecError(f"there is no term {name!r}. {suggest(name, self._terms)}")
        self._terms[name].set_weight(to_weight(weight))
        self._numbers_changed()

    @property
    def params(self) -> dict[str, float]:
        """Each param's value at this step."""
        return {name: float(self._params[name]) for name in self._params.given}

    @property
    def adjustable_params(self) -> set[str]:
        """Those that set no length, slice or axis."""
        return self._params.given.keys() - self._params.fixed

    def set_param(self, name: str, value: float | Schedule | Mapping[str, Any]) -> None:
        """Replace one param from the next step on."""
        self._params.set(name, value)
        self._numbers_changed()

    def _numbers_changed(self) -> None:
        """Backends keep the weights and params while ``version`` stays, unless ``is_scheduled``."""
        weights = [term.weight for term in self._context.weighted.values()]
        schedules = [w for w in (*weights, *self._params.given.values()) if isinstance(w, Schedule)]
        self.is_scheduled: bool = bool(schedules)
        self.follows_success: bool = any(one.success for one in schedules)
        self.version += 1

    def observation_spaces(self) -> dict[str, gym.Space]:
        """What the terms add to the observation, by term name."""
        added = {name: term.bound.observation_space for name, term in self._terms.items()}
        return {name: space for name, space in added.items() if space is not None}

    def observe(self, memory: Memory) -> dict[str, np.ndarray]:
        """The values of :meth:`observation_spaces`, with the environments on the first axis."""
        return {name: self._terms[name].bound.observe(memory) for name in self.observation_spaces()}

    def state_dict(self) -> dict[str, np.ndarray]:
        """All state that persists across episodes, as plain arrays."""
        weights = {name: weight_data(weight) for name, weight in self.weights.items()}
        state = {"clock": np.array(self.clock), "weights": np.array(json.dumps(weights))}
        if params := {name: weight_data(value) for name, value in self._params.given.items()}:
            state["params"] = np.array(json.dumps(params))
        if self.follows_success:
            state["success_rate"] = np.array(self._context.success_rate)
        state["terms"] = np.array(json.dumps(self._identities, sort_keys=True))
        for name, term in self._terms.items():
            state |= under(name, term.state_dict())
        return state

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        """Load the state of an engine with the same terms."""
        weights = json.loads(str(saved(state, "weights")))
        if set(weights) != set(self._terms):
            raise SpecError(f"the state is for the terms {list(weights)}, not {list(self._terms)}")
        if (
            params := json.loads(str(state.get("params", "{}")))
        ).keys() - self._params.given.keys():
            raise SpecError(f"the state is for a spec with the params {list(params)}")
        for name in self._terms:
            self._require_same(name, state)
        before = {name: term.state_dict() for name, term in self._terms.items()}
        try:
            for name, term in self._terms.items():
                term.load_state_dict(within(name, state))
        except SpecError:  # roll back, so that a failed load does not erase what was learned
            for name, term in self._terms.items():
                term.load_state_dict(before[name])
            raise
        self.clock = int(state["clock"])
        self._context.success_rate = float(state.get("success_rate", 0))
        for name, value in params.items():
            self.set_param(name, value)
        for name, weight in weights.items():
            self.set_weight(name, weight)

    def __getstate__(self) -> tuple[Any, ...]:
        # Compiled expressions are closures, so a copy compiles its own.
        context = self._context
        return (
            self.spec,
            self.interface,
            self.state_dict(),
            self.frozen,
            context.seed,
            context.device,
        )

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        spec, interface, state, frozen, *options = pickled
        RewardEngine.__init__(self, spec, interface, *options)
        self.load_state_dict(state)
        self.frozen = frozen


def _measured(formula: Formula, batch: Batch) -> Array:
    """A part of a ``combine`` may turn out to be an array, and is then reported as NaN."""
    is_one = formula.path[0] == "metrics" or formula.any_shape(batch).ndim < 2
    return formula(batch) if is_one else np.full(batch.size, np.nan)
