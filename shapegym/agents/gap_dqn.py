"""DQN for tasks where many actions do nothing."""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN


class GapDQN(DQN):
    """SB3's DQN with double Q-learning and advantage learning in its target.

    An action that does nothing is worth only (1 - gamma) less than the best one. That is below the
    network's error, so plain DQN's greedy policy stands still on grids. The target here is

        r + gamma * Q'(s', argmax Q(s')) - action_gap * (max Q'(s) - Q'(s, a))

    which widens the gap and keeps the optimal policy (van Hasselt et al. 2016; Bellemare et al.
    2016). The saved model is a plain DQN.
    """

    def __init__(
        self, *args: Any, action_gap: float = 0.9, longest_repeat: int = 1, **kwargs: Any
    ) -> None:
        self.action_gap, self.longest_repeat = action_gap, longest_repeat
        super().__init__(*args, **kwargs)
        self._random_actions, self._repeats_left = np.zeros((2, self.n_envs), np.int64)

    def _sample_action(
        self, learning_starts: int, action_noise: Any = None, n_envs: int = 1
    ) -> Any:
        """Each environment explores by its own draw, among the actions that it offers."""
        obs: Any = self._last_obs
        chances = torch.rand(n_envs, 1 + int(self.action_space.n)).numpy()  # type: ignore[attr-defined]
        offered = obs.get("action_mask", 1) if isinstance(obs, dict) else 1
        is_learning = self.num_timesteps >= learning_starts
        explores = chances[:, 0] < (self.exploration_rate if is_learning else 1)
        actions = (chances[:, 1:] * offered).argmax(1)
        if self.longest_repeat > 1:
            actions, explores = self._repeating(actions, explores)
        if is_learning:
            actions = np.where(explores, actions, self.policy.predict(obs, deterministic=True)[0])
        return actions, actions

    def _repeating(self, actions: np.ndarray, explores: np.ndarray) -> tuple[Any, Any]:
        """Keep each random action for a random number of steps (Dabney et al. 2020)."""
        begins = explores & (self._repeats_left == 0)
        lengths = 1 + torch.randint(self.longest_repeat, actions.shape).numpy()
        self._random_actions = np.where(begins, actions, self._random_actions)
        left = np.where(begins, lengths, self._repeats_left)
        self._repeats_left = np.maximum(left - 1, 0)
        return self._random_actions, left > 0

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        for _ in range(gradient_steps):
            batch = self.replay_buffer.sample(batch_size)  # type: ignore[union-attr]
            taken = batch.actions.long()
            with torch.no_grad():
                best = self.q_net(batch.next_observations).argmax(1, keepdim=True)
                future = self.q_net_target(batch.next_observations).gather(1, best)
                now = self.q_net_target(batch.observations)
                gap = now.amax(1, keepdim=True) - now.gather(1, taken)
                discount = self.gamma if batch.discounts is None else batch.discounts
                target = (
                    batch.rewards + (1 - batch.dones) * discount * future - self.action_gap * gap
                )
            values = self.q_net(batch.observations).gather(1, taken)
            loss = torch.nn.functional.smooth_l1_loss(values, target)
            self.policy.optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
            self.policy.optimizer.step()
            self.logger.record_mean("train/loss", loss.item())
        self._n_updates += gradient_steps
