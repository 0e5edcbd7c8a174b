"""Evaluate the leaves that read text. Every operation takes time linear in the text."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from shapegym.errors import SpecError
from shapegym.replies import Reading, read_reply, split_thinking
from shapegym.reward_specs.batch import Array, Batch, Evaluate
from shapegym.reward_specs.program.graph import Node
from shapegym.reward_specs.program.texts import REPLY, Formula, pattern


def _has_format(reading: Reading, form: str | None = None) -> bool:
    return bool(reading.command) and (reading.form == form if form else reading.form != "plain")


def _fact(reply: str, name: str) -> float:
    if name not in (facts := getattr(reply, "facts", ())):
        raise SpecError(
            f"{name}(reply) reads the language model that wrote the reply, and this reply is "
            "plain text. Train with shapegym.trl, or step with a shapegym.replies.SampledReply"
        )
    return facts[name]  # type: ignore[call-overload]


_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(str, name) for name in ("lower", "upper", "strip", "split", "count")},
    **{name: getattr(str, name) for name in ("startswith", "endswith")},
    "len": len,
    "not": operator.not_,
    "equals": operator.eq,
    "in": lambda part, whole: part in whole,
    "tuple": lambda *texts: texts,
    "matches": lambda text, source: bool(pattern(source).search(text.encode(errors="replace"))),
    "thinking": lambda text: split_thinking(text)[0],
    "answer": lambda text: read_reply(text).command or "",
    "has_format": lambda text, *form: _has_format(read_reply(text), *form),
    "fact": _fact,
}


def _values(formula: Formula, batch: Batch) -> list[Any]:
    name, *operands = formula
    if name == "constant":
        return operands * batch.size
    if name in (REPLY, "read"):
        return batch.texts(("action",) if name == REPLY else operands[0][1])
    columns = [_values(one, batch) for one in operands]
    return [_OPERATIONS[name](*(one[row] for one in columns)) for row in range(batch.size)]


def reader(node: Node) -> Evaluate:
    """At a reset there is no reply yet, and whatever reads one is 0."""
    formula, needs_a_step = node.params["formula"], "action" in node.uses

    def read(batch: Batch) -> Array:
        if batch.is_start and needs_a_step:
            return np.zeros(batch.size)
        return np.array(_values(formula, batch), np.float64)

    return read
