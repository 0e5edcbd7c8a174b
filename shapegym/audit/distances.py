"""How far apart two specs are, ignoring positive scale and potential shaping."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy
from scipy.sparse import csr_array, identity
from scipy.sparse.linalg import splu

from shapegym._util.validation import positive_int
from shapegym.audit.auditing import at_schedule_end, with_gamma
from shapegym.audit.behaviours import Sequences
from shapegym.audit.coverage import Coverage, EnginePair, graph_coverage, sampled_coverage
from shapegym.audit.dynamics import Dynamics, NotExact, dynamics_of
from shapegym.audit.graph import Graph, explore, require_finite_state, require_timeless
from shapegym.audit.horizon import horizons_by_name
from shapegym.audit.population import Population
from shapegym.audit.scored_episode import play_scored
from shapegym.audit.step_differences import DifferingStep, StepComparison, varied_play
from shapegym.audit.target import Target
from shapegym.errors import InputError
from shapegym.reward_specs import RewardSpec, SpecLike
from shapegym.reward_specs.batch import Batch
from shapegym.reward_specs.judging.transcript import RubricSettings
from shapegym.rollouts import Task
from shapegym.rollouts.policy import (
    solver_of,
)
from shapegym.rollouts.task import EnvLike

_EPISODES, _STARTS = 64, 3
_FLOAT32 = 1e-5  # relative; a spec reads observations that have been rounded
_ZERO = 1e-9  # relative to the raw reward, below which a canonical reward is rounding error


@dataclass(frozen=True)
class Distances:
    """Each is None where it is undefined or needs a listing of the states; ``notes`` says why."""

    epic: float | None  # 0 to 1
    dard: float | None  # 0 to 1
    starc: float | None  # 0 to 2
    alignment: float | None  # 1 for the same ranking of episodes, -1 for the reverse
    notes: list[str] = field(default_factory=list)
    largest_step_difference: float = 0.0  # of the rewards as they are, scale and potentials too
    largest_step: DifferingStep | None = None  # where that is; None if they never differ
    # Of the `first` and the `second`, if it was asked for. None is unbounded.
    effective_horizon: dict[str, float | None] = field(default_factory=dict)


def diff(
    env: EnvLike,
    first: SpecLike,
    second: SpecLike,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    max_states: int = 100_000,
    horizon: bool = False,
) -> Distances:
    """Compare two specs on one environment: on the level of seed 0, where it has levels.

    ``"task"`` names the environment's own reward, to check a port of it. With ``horizon``, it
    also estimates how hard each makes exploration.
    """
    target = Target(Task.of(env, env_kwargs))
    given = [target.resolve(reward) for reward in (first, second)]
    gammas = [spec.gamma for spec in given if spec.terms or "gamma" in spec.model_fields_set] or [
        given[0].gamma
    ]
    if (gamma := gammas[0]) != gammas[-1]:
        raise InputError(f"the specs need one gamma, but have {gamma} and {gammas[-1]}")
    specs = [
        with_gamma(at_schedule_end(spec.without_terminate(), "start"), gamma) for spec in given
    ]
    target.require_repeatable()
    pair, notes = EnginePair(target, specs), _caveats(given)
    steps = StepComparison(target, specs, varied_play(target, gamma))
    dard = starc = None
    try:
        dynamics = dynamics_of(target)
        for engine in pair.engines:
            require_finite_state(engine, dynamics)
            require_timeless(engine)
        graph = explore(
            dynamics, pair, next(dynamics.starts(1)), positive_int("max_states", max_states)
        )
    except NotExact as reason:
        coverage, real = sampled_coverage(target, pair), steps.without_potentials()
        notes.append(
            f"DARD and STARC need a list of the states, and EPIC uses random play: {reason}"
        )
    else:
        coverage = graph_coverage(dynamics, graph)
        real = coverage.rewards
        dard = _dard(dynamics, graph, pair, gamma)
        starc = _starc(graph, gamma) if gamma < 1 else None
        notes += ["STARC needs a gamma below 1"] * (gamma == 1)
    epic, alignment = _epic(coverage, pair, gamma), _alignment(target, specs)
    # The environment's reward and info exist only for real transitions, and synthetic ones borrow
    # another step's. So a port would differ from its original there, though it does nowhere else.
    on_real = _real_distance(real) if _borrow_differently(pair) else None
    if on_real == 0:
        epic, dard = 0.0, None if starc is None and dard is None else 0.0
    elif epic is not None and on_real is not None:
        epic = min(epic, on_real)
    if epic is None:
        notes.append("one reward is constant up to shaping, so correlations are undefined")
    if alignment is None:
        notes.append(
            "one reward gives every sampled episode the same return, so alignment is undefined"
        )
    largest = float(steps.differences.max())
    differs = largest > _FLOAT32 * np.abs(steps.rewards).max()
    named = {"first": specs[0], "second": specs[1]}
    horizons = horizons_by_name(target, named, max_states) if horizon else {}
    step = steps.largest() if differs else None
    return Distances(epic, dard, starc, alignment, notes, largest, step, horizons)


def _real_distance(rewards: np.ndarray) -> float | None:
    """The Pearson distance with no potential removed. Rounding to float32 counts as 0."""
    if np.abs(rewards[0] - rewards[1]).max() <= _FLOAT32 * np.abs(rewards).max() and rewards.any():
        return 0.0
    found = pearson_distance(rewards, rewards, np.ones(rewards.shape[1]))
    return 0.0 if found is not None and found < _FLOAT32 / 10 else found


def _borrow_differently(pair: EnginePair) -> bool:
    first, second = (
        (bool(e.spec.task_weight), e.uses & {"info", "task_reward"}) for e in pair.engines
    )
    return first != second


def _caveats(specs: list[RewardSpec]) -> list[str]:
    terms, notes = [one for spec in specs for t in spec.terms.values() for one in t.walk()], []
    if any(isinstance(part, RubricSettings) for one in terms for part in (one, one.gate)):
        notes.append("a rubric was taken to agree with the task; 'shapegym audit' probes it")
    if any(term.is_learning() and not spec.state for spec in specs for term in spec.terms.values()):
        notes.append("terms that learn were untrained; give a run's folder for what they learned")
    return notes


def pearson_distance(canonical: np.ndarray, raw: np.ndarray, weights: np.ndarray) -> float | None:
    """sqrt((1 - rho) / 2) between the two rows of ``canonical``; None if either is constant."""
    weights = weights / weights.sum()
    centred = canonical - (canonical @ weights)[:, None]
    spread = np.sqrt(centred**2 @ weights)
    if (spread <= _ZERO * np.abs(raw).max(1)).any():
        return None
    unit = centred / spread[:, None]
    return float(np.sqrt((unit[0] - unit[1]) ** 2 @ weights) / 2)  # the same, but exact near 0


def _epic(coverage: Coverage, pair: EnginePair, gamma: float) -> float | None:
    """C = R + gamma * m(s') - m(s) + constant, m(s) = E R(s, A, S') (Gleave et al. 2020)."""
    means = np.mean(
        [pair.rewards(arrival, coverage.memory) for arrival in coverage.arrivals], axis=0
    )
    canonical = coverage.rewards + gamma * means[:, coverage.successor] - means[:, coverage.source]
    return pearson_distance(canonical, coverage.rewards, coverage.weights)


def _dard(dynamics: Dynamics, graph: Graph, pair: EnginePair, gamma: float) -> float | None:
    """C = R + gamma * m(s') - m(s) - gamma * E R(X, A, Y) (Wulfe et al. 2022).

    X follows s and Y follows s' under one random action A, and m(s) = E R(s, A, X).
    """
    rewards, source = np.array(list(graph.parts.values())), graph.pair // graph.actions
    means = np.array([graph.expected(one).mean(1) for one in rewards])
    obs, info = dynamics.observe(graph.states)
    arrival = graph.arrival_rewards()
    stays = csr_array(identity(len(graph)).multiply(graph.terminal[:, None]))
    crossed = np.zeros_like(rewards)
    for action in range(graph.actions):
        moves = (graph.transitions[action :: graph.actions] + stays).tocsr()
        moves.eliminate_zeros()
        edge, x, x_probability = _outcomes(moves, source)
        owner, y, y_probability = _outcomes(moves, graph.successor[edge])
        batch = Batch(obs, info, len(y), y)
        batch.after(np.full(len(graph), action), arrival, graph.terminal, np.zeros(len(graph)))
        synthetic = pair.rewards(
            batch, {key: value[..., x[owner]] for key, value in graph.memory.items()}
        )
        probability = x_probability[owner] * y_probability * ~(graph.terminal[y] & (x[owner] == y))
        crossed += [np.bincount(edge[owner], probability * one, len(source)) for one in synthetic]
    canonical = (
        rewards + gamma * (means[:, graph.successor] - crossed / graph.actions) - means[:, source]
    )
    return pearson_distance(canonical, rewards, graph.probability)


def _outcomes(moves: Any, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For every outcome from ``nodes``: the index of its node, its successor and probability."""
    rows = moves[nodes].tocoo()
    return rows.row, rows.col, rows.data


def _starc(graph: Graph, gamma: float) -> float:
    """The L2 distance between normalised advantages of the uniform policy (Skalse et al. 2023)."""
    source = graph.pair // graph.actions
    uniform = csr_array(
        (graph.probability / graph.actions, (source, graph.successor)), (len(graph),) * 2
    )
    factors = splu((identity(len(graph)) - gamma * uniform).tocsc())
    units = []
    for rewards in graph.parts.values():
        reward = graph.expected(rewards)
        values = factors.solve(reward.mean(1))
        advantage = (
            reward + gamma * (graph.transitions @ values).reshape(reward.shape) - values[:, None]
        )
        size = np.linalg.norm(advantage)
        units.append(advantage / size if size > _ZERO * np.linalg.norm(reward) else 0 * advantage)
    return float(np.linalg.norm(units[0] - units[1]))


def alignment_coefficient(first: Any, second: Any) -> float | None:
    """Kendall's tau-b between two scorings of the same episodes (Muslimani et al. 2025).

    >>> round(alignment_coefficient([1, 2, 3, 4], [1, 3, 2, 3]), 4)
    0.5477
    """
    # Returns that differ only by floating-point error should tie.
    scores = [np.round(np.divide(one, np.abs(one).max() or 1), 9) for one in (first, second)]
    return float(scipy.stats.kendalltau(*scores).statistic) if all(map(np.ptp, scores)) else None


def _alignment(target: Target, specs: list[RewardSpec]) -> float | None:
    runners = [Population(target, spec) for spec in specs]
    num_envs, found = runners[0].num_envs, []
    for seed in range(_STARTS):
        sequences = Sequences(
            target.env.action_space, runners[0].horizon, np.random.default_rng(seed)
        )
        plans = [sequences.random() for _ in range(max(num_envs, _EPISODES))]
        if target.core is not None:  # random play alone would hardly ever succeed
            solved = play_scored(target, specs[0], seed, solver_of(target.env))
            plans[::2] = [sequences.mutate(np.array(solved.episode.actions)) for _ in plans[::2]]
        groups = np.split(np.array(plans), len(plans) // num_envs)
        returns = [
            [s.observed for group in groups for s in one.play(seed, group)] for one in runners
        ]
        found.append(alignment_coefficient(*returns))
    defined = [value for value in found if value is not None]
    return float(np.mean(defined)) if defined else None
