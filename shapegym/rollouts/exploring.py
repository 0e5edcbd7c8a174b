"""Search a level by returning to rare cells and exploring on (Go-Explore, Ecoffet et al. 2021)."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from copy import deepcopy
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from shapegym.rollouts.playing import LONGEST_EPISODE, rollout
from shapegym.rollouts.policy import FunctionPolicy, TimeStep, with_no_model
from shapegym.wrappers.success import reported_success

_LEAST_EXPLORED = 30
_CYCLES_CUT = (1.0, 0.5, 0.1)  # the chance of cutting each cycle, drawn for each return
_REPEATS = (0.0, 0.5, 0.9, 0.97)  # the chance of repeating an action, drawn for each excursion


def selection_probabilities(visits: Iterable[int]) -> np.ndarray:
    """Each cell's chance of being returned to, in proportion to ``1 / sqrt(visits + 1)``.

    >>> selection_probabilities([0, 3, 8]).round(4).tolist()
    [0.5455, 0.2727, 0.1818]
    """
    weights = (np.fromiter(visits, np.float64) + 1) ** -0.5
    return weights / weights.sum()


class _Way(NamedTuple):
    """The first ``length`` of an excursion's actions. ``places`` has its cells at each step."""

    actions: list[Any]
    places: list[Hashable]
    length: int
    score: float = 0.0


class CellArchive:
    """The shortest known way to each cell. It returns by replaying, so no state is copied.

    ``cells_of`` names the cells that a time step is in. If it ``refines``, a way with a higher
    return counts before a shorter one, half of the returns leave out cycles of the way, and
    actions are repeated as often as has found the most cells.
    """

    def __init__(
        self,
        env: gym.Env,
        seed: int,
        cells_of: Callable[[TimeStep], Iterable[Hashable]],
        longest: int = LONGEST_EPISODE,
        refines: bool = False,
    ) -> None:
        self._env, self.seed, self._cells_of, self._longest = env, seed, cells_of, longest
        self._rng, self._space = np.random.default_rng(seed), deepcopy(env.action_space)
        self._space.seed(seed)
        self._refines, self._ways = refines, dict[Hashable, _Way]({None: _Way([], [], 0)})
        self._visits: Counter[Hashable] = Counter()
        self._success: _Way | None = None  # the shortest
        self._failure, self._lowest_score = _Way([], [], 0, -np.inf), np.inf  # the best rewarded
        self._yields = np.ones((2, len(_REPEATS)))  # new cells and excursions, for each of them
        self.failed_cuts = 0  # since the success last became shorter
        self.steps = 0  # taken so far, replayed ones included

    def __len__(self) -> int:
        return len(self._ways) - 1

    @property
    def success(self) -> list[Any] | None:
        """The actions of the shortest successful episode."""
        return None if (way := self._success) is None else way.actions[: way.length]

    @property
    def best_failure(self) -> list[Any] | None:
        """The actions of the best-rewarded failure, if it stands out and the success earns less."""
        bar = self._lowest_score if self._success is None else self._success.score
        return self._failure.actions if self._failure.score > bar else None

    def ways(self) -> list[list[Any]]:
        """The actions of the excursions that hold the shortest way to some cell."""
        return list({id(w.actions): w.actions for w in self._ways.values() if w.actions}.values())

    def _without_cycles(self, way: _Way) -> list[Any]:
        """A cell is not the whole state, so this may lead elsewhere. Replaying it tells."""
        last_visit = {place: number for number, place in enumerate(way.places[: way.length + 1])}
        share, number, actions = self._rng.choice(_CYCLES_CUT), 0, []
        while number < way.length:
            if self._rng.random() < share:
                number = last_visit[way.places[number]]
            actions += way.actions[number : min(number + 1, way.length)]
            number += 1
        return actions

    def explore(self) -> None:
        """Return to one cell, and go on from it at random."""
        cells = list(self._ways)
        chances = selection_probabilities(self._visits[cell] for cell in cells)
        way = self._ways[chosen := cells[self._rng.choice(len(cells), p=chances)]]
        actions, places = way.actions[: way.length], way.places[: way.length]
        if self._refines and self._rng.random() < 0.5:
            actions, places = self._without_cycles(way), []
        rates = self._yields[0] / self._yields[1]
        kind = self._rng.choice(len(_REPEATS), p=rates / rates.sum() if self._refines else None)
        stop, known = len(actions) + max(_LEAST_EXPLORED, len(actions)), len(self._ways)
        self._visits.update(self._play(actions, places, stop, _REPEATS[kind]) | {chosen})
        self._yields[:, kind] += (len(self._ways) - known, 1)

    def shorten(self) -> None:
        """Replay the success without some of its cycles, or without a few steps."""
        if (way := self._success) is None:
            return
        if len(actions := self._without_cycles(way)) == way.length or self._rng.random() < 0.5:
            first, actions = self._rng.integers(way.length), way.actions[: way.length]
            del actions[first : first + self._rng.geometric(min(12 / way.length, 0.5))]
        self._play(actions, [], max(len(actions), 1), 0.0)
        self.failed_cuts = self.failed_cuts + 1 if self._success is way else 0

    def _play(
        self, actions: list[Any], places: list[Hashable], stop: int, repeat: float
    ) -> set[Hashable]:
        """Follow ``actions``, and then act at random. Gives the cells that it saw."""
        start, seen, score, has_won = len(actions), set[Hashable](), 0.0, False

        def act(step: TimeStep) -> Any:  # it is not called where the episode has ended
            if step.number >= len(places):
                places.append(tuple(here := list(self._cells_of(step))))
                seen.update(here)
                self._keep(here, _Way(actions, places, step.number, round(score, 9)))
            if step.number >= start:
                repeats = step.number > start and self._rng.random() < repeat
                actions.append(actions[-1] if repeats else with_no_model(self._space.sample()))
            return actions[step.number]

        def note(step: TimeStep) -> None:
            nonlocal score, has_won
            score += float(step.reward)
            if step.number and reported_success(step.info):
                has_won = True
                if self._success is None or step.number < self._success.length:
                    self._success = _Way(actions, places, step.number, score)

        stop = min(stop, self._longest)
        how: dict[str, Any] = {"max_steps": stop, "on_step": note, "keeps_states": False}
        length = len(rollout(self._env, FunctionPolicy(act), self.seed, **how))
        self.steps, self._lowest_score = self.steps + length, min(self._lowest_score, score)
        if not has_won and score > self._failure.score:
            self._failure = _Way(actions[:length], places, length, score)
        return seen

    def _keep(self, cells: list[Hashable], way: _Way) -> None:
        for cell in cells:
            known = self._ways.setdefault(cell, way)
            if (self._refines * (way.score - known.score), known.length - way.length) > (0, 0):
                self._ways[cell] = way
