"""Read Gymnasium's batched infos."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def info_of_row(info: Mapping[Any, Any], row: int) -> dict[str, Any]:
    """The info of one row."""
    own = {}
    for key, value in info.items():
        if str(key).startswith(("_", "final_obs", "final_info")):
            continue
        present = info.get(f"_{key}")
        if present is None or present[row]:
            own[key] = info_of_row(value, row) if isinstance(value, Mapping) else value[row]
    return own


def _of_last_step(info: Mapping[str, Any], key: str) -> Any:
    """``info[key]`` for every row, also those whose step info moved to ``final_info``."""
    now, final = info.get(key), info.get("final_info", {}).get(key)
    if final is None or now is None:
        return now if final is None else final
    if isinstance(final, Mapping):
        return {name: np.where(info["_final_info"], final[name], now[name]) for name in final}
    return np.where(info["_final_info"], final, now)


def reward_terms(info: Mapping[str, Any], reward: np.ndarray) -> dict[str, np.ndarray]:
    """The parts of every row's reward. An unshaped reward is all task."""
    terms = _of_last_step(info, "reward_terms") or {"task": reward}
    return {name: part for name, part in terms.items() if not name.startswith("_")}


def task_rewards(info: Mapping[str, Any], reward: np.ndarray) -> np.ndarray:
    """Every row's task reward, before ``task_weight``."""
    unweighted = _of_last_step(info, "task_reward")
    return reward if unweighted is None else unweighted


def successes(info: Mapping[str, Any]) -> np.ndarray | None:
    """Whether each row's step succeeded, or None if the environment does not say."""
    flags = _of_last_step(info, "is_success")
    return None if flags is None else np.asarray(flags).astype(np.bool_)
