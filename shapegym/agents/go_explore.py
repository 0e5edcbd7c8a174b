"""Go-Explore as a learner: an archive of cells for each level, and a policy that imitates it."""

from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any, ClassVar

import numpy as np
import torch

from shapegym._util.validation import whole_between
from shapegym.agents.episodic import EpisodicSteps
from shapegym.agents.found import Found, require_explorable
from shapegym.agents.learner import TrainingHooks, register_learner
from shapegym.agents.observations import FlatObservation
from shapegym.agents.sb3_learner import SB3Learner
from shapegym.reward_specs import EnvInterface
from shapegym.reward_specs.batch import SingleBatch
from shapegym.rollouts import Evaluation, Task, TimeStep, rollout
from shapegym.rollouts.examples import cells_by_quantity, find_examples
from shapegym.rollouts.exploring import CellArchive
from shapegym.rollouts.policy import scripted
from shapegym.rollouts.readings import StateReader
from shapegym.wrappers.add_signals import publish_for

_NETWORK = ("net_arch", "grid", "action_scoring", "goal_zoom", "eval_deterministic")
_UPDATES, _BATCH, _RANDOM_EPISODES = 200, 256, 4
_SOLVED_COSTS = 3  # a solved level gets this many times fewer steps
_MOST_FAILED_CUTS, _BETWEEN_LOGS = 60, 2000


def _can_shorten(archive: CellArchive) -> bool:
    return bool(archive.success) and archive.failed_cuts < _MOST_FAILED_CUTS


def _urgency(archive: CellArchive) -> tuple[bool, int]:
    """A success that wanders would teach wandering, so shortening it comes first."""
    return not _can_shorten(archive), archive.steps * (_SOLVED_COSTS if archive.success else 1)


@register_learner("go_explore")
class GoExplore(SB3Learner):
    """The steps that return to a cell count too. The policy is cloned from the best episodes."""

    algo, based_on, is_on_policy = "ppo", "ppo", True
    defaults: ClassVar = {"descriptor": None, "levels": 8}

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._env, self._archives = self.make_env(), list[CellArchive]()
        self._levels = whole_between("levels", self.settings["levels"], 1, 10_000)
        self._descriptor = None
        if (source := self.settings["descriptor"]) is not None:
            self._descriptor = StateReader("the descriptor", EnvInterface.of(self._env), source)
            publish_for(self._descriptor.engine, self._env)

    @classmethod
    def default_settings(cls, tuned: Mapping[str, Any]) -> dict[str, Any]:
        kept = {k: v for k, v in tuned.items() if k in (*_NETWORK, "steps") or k[:5] == "eval_"}
        return kept | {"num_envs": 1, "learning_rate": 2e-3, "eval_points": 4, **cls.defaults}

    @classmethod
    def optional_settings(cls) -> Collection[str]:
        return ()

    @classmethod
    def task_for(cls, task: Task) -> Task:
        return require_explorable(task, "go_explore")

    def _cells(self, counted: EpisodicSteps) -> Callable[[TimeStep], list[Hashable]]:
        if reading := self._descriptor:
            return lambda s: [(np.floor(reading.at(SingleBatch(s.obs, s.info))) + 0.0).tobytes()]
        sample = find_examples(self.task, self._env, 0, _RANDOM_EPISODES)
        counted.add(sum(len(one.episode) for one in sample.random))
        return cells_by_quantity(sample.quantities, np.vstack([one.rows for one in sample.random]))

    def learn(self, steps: int, hooks: TrainingHooks) -> None:
        counted, longest = EpisodicSteps(self, steps, hooks), self.task.longest_episode
        cells_of, first = self._cells(counted), (self.seed or 0) % 1000 * self._levels
        seeds = self.task.training_seeds(first + self._levels)[-self._levels :]
        self._archives = [CellArchive(self._env, s, cells_of, longest, True) for s in seeds]
        while not counted.is_done:
            archive = min(self._archives, key=_urgency)
            before = archive.steps
            while archive.steps - before < min(_BETWEEN_LOGS, steps / self._levels / 4):
                archive.shorten() if _can_shorten(archive) else archive.explore()
            hooks.logger.record("explore/cells", sum(map(len, self._archives)))
            hooks.logger.record("explore/solved", sum(bool(a.success) for a in self._archives))
            counted.add(archive.steps - before)

    def _successes(self) -> list[Found]:
        return [Found(one.seed, one.success) for one in self._archives if one.success]

    def _failures(self) -> list[Found]:
        return [Found(one.seed, one.best_failure) for one in self._archives if one.best_failure]

    def found(self) -> list[Found]:
        return self._successes() + self._failures()

    def evaluate(self) -> Evaluation:
        if ways := self._successes() or self._failures():
            self._imitate(ways)
        return super().evaluate()

    def _imitate(self, ways: list[Found]) -> None:
        env, policy = self._evaluator.env, self.model.policy
        env.freeze()
        played = [rollout(env, scripted(env.action_space, w.actions), w.seed) for w in ways]
        flat = FlatObservation(env.observation_space)
        seen = [flat(obs) for one in played for obs in one.observations[:-1]]
        is_dict = isinstance(seen[0], dict)
        obs: Any = {k: np.stack([one[k] for one in seen]) for k in seen[0]} if is_dict else seen
        obs = policy.obs_to_tensor(obs if is_dict else np.stack(obs))[0]
        actions = np.array([action for one in played for action in one.actions], np.float32)
        wanted = torch.tensor(actions - getattr(env.action_space, "start", 0), device=policy.device)
        for _ in range(_UPDATES):
            rows = torch.randint(len(wanted), (_BATCH,), device=policy.device)
            batch = {key: part[rows] for key, part in obs.items()} if is_dict else obs[rows]
            policy.optimizer.zero_grad()
            (-policy.get_distribution(batch).log_prob(wanted[rows]).mean()).backward()
            policy.optimizer.step()
