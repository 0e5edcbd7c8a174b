"""Let an environment that takes bare commands take a language model's whole reply."""

from typing import Any, SupportsFloat

import gymnasium as gym
from gymnasium.utils import RecordConstructorArgs

from shapegym.replies import CommandReader


class ReadReplies(gym.Wrapper, RecordConstructorArgs):
    """Passes on only the command in each reply, while a spec outside it reads the whole.

    For a reply with no clear command, the environment is given ``""``, and the reason comes first
    in the next observation and is in ``info["reply_problem"]``.
    """

    def __init__(self, env: gym.Env, reply_format: str = "any") -> None:
        RecordConstructorArgs.__init__(self, reply_format=reply_format)
        gym.Wrapper.__init__(self, env)
        self._read = CommandReader(reply_format)
        self.metadata = {**env.metadata, "reply_format": reply_format}

    def step(self, action: str) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        command, problem = self._read(action)
        obs, reward, terminated, truncated, info = self.env.step(command)
        obs = f"{problem}\n{obs}" if problem and isinstance(obs, str) else obs
        return obs, reward, terminated, truncated, {**info, "reply_problem": problem}
