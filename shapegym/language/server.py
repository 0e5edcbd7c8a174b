"""Any server that speaks OpenAI's chat protocol."""

import os
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from shapegym.errors import InputError, require_extra
from shapegym.language.backend import Backend, Question, Reply

KEY_VARIABLE = "OPENAI_API_KEY"
_LONGEST_REASON = 300


class ServerBackend(Backend):
    """The ``openai`` client retries time-outs, rate limits and server errors with back-off."""

    def __init__(self, url: str, model: str, timeout: float, retries: int) -> None:
        try:
            parts = urlsplit(url)
            is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_web = False
        if not is_web:
            raise InputError("the server's address should be like http://127.0.0.1:11434/v1")
        if parts.username or parts.password or parts.query:
            raise InputError(f"keep secrets out of the server's address; set {KEY_VARIABLE}")
        self._openai = require_extra("openai", "llm")
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds characters that no key has")
        self._client = self._openai.OpenAI(
            base_url=url, api_key=self._key or "none", timeout=timeout, max_retries=retries
        )
        self.name, self.identity, self._timeout = model, f"{url} {model}", timeout
        self._length_key = "max_tokens"

    def generate(self, question: Question, seeds: Sequence[int]) -> list[Reply]:
        return [self._ask(question, seed) for seed in seeds]

    def _scrubbed(self, text: str) -> str:
        """Servers quote a wrong key back."""
        return re.sub(rf"(?<!\w){re.escape(self._key)}(?!\w)", "[key]", text) if self._key else text

    def _ask(self, question: Question, seed: int) -> Reply:
        options: dict[str, Any] = {self._length_key: question.max_tokens, "seed": seed}
        if question.schema:
            named = {"name": "reply", "schema": question.schema}
            options["response_format"] = {"type": "json_schema", "json_schema": named}
        try:
            response = self._client.chat.completions.create(
                model=self.name,
                messages=question.messages,
                temperature=question.temperature,
                **options,
            )
            choice = response.choices[0]
            text = choice.message.content or ""
            # A stand-in for a key, such as "x", may well be a word of the reply.
            text = self._scrubbed(text) if len(self._key) >= 8 else text
            tokens = int(getattr(response.usage, "total_tokens", None) or 0)
        except self._openai.APIError as error:
            if "max_completion_tokens" in str(error) and self._length_key == "max_tokens":
                self._length_key = "max_completion_tokens"  # newer hosted models take only this
                return self._ask(question, seed)
            return Reply(failure=self._reason(error), is_outage=True)
        except (AttributeError, LookupError, TypeError, ValueError):
            return Reply(failure="the server's answer is not a chat completion", is_outage=True)
        tokens = tokens or (len(str(question.messages)) + len(text)) // 4
        if choice.finish_reason == "length":
            return Reply(text, tokens, f"the reply was cut off at {question.max_tokens} tokens")
        return Reply(text, tokens, None if text.strip() else "the reply is empty")

    def _reason(self, error: Any) -> str:
        if isinstance(error, self._openai.APITimeoutError):
            return f"the server gave no answer within {self._timeout:g} s"
        if isinstance(error, self._openai.APIConnectionError):
            return f"the server cannot be reached: {self._scrubbed(str(error.__cause__ or error))}"
        what = "is rate-limiting" if isinstance(error, self._openai.RateLimitError) else "refused"
        return f"the server {what}: {self._scrubbed(str(error))[:_LONGEST_REASON]}"
