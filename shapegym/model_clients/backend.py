"""What a source of replies must offer."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from shapegym.errors import ModelError

Messages = list[dict[str, Any]]  # a turn's content is a text, or a list of parts with pictures
_FENCED = re.compile(r"\s*```(?:json)?\s*(\{.*\})\s*```\s*", re.DOTALL)
_LONGEST_JSON = 100_000


@dataclass(frozen=True)
class Question:
    """A chat to continue. With a ``schema`` the reply is to be JSON that follows it."""

    messages: Messages
    schema: dict[str, Any] | None = None
    max_tokens: int = 512
    temperature: float = 0.0


@dataclass(frozen=True)
class Reply:
    """A model's text, or why there is none to use."""

    text: str = ""
    tokens: int = 0  # read and written
    failure: str | None = None
    is_outage: bool = False  # asking again later may work

    def data(self) -> dict[str, Any]:
        """The JSON object in the text. Raises :class:`ModelError` with the reason if none is."""
        if self.failure:
            raise ModelError(self.failure)
        fenced = _FENCED.fullmatch(text := self.text[:_LONGEST_JSON])
        try:
            found = json.loads(fenced[1] if fenced else text, parse_constant=_refuse)
        except (ValueError, RecursionError) as error:
            raise ModelError(f"the reply is not JSON ({error}): {self.text[:80]!r}") from None
        if not isinstance(found, dict):
            raise ModelError(f"the reply is not a JSON object: {self.text[:80]!r}")
        return found


def _refuse(word: str) -> None:
    raise ValueError(f"{word} is not a number")


class Backend:
    """A source of replies. It reports a failure in the reply, and raises only for bad settings."""

    name: str  # recorded with results, so it holds no address or key
    identity: str  # tells its cached replies from those of others
    at_once = 1  # how many replies are best made in one call

    def generate(self, question: Question, seeds: Sequence[int]) -> list[Reply]:
        """One reply for each seed."""
        raise NotImplementedError

    def choose(self, messages: Messages, options: Sequence[str]) -> Reply:
        """A reply whose JSON holds the ``chances`` of the options, which are single words."""
        answer = {"type": "string", "enum": list(options)}
        question = Question(messages, object_of(answer=answer), max_tokens=64)
        reply = self.generate(question, [0])[0]
        if reply.failure:
            return reply
        try:
            said = reply.data().get("answer")
        except ModelError as error:
            return Reply(reply.text, reply.tokens, str(error))
        if said not in options:
            return Reply(
                reply.text, reply.tokens, f"the answer {said!r:.80} is not among {options}"
            )
        return Reply(json.dumps({"chances": [float(said == o) for o in options]}), reply.tokens)


def object_of(**properties: Any) -> dict[str, Any]:
    """The JSON Schema of an object with just these keys."""
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def list_of(item: Any, most: int, least: int = 1) -> dict[str, Any]:
    """The JSON Schema of a list."""
    return {"type": "array", "items": item, "minItems": least, "maxItems": most}
