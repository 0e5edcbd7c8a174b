"""Sample replies for conversations that grow turn by turn, reading each distinct prefix once."""

import inspect
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import torch


@dataclass(frozen=True)
class Sampling:
    """A ``temperature`` of 0 takes the likeliest token."""

    reply_tokens: int
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 0


def _arguments_of(model: Any) -> Collection[str]:
    base = model.get_base_model() if hasattr(model, "get_base_model") else model
    return inspect.signature(type(base).forward).parameters


def keeps_logits(model: Any) -> bool:
    """Whether it can compute the logits of some places alone."""
    return "logits_to_keep" in _arguments_of(model)


def last_logits(model: Any, count: int, **inputs: Any) -> tuple[torch.Tensor, Any]:
    """Those of the last ``count`` places, and the cache. All would take far more memory."""
    inputs = {k: v for k, v in inputs.items() if k != "position_ids" or k in _arguments_of(model)}
    output = model(**inputs, **({"logits_to_keep": count} if keeps_logits(model) else {}))
    return output.logits[:, -count:].float(), output.cache


class Sampler:
    """Keeps the model's cache from one turn to the next, with the padding in it masked."""

    def __init__(self, model: Any, sampling: Sampling, stops: Collection[int], seed: int) -> None:
        self._model, self._sampling, self._device = model, sampling, model.device
        self._stops = torch.tensor(list(stops), dtype=torch.long)
        self._generator = torch.Generator().manual_seed(seed)
        self._cache: Any = None
        self._cached: dict[int, tuple[int, int]] = {}  # by slot: its row, and the tokens read

    @torch.no_grad()
    def replies(self, contexts: Mapping[int, list[int]]) -> dict[int, list[int]]:
        """By slot. Each context goes on from that slot's last context and reply."""
        logits, limit = self._read(contexts), self._sampling.reply_tokens
        replies: dict[int, list[int]] = {slot: [] for slot in contexts}
        goes_on = torch.ones(len(contexts), dtype=torch.bool)
        for count in range(1, limit + 1):
            tokens = self._draw(logits)
            for reply, token, is_kept in zip(replies.values(), tokens, goes_on, strict=True):
                reply += [int(token)] * bool(is_kept)
            goes_on &= ~torch.isin(tokens, self._stops)
            if count == limit or not goes_on.any():
                break
            logits = self._feed(tokens[:, None], goes_on[:, None].long())
        self._cached = {
            slot: (row, len(contexts[slot]) + len(replies[slot]) - 1)
            for row, slot in enumerate(contexts)
        }
        return replies

    def _read(self, contexts: Mapping[int, list[int]]) -> torch.Tensor:
        """The logits of each reply's first token."""
        slot_of = {tuple(tokens): slot for slot, tokens in contexts.items()}
        if self._can_go_on():
            rows, starts = zip(*(self._cached[slot] for slot in slot_of.values()), strict=True)
            self._keep(list(rows))
        else:
            self._cache, starts = None, (0,) * len(slot_of)
            self._mask = torch.zeros((len(slot_of), 0), dtype=torch.long)
        news = [tokens[start:] for tokens, start in zip(slot_of, starts, strict=True)]
        width = max(map(len, news))
        tokens = torch.tensor([[0] * (width - len(new)) + list(new) for new in news])
        mask = torch.tensor([[0] * (width - len(new)) + [1] * len(new) for new in news])
        logits, row_of = self._feed(tokens, mask), {one: row for row, one in enumerate(slot_of)}
        self._keep(copies := [row_of[tuple(tokens)] for tokens in contexts.values()])
        return logits[copies]

    def _can_go_on(self) -> bool:
        """A sliding window or a recurrent state would take in the padding between turns."""
        layers = getattr(self._cache, "layers", ())
        return bool(layers) and all(type(layer).__name__ == "DynamicLayer" for layer in layers)

    def _keep(self, rows: list[int]) -> None:
        self._cache.reorder_cache(torch.tensor(rows, device=self._device))
        self._mask = self._mask[rows]

    def _feed(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        self._mask = torch.cat([self._mask, mask], 1)
        places = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        inputs = {"input_ids": tokens, "attention_mask": self._mask, "position_ids": places}
        inputs = {name: value.to(self._device) for name, value in inputs.items()}
        logits, self._cache = last_logits(
            self._model, 1, **inputs, cache=self._cache, use_cache=True
        )
        return logits[:, 0].cpu()

    def _draw(self, logits: torch.Tensor) -> torch.Tensor:
        from transformers import TopKLogitsWarper, TopPLogitsWarper

        sampling = self._sampling
        if not sampling.temperature:
            return logits.argmax(-1)
        scores: Any = logits / sampling.temperature
        warpers: list[Any] = [TopKLogitsWarper(sampling.top_k)] if sampling.top_k else []
        for warp in warpers + ([TopPLogitsWarper(sampling.top_p)] if sampling.top_p < 1 else []):
            scores = warp(None, scores)
        return torch.multinomial(scores.softmax(-1), 1, generator=self._generator)[:, 0]
