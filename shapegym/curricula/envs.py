"""Vector environments in which each episode plays the level that a curriculum picks."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from pettingzoo.utils import BaseParallelWrapper

from shapegym._util.masks import Mask
from shapegym._util.numbers import as_reward
from shapegym.curricula.base import Curriculum, Level, LevelResult
from shapegym.envs.core import Core, Outcome
from shapegym.envs.levels import FIRST_HELD_OUT_SEED, level_for_seed
from shapegym.envs.staged import StagedCore
from shapegym.envs.vector import CoreVectorEnv
from shapegym.wrappers.parallel import AgentRows
from shapegym.wrappers.success import reported_success

_SILENT_EPISODES = 200


def curriculum_envs(curriculum: Curriculum) -> VectorEnv:
    """Unshaped environments that follow ``curriculum``, with same-step autoreset.

    >>> from shapegym.curricula import make_curriculum
    >>> curriculum = make_curriculum("shapegym/DoorKey-8x8-v0", "stages", num_envs=2)
    >>> _ = curriculum_envs(curriculum).reset(seed=0)
    >>> curriculum.stages[curriculum.playing[0].stage].name
    'shapegym/DoorKey-5x5-v0'
    """
    stages, episodes, copies = curriculum.stages, _Episodes(curriculum), range(curriculum.count)
    if all(stage.family and stage.objective is None for stage in stages):
        return _StagedCores([stage.make_vector(curriculum.count) for stage in stages], episodes)
    if stages[-1].interface.team:
        games = iter(_StagedGame([s.make_game() for s in stages], episodes, n) for n in copies)
        return _Rows(lambda: next(games), curriculum.count).following(episodes)
    made = [
        partial(_StagedEnv, [s.make(numeric=True) for s in stages], episodes, n) for n in copies
    ]
    return _Copies(made, autoreset_mode=AutoresetMode.SAME_STEP).following(episodes)


class _Episodes:
    """Sums each environment's episode, and reports it when the next one begins."""

    def __init__(self, curriculum: Curriculum) -> None:
        self.curriculum = curriculum
        self.returns, self.won, self.lengths = np.zeros((3, curriculum.count))
        self._silent = 0 if curriculum.reads_scores else -1  # episodes; -1 once success is told

    def add(self, where: Any, reward: Any, success: Any) -> None:
        self.returns[where] += reward
        self.lengths[where] += 1
        if success is not None:
            self.won[where], self._silent = success, -1

    def begin(self, env: int) -> Level:
        curriculum, by_success = self.curriculum, self.curriculum.settings.score == "success"
        if self.lengths[env]:
            score = float((self.won if by_success else self.returns)[env])
            curriculum.record(
                LevelResult(curriculum.playing[env], env, score, int(self.lengths[env]))
            )
            self._silent += by_success and self._silent >= 0
            if self._silent == _SILENT_EPISODES:
                warnings.warn(
                    f"none of {_SILENT_EPISODES} episodes reported success, so the curriculum "
                    "cannot move; give a success condition, or the curriculum 'score: return'",
                    stacklevel=1,
                )
        self.returns[env] = self.won[env] = self.lengths[env] = 0
        curriculum.playing[env] = level = curriculum.next_level()
        return level

    def seed_of(self, level: Level) -> int:
        own = level.seed
        return int(self.curriculum.rng.integers(FIRST_HELD_OUT_SEED // 2)) if own is None else own


class _Following:
    """A reset of all the environments abandons their episodes, which then count for nothing."""

    def following(self, episodes: _Episodes) -> Any:
        self._episodes = episodes
        return self

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        if "reset_mask" not in (options or {}):
            self._episodes.lengths[:] = 0
        return super().reset(seed=seed, options=options)  # type: ignore[misc]


class _Copies(_Following, SyncVectorEnv):
    pass


class _Rows(_Following, AgentRows):
    pass


class _StagedEnv(gym.Wrapper):
    def __init__(self, stages: Sequence[gym.Env], episodes: _Episodes, number: int) -> None:
        super().__init__(stages[-1])
        self._stages, self._episodes, self._number = stages, episodes, number
        self.observation_space, self.metadata = self.env.observation_space, self.env.metadata
        self.action_space = self.env.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self.env = self._stages[(level := self._episodes.begin(self._number)).stage]
        return self.env.reset(seed=self._episodes.seed_of(level), options=options)

    def step(self, action: Any) -> Any:
        step = self.env.step(action)
        self._episodes.add(self._number, as_reward(step[1]), reported_success(step[4]))
        return step

    def publish_attributes(self, wanted: Any) -> dict[str, str]:
        found = [env.get_wrapper_attr("publish_attributes")(wanted) for env in self._stages]
        return {label: problem for one in found for label, problem in one.items()}

    def close(self) -> None:
        _close_all(self._stages)


class _StagedGame(BaseParallelWrapper):
    def __init__(self, stages: Sequence[Any], episodes: _Episodes, number: int) -> None:
        super().__init__(stages[-1])
        self._stages, self._episodes, self._number = stages, episodes, number
        self.metadata = stages[-1].metadata

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        self.env = self._stages[(level := self._episodes.begin(self._number)).stage]
        self._successes: dict[Any, bool] = {}
        return self.env.reset(seed=self._episodes.seed_of(level), options=options)

    def step(self, actions: Mapping[Any, Any]) -> Any:
        step = self.env.step(actions)
        flags = {agent: reported_success(info) for agent, info in step[4].items()}
        self._successes |= {agent: flag for agent, flag in flags.items() if flag is not None}
        reward = sum(map(as_reward, step[1].values())) / len(self.possible_agents)
        success = all(self._successes.values()) if self._successes else None
        self._episodes.add(self._number, reward, success)
        return step

    def close(self) -> None:
        _close_all(self._stages)


def _close_all(envs: Sequence[Any]) -> None:
    with ExitStack() as stack:
        for env in envs:
            stack.callback(env.close)


class _CountingCore(StagedCore):
    def __init__(self, cores: Sequence[Core], count: Callable[[Outcome], None]) -> None:
        super().__init__(cores)
        self._count = count

    def step(self, actions: np.ndarray, active: Mask) -> Any:
        step = super().step(actions, active)
        self._count(step[0])
        return step


class _StagedCores(_Following, CoreVectorEnv):
    def __init__(self, stages: Sequence[Any], episodes: _Episodes) -> None:
        self._episodes, self._stages, rows = episodes, stages, stages[-1].num_envs
        self._agents, self._levels = rows // episodes.curriculum.count, dict[Level, np.ndarray]()
        for stage in stages:
            stage.reset(seed=0)  # every row of a core is observed, also those of other stages
        self._staged = _CountingCore([stage.core for stage in stages], self._count)
        name, mode = episodes.curriculum.stages[-1].name, AutoresetMode.SAME_STEP
        CoreVectorEnv.__init__(self, self._staged, name, rows, None, mode, num_levels=None)

    def _count(self, outcome: Outcome) -> None:
        rewards = outcome[0].reshape(-1, self._agents).mean(1)
        self._episodes.add(slice(None), rewards, outcome[3][:: self._agents])

    def _generate(self, rows: np.ndarray) -> None:
        for first in rows[rows % self._agents == 0].tolist():
            level = self._episodes.begin(first // self._agents)
            states = np.repeat(self._state_of(level)[None], self._agents, 0)
            self._staged.load_stage(level.stage, np.arange(first, first + self._agents), states)

    def _state_of(self, level: Level) -> np.ndarray:
        stage, rng = self._stages[level.stage], self._episodes.curriculum.rng
        if level.seed is None and stage.bank:
            return stage.bank.levels[rng.integers(len(stage.bank.levels))]
        if level.seed is None:
            return stage.core.generate(rng)
        if level not in self._levels:
            self._levels[level] = level_for_seed(stage.core, level.seed)
        return self._levels[level]

    def close_extras(self, **kwargs: Any) -> None:
        _close_all(self._stages)
