"""The rewards that past steps would get now, for learners that replay them."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array

from shapegym._util.masks import Mask
from shapegym.errors import InputError, KeyPath
from shapegym.reward_specs import SpecLike
from shapegym.reward_specs.backends.buffer import Step
from shapegym.reward_specs.batch import Array, Batch, Memory, Rows, merge_rows
from shapegym.wrappers.state_store import StateStore
from shapegym.wrappers.vector import ShapeReward

_LEAST_EPISODES, _LEAST_STEPS = 32, 8192  # replayed at a time


class RewardReplay(ShapeReward):
    """Shapes a same-step vector environment, and keeps the inputs of its last ``length`` steps.

    Steps are numbered ``time * num_envs + environment``, from the first. Only the terms that change
    over training are evaluated again. If one of them depends on the episode so far, it
    ``needs_episodes``, and steps can be replayed only from an episode's start.
    """

    def __init__(self, env: VectorEnv, spec: SpecLike, length: int, **options: Any) -> None:
        super().__init__(env, spec, **options)
        self._changing = self.engine.changing_terms()
        self._replayer = self.engine.restricted_to(self._changing)
        history = (self.engine.history[name] for name in self._changing)
        self.needs_episodes = any(one.state != "none" or "callable" in one.reads for one in history)
        self._reads_anything = self.engine.bound.may_read_anything()
        self._paths = self.engine.bound.input_paths()
        self._team = len(self.engine.interface.agents) or 1
        self._kept, self.count = length * self._size, 0
        self._places = self._kept + self._size  # and the states that the oldest steps began in
        self._after, self._first = (StateStore(self._places, self._is_read) for _ in range(2))
        self._outcomes = StateStore(self._places, lambda path: True)
        self._begins, self._settles = np.zeros((2, self._places), np.bool_)
        self._fixed, self._owed = np.zeros(self._places), np.zeros(self._size)
        self._every = np.arange(self._size)
        self._fused: Any = lambda *step: None  # so that every step reaches _evaluate

    def _is_read(self, path: KeyPath) -> bool:
        is_named = any(path[: len(read)] == read[: len(path)] for read in self._paths)
        return path[0] == "obs" or is_named or self._reads_anything

    def _next_places(self) -> Rows:
        return self.count % self._places + self._every

    def _start(self, obs: Any, info: dict[str, Any], indices: Rows) -> None:
        super()._start(obs, info, indices)
        self._keep_first(obs, info, indices)

    def _start_all(self, obs: Any, info: dict[str, Any]) -> None:
        super()._start_all(obs, info)
        self._keep_first(obs, info, self._every)

    def _keep_first(self, obs: Any, info: dict[str, Any], indices: Rows) -> None:
        places = self._next_places()[indices]
        self._first.put(places, _state(obs, info), indices)
        self._begins[places] = True

    def _evaluate(self, step: Step, final: Mask | None, failed: Mask | None) -> Array:
        table, places = super()._evaluate(step, final, failed), self._next_places()
        obs, info, action, task_reward, terminated, truncated = step
        self._after.put(places, _state(obs, info), self._every)
        if final is not None:
            ended, space = np.flatnonzero(final), self.env.single_observation_space
            last = [info["final_obs"][index if final[index] else ended[0]] for index in self._every]
            empty: Any = create_empty_array(space, self._size)
            state = _state(concatenate(space, last, empty), info.get("final_info", {}))
            self._after.put(places[ended], state, ended)
        terminated = table[-1] != 0 if self.engine.terminates else terminated
        outcome = {"action": action, "task_reward": task_reward}
        outcome |= {"terminated": terminated, "truncated": truncated}
        self._outcomes.put(places, outcome, self._every)
        rows = [1 + self._names.index(name) for name in self._changing]
        self._fixed[places] = table[0] - table[rows].sum(0)
        if np.any(truncated):
            owed = self.engine.outstanding(self.episode_state)
            self._owed[:] = sum(part for name, part in owed.items() if name not in self._changing)
        self.count += self._size
        self._settles[places] = self._begins[self._next_places()] = False
        return table

    def settle(self, ended: Mask) -> None:
        """Say that a learner took the last step's time limit for a termination, in ``ended``."""
        places = (self.count - self._size) % self._places + np.flatnonzero(ended)
        self._settles[places] = True
        self._fixed[places] -= self._owed[ended]

    def rewards_now(self, steps: Rows) -> Array:
        """The reward of each of these steps, unless it ``needs_episodes``."""
        games, asked = np.unique(steps // self._team, return_inverse=True)
        rewards = self._replay(games * self._team, np.ones(len(games), np.intp))[1]
        return rewards[asked * self._team + steps % self._team]

    def some_episodes(self, rng: np.random.Generator) -> tuple[Rows, Array]:
        """The steps and rewards of a random sample of the episodes whose start is still kept."""
        steps = np.arange(max(self.count - self._kept, 0), self.count).reshape(-1, self._size)
        begins = self._begins[steps % self._places].reshape(len(steps), -1, self._team).all(2)
        games, times = np.nonzero(begins.T)
        if not len(times):
            raise InputError(
                "this reward changes over training and depends on the episode so far, so the "
                "replay buffer must hold a whole episode of each environment; raise buffer_size"
            )
        is_last = np.append(games[1:] != games[:-1], True)
        lengths = np.where(is_last, len(steps), np.roll(times, -1)) - times
        order = rng.permutation(len(times))
        enough = np.searchsorted(self._team * lengths[order].cumsum(), _LEAST_STEPS) + 1
        chosen = order[: max(enough, _LEAST_EPISODES)]
        chosen = chosen[np.argsort(-lengths[chosen], kind="stable")]
        return self._replay(steps[times[chosen], games[chosen] * self._team], lengths[chosen])

    def _replay(self, starts: Rows, lengths: Rows) -> tuple[Rows, Array]:
        """Evaluate stretches of steps side by side. The longest come first."""
        firsts = (starts[:, None] + np.arange(self._team)).ravel()
        was_frozen, self.engine.frozen = self.engine.frozen, True
        try:
            memory, steps, rewards = self._memory_before(firsts), [], []
            for time in range(lengths[0]):
                going = self._team * np.count_nonzero(lengths > time)
                steps.append(firsts[:going] + time * self._size)
                places = steps[-1] % self._places
                memory = {key: value[..., :going] for key, value in memory.items()}
                if time and self._team > 1:  # an agent may join a game that has begun
                    self._begin(memory, places)
                rewards.append(self._reward(places, memory))
        finally:
            self.engine.frozen = was_frozen
        return np.concatenate(steps), np.concatenate(rewards)

    def _memory_before(self, steps: Rows) -> Memory:
        places, begins = steps % self._places, self._begins[steps % self._places]
        if begins.all():
            return self._replayer.start(_batch(self._first, places))
        # Stand-ins for the steps that begin an episode, whose memory is then replaced.
        later = np.where(begins, steps[begins.argmin()], steps)
        memory = self._replayer.start(_batch(self._after, (later - self._size) % self._places))
        self._begin(memory, places)
        return memory

    def _begin(self, memory: Memory, places: Rows) -> None:
        if len(rows := np.flatnonzero(begins := self._begins[places])):
            every = np.where(begins, places, places[rows[0]])  # whole teams, in their order
            for key, value in self._replayer.start(_batch(self._first, every)).items():
                memory[key] = merge_rows(memory[key].copy(), rows, value[..., rows])

    def _reward(self, places: Rows, memory: Memory) -> Array:
        batch = _batch(self._after, places).after(**self._outcomes.take(places))
        parts = self._replayer.evaluate(batch, memory)[1]
        reward = self._fixed[places] + sum(parts[name] for name in self._changing)
        if (settles := self._settles[places]).any():
            reward -= settles * sum(self._replayer.outstanding(memory).values())
        return reward


def _state(obs: Any, info: dict[str, Any]) -> dict[str, Any]:
    own = {key: value for key, value in info.items() if key not in ("final_obs", "final_info")}
    return {"obs": obs, "info": own}


def _batch(store: StateStore, places: Rows) -> Batch:
    state = store.take(places)
    return Batch(state.get("obs"), state.get("info", {}), len(places))
