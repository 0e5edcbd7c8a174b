"""Hindsight replay for tasks that end when the goal is reached."""

from typing import Any

import numpy as np
from stable_baselines3 import HerReplayBuffer

from shapegym.agents.replay_buffers import FreshRewards
from shapegym.agents.vec_env import ENDS_AT_LIMIT


class _KeptInfo(dict[str, Any]):
    """SB3 deep-copies every sampled info, and relabelling only reads them."""

    def __deepcopy__(self, memo: Any) -> "_KeptInfo":
        return self


class GoalReplayBuffer(FreshRewards, HerReplayBuffer):
    """SB3's buffer, with termination flags recomputed for each new goal, and infos kept.

    SB3 keeps the old flags. It then bootstraps past a relabelled success, and a potential that was
    zeroed there is counted twice.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs["copy_info_dict"] = True
        super().__init__(*args, **kwargs)

    def add(self, obs: Any, next_obs: Any, action: Any, reward: Any, done: Any, infos: Any) -> None:
        keys = ("transition", "TimeLimit.truncated", ENDS_AT_LIMIT)
        kept = [_KeptInfo((key, info[key]) for key in keys if key in info) for info in infos]
        super().add(obs, next_obs, action, reward, done, kept)

    def _get_real_samples(self, rows: np.ndarray, envs: np.ndarray, env: Any = None) -> Any:
        self.refresh(rows * self.n_envs + envs)
        return super()._get_real_samples(rows, envs, env)

    def _get_virtual_samples(self, *args: Any, **kwargs: Any) -> Any:
        samples = super()._get_virtual_samples(*args, **kwargs)
        goals = (
            samples.next_observations[k].cpu().numpy() for k in ("achieved_goal", "desired_goal")
        )
        ends = self.env.env_method("compute_terminated", *goals, None, indices=[0])[0]  # type: ignore[union-attr]
        samples.dones[:, 0] = self.to_torch(
            np.broadcast_to(ends, len(samples.dones)).astype(np.float32)
        )
        return samples
