"""Serve a text task, shaped by a spec, to OpenEnv clients. It needs the extra ``openenv``."""

import socket
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces
from pydantic import ConfigDict, Field

from shapegym._util.validation import positive_int, whole_between
from shapegym.envs.text.openenv_adapter import OURS
from shapegym.errors import InputError, require_extra
from shapegym.reward_specs import SpecLike
from shapegym.rollouts import Task
from shapegym.rollouts.task import EnvLike
from shapegym.wrappers import ShapeReward
from shapegym.wrappers.success import reported_success

LOOPBACK, _LEVELS = "127.0.0.1", 2048
_server: Any = require_extra("openenv.core.env_server", "openenv")


class ReplyAction(_server.Action):
    """What a client sends."""

    reply: str = Field(description="The model's whole reply.")


class TextObservation(_server.Observation):
    """What a client gets. ``reward`` is the shaped reward, and ``done`` covers both ends."""

    text: str
    truncated: bool = False
    is_success: bool | None = None
    task_reward: float = 0.0
    reward_terms: dict[str, float] = Field(default_factory=dict)
    signals: dict[str, Any] = Field(default_factory=dict)
    available_commands: list[str] = Field(default_factory=list)


class _Session(_server.Environment):
    """One client's environment. All share the first one's engine, and take turns with it."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, task: Task, first: ShapeReward, levels: list[int], lock: Any) -> None:
        super().__init__()
        self._levels, self._lock, self._is_running = levels, lock, False
        self._state = _server.State()
        with lock:
            self._env = first.around(task.make())

    def reset(self, seed: int | None = None, episode_id: str | None = None, **more: Any) -> Any:
        seed = int(np.random.default_rng().choice(self._levels)) if seed is None else seed
        with self._lock:
            text, info = self._env.reset(seed=whole_between("seed", seed, 0, 2**64))
        self._state, self._is_running = _server.State(episode_id=episode_id), True
        return self._observation(text, info)

    def step(self, action: ReplyAction, timeout_s: float | None = None, **more: Any) -> Any:
        if not self._is_running:
            raise InputError("no episode is running; reset first, over the WebSocket")
        with self._lock:
            text, reward, terminated, truncated, info = self._env.step(action.reply)
        self._state.step_count += 1
        self._is_running = not (terminated or truncated)
        ends = {"done": not self._is_running, "truncated": bool(truncated and not terminated)}
        rewards = {name: info[name] for name in ("task_reward", "reward_terms")}
        return self._observation(text, info, reward=reward, **ends, **rewards)

    def _observation(self, text: str, info: Mapping[str, Any], **more: Any) -> TextObservation:
        offered: list[str] = getattr(self._env.unwrapped, "available_commands", list)()
        signals = {k: np.asarray(v).tolist() for k, v in info.get("signals", {}).items()}
        own = {"is_success": reported_success(info), "available_commands": offered}
        return TextObservation(text=text, signals=signals, **own, **more)

    @property
    def state(self) -> Any:
        return self._state

    def close(self) -> None:
        self._env.close()


def create_app(
    env: EnvLike,
    reward: SpecLike = "sparse",
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    success: str | None = None,
    sessions: int = 64,
) -> Any:
    """The ASGI application, for up to ``sessions`` clients at once.

    A reset with no seed picks a training level, and never a held-out one.
    """
    task = Task.of(env, env_kwargs, success).as_text()
    task.require_copies()
    first = ShapeReward(task.make(), task.resolve(reward))
    if not all(
        isinstance(one, spaces.Text) for one in (first.observation_space, first.action_space)
    ):
        raise InputError(
            f"only a task with text in and out can be served; {task.name} under this spec has "
            f"{first.observation_space} and {first.action_space}"
        )
    about = {"reply_format": first.metadata.get("reply_format", "plain")}
    about["max_steps"] = task.lengths.time_limit
    about["signals"] = [[s.name, s.doc, s.type] for s in task.interface.signals if not s.shape]
    config = {"model_config": ConfigDict(json_schema_extra={OURS: about})}
    observation = type("TextObservation", (TextObservation,), config)
    session = partial(_Session, task, first, task.training_seeds(_LEVELS), threading.Lock())
    return _server.create_fastapi_app(
        session, ReplyAction, observation, positive_int("sessions", sessions)
    )


def serve(
    app: Any, host: str = LOOPBACK, port: int = 8000, on_ready: Callable[[str], object] = print
) -> None:
    """Run an application until interrupted. Port 0 is any free one; ``on_ready`` gets the URL."""
    import uvicorn

    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(
            (host, whole_between("port", port, 0, 65535)), family=family
        )
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    with listener:
        on_ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
