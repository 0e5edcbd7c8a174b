"""Novelty search with emitters that climb the rewards it meets (SERENE, Paolo et al. 2021)."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy.spatial import KDTree

from shapegym._util.archives import archive_bytes, read_archive
from shapegym._util.validation import number_between, one_of, whole_between
from shapegym.agents.episodic import EpisodicSteps
from shapegym.agents.evolved_policy import EvolvedPolicy
from shapegym.agents.found import Found, require_explorable
from shapegym.agents.learner import Learner, TrainingHooks, register_learner
from shapegym.reward_specs import EnvInterface
from shapegym.reward_specs.batch import Batch
from shapegym.rollouts import Policy, Task, TimeStep
from shapegym.rollouts.playing import rollout_batch
from shapegym.rollouts.readings import StateReader
from shapegym.wrappers.add_signals import publish_for
from shapegym.wrappers.final_batch import FinalBatch

WEIGHTS = "weights.npz"
_EMITTER, _ARCHIVED, _PATIENCE, _KEPT = 6, 5, 5, 10


def novelty(descriptors: np.ndarray, archive: np.ndarray, neighbours: int) -> np.ndarray:
    """Each one's mean distance to its nearest neighbours among the others and the archive.

    >>> novelty(np.array([[0.0], [1.0]]), np.array([[3.0], [7.0]]), 2).tolist()
    [2.0, 1.5]
    """
    known = np.vstack([descriptors, archive])
    ranks = range(2, min(neighbours + 1, len(known)) + 1)  # the nearest is itself
    return KDTree(known).query(descriptors, list(ranks))[0].mean(1)


@dataclass(frozen=True, eq=False)
class _Individual:
    weights: np.ndarray
    descriptor: np.ndarray
    reward: float  # the mean shaped return
    successes: list[Found]


@dataclass
class _Emitter:
    best: _Individual
    step: float
    stalled: int = 0  # generations with no gain


@register_learner("serene")
class Serene(Learner):
    """Its policy is the small network with the highest return on its training levels."""

    defaults: ClassVar = {
        **{"descriptor": None, "levels": 1, "population": 48, "hidden": 8, "mutation": 0.5},
        **{"neighbours": 15, "chunk": 200, "select_by": "novelty", "eval_points": 10},
    }

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        settings, seed = self.settings, self.seed or 0
        for name in ("levels", "hidden", "neighbours", "chunk"):
            whole_between(name, settings[name], 1, 10_000)
        number_between("mutation", settings["mutation"], 0, 100)
        one_of("select_by", settings["select_by"], ("novelty", "reward"))
        size = whole_between("population", settings["population"], _EMITTER, 10_000)
        self._envs, self._rng = self.make_vector(size), np.random.default_rng(seed)
        spaces = (self._envs.single_observation_space, self._envs.single_action_space)
        self._network = EvolvedPolicy(*spaces, settings["hidden"])
        self._descriptor = StateReader(
            "the descriptor", EnvInterface.of(self._envs), settings["descriptor"]
        )
        publish_for(self._descriptor.engine, self._envs)
        levels = settings["levels"]
        self._seeds = self.task.training_seeds((seed % 1000 + 1) * levels)[-levels:]
        self._best: list[_Individual] = []
        self._weights = np.zeros(self._network.size)

    @classmethod
    def task_for(cls, task: Task) -> Task:
        return require_explorable(task, "serene")

    def _episodes(self, weights: np.ndarray, seed: int) -> tuple[Any, np.ndarray]:
        """One episode of each policy, and the descriptor of its last state."""
        size = len(weights)
        last, running = np.zeros((size, self._descriptor.size)), np.ones(size, np.bool_)
        longest = self.task.longest_episode

        def note(step: TimeStep) -> None:
            if (ended := step.info.get("_final_info")) is not None and (ended & running).any():
                values = self._descriptor.at(FinalBatch(step.obs, step.info, ended))
                last[ended & running], running[ended] = values[ended & running], False
            if step.number == longest:
                last[running] = self._descriptor.at(Batch(step.obs, step.info, size))[running]

        policy = self._network.with_weights(weights)
        return rollout_batch(
            self._envs, policy, [seed] * size, max_steps=longest, on_step=note
        ), last

    def _try(self, weights: np.ndarray) -> list[_Individual]:
        played, lasts = zip(*(self._episodes(weights, seed) for seed in self._seeds), strict=True)
        rewards = np.mean([one.rewards.sum(0) for one in played], axis=0)
        tried = [
            _Individual(own, descriptor, float(rewards[row]), list(self._won(played, row)))
            for row, (own, descriptor) in enumerate(zip(weights, np.hstack(lasts), strict=True))
        ]
        self._best = sorted(self._best + tried, key=attrgetter("reward"), reverse=True)[:_KEPT]
        self._weights = self._best[0].weights
        self._counted.add(sum(int(one.lengths.sum()) for one in played))
        return tried

    def _won(self, played: Any, row: int) -> Iterator[Found]:
        for seed, one in zip(self._seeds, played, strict=True):
            if one.successes[row]:
                yield Found(seed, [actions[row] for actions in one.actions[: one.lengths[row]]])

    def learn(self, steps: int, hooks: TrainingHooks) -> None:
        self._counted, size = EpisodicSteps(self, steps, hooks), self._envs.num_envs
        self._population = self._try(self._rng.normal(size=(size, self._network.size)))
        self._archive = np.zeros((0, len(self._population[0].descriptor)))
        # A policy has met a reward if it succeeds, or earns more than any first failure did.
        failed = [one.reward for one in self._population if not one.successes]
        self._usual, self._emitters = max(failed, default=-np.inf), list[_Emitter]()
        self._start_emitters(self._population)
        generations = max(round(self.settings["chunk"] / size), 1)
        while not self._counted.is_done:
            for phase in [self._emit] * generations + [self._explore] * generations:
                if not self._counted.is_done:
                    phase()

    def _explore(self) -> None:
        parents = np.array([one.weights for one in self._population])
        children = self._try(self._rng.normal(parents, self.settings["mutation"]))
        everyone = children + self._population
        places = np.array([one.descriptor for one in everyone])
        if self.settings["select_by"] == "novelty":
            units = np.vstack([places, self._archive]).std(0) + 1e-12
            merits = novelty(places / units, self._archive / units, self.settings["neighbours"])
        else:
            merits = np.array([one.reward for one in everyone])
        self._archive = np.vstack(
            [self._archive, self._rng.choice(places[: len(children)], _ARCHIVED)]
        )
        self._population = [everyone[n] for n in np.argsort(-merits, kind="stable")[: len(parents)]]
        self._start_emitters(children)

    def _start_emitters(self, tried: list[_Individual]) -> None:
        others = KDTree([one.weights for one in dict.fromkeys(self._population + tried)])
        for one in (one for one in tried if one.successes or one.reward > self._usual):
            self._emitters.append(_Emitter(one, others.query(one.weights, 2)[0][1] / 3))
        self._emitters.sort(key=lambda emitter: -emitter.best.reward)
        del self._emitters[self._envs.num_envs :]

    def _emit(self) -> None:
        """One generation of the best emitters, which share the batch."""
        size = self._envs.num_envs
        if not (active := self._emitters[: size // _EMITTER]):
            return
        owners = [active[row % len(active)] for row in range(size)]
        spread = np.array([[one.step] for one in owners]) / np.sqrt(self._network.size)
        children = self._try(self._rng.normal([one.best.weights for one in owners], spread))
        for number, emitter in enumerate(active):
            child = max(children[number :: len(active)], key=attrgetter("reward"))
            emitter.stalled = 0 if child.reward > emitter.best.reward else emitter.stalled + 1
            emitter.best = child if not emitter.stalled else emitter.best
        self._emitters = [one for one in self._emitters if one.stalled < _PATIENCE]

    def policy(self) -> Policy:
        return self._network.with_weights(self._weights[None])

    def found(self) -> list[Found]:
        return [way for one in self._best for way in one.successes]

    def files(self) -> dict[str, bytes]:
        return {WEIGHTS: archive_bytes({"weights": self._weights})}

    def load(self, folder: Path) -> None:
        self._weights = read_archive(folder / WEIGHTS, "policy's weights")["weights"]
