"""Learn how far to trust each heuristic term while PPO trains (after BARFI, Gupta et al. 2023)."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import obs_as_tensor
from torch import Tensor

from shapegym.errors import InputError
from shapegym.reward_specs import RewardEngine, RewardSpec
from shapegym.rollouts.infos import reward_terms, task_rewards

_RATE, _DECAY = 0.2, 0.2  # per rollout, in units of a term's initial weight
_SAMPLES, _SOLVER_STEPS, _DAMPING = 1024, 4, 0.1
_LEAST_TRUST = 1e-9  # a weight of 0 would hide the term's unweighted reward


def heuristic_terms(spec: RewardSpec) -> dict[str, float]:
    """The weights of the terms that may change the optimal policy."""
    weights = {name: term.weight for name, term in spec.terms.items() if not term.guarantee()[0]}
    for name in (name for name, weight in weights.items() if not isinstance(weight, float)):
        raise InputError(
            f"the weight of {name!r} is to be learned, so it cannot be a schedule or use params"
        )
    if not any(weights.values()):
        raise InputError("the spec has no term that could mislead, so there is no trust to learn")
    return {name: weight for name, weight in weights.items() if weight}


class LearnTrust(BaseCallback):
    """After each rollout, moves every heuristic's weight up the gradient of the task return.

    At the inner optimum that gradient is ``g_task' H^-1 g_term``, for the policy gradients under
    the task reward and the term. The Fisher matrix stands in for ``-H``, and the product is taken
    as a cosine. An L2 penalty draws the weights to 0, so only helpful terms keep a weight.
    """

    def __init__(self, engine: RewardEngine) -> None:
        super().__init__()
        self._engine, self._first = engine, heuristic_terms(engine.spec)
        now: Any = engine.weights  # past a checkpoint they have moved
        self.trust = {name: now[name] / first for name, first in self._first.items()}
        self._rewards: list[np.ndarray] = []
        self._ended: list[np.ndarray] = []

    def _on_training_start(self) -> None:
        """Trust is earned: one rollout of a bad heuristic can end a policy's exploration."""
        for name in self.trust if not self.model.num_timesteps else ():
            self._set_trust(name, 0.0)

    def _set_trust(self, name: str, trust: float) -> None:
        self.trust[name] = max(trust, _LEAST_TRUST)
        self._engine.set_weight(name, self.trust[name] * self._first[name])

    def _on_step(self) -> bool:
        env: Any = self.training_env.unwrapped
        parts = reward_terms(env.last_info, env.last_reward)
        at_first_weight = (parts[name] / trust for name, trust in self.trust.items())
        self._rewards.append(
            np.array([task_rewards(env.last_info, env.last_reward), *at_first_weight])
        )
        self._ended.append(self.locals["dones"].copy())
        return True

    def _returns(self) -> np.ndarray:
        """Of the task and each term, within the rollout, as (rewards, steps * environments)."""
        later, returns = np.zeros_like(self._rewards[0]), []
        while self._rewards:
            later = self._rewards.pop() + self._engine.spec.gamma * later * ~self._ended.pop()
            returns.append(later)
        stacked = np.stack(returns[::-1], 1)
        return (stacked - stacked.mean(2, keepdims=True)).reshape(len(stacked), -1)

    def _on_rollout_end(self) -> None:
        returns = self._returns()
        alignments = self._alignments(returns) if returns[0].any() else [0.0] * len(self.trust)
        for name, alignment in zip(self._first, alignments, strict=True):
            self._set_trust(name, (1 - _DECAY) * self.trust[name] + _RATE * alignment)
            self.logger.record(f"trust/{name}", self.trust[name])

    def _alignments(self, returns: np.ndarray) -> list[float]:
        model: Any = self.model
        buffer, count = model.rollout_buffer, returns.shape[1]
        picks = np.random.default_rng(self.num_timesteps).permutation(count)[:_SAMPLES]

        def picked(values: Any) -> Any:
            if isinstance(values, dict):
                return {key: picked(value) for key, value in values.items()}
            return values.reshape(count, *values.shape[2:])[picks]

        obs = obs_as_tensor(picked(buffer.observations), model.device)
        actions = torch.as_tensor(picked(buffer.actions), device=model.device)
        actions = actions.flatten() if not model.action_space.shape else actions
        logs = model.policy.get_distribution(obs).log_prob(actions)
        advantages = torch.as_tensor(returns[:, picks], dtype=logs.dtype, device=logs.device)
        return natural_cosines(logs, list(model.policy.parameters()), advantages)


def natural_cosines(logs: Tensor, parameters: list[Any], advantages: Tensor) -> list[float]:
    """How far each later row of advantages moves the policy the way that the first would.

    With J the Jacobian of the log-probabilities, ``g = J' a`` and the Fisher matrix is ``J' J``.
    """
    probe = torch.zeros_like(logs, requires_grad=True)
    parts = torch.autograd.grad(logs, parameters, probe, create_graph=True, allow_unused=True)
    used = [p for p, part in zip(parameters, parts, strict=True) if part is not None]
    pulled = torch.cat([part.flatten() for part in parts if part is not None])

    def gradient(weights: Tensor) -> Tensor:
        found = torch.autograd.grad(logs, used, weights / len(logs), retain_graph=True)
        return torch.cat([part.flatten() for part in found])

    def natural(target: Tensor) -> Tensor:
        """``(F + damping)^-1 target``, by conjugate gradients."""
        solution, residual, direction = torch.zeros_like(target), target, target
        for _ in range(_SOLVER_STEPS):
            if (size := residual @ residual) < 1e-30:
                break
            pushed = torch.autograd.grad(pulled, probe, direction, retain_graph=True)[0]
            bent = gradient(pushed) + _DAMPING * direction
            step = size / (direction @ bent)
            solution, residual = solution + step * direction, residual - step * bent
            direction = residual + (residual @ residual) / size * direction
        return solution

    task, *terms = (gradient(row / row.abs().max().clamp(min=1e-30)) for row in advantages)
    toward = natural(task)
    lengths = [(task @ toward * (term @ natural(term))).sqrt().clamp(min=1e-30) for term in terms]
    return [float((t @ toward / n).clamp(-1, 1)) for t, n in zip(terms, lengths, strict=True)]
