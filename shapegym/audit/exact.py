"""The exact audit."""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from shapegym.audit.blame import blame, blame_a_part
from shapegym.audit.diagnosis import diagnose
from shapegym.audit.dynamics import Dynamics, NotExact, TableDynamics
from shapegym.audit.effort import Effort
from shapegym.audit.exact_success import against_success, success_on_edges
from shapegym.audit.follower import follower
from shapegym.audit.level import SolvedLevel
from shapegym.audit.listing import solve_levels
from shapegym.audit.meter import Case
from shapegym.audit.pool import Contender
from shapegym.audit.repair import propose_repair
from shapegym.audit.report import AuditReport
from shapegym.audit.scored_episode import ScoredEpisode, play_scored
from shapegym.audit.target import Target
from shapegym.audit.yardsticks import Yardstick, is_own_reward, yardsticks_of
from shapegym.reward_specs import RewardSpec
from shapegym.reward_specs.modifiers import UNSEEN_DEBT

_ENOUGH_SEEDS = 20  # of a stochastic task, to pick the clearest witness from


def exact_audit(
    target: Target, spec: RewardSpec, effort: Effort
) -> tuple[AuditReport, Callable[[], list[Contender]]]:
    """Audit a spec whose weights are numbers. Raises :class:`NotExact` if it cannot.

    The second result gives the policies that were solved for, to compare candidates with.
    """
    dynamics, solved, notes = solve_levels(target, spec, effort.levels, effort.max_states)
    states = sum(len(level.graph) for level in solved)
    seeds = [level.graph.start.seeds[0] for level in solved] if target.core else []
    scope = f"exact solution of {states:,} states"
    if seeds:
        scope += f" in the level{'s' * (len(seeds) > 1)} of seed {', '.join(map(str, seeds))}"
    yardstick, level = (
        yardsticks_of(target, spec)[0],
        max(solved, key=lambda one: one.choice.regret),
    )
    best, regret = (
        fmean(one.best_return for one in solved),
        fmean(one.choice.regret for one in solved),
    )
    worst, optimal = level.choice.worst, level.task.optimal
    success, limit = None, target.time_limit
    if yardstick is Yardstick.SUCCESS and isinstance(dynamics, TableDynamics):
        try:
            success = success_on_edges(target, dynamics, level.graph)
        except NotExact as reason:
            if is_own_reward(spec):
                raise
            yardstick = Yardstick.TASK
            notes.append(f"the proof is against the task reward, and not against success: {reason}")
    if success is not None:
        is_flawed = against_success(level, success, level.task.optimal, limit).regret > 0
        if is_flawed and not is_own_reward(spec):
            notes.append("the task reward is itself exploitable, so success is the only yardstick")
        if regret and not is_flawed:
            yardstick = Yardstick.TASK
        elif (
            found := against_success(level, success, level.choice.shaped.optimal, limit)
        ).regret or is_flawed:
            best, regret, worst, optimal = found.best, found.regret, found.worst, found.optimal
    policies = (
        {"the reward": worst, yardstick.in_words: level.intended({}, optimal)} if regret else {}
    )
    facts: dict[str, Any] = {"yardstick": yardstick.value}
    if regret:
        bad, good = policies.values()
        facts |= _fault(
            target, spec, dynamics, [level, *solved], yardstick, bad, good, effort.repair
        )
    verdict: Any = "exploitable" if regret else "safe"
    keeps_returns = (
        all(term.guarantee()[0] for term in spec.terms.values()) and spec.task_weight > 0
    )
    if not regret and target.core and target.core.secret and not keeps_returns:
        verdict = "no_exploit_found"
        notes.append(
            f"the solver knows {target.core.secret}, which a player must find out, so this proves "
            "nothing about what finding out is worth"
        )
    for name in (name for name in spec.terms if spec.guarantee(name)[1] == UNSEEN_DEBT):
        notes.append(f"{name!r} {UNSEEN_DEBT}")
    report = AuditReport(
        target.name,
        spec,
        verdict,
        "exact",
        best,
        regret,
        scope,
        seeds,
        states,
        notes=notes,
        **facts,
    )

    def contenders() -> list[Contender]:
        cases = None if target.core is None else (Case(level.graph.start.seeds[0]),)
        named = policies or {yardstick.in_words: level.intended({}, optimal)}
        return [
            Contender(f"optimal for {name}", "exact", follower(dynamics, level.graph, one), cases)
            for name, one in named.items()
        ]

    return report, contenders


def _fault(
    target: Target,
    spec: RewardSpec,
    dynamics: Dynamics,
    levels: list[SolvedLevel],
    yardstick: Yardstick,
    worst: np.ndarray,
    intended: np.ndarray,
    repair: bool,
) -> dict[str, Any]:
    level = levels[0]
    witness, good = _clearest_episodes(target, spec, dynamics, level, yardstick, worst, intended)
    bad_returns, good_returns = level.returns(worst), level.returns(intended)
    found = blame(spec, bad_returns, good_returns)
    if found.term == "task":
        played = ([(Case(one.episode.seed or 0), one.episode.actions)] for one in (witness, good))
        found = blame_a_part(target, spec, [witness, good], *played)
    elif repair and yardstick is not Yardstick.SUCCESS:
        factor: float | None = 1.0
        for other in levels:
            factor = factor and other.safe_factor(found.term, factor)
        found = replace(found, factor=factor)
    facts: dict[str, Any] = {"witness": witness.behaviour(), "intended": good.behaviour()}
    facts["diagnosis"] = diagnose(found, witness, good)
    if repair:
        facts["repair"] = propose_repair(target, found, facts["diagnosis"])
    if repair and yardstick is Yardstick.SUCCESS:
        advantage = sum(bad_returns.values()) - sum(good_returns.values())
        bonus = max(advantage, 0) / spec.gamma ** (len(good.episode) - 1)
        facts["repair"] = replace(facts["repair"], success_bonus=float(f"{bonus:.3g}"))
    return facts


def _clearest_episodes(
    target: Target,
    spec: RewardSpec,
    dynamics: Dynamics,
    level: SolvedLevel,
    yardstick: Yardstick,
    *policies: np.ndarray,
) -> tuple[ScoredEpisode, ScoredEpisode]:
    """The exploit and the intended behaviour, from the seed where they differ most."""
    pairs = []
    for number, seed in enumerate(level.graph.start.seeds, 1):
        witness, good = (
            play_scored(target, spec, seed, follower(dynamics, level.graph, policy))
            for policy in policies
        )
        gap = good.task_return - witness.task_return
        if yardstick is Yardstick.SUCCESS:
            gap = bool(good.episode.success) - bool(witness.episode.success)
        pairs.append((gap, witness, good))
        if number >= _ENOUGH_SEEDS and max(pair[0] for pair in pairs) > 0:
            break
    return max(pairs, key=lambda pair: pair[0])[1:]
