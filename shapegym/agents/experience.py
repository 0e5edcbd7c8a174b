"""What one real step teaches a tabular learner under one spec, counterfactuals included."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from shapegym.errors import InputError
from shapegym.reward_specs import RewardEngine
from shapegym.reward_specs.batch import Memory, SingleBatch
from shapegym.reward_specs.machines.lookup import machines_of
from shapegym.reward_specs.terms.stages import BoundStages
from shapegym.wrappers.episode_ends import SETTLED
from shapegym.wrappers.shaping import time_limit_report

_CACHE_SIZE = 100_000


class Transition(NamedTuple):
    """One step of the unshaped environment."""

    obs: Any
    info: dict[str, Any]
    action: int
    task_reward: float
    terminated: bool
    truncated: bool


class Experience(NamedTuple):
    """A step's reward, with what the terms add to the observation before and after it."""

    before: Hashable
    reward: float
    terms: dict[str, float]
    after: Hashable
    ended: bool
    accepted: bool  # the machine is in an accepting state
    memory: Memory
    settled: bool  # a truncation released a reward that is normally given at termination
    outstanding: float  # at a time limit: what a termination would have taken back


def key_of(value: Any) -> Hashable:
    """An observation as the key of a table."""
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, Mapping):
        return tuple(key_of(value[name]) for name in sorted(value))
    if isinstance(value, np.generic):
        return value.item()
    return tuple(map(key_of, value)) if isinstance(value, tuple | list) else value


class EpisodeShaper:
    """Follows an episode under one spec."""

    def __init__(self, engine: RewardEngine, counterfactual: bool, end_at_final: bool) -> None:
        self.engine = engine
        self._counterfactual, self._end_at_final = counterfactual, end_at_final
        machines = list(machines_of(engine).values())
        if (counterfactual or end_at_final) and len(machines) != 1:
            option = "counterfactual" if counterfactual else "end_at_final"
            raise InputError(f"{option} needs one machine term in each spec, not {len(machines)}")
        if counterfactual and machines[0].observation_space is None:
            raise InputError("counterfactual needs a machine with 'observe: true'")
        self._machine = machines[0] if len(machines) == 1 else None
        self._final = self._machine.automaton.final if self._machine else frozenset()
        # The reward then depends only on memory and the step, which a small task repeats often.
        unbounded = not all(history.is_listable for history in engine.history.values())
        unlisted = engine.uses & {"info", "callable", "step"}
        self._repeats = not (engine.changes_over_time or unbounded or unlisted)
        # A potential keeps the optimal policy only for a learner that sees what it depends on.
        # Stages are hidden by default, whereas a hidden machine was hidden on purpose.
        self._unobserved = [
            bound.state_slot
            for name, term in engine.spec.terms.items()
            if term.guarantee()[0] and engine.history[name].state != "none"
            if isinstance(bound := engine.bound_terms[name], BoundStages)
            if bound.observation_space is None
        ]
        self._cache: dict[Hashable, tuple[Experience, list[Experience]]] = {}

    def start(self, obs: Any, info: dict[str, Any]) -> Hashable:
        """Begin an episode, and give what the terms add to its first observation."""
        self._memory = self.engine.start(SingleBatch(obs, info))
        self._possible: set[Hashable] | None = None
        return self._added(self._memory)

    def step(self, step: Transition, key: Hashable) -> tuple[Experience, list[Experience]]:
        """The real experience, and one for each state that the machine could have been in.

        ``key`` stands for all of ``step`` that is not in ``info``, and for the signals.
        """
        key = (key, *(value.tobytes() for value in self._memory.values()))
        found = self._cache.get(key)
        if found is None:
            imagined = self._counterfactuals(step) if self._counterfactual else []
            found = self._experience(step, self._memory, learning=True), imagined
            if self._repeats and len(self._cache) < _CACHE_SIZE:
                self._cache[key] = found
        real, imagined = found
        possible, self._possible = self._possible, {each.after for each in imagined}
        self._memory = real.memory
        return real, [each for each in imagined if possible is None or each.before in possible]

    def follow(self, step: Transition) -> Hashable:
        """Take a step with no learning, and give what the terms add to its observation."""
        self._memory = self._evaluate(step, self._memory)[1]
        return self._added(self._memory)

    def _counterfactuals(self, step: Transition) -> list[Experience]:
        machine: Any = self._machine
        states = range(len(machine.automaton.names))
        # Unless it ends the episode, a final state is one more place to act from.
        live = [u for u in states if not (self._end_at_final and u in self._final)]
        swapped = ({**self._memory, machine.state_slot: np.array([float(u)])} for u in live)
        return [self._experience(step, memory, learning=False) for memory in swapped]

    def _experience(self, step: Transition, before: Memory, learning: bool) -> Experience:
        if self._end_at_final and self._state(self._evaluate(step, before)[1]) in self._final:
            step = step._replace(terminated=True)  # so that other terms settle too
        parts, after, ended = self._evaluate(step, before, learning)
        accepted = bool(self._machine and self._state(after) in self._machine.automaton.accepting)
        added = self._added(before), self._added(after)
        settled, outstanding = False, 0.0
        if step.truncated and not ended:
            outstanding = sum(part.item() for part in self.engine.outstanding(after).values())
            settled = time_limit_report(self.engine, parts, outstanding, step.info).get(
                SETTLED, False
            )
        reward = sum(parts.values())
        return Experience(
            added[0], reward, parts, added[1], ended, accepted, after, settled, outstanding
        )

    def _evaluate(
        self, step: Transition, before: Memory, learning: bool = False
    ) -> tuple[dict[str, float], Memory, bool]:
        after, frozen = dict(before), self.engine.frozen
        self.engine.frozen = frozen or not learning
        batch = SingleBatch(*step[:2]).after(*step[2:])
        try:
            _, parts = self.engine.evaluate(batch, after)
        finally:
            self.engine.frozen = frozen
        return {name: part.item() for name, part in parts.items()}, after, batch.terminated.item()

    def _state(self, memory: Memory) -> int | None:
        return int(memory[self._machine.state_slot][0]) if self._machine else None

    def _added(self, memory: Memory) -> Hashable:
        values = (value[0] for value in self.engine.observe(memory).values())
        added = tuple(key_of(part) if part.ndim else part.item() for part in values)
        return added + tuple(memory[slot].tobytes() for slot in self._unobserved)
