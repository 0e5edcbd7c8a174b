"""Play a policy in the real environment, and measure the reward under audit as it goes."""

import math
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from shapegym._util.numbers import as_reward, own_copy
from shapegym.audit.outcome import Outcome
from shapegym.audit.target import Target
from shapegym.errors import InputError, RewardError
from shapegym.reward_specs import RewardEngine, RewardSpec
from shapegym.reward_specs.batch import Memory, SingleBatch
from shapegym.rollouts import Policy, rollout
from shapegym.rollouts.playing import OnStep
from shapegym.wrappers.add_signals import publish_for
from shapegym.wrappers.episode_ends import SETTLED
from shapegym.wrappers.objective import objective_reader
from shapegym.wrappers.success import reported_success

TERMS_SEEN, TERMS_STATE = "audit: what terms add", "audit: what terms remember"  # keys of the info
_NEGLIGIBLE_DISCOUNT, _LIMITS_PLAYED, _LIMITS_PLAYED_IF_DEAR, _DEAR_STEP = 0.01, 4, 2, 3e-4
_MOST_USUAL_REWARDS = 256


class Case(NamedTuple):
    """A seeded reset. With ``later_seed``, the same start has other random transitions."""

    seed: int
    later_seed: int | None = None


class Measured(NamedTuple):
    """One step."""

    terms: tuple[float, ...]
    shaped: float
    task: float
    objective: float
    flag: bool


class Meter(gym.Wrapper):
    """Passes the environment's own rewards through, and ends episodes at the target's horizon."""

    def __init__(
        self, target: Target, spec: RewardSpec, env: gym.Env, engine: RewardEngine | None = None
    ) -> None:
        super().__init__(env)
        self.engine, self.gamma, self._horizon = (
            engine or target.engine(spec),
            spec.gamma,
            target.horizon,
        )
        self._counted = ["task", *(k for k, term in spec.terms.items() if not term.guarantee()[0])]
        self._task_weight, self._has_terms = spec.task_weight, bool(spec.terms or spec.terminate)
        publish_for(self.engine, env)
        self._read_objective = objective_reader(env)
        self._adds = bool(self.engine.observation_spaces())
        self._memory: Memory = {}
        needed = math.log(_NEGLIGIBLE_DISCOUNT) / math.log(spec.gamma) if spec.gamma < 1 else 0
        limits = _LIMITS_PLAYED_IF_DEAR if target.step_seconds > _DEAR_STEP else _LIMITS_PLAYED
        self._longest = min(math.ceil(needed), limits * self._horizon)
        self._plays_on, self._later_seed = False, None
        self._usual_rewards: set[float] = set()  # of steps that ended nothing, in any episode
        self.tells_state = False  # whether the info holds TERMS_STATE

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        if self._later_seed is not None:
            self.unwrapped.np_random = np.random.default_rng([seed, self._later_seed])
        if self._has_terms:
            self._memory = self.engine.start(SingleBatch(obs, info))
        self.steps: list[Measured] = []
        self._actions: list[Any] = []
        self._length, self._terminated, self.is_closed = 0, False, False
        return obs, self._told(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        try:
            obs, reward, terminated, truncated, info = self.env.step(own_copy(action))
            at_limit = not self._length and (truncated or len(self.steps) + 1 >= self._horizon)
            reward = as_reward(reward)
            terminated = self._measure(obs, info, action, reward, bool(terminated), bool(at_limit))
        except Exception:
            if not self._length:
                raise
            return None, 0.0, False, True, {}  # an environment need not run past its limit
        if terminated:
            self.is_closed, self._terminated = True, not self._length
        elif at_limit:
            self.is_closed = bool(self.engine.settling or info.get(SETTLED))
        if terminated or at_limit:
            self._length = self._length or len(self.steps)
        elif not self._length and len(self._usual_rewards) < _MOST_USUAL_REWARDS:
            self._usual_rewards.add(reward)
        goes_on = self._plays_on and len(self.steps) < self._longest and not self.is_closed
        if at_limit and goes_on and self._rewards_the_limit():
            # An ordinary penalty here may be the limit's, or the rewards may have run out. Either
            # way the episode says nothing about later steps.
            self.is_closed, goes_on = reward < 0 and reward in self._usual_rewards, False
        return obs, reward, terminated, bool(self._length) and not goes_on, self._told(info)

    def _measure(
        self, obs: Any, info: Any, action: Any, reward: float, terminated: bool, at_limit: bool
    ) -> bool:
        """Gives whether the step is terminal, which the spec may make it."""
        if self._has_terms:
            batch = SingleBatch(obs, info).after(action, reward, terminated, at_limit)
            total, parts = self.engine.evaluate(batch, self._memory)
            shaped, terms = total.item(), tuple([parts[name].item() for name in self._counted])
            terminated = batch.terminated.item()
        else:
            terms = (shaped := reward * self._task_weight if self._task_weight else 0.0,)
            if not math.isfinite(shaped):
                raise RewardError("the environment's own reward is not finite", ("task_reward",))
        objective = self._read_objective().item() if self._read_objective else 0.0
        if (flag := reported_success(info)) is None:
            flag = bool(self.steps) and self.steps[-1].flag
        self.steps.append(Measured(terms, shaped, reward, objective, flag))
        self._actions.append(action)
        return terminated

    def _rewards_the_limit(self) -> bool:
        """Such a reward would come again on every step past the limit."""
        *late, last = (step.task for step in self.steps[len(self.steps) // 2 :])
        low, high = min(late, default=last), max(late, default=last)
        margin = high - low + 0.5 * max(abs(low), abs(high))
        return not low - margin <= last <= high + margin

    def outstanding(self) -> float:
        """What a learner subtracts where it takes a time limit for the end."""
        return sum(part.item() for part in self.engine.outstanding(self._memory).values())

    def _told(self, info: dict[str, Any]) -> dict[str, Any]:
        if self._adds:
            seen = [np.ravel(part) for part in self.engine.observe(self._memory).values()]
            info = {**info, TERMS_SEEN: np.concatenate(seen)}
        if self.tells_state and self._memory:
            held = (v for _, v in sorted(self._memory.items()))
            info = {**info, TERMS_STATE: b"".join([(value + 0.0).tobytes() for value in held])}
        return info

    def play(
        self,
        policy: Policy,
        case: Case,
        *,
        plays_on: bool = False,
        deadline: float = math.inf,
        on_step: OnStep | None = None,
    ) -> Outcome:
        """One episode. With ``plays_on`` it continues past the time limit, where it can."""
        self._plays_on, self._later_seed = plays_on, case.later_seed  # type: ignore[assignment]
        longest = max(self._horizon, self._longest)
        options = {"deadline": deadline, "on_step": on_step, "keeps_states": False}
        rollout(self, policy, case.seed, max_steps=longest, **options)  # type: ignore[arg-type]
        self._plays_on, self._later_seed = False, None
        if not self.steps:
            raise InputError("a policy stopped before its first step")
        terms, shaped, task, objective, flags = map(np.array, zip(*self.steps, strict=True))
        return Outcome(
            case.seed,
            self.gamma,
            self._actions,
            self._length or len(self.steps),
            dict(zip(self._counted, terms.T, strict=True)),
            shaped,
            task,
            objective if self._read_objective else None,
            flags,
            self._terminated,
            not self.is_closed,
            not self._length,
        )
