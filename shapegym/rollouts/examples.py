"""Episodes whose outcome is known, found with no training: successes, and random play."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from shapegym.rollouts.episode import Episode
from shapegym.rollouts.exploring import CellArchive
from shapegym.rollouts.playing import rollout
from shapegym.rollouts.policy import Policy, RandomPolicy, TimeStep, scripted, solver_of
from shapegym.rollouts.quantities import Quantities
from shapegym.rollouts.task import Task

LONGEST, MOST_STEPS = 1000, 100_000
_MOST_FLAGS, _MOST_BINS = 6, 50


class Example(NamedTuple):
    """An episode, and a row of the task's quantities for each of its states."""

    episode: Episode
    rows: np.ndarray


class Examples(NamedTuple):
    """What :func:`find_examples` found."""

    won: list[Example]
    random: list[Example]  # which may succeed too
    source: str  # of the successes: the task's solver, or exploration
    quantities: Quantities


def cells_by_quantity(
    quantities: Quantities, seen: np.ndarray
) -> Callable[[TimeStep], list[Hashable]]:
    """A cell is one quantity's bin, with the flags. That pushes each quantity to its extremes."""
    seen = np.nan_to_num(seen)
    is_whole = (seen == seen.round()).all(0) & (np.ptp(seen, axis=0) < _MOST_BINS)
    widths = np.where(is_whole, 1, np.maximum(seen.std(0) / 2, 1e-6))
    flags = np.flatnonzero(np.isin(seen, (0, 1)).all(0))[:_MOST_FLAGS]

    def cells_of(step: TimeStep) -> list[Hashable]:
        bins = np.rint(np.nan_to_num(quantities.read(step)) / widths)
        stage = (bins[flags] != 0).tobytes()
        return [(stage, *cell) for cell in enumerate(bins.tolist())]

    return cells_of


def _explored(
    env: gym.Env, seeds: Sequence[int], cells_of: Callable[[TimeStep], list[Hashable]], steps: float
) -> Iterator[tuple[Policy, int]]:
    for done, seed in enumerate(seeds):
        archive, share = (
            CellArchive(env, seed, cells_of, LONGEST),
            steps / min(2, len(seeds) - done),
        )
        while archive.success is None and archive.steps < share:
            archive.explore()
        steps -= archive.steps
        if archive.success is not None:
            yield scripted(env.action_space, archive.success), seed


def find_examples(
    task: Task, env: gym.Env, successes: int, random: int, steps: int = MOST_STEPS
) -> Examples:
    """Play training levels at random, and by the solver or else by ``steps`` of exploration."""
    quantities, seeds = Quantities(env, task.interface), task.training_seeds(max(successes, random))

    def play(policy: Policy, seed: int) -> Example:
        rows: list[np.ndarray] = []
        episode = rollout(
            env, policy, seed, max_steps=LONGEST, on_step=lambda s: rows.append(quantities.read(s))
        )
        return Example(episode, np.array(rows))

    played = [play(RandomPolicy(env.action_space), seed) for seed in seeds[:random]]
    if has_solver := env.has_wrapper_attr("solver_action"):
        found = [play(solver_of(env), seed) for seed in seeds[:successes]]
    else:
        cells_of = cells_by_quantity(quantities, np.vstack([one.rows for one in played]))
        found = [play(*way) for way in _explored(env, seeds[:successes], cells_of, steps)]
    won = [one for one in found if one.episode.success]
    return Examples(won, played, "solver" if has_solver else "exploration", quantities)


def far_and_wide(env: gym.Env, found: Examples, steps: int) -> list[Episode]:
    """Episodes on one level that between them reach the extremes of every quantity."""
    seen, seed = np.vstack([one.rows for one in found.random]), found.random[0].episode.seed or 0
    archive = CellArchive(env, seed, cells_by_quantity(found.quantities, seen), LONGEST)
    while archive.steps < steps:
        archive.explore()
    return [rollout(env, scripted(env.action_space, way), seed) for way in archive.ways()]
