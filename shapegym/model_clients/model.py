"""A back end with a budget and a cache."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from shapegym._util.files import cache_folder
from shapegym.errors import InputError, ModelError, ModelUnavailable
from shapegym.model_clients.backend import Backend, Messages, Question, Reply
from shapegym.model_clients.cache import ReplyCache

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_VISION_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
SERVER_VARIABLE, MODEL_VARIABLE = "SHAPEGYM_LLM_SERVER", "SHAPEGYM_LLM_MODEL"
_SERVER_SECONDS, _LOCAL_SECONDS = 120.0, 900.0


@dataclass
class Budget:
    """The most that may be spent, and what has been. Cached replies are free.

    A call is begun while any tokens are left, so the last one may overshoot.
    """

    max_calls: int | None = None
    max_tokens: int | None = None
    calls: int = 0
    tokens: int = 0

    def __post_init__(self) -> None:
        for name, most in (("calls", self.max_calls), ("tokens", self.max_tokens)):
            if most is not None and (type(most) is not int or most < 0):
                raise InputError(f"a budget of {name} is a whole number from 0 up, not {most!r}")

    def calls_left(self) -> float:
        """How many more calls may be made."""
        if self.max_tokens is not None and self.tokens >= self.max_tokens:
            return 0
        return math.inf if self.max_calls is None else self.max_calls - self.calls

    def refusal(self) -> Reply:
        """What stands in for a reply once nothing is left."""
        spent = f"the budget is spent, after {self.calls} calls and {self.tokens} tokens"
        return Reply(failure=spent, is_outage=True)


class LanguageModel:
    """Asks a back end. Only whole replies are cached, so a failure is tried again next time."""

    def __init__(
        self, backend: Backend, budget: Budget | None = None, cache: Path | None = None
    ) -> None:
        self.backend, self.name, self.budget = backend, backend.name, budget or Budget()
        self._cache = None if cache is None else ReplyCache(cache)

    def _recalled(self, key: Any) -> Reply | None:
        text = self._cache.get([self.backend.identity, key]) if self._cache else None
        return None if text is None else Reply(text)

    def _account(self, key: Any, reply: Reply, is_json: bool) -> Reply:
        self.budget.calls += 1
        self.budget.tokens += reply.tokens
        if is_json and not reply.failure:
            try:
                reply.data()
            except ModelError as error:
                return Reply(reply.text, reply.tokens, str(error))
        if self._cache and not reply.failure:
            self._cache.put([self.backend.identity, key], reply.text)
        return reply

    def sample(self, question: Question, seeds: Sequence[int]) -> list[Reply]:
        """One reply for each seed. A failure is in its reply, and does not stop the others."""
        keys = {seed: [vars(question), seed] for seed in seeds}
        replies = {seed: self._recalled(key) for seed, key in keys.items()}
        missing = [seed for seed, reply in replies.items() if reply is None]
        while missing and (left := self.budget.calls_left()) > 0:
            count = int(min(left, self.backend.at_once))
            now, missing = missing[:count], missing[count:]
            for seed, reply in zip(now, self.backend.generate(question, now), strict=True):
                replies[seed] = self._account(keys[seed], reply, question.schema is not None)
        return [replies[seed] or self.budget.refusal() for seed in seeds]

    def ask(self, question: Question, seed: int = 0) -> dict[str, Any]:
        """One JSON reply. Raises :class:`ModelError` with the reason if there is none."""
        return _checked(self.sample(question, [seed])[0])

    def choose(self, messages: Messages, options: Sequence[str]) -> list[float]:
        """The probability of each one-word answer. A server's answer has probability 1."""
        key = [messages, list(options)]
        reply = self._recalled(key)
        if reply is None and self.budget.calls_left() > 0:
            reply = self._account(key, self.backend.choose(messages, options), is_json=True)
        return list(_checked(reply or self.budget.refusal())["chances"])


def _checked(reply: Reply) -> dict[str, Any]:
    if reply.is_outage:
        raise ModelUnavailable(reply.failure)
    return reply.data()


def open_model(
    name: str | None = None,
    server: str | None = None,
    *,
    timeout: float | None = None,
    retries: int = 3,
    max_calls: int | None = None,
    max_tokens: int | None = None,
    cache: bool | str | PathLike[str] = True,
    device: str = "auto",
    default: str = DEFAULT_MODEL,
    sees: bool = False,
) -> LanguageModel:
    """The model ``name`` at ``server``, or with no server a Hugging Face model in this process.

    They default to ``SHAPEGYM_LLM_MODEL`` and ``SHAPEGYM_LLM_SERVER``. A server's key is read from
    ``SHAPEGYM_LLM_KEY``, and OpenAI's from ``OPENAI_API_KEY``. A model that ``sees`` takes
    pictures, and in this process it defaults to SmolVLM.
    """
    server = server or os.environ.get(SERVER_VARIABLE)
    name = name or (DEFAULT_VISION_MODEL if sees and not server else os.environ.get(MODEL_VARIABLE))
    if timeout is not None and not 0 < timeout < math.inf:
        raise InputError(f"the time-out must be a positive number of seconds, not {timeout}")
    if retries < 0:
        raise InputError(f"retries cannot be negative: {retries}")
    if server and not name:
        raise InputError(f"name the server's model, with --model, 'model' or {MODEL_VARIABLE}")
    backend: Backend
    if server:
        from shapegym.model_clients.server import ServerBackend

        backend = ServerBackend(server, str(name), timeout or _SERVER_SECONDS, retries)
    else:
        backend = _local_backend(name or default, timeout or _LOCAL_SECONDS, device, sees)
    folder = cache_folder() / "replies" if cache is True else Path(cache) if cache else None
    return LanguageModel(backend, Budget(max_calls, max_tokens), folder)


@cache
def _local_backend(name: str, timeout: float, device: str, sees: bool) -> Backend:
    from shapegym.model_clients.local import LocalBackend
    from shapegym.model_clients.local_vision import LocalVisionBackend

    return (LocalVisionBackend if sees else LocalBackend)(name, timeout, device)
