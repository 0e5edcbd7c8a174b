"""One seat of each game as a vector environment, with opponents in the other seats."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, iterate

from shapegym.errors import InputError, SpecError, suggest
from shapegym.reward_specs import EnvInterface
from shapegym.reward_specs.batch import Batch
from shapegym.rollouts.priors import Prior

# The actions for a batch of observations, with their info and a generator.
Opponent = Callable[[Any, Mapping[str, Any], int, np.random.Generator], np.ndarray]


def rows_of(value: Any, rows: np.ndarray) -> Any:
    """Some environments' part of a batched observation or info."""
    if isinstance(value, Mapping):
        return {key: rows_of(part, rows) for key, part in value.items()}
    return tuple(rows_of(part, rows) for part in value) if type(value) is tuple else value[rows]


def fixed_opponent(name: Any, envs: VectorEnv) -> Opponent:
    """``random``, one of the game's ``metadata["opponents"]``, or an expression as for a prior."""
    scripted, space = envs.metadata.get("opponents", {}), envs.single_action_space
    if name == "random":
        return lambda obs, info, size, rng: batch_space(_seeded(space, rng), size).sample()
    if isinstance(name, str) and name in scripted:
        batched = envs.observation_space
        return lambda obs, *_: np.array([scripted[name](own) for own in iterate(batched, obs)])
    try:
        prior = Prior(name, EnvInterface.of(envs), f"the opponent {name!r}")
    except SpecError:
        if str(name).isidentifier():
            hint = suggest(name, ["random", *scripted])
            raise InputError(f"unknown opponent {name!r}. {hint}") from None
        raise
    return lambda obs, info, size, rng: prior.actions(Batch(obs, info, size), rng)


def _seeded(space: Any, rng: np.random.Generator) -> Any:
    space.seed(int(rng.integers(2**31)))
    return space


class OneSeat(VectorWrapper):
    """``env`` has a row for each of a game's ``agents``. Game g is played from seat g % agents.

    ``draw`` gives the opponent of a game that begins, who plays all the other seats.
    """

    def __init__(
        self, env: VectorEnv, agents: int, draw: Callable[[int, np.random.Generator], Opponent]
    ) -> None:
        super().__init__(env)
        self._agents, self._draw, games = agents, draw, np.arange(env.num_envs // agents)
        self._own, self._rng = games * agents + games % agents, np.random.default_rng(0)
        self._others = np.delete(np.arange(env.num_envs), self._own).reshape(len(games), -1)
        self.observation_space = batch_space(env.single_observation_space, len(games))
        self.action_space = batch_space(env.single_action_space, len(games))

    @property
    def num_envs(self) -> int:  # type: ignore[override]
        """The number of games."""
        return len(self._own)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._rng = self._rng if seed is None else np.random.default_rng(seed)
        seeds = np.repeat(seed, self._agents).tolist() if np.ndim(seed) else seed
        self._seen = self.env.reset(seed=seeds, options=options)
        self._playing = [self._draw(game, self._rng) for game in range(self.num_envs)]
        return rows_of(self._seen, self._own)

    def step(self, actions: Any) -> Any:
        actions = np.asarray(actions)
        everyone = np.zeros((self.env.num_envs, *actions.shape[1:]), actions.dtype)
        everyone[self._own] = actions
        for opponent in dict.fromkeys(self._playing):
            rows = self._others[[one is opponent for one in self._playing]].ravel()
            obs, info = rows_of(self._seen, rows)
            everyone[rows] = opponent(obs, info, len(rows), self._rng)
        step = self.env.step(everyone)
        self._seen, ended = (step[0], step[4]), (step[2] | step[3]).reshape(self.num_envs, -1)
        for game in np.flatnonzero(ended.all(1)).tolist():
            self._playing[game] = self._draw(game, self._rng)
        return rows_of(step, self._own)
