"""Search a level by returning to rare cells and exploring on (Go-Explore, Ecoffet et al. 2021)."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np

from shapegym.rollouts.playing import LONGEST_EPISODE, rollout
from shapegym.rollouts.policy import FunctionPolicy, TimeStep, with_no_model
from shapegym.wrappers.success import reported_success

_LEAST_EXPLORED = 30
_REPEATS = (0.0, 0.5, 0.9, 0.97)  # the chance of repeating an action, drawn for each excursion


def selection_probabilities(visits: Iterable[int]) -> np.ndarray:
    """Each cell's chance of being returned to, in proportion to ``1 / sqrt(visits + 1)``.

    >>> selection_probabilities([0, 3, 8]).round(4).tolist()
    [0.5455, 0.2727, 0.1818]
    """
    weights = (np.fromiter(visits, np.float64) + 1) ** -0.5
    return weights / weights.sum()


class CellArchive:
    """The shortest known way to each cell. It returns by replaying, so no state is copied.

    ``cells_of`` names the cells that a time step is in.
    """

    def __init__(
        self,
        env: gym.Env,
        seed: int,
        cells_of: Callable[[TimeStep], Iterable[Hashable]],
        longest: int = LONGEST_EPISODE,
    ) -> None:
        self._env, self._seed, self._cells_of, self._longest = env, seed, cells_of, longest
        self._rng, self._space = np.random.default_rng(seed), deepcopy(env.action_space)
        self._space.seed(seed)
        self._ways: dict[Hashable, tuple[list[Any], int]] = {None: ([], 0)}  # actions, and how many
        self._visits: Counter[Hashable] = Counter()
        self.steps = 0  # taken so far, replayed ones included
        self.success: list[Any] | None = None  # the actions of the shortest successful episode

    def ways(self) -> list[list[Any]]:
        """The actions of the excursions that hold the shortest way to some cell."""
        return list(
            {id(actions): actions for actions, _ in self._ways.values() if actions}.values()
        )

    def explore(self) -> None:
        """Return to one cell, and go on from it at random."""
        cells = list(self._ways)
        chances = selection_probabilities(self._visits[cell] for cell in cells)
        known, start = self._ways[chosen := cells[self._rng.choice(len(cells), p=chances)]]
        actions, repeat, seen = known[:start], self._rng.choice(_REPEATS), {chosen}

        def act(step: TimeStep) -> Any:  # it is not called where the episode has ended
            if step.number < start:
                return actions[step.number]
            for cell in self._cells_of(step):
                seen.add(cell)
                if cell not in self._ways or step.number < self._ways[cell][1]:
                    self._ways[cell] = (actions, step.number)
            repeats = step.number > start and self._rng.random() < repeat
            actions.append(actions[-1] if repeats else with_no_model(self._space.sample()))
            return actions[-1]

        def note(step: TimeStep) -> None:
            is_shorter = self.success is None or step.number < len(self.success)
            if step.number and is_shorter and reported_success(step.info):
                self.success = actions[: step.number]

        stop = min(start + max(_LEAST_EXPLORED, start), self._longest)
        how: dict[str, Any] = {"max_steps": stop, "on_step": note, "keeps_states": False}
        self.steps += len(rollout(self._env, FunctionPolicy(act), self._seed, **how))
        self._visits.update(seen)
