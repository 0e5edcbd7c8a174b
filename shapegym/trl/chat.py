"""An episode as one sequence of tokens, in which the model's own are never tokenised again."""

from dataclasses import dataclass, field
from typing import Any

from jinja2 import TemplateError

from shapegym.errors import InputError

ENVIRONMENT = -1  # the turn of a token that the model did not write
_SHOWN, _REPLY = "SHAPEGYMSHOWN", "SHAPEGYMREPLY"  # stand-ins, at which a template is cut


class ChatFormat:
    """The tokens that a chat template puts around observations. With no template, blank lines."""

    def __init__(self, tokenizer: Any, instruction: str, **template_kwargs: Any) -> None:
        self.tokenizer, self._options = tokenizer, template_kwargs
        if not getattr(tokenizer, "chat_template", None):
            texts = [f"{tokenizer.bos_token or ''}{instruction}\n\n", "\n\n", "\n\n", "\n\n"]
        else:
            texts = self._cut_template(instruction)
        self._first, self._after_first, self._later, self._after_later = map(self.tokens, texts)

    def _cut_template(self, instruction: str) -> list[str]:
        opening = [_message("system", instruction), _message("user", _SHOWN)]
        try:
            first = self._rendered(opening)
        except TemplateError:  # it has no system role
            first = self._rendered(opening := [_message("user", f"{instruction}\n\n{_SHOWN}")])
        both = self._rendered([*opening, _message("assistant", _REPLY), _message("user", _SHOWN)])
        texts = [*first.split(_SHOWN), *both.partition(_REPLY)[2].split(_SHOWN)]
        if len(texts) != 4:
            raise InputError("the model's chat template does not show each message once")
        return texts

    def _rendered(self, messages: list[dict[str, str]]) -> str:
        options = {"tokenize": False, "add_generation_prompt": True, **self._options}
        return self.tokenizer.apply_chat_template(messages, **options)

    def tokens(self, text: str, is_data: bool = False) -> list[int]:
        """In data, the name of a special token is only text."""
        printable = text.encode(errors="replace").decode()
        return self.tokenizer.encode(
            printable, add_special_tokens=False, split_special_tokens=is_data
        )

    def shown(self, observation: str, before: list[int]) -> list[int]:
        """The tokens from the end of ``before`` to the start of the next reply."""
        own = self.tokens(observation, is_data=True)
        if not before:
            return [*self._first, *own, *self._after_first]
        is_closed = self._later[:1] == before[-1:]  # the model has ended its turn itself
        return [*self._later[is_closed:], *own, *self._after_later]


def _message(role: str, content: str) -> dict[str, str]:
    return {"role": role, "content": content}


@dataclass
class Conversation:
    """Tokens, and for each the turn in which the model wrote it, or ``ENVIRONMENT``."""

    tokens: list[int] = field(default_factory=list)
    turns: list[int] = field(default_factory=list)

    def add(self, tokens: list[int], turn: int = ENVIRONMENT) -> None:
        """Append tokens."""
        self.tokens += tokens
        self.turns += [turn] * len(tokens)

    @property
    def prompt_length(self) -> int:
        """How many tokens come before the first reply."""
        return self.turns.index(0)
