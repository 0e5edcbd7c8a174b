"""PPO with a critic for each term (SLIM, Emukpere et al. 2024), and ADOPS (Forbes et al. 2025)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.utils import obs_as_tensor
from torch import nn

from shapegym._util.validation import number_between
from shapegym.agents.vec_env import ENDS_AT_LIMIT, SB3VecEnv
from shapegym.errors import InputError, suggest
from shapegym.reward_specs import RewardSpec
from shapegym.rollouts.infos import reward_terms
from shapegym.wrappers.episode_ends import OUTSTANDING

_SCALE_MEMORY, _STRICTLY = 0.9, 1e-7


def combined_advantage(advantages: np.ndarray, weights: Any) -> np.ndarray:
    """The weighted sum of each critic's standardised advantages. Critics are on the last axis.

    >>> combined_advantage(np.array([[1, 300], [2, 100], [3, 200]]), [1, 1]).round(6).tolist()
    [0.0, -1.0, 1.0]
    """
    rows = advantages.reshape(-1, advantages.shape[-1])
    spread = rows.std(0, ddof=1)
    return (advantages - rows.mean(0)) / np.where(spread > 0, spread, np.inf) @ np.asarray(weights)


def adjusted_bonus(bonus: Any, task_advantage: Any, bonus_value_drop: Any) -> np.ndarray:
    """The nearest bonus that leaves an action on the same side of the task's value.

    ``task_advantage`` is ``Q_E - V_E``, and ``bonus_value_drop`` is ``V_I(s) - gamma * V_I(s')``.

    >>> adjusted_bonus([0.5, 0.1, -0.3], [-0.2, -0.2, 0.0], 0.0).round(4).tolist()
    [0.2, 0.1, 0.0]
    """
    bound = bonus_value_drop - np.asarray(task_advantage)
    is_worse = np.less(task_advantage, 0)
    return np.where(is_worse, np.minimum(bonus, bound - _STRICTLY), np.maximum(bonus, bound))


class _Critics(nn.Module):
    """A head for each critic, in units of its own returns, so that no term's size matters."""

    scale: torch.Tensor

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.heads, self.is_apart = nn.Linear(width, count), False
        nn.init.zeros_(self.heads.weight)
        nn.init.zeros_(self.heads.bias)
        self.register_buffer("scale", torch.zeros(count))

    def forward(self, latent: torch.Tensor) -> torch.Tensor:
        values = self.heads(latent)
        return values if self.is_apart else values @ self.scale[:, None]

    @torch.no_grad()
    def rescale(self, returns: np.ndarray) -> np.ndarray:
        """Follow the size of these returns, keep the values as they are, and give the units."""
        size = self.scale.new_tensor(np.sqrt(np.square(returns).mean((0, 1))))
        new = torch.maximum(_SCALE_MEMORY * self.scale + (1 - _SCALE_MEMORY) * size, size / 2)
        units = torch.where(new > 0, new, 1.0)
        self.heads.weight.mul_((self.scale / units)[:, None])
        self.heads.bias.mul_(self.scale / units)
        self.scale.copy_(new)
        return units.cpu().numpy()


class MultiCriticPPO(PPO):
    """PPO on the weighted sum of each critic's standardised advantage, for any shaped environment.

    A term that keeps the optimal policy shares the task's critic, since by itself its advantage is
    only noise. For the same reason a critic counts only in a rollout in which it saw a reward.
    ``critic_weights`` are by term, and 1 by default. The other arguments are those of ``PPO``.
    """

    def __init__(
        self, *args: Any, critic_weights: Mapping[str, float] | None = None, **kwargs: Any
    ) -> None:
        self.critic_weights = {
            name: number_between(f"the critic weight of {name!r}", weight, 0, 1e6)
            for name, weight in dict(critic_weights or {}).items()
        }
        self.critics: dict[str, list[str]] = {}  # the terms that each one values
        super().__init__(*args, **kwargs)

    def _critics_for(self, spec: RewardSpec) -> dict[str, list[str]]:
        own = [name for name, term in spec.terms.items() if not term.guarantee()[0]]
        shared = [name for name in spec.terms if name not in own]
        return {"task": ["task", *shared], **{name: [name] for name in own}}

    def _setup_model(self) -> None:
        super()._setup_model()
        if not self.critics:
            if self.env is None or not self.env.has_attr("reward_spec"):
                raise InputError(f"{type(self).__name__} needs an environment that a spec shapes")
            self.critics = self._critics_for(self.env.get_attr("reward_spec", [0])[0])
        for name in (name for name in self.critic_weights if name not in self.critics):
            raise InputError(f"{name!r} has no critic of its own. {suggest(name, self.critics)}")
        policy: Any = self.policy
        policy.value_net = _Critics(policy.value_net.in_features, len(self.critics)).to(self.device)
        policy.optimizer = policy.optimizer_class(
            policy.parameters(), lr=self.lr_schedule(1), **policy.optimizer_kwargs
        )

    def _init_callback(self, callback: Any, progress_bar: bool = False) -> BaseCallback:
        both = CallbackList([_RecordTerms(), super()._init_callback(callback, progress_bar)])
        both.init_callback(self)
        return both

    def values_by_critic(self, obs: Any) -> np.ndarray:
        """For a batch of observations as the model's environment gives them."""
        head: Any = self.policy.value_net
        head.is_apart = True
        try:
            with torch.no_grad():
                values = self.policy.predict_values(obs_as_tensor(obs, self.device))
        finally:
            head.is_apart = False
        return (values * head.scale).cpu().numpy()

    def _td_errors(self, rewards: np.ndarray, values: np.ndarray, later: np.ndarray) -> np.ndarray:
        return rewards + self.gamma * later - values

    def _advantage(self, advantages: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        weights = np.array([self.critic_weights.get(name, 1.0) for name in self.critics])
        return combined_advantage(advantages, weights * rewards.any((0, 1)))

    def _estimate(
        self, rewards: np.ndarray, ended: np.ndarray, at_limit: Mapping[tuple[int, int], Any]
    ) -> None:
        """Replace the rollout's advantages and returns. ``at_limit`` has last observations."""
        buffer: Any = self.rollout_buffer
        rows = _each(lambda part: part.reshape(-1, *part.shape[2:]), buffer.observations)
        values = self.values_by_critic(rows).reshape(rewards.shape)
        later = np.concatenate([values[1:], self.values_by_critic(self._last_obs)[None]])
        later[ended] = 0
        if at_limit:
            last = _each(lambda *parts: np.stack(parts), *at_limit.values())
            later[tuple(zip(*at_limit, strict=True))] = self.values_by_critic(last)
        advantages = self._td_errors(rewards, values, later)
        for step in reversed(range(len(rewards) - 1)):
            going_on = self.gamma * self.gae_lambda * ~ended[step, :, None]
            advantages[step] += going_on * advantages[step + 1]
        units = self.policy.value_net.rescale(returns := values + advantages)  # type: ignore[operator]
        buffer.advantages = self._advantage(advantages, rewards).astype(np.float32)
        buffer.values, buffer.returns = np.array([values / units, returns / units], np.float32)

    def train(self) -> None:
        head: Any = self.policy.value_net
        head.is_apart = True  # PPO's value loss then covers every head
        try:
            super().train()
        finally:
            head.is_apart = False


class AdopsPPO(MultiCriticPPO):
    """PPO that alters the bonuses just where they would change which actions are best for the task.

    One critic is the task's, and one that of all the terms that may change the optimal policy. The
    correction may grow from nothing over the share ``fade_in`` of the run (ADOPES).
    """

    def __init__(self, *args: Any, fade_in: float = 0.0, **kwargs: Any) -> None:
        self.fade_in = number_between("fade_in", fade_in, 0, 1)
        self.run_length: int | None = None  # if the run is longer than one call of `learn`
        super().__init__(*args, **kwargs)

    def _critics_for(self, spec: RewardSpec) -> dict[str, list[str]]:
        apart = super()._critics_for(spec)
        return {"task": apart.pop("task"), "bonus": list(apart)}

    def _td_errors(self, rewards: np.ndarray, values: np.ndarray, later: np.ndarray) -> np.ndarray:
        errors, bonus = super()._td_errors(rewards, values, later), rewards[..., 1]
        if self.critics["bonus"]:
            done = self.num_timesteps / (self.run_length or self._total_timesteps)
            share = min(done / self.fade_in, 1) if self.fade_in else 1
            adjusted = adjusted_bonus(bonus, errors[..., 0], bonus - errors[..., 1])
            errors[..., 1] += share * (adjusted - bonus)
        return errors

    def _advantage(self, advantages: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        return advantages.sum(-1)


def _each(function: Any, *observations: Any) -> Any:
    if isinstance(first := observations[0], dict):
        return {key: function(*(obs[key] for obs in observations)) for key in first}
    return function(*observations)


class _RecordTerms(BaseCallback):
    model: MultiCriticPPO

    def _on_rollout_start(self) -> None:
        self._rewards, self._ended = list[np.ndarray](), list[np.ndarray]()
        self._at_limit: dict[tuple[int, int], Any] = {}

    def _on_step(self) -> bool:
        base, infos, ended = self.training_env.unwrapped, self.locals["infos"], self.locals["dones"]
        terms: Any
        if isinstance(base, SB3VecEnv):
            terms = reward_terms(base.last_info, base.last_reward)
        else:
            terms = {k: [one["reward_terms"][k] for one in infos] for k in infos[0]["reward_terms"]}
        rewards = np.zeros((len(infos), len(self.model.critics)))
        for number, names in enumerate(self.model.critics.values()):
            rewards[:, number] = np.sum([terms[name] for name in names], axis=0)
        for env in np.flatnonzero(ended).tolist():
            if infos[env].get("TimeLimit.truncated"):
                self._at_limit[len(self._rewards), env] = infos[env]["terminal_observation"]
            elif infos[env].get(ENDS_AT_LIMIT):  # potentials, which are with the task's critic
                rewards[env, 0] -= infos[env].get(OUTSTANDING, 0.0)
        self._rewards.append(rewards)
        self._ended.append(ended.copy())
        return True

    def _on_rollout_end(self) -> None:
        self.model._estimate(np.array(self._rewards), np.array(self._ended), self._at_limit)
