"""An OpenEnv server as a Gymnasium environment with text in and out."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
from gymnasium.utils import EzPickle

from shapegym._util.validation import number_between, one_of, positive_int
from shapegym.envs.text.spaces import AnyText
from shapegym.errors import InputError, require_extra
from shapegym.replies import CommandReader, split_thinking
from shapegym.signals import Signal, SignalValues

_NOT_SHOWN = ("metadata", "reward", "done")
OURS = "shapegym"  # the key under which our own server describes its task


class OpenEnvClient(gym.Env, EzPickle):
    """Plays the environment at ``url``, over one connection.

    A reply's command fills ``action_field``, which by default is the action's only required field.
    With several, the command is a JSON object. The observation is ``observation_field``, or every
    field on a line of its own. The fields and their metadata are also in ``info``. OpenEnv has no
    truncation flag, so ``done`` terminates, and ``max_steps`` truncates.
    """

    def __init__(
        self,
        url: str,
        action_field: str | None = None,
        observation_field: str | None = None,
        max_steps: int = 100,
        timeout: float = 60.0,
        reply_format: str = "any",
        render_mode: str | None = None,
    ) -> None:
        given = (action_field, observation_field, max_steps, timeout, reply_format, render_mode)
        EzPickle.__init__(self, url, *given)
        self._openenv = require_extra("openenv.core", "openenv")
        if not str(url).startswith(("http://", "https://")):
            raise InputError(f"url should be like http://127.0.0.1:8000, not {url!r}")
        self._url, self._timeout = url.rstrip("/"), number_between("timeout", timeout, 0.01, 1e6)
        self.max_steps, self.render_mode = positive_int("max_steps", max_steps), render_mode
        self._client: Any = None
        schema = self._schema()
        self._fields = schema["action"].get("properties", {})
        self._action_field = self._pick_action_field(action_field, schema["action"])
        self._observation_field = observation_field
        self.observation_space, self.action_space = AnyText(), AnyText()
        self.metadata = {"render_modes": ["ansi"], "render_fps": 1, "reply_format": reply_format}
        self._ours = schema["observation"].get(OURS)
        if self._ours:  # it reads replies itself, and a spec on it may read the whole of one
            reply_format, self._observation_field = "plain", observation_field or "text"
            self.max_steps = max(self.max_steps, self._ours["max_steps"] or 0)
            self.metadata["reply_format"] = self._ours["reply_format"]
            self.metadata["signals"] = tuple(Signal(*one) for one in self._ours["signals"])
        self._read = CommandReader(reply_format)

    def _schema(self) -> dict[str, Any]:
        import httpx

        try:
            schema = (
                httpx.get(f"{self._url}/schema", timeout=self._timeout).raise_for_status().json()
            )
            return {name: dict(schema[name]) for name in ("action", "observation")}
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, TypeError) as error:
            raise InputError(f"no OpenEnv server answers at {self._url}: {error}") from None

    def _pick_action_field(self, given: str | None, action: Mapping[str, Any]) -> str | None:
        own = [name for name in self._fields if name != "metadata"]
        if given is not None:
            return one_of("action_field", given, own)
        needed = action.get("required") or own
        return needed[0] if len(needed) == 1 else None

    @contextmanager
    def _talking(self) -> Iterator[Any]:
        try:
            if self._client is None:
                seconds = dict.fromkeys(("connect_timeout_s", "message_timeout_s"), self._timeout)
                self._client = self._openenv.GenericEnvClient(self._url, **seconds).sync().connect()
            yield self._client
        except (
            Exception
        ) as error:  # the socket, the protocol and the server each fail in their own way
            if "VALIDATION_ERROR" in str(error):
                raise _Refused from None
            self.close()
            raise ConnectionError(f"the OpenEnv server at {self._url} failed: {error!r}") from None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        super().reset(seed=seed)
        with self._talking() as client:
            self._last = client.reset(**({} if seed is None else {"seed": seed}) | (options or {}))
        self._steps = 0
        return self._seen("")

    def step(self, action: Any) -> tuple[str, float, bool, bool, dict[str, Any]]:
        if not isinstance(action, str):
            raise InputError(f"an action is a reply as text, not {action!r:.80}")
        command, problem = self._read(action) if self._action_field else (_object_in(action), "")
        self._steps += 1
        try:
            if not problem:
                payload = self._payload(command)
                with self._talking() as client:
                    self._last = client.step(payload)
        except _Refused:
            problem = self._expected()
        obs, info = self._seen(problem)
        if problem:
            return obs, 0.0, False, self._steps >= self.max_steps, info
        is_cut = bool(self._ours and info.get("truncated"))
        ended = bool(self._last.done) and not is_cut
        reward = float(self._last.reward or 0.0)
        return obs, reward, ended, is_cut or self._steps >= self.max_steps, info

    def _payload(self, command: str) -> dict[str, Any]:
        field = self._action_field
        if field and self._fields[field].get("type") == "string":
            return {field: command}
        try:
            value = json.loads(command)
        except (ValueError, RecursionError):
            value = command
        if field and not (isinstance(value, dict) and field in value):
            return {field: value}
        if not isinstance(value, dict):
            raise _Refused
        return value

    def _expected(self) -> str:
        types = {k: v.get("type", "value") for k, v in self._fields.items() if k != "metadata"}
        wanted = types[self._action_field] if self._action_field else json.dumps(types)
        return f"That is not an action. Its form is: {wanted}."

    def _seen(self, problem: str) -> tuple[str, dict[str, Any]]:
        observation = self._last.observation
        fields = {name: value for name, value in observation.items() if name not in _NOT_SHOWN}
        if self._observation_field is not None:
            shown = [fields[one_of("observation_field", self._observation_field, fields)]]
        else:
            shown = [
                f"{name}: {value}" if len(fields) > 1 else value for name, value in fields.items()
            ]
        self._text = "\n".join(map(str, [problem] * bool(problem) + shown))
        info = {**(observation.get("metadata") or {}), **fields, "invalid": bool(problem)}
        if self._ours:
            info["signals"] = SignalValues(info["signals"])
            info = {k: v for k, v in info.items() if k not in ("reward_terms", "task_reward")}
        return self._text, info

    def available_commands(self) -> list[str]:
        """Those that the server lists under a usual name, if any."""
        listed = (
            self._last.observation.get(name) for name in ("available_commands", "legal_actions")
        )
        return [str(one) for one in next(filter(None, listed), ())]

    def render(self) -> Any:
        return self._text

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            client.close()


def _object_in(reply: str) -> str:
    """From the first brace to the last. Its keys are the server's, so none marks a command."""
    said = split_thinking(reply)[1]
    return said[said.find("{") : said.rfind("}") + 1]


class _Refused(Exception):
    """The action does not have the server's form."""
