"""What a model knows of its own reply, for the terms that read the policy."""

from bisect import bisect_left
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import torch

from shapegym.replies import POLICY_FACTS
from shapegym.trl.sampling import last_logits

OF_REFERENCE = frozenset(("reference_probability", "reference_prior"))
_END_OF_THINKING, _ANSWER = "</think>", "<answer>"


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Without dropout or gradients."""
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        model.train(was_training)


def policy_facts(
    model: Any,
    tokenizer: Any,
    context: list[int],
    reply: list[int],
    reference: str,
    wanted: Collection[str],
) -> dict[str, float]:
    """The ``wanted`` facts of ``reply``, which came after ``context``."""
    facts = {"tokens": float(len(reply))}
    if set(wanted) & {*POLICY_FACTS} - OF_REFERENCE - {"tokens"}:
        facts |= _of_reply(model, tokenizer, context, reply)
    if OF_REFERENCE & set(wanted):
        said = tokenizer.decode(reply, skip_special_tokens=True)
        before, *_ = said.rpartition(_ANSWER) if _ANSWER in said else (_thinking_in(said),)
        target = tokenizer.encode(reference, add_special_tokens=False)
        for name, reasoning in (("reference_probability", before), ("reference_prior", "")):
            lead = context + tokenizer.encode(reasoning + _ANSWER, add_special_tokens=False)
            chosen = _of_chosen(_log_probabilities(model, lead, target), target) if target else None
            facts[name] = 0.0 if chosen is None else chosen.exp().mean().item()
    return facts


def _thinking_in(said: str) -> str:
    thinking, end, _ = said.rpartition(_END_OF_THINKING)
    return thinking + end if end else said


def _of_reply(model: Any, tokenizer: Any, context: list[int], reply: list[int]) -> dict[str, float]:
    logs = _log_probabilities(model, context, reply)
    entropies = torch.special.entr(logs.exp()).sum(-1)
    pieces = tokenizer.batch_decode([[token] for token in reply])
    split = bisect_left(list(accumulate(map(len, pieces))), len(_thinking_in("".join(pieces)))) + 1
    return {
        "thinking_entropy": entropies[:split].mean().item(),
        "answer_entropy": entropies[split:].mean().item() if split < len(reply) else 0.0,
        "log_probability": _of_chosen(logs, reply).sum().item(),
    }


def _log_probabilities(model: Any, context: list[int], tokens: list[int]) -> torch.Tensor:
    """Of every token of the vocabulary, in the place of each of ``tokens``."""
    ids = torch.tensor([context + tokens[:-1]], device=model.device)
    with evaluating(model):
        return last_logits(model, len(tokens), input_ids=ids, use_cache=False)[0][0].log_softmax(-1)


def _of_chosen(logs: torch.Tensor, tokens: list[int]) -> torch.Tensor:
    return logs.gather(1, torch.tensor(tokens, device=logs.device)[:, None])
