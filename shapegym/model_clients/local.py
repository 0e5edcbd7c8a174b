"""A Hugging Face model in this process, held to a JSON Schema by llguidance."""

import json
import threading
import time
from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile
from operator import eq
from typing import Any

import torch

from shapegym.errors import InputError, require_extra
from shapegym.model_clients.backend import Backend, Messages, Question, Reply
from shapegym.model_clients.precision import load_to_run
from shapegym.model_clients.pretrained import load, pretrained_device

_JSON_STYLE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_SEQ2SEQ_CONTEXT = 2048
_READ_AT_ONCE = 256  # tokens of a prompt; the layers' working memory grows with them


def chances_of(
    options: Sequence[str], scores: torch.Tensor, tokenizer: Any, after_space: bool = False
) -> list[float]:
    """The probability of each word among ``options``, from the scores of the next token."""

    def first_tokens(word: str) -> list[int]:
        spellings = [word, word.capitalize()]
        spellings += [f" {one}" for one in spellings if after_space and word.isalpha()]
        return sorted({tokenizer.encode(one, add_special_tokens=False)[0] for one in spellings})

    sums = [scores[first_tokens(word)].float().logsumexp(0) for word in options]
    return torch.stack(sums).softmax(0).tolist()


class LocalBackend(Backend):
    """Loads on first use. The prompt's start is not read again if the last prompt shared it."""

    at_once = 8  # writing is bound by memory, so several replies cost little more than one

    def __init__(self, model: str, timeout: float, device: str) -> None:
        self.name, self.identity, self._timeout = model, f"local {model}", timeout
        self._device = pretrained_device(device)
        self._lock = threading.Lock()
        self._last: tuple[list[int], Any] = ([], None)

    @cached_property
    def _tokenizer(self) -> Any:
        return load(self.name, "AutoTokenizer")

    @cached_property
    def _is_seq2seq(self) -> bool:
        return bool(load(self.name, "AutoConfig").is_encoder_decoder)

    @cached_property
    def _model(self) -> Any:
        loader = "AutoModelForSeq2SeqLM" if self._is_seq2seq else "AutoModelForCausalLM"
        return load_to_run(self.name, loader, self._device)

    @cached_property
    def _config(self) -> Any:
        return self._model.config.get_text_config()

    @cached_property
    def _is_full_attention(self) -> bool:
        """Only then can its cache be cut or shared.

        A window forgets distant tokens, and recurrent and convolution layers ignore the mask.
        """
        from transformers import DynamicCache, DynamicLayer

        is_stateful = getattr(self._model, "_is_stateful", False)
        layers = DynamicCache(config=self._config).layers
        return not is_stateful and all(type(layer) is DynamicLayer for layer in layers)

    @cached_property
    def _vocabulary(self) -> Any:
        size = self._config.vocab_size
        return require_extra("llguidance.hf", "llm").from_tokenizer(self._tokenizer, size)

    def _encode(self, messages: Messages) -> list[int]:
        tokenizer = self._tokenizer
        if self._is_seq2seq or not tokenizer.chat_template:
            return list(tokenizer.encode("\n\n".join(one["content"] for one in messages)))
        # The answer must come first: a judge reads one token, and a schema leaves no room to think.
        text = tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        return list(tokenizer.encode(text, add_special_tokens=False))

    def _too_long(self, tokens: int) -> Reply | None:
        room = getattr(self._config, "max_position_embeddings", _SEQ2SEQ_CONTEXT)
        problem = f"the prompt and the reply need {tokens} tokens, and {self.name} takes {room}"
        return Reply(failure=problem) if tokens > room else None

    def _tensor(self, rows: Any) -> torch.Tensor:
        return torch.tensor(rows, device=self._device)

    def _read(self, prompt: list[int]) -> tuple[torch.Tensor, Any]:
        """The scores of the next token, and the cache that leads up to it."""
        (last, cache), self._last = self._last, ([], None)
        shared = len(list(takewhile(bool, map(eq, last, prompt[:-1]))))
        if shared and self._is_full_attention:
            if surplus := cache.get_seq_length() - shared:
                cache.crop(-surplus)
        else:
            from shapegym.model_clients.attention_cache import empty_cache

            shared, cache = 0, empty_cache(self._config) if self._is_full_attention else None
        size = _READ_AT_ONCE if self._is_full_attention else len(prompt)
        for start in range(shared, len(prompt), size):
            tokens = self._tensor([prompt[start : start + size]])
            result = self._model(tokens, cache=cache, use_cache=True, logits_to_keep=1)
            cache = result.cache
        self._last = (prompt, cache)
        return result.logits[:, -1].float().cpu(), cache

    def choose(self, messages: Messages, options: Sequence[str]) -> Reply:
        with self._lock, torch.inference_mode():
            prompt = self._encode(messages)
            if refusal := self._too_long(len(prompt) + 1):
                return refusal
            if self._is_seq2seq:
                first = self._tensor([[self._model.config.decoder_start_token_id]])
                scores = self._model(self._tensor([prompt]), decoder_input_ids=first).logits[0, -1]
            else:
                scores = self._read(prompt)[0][0]
            chances = chances_of(options, scores, self._tokenizer)
        return Reply(json.dumps({"chances": chances}), len(prompt) + 1)

    def generate(self, question: Question, seeds: Sequence[int]) -> list[Reply]:
        with self._lock, torch.inference_mode():
            if self._is_seq2seq:
                raise InputError(f"{self.name} can judge but not write; use a chat model for this")
            prompt = self._encode(question.messages)
            if refusal := self._too_long(len(prompt) + question.max_tokens):
                return [refusal] * len(seeds)
            groups = [seeds] if self._is_full_attention else [[seed] for seed in seeds]
            return [reply for group in groups for reply in self._write(prompt, question, group)]

    def _write(self, prompt: list[int], question: Question, seeds: Sequence[int]) -> list[Reply]:
        deadline = time.monotonic() + self._timeout
        scores, cache = self._read(prompt)
        scores, owners = scores.repeat(len(seeds), 1), [-1] * len(prompt)
        stops = self._model.generation_config.eos_token_id
        stops = {self._tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops])}
        drafts = [_Draft(question, seed, self._matcher(question.schema), stops) for seed in seeds]
        active, failure, is_outage = drafts, None, False
        while True:
            if not (active := [draft for n, draft in enumerate(active) if draft.extend(scores[n])]):
                break
            if len(active[0].tokens) >= question.max_tokens:
                failure = f"the reply was cut off at {question.max_tokens} tokens"
                break
            if time.monotonic() > deadline:
                failure, is_outage = f"the model gave no answer within {self._timeout:g} s", True
                break
            owners += map(drafts.index, active)
            position = len(prompt) + len(active[0].tokens) - 1
            layout = self._layout(cache, owners, len(active), position) if len(drafts) > 1 else {}
            newest = self._tensor([[draft.tokens[-1] for draft in active]])
            result = self._model(newest, cache=cache, **layout)
            scores = result.logits[0].float().cpu()
        return [
            Reply(
                self._tokenizer.decode(draft.tokens, skip_special_tokens=True),
                len(prompt) + len(draft.tokens),
                *((failure, is_outage) if draft in active else ()),
            )
            for draft in drafts
        ]

    def _layout(
        self, cache: Any, owners: list[int], count: int, position: int
    ) -> dict[str, torch.Tensor]:
        """Drafts take turns in one sequence, and each sees only the prompt and its own tokens.

        A batch would hold a copy of the prompt's cache for each, which is gigabytes to move a step.
        """
        every = self._tensor(owners)
        hidden = (every != -1) & (every != every[-count:, None])
        dtype = cache.layers[0].keys.dtype  # the weights may be held in fewer bits
        mask = torch.zeros_like(hidden, dtype=dtype).masked_fill(hidden, -torch.inf)
        return {
            "attention_mask": mask[None, None],
            "position_ids": self._tensor([[position] * count]),
        }

    def _matcher(self, schema: dict[str, Any] | None) -> Any:
        if schema is None:
            return None
        matching = require_extra("llguidance", "llm").LLMatcher
        grammar = matching.grammar_from_json_schema(json.dumps(schema), defaults=_JSON_STYLE)
        matcher = matching(self._vocabulary, grammar, log_level=0)
        if matcher.is_error():
            raise InputError(f"cannot decode to this schema: {matcher.get_error()}")
        return matcher


class _Draft:
    """One reply as it is written."""

    def __init__(self, question: Question, seed: int, matcher: Any, stops: set[int]) -> None:
        self.tokens: list[int] = []
        self._temperature, self._matcher, self._stops = question.temperature, matcher, stops
        self._generator = torch.Generator().manual_seed(seed)

    def extend(self, scores: torch.Tensor) -> bool:
        """Pick the next token, and say whether more is to come."""
        if self._matcher:
            allowed = torch.frombuffer(
                bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8
            )
            scores = scores.masked_fill(allowed[: len(scores)] == 0, -torch.inf)
        if self._temperature:
            chances = (scores / self._temperature).softmax(0)
            token = int(torch.multinomial(chances, 1, generator=self._generator))
        else:
            token = int(scores.argmax())
        if token in self._stops:
            return False
        self.tokens.append(token)
        return not self._matcher or (
            self._matcher.consume_token(token) and not self._matcher.is_stopped()
        )
