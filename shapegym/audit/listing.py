"""List and solve the levels of a target, with or without its time limit."""

import math

import numpy as np

from shapegym.audit.dynamics import Dynamics, NotExact, TableDynamics, dynamics_of
from shapegym.audit.graph import (
    DependsOnTime,
    DiffersWithinLimit,
    Timing,
    explore,
    require_finite_state,
    require_timeless,
)
from shapegym.audit.level import SolvedLevel
from shapegym.audit.solver import policy_values
from shapegym.audit.target import Target
from shapegym.audit.time_limit import (
    has_regret_within,
    is_hidden_by_limit,
    loses_within,
    occupancy_after,
)
from shapegym.reward_specs import RewardEngine, RewardSpec, Term
from shapegym.rollouts.probing import LONGEST_PROBE

_NEGLIGIBLE = 1e-6


def solve_levels(
    target: Target, spec: RewardSpec, levels: int, max_states: int
) -> tuple[Dynamics, list[SolvedLevel], list[str]]:
    """As many of the sampled levels as fit within ``max_states``, and notes on the coverage."""
    dynamics, notes = dynamics_of(target), []
    if proved := [name for name, term in spec.terms.items() if _is_safe_without_listing(term)]:
        spec = _without_invariants(spec, proved)
        notes.append(
            f"{', '.join(map(repr, proved))} adds the same to every return, and was left out"
        )
    engine = target.engine(spec)
    require_finite_state(engine, dynamics)
    timing = Timing(target.time_limit or math.inf, engine.running_sums)
    try:
        require_timeless(engine)
        solved = _solve(dynamics, engine, levels, max_states, timing, notes)
    except DependsOnTime as reason:
        engine = target.engine(_without_invariants(spec, list(spec.terms)))
        if not target.time_limit:
            raise
        timing = Timing(
            target.time_limit, engine.running_sums, True, isinstance(reason, DiffersWithinLimit)
        )
        solved = _solve(dynamics, engine, levels, max_states, timing, notes)
        notes.append(f"{reason}, so returns stop at the limit of {target.time_limit} steps")
    if isinstance(dynamics, TableDynamics) and dynamics.sampled_start:
        notes.append("it has no initial_state_distrib, so the start states were sampled by reset")
    if target.interface.team:
        notes.append("the team is solved as one decision maker; selfish play is not covered")
    return dynamics, solved, notes


def _is_safe_without_listing(term: Term) -> bool:
    """Whether it keeps the optimal policy, though its state cannot be listed."""
    return term.guarantee()[0] and bool(term.invariant or term.is_learning())


def _without_invariants(spec: RewardSpec, names: list[str]) -> RewardSpec:
    """``spec`` without those of the named terms that add the same to every policy's return."""
    idle = {name for name in names if spec.terms[name].guarantee()[0]} - spec.awaited
    return spec.model_copy(update={"terms": {k: v for k, v in spec.terms.items() if k not in idle}})


def _solve(
    dynamics: Dynamics,
    engine: RewardEngine,
    levels: int,
    max_states: int,
    timing: Timing,
    notes: list[str],
) -> list[SolvedLevel]:
    solved: list[SolvedLevel] = []
    for start in dynamics.starts(levels):
        sizes = [len(level.graph) for level in solved]
        try:
            if sizes and sum(sizes) + max(sizes) > max_states:
                raise NotExact
            graph = explore(dynamics, engine, start, max_states, timing)
        except NotExact as reason:
            if not solved or isinstance(reason, DependsOnTime):
                raise
            notes.append(f"further levels were left out to stay near {max_states:,} states")
            break
        solved.append(SolvedLevel(graph, engine.spec))
        if (
            timing.sums
            and not timing.truncates
            and _is_rewarded_after_limit(solved[-1], engine.spec, timing)
        ):
            raise DependsOnTime("the highest-return behaviour delays reward past the time limit")
    for level in () if timing.truncates else solved:
        _require_same_within(level, engine.spec, timing.limit)
    return solved


def _require_same_within(level: SolvedLevel, spec: RewardSpec, limit: float) -> None:
    """Raise if the time limit puts the goal out of reach, and so creates or removes an exploit."""
    counted = ["task", *(name for name, term in spec.terms.items() if not term.guarantee()[0])]
    is_the_task = spec.task_weight > 0 and np.array_equal(level.graph.reward, level.graph.objective)
    if (counted == ["task"] and is_the_task) or not is_hidden_by_limit(level, limit):
        return
    if level.choice.regret:
        differs = not loses_within(level, level.choice.worst, limit)
    else:
        differs = has_regret_within(level, limit, counted)
    if differs:
        raise DiffersWithinLimit("the time limit changes which behaviour is best")


def _is_rewarded_after_limit(level: SolvedLevel, spec: RewardSpec, timing: Timing) -> bool:
    """Whether the highest-return behaviour may be truncated before a rewarded terminal step."""
    graph, policy = level.graph, level.choice.worst
    if not (occupancy := occupancy_after(graph, policy, min(timing.limit, LONGEST_PROBE))).any():
        return False
    sizes = sum(np.abs(graph.parts[k]) for k, t in spec.terms.items() if not t.guarantee()[0])
    on_last_steps = graph.expected(sizes * graph.terminal[graph.successor])
    pending = policy_values(graph, policy, level.gamma, on_last_steps)[0]
    return math.isfinite(timing.limit) and occupancy @ pending > _NEGLIGIBLE
