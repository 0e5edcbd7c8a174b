"""The two forms in which a model may write a reward: ordered stages, or the whole language."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from shapegym.errors import SpecError
from shapegym.llm.trends import DONE, MOST_STAGES, conditions_of
from shapegym.model_clients import Backend, Question, Reply
from shapegym.model_clients.backend import list_of, object_of
from shapegym.model_clients.prompts import render
from shapegym.reward_specs import RewardSpec, Term, term_kinds
from shapegym.reward_specs.program.functions import NAMES
from shapegym.signals import Signal

_FOREIGN = {
    "code": re.compile(r"```|\b(import \w|def \w+\(|lambda \w*:|(eval|exec|open)\()|__\w+__"),
    "a file path": re.compile(
        r"""(^|[\s'"(])((~|\.\.?)?/[A-Za-z_.][\w.-]*/|~/|[A-Za-z]:\\)|\w://"""
    ),
}
_MAIN_KINDS = ("potential", "stages", "dense", "event", "first_visit", "machine", "combine")


def _texts(data: Any) -> Iterator[str]:
    pending = [data]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            pending += [*value, *value.values()] if isinstance(value, dict) else value


def refuse_foreign(data: Any) -> None:
    """Name code or a path in a reply. Nothing would run either way, but the reason is clearer."""
    for text in _texts(data):
        for what, pattern in _FOREIGN.items():
            if pattern.search(text):
                raise SpecError(f"the reply holds {what}, and a spec is data: {text[:60]!r}")


class Form:
    """The whole spec language, without the kinds that open files or models."""

    name, max_tokens = "full", 1024

    def __init__(self, signals: Sequence[Signal], weight: float = 1.0) -> None:
        self.signals, self._weight = signals, weight  # the size of the task's return

    def instructions(self) -> str:
        """The system prompt."""
        kinds = (_about(name, term_kinds()[name]) for name in _MAIN_KINDS)
        return render(
            "design_full",
            functions=", ".join(NAMES),
            kinds="\n".join(kinds),
            size=f"{self._weight:g}",
        )

    def schema(self) -> dict[str, Any]:
        """What a reply must look like."""
        kinds = [name for name, kind in term_kinds().items() if not kind.opens_files]
        term = {"type": "object", "properties": {"kind": {"enum": kinds}}, "required": ["kind"]}
        schema = object_of(
            description={"type": "string", "maxLength": 300},
            signals={"type": "object", "additionalProperties": {"type": "string"}},
            terms={"type": "object", "additionalProperties": term},
        )
        return {**schema, "required": ["description", "terms"]}

    def to_spec(self, data: dict[str, Any]) -> RewardSpec:
        """The spec in a reply. Raises :class:`SpecError` with the reason if there is none."""
        for key in sorted(data.keys() - {"description", "signals", "terms"}):
            raise SpecError(f"a reply may set only description, signals and terms, not {key!r}")
        spec = RewardSpec.from_dict(data)
        if not spec.terms:
            raise SpecError("the reply has no terms")
        for name, term in spec.terms.items():
            if any(one.opens_files or (one.gate and one.gate.opens_files) for one in term.walk()):
                raise SpecError("a written spec may not open a file or a model", ("terms", name))
        return spec


def _about(name: str, kind: type[Term]) -> str:
    keys = ", ".join(key for key in kind.model_fields if key not in Term.model_fields)
    return f"- {name} ({keys}): {str(kind.__doc__).splitlines()[0]} {json.dumps(kind.example)}"


class StagesForm(Form):
    """Picks from lists alone, and always makes a potential, so a small model can do no harm."""

    name, max_tokens = "stages", 256

    def __init__(self, signals: Sequence[Signal], weight: float = 1.0) -> None:
        super().__init__(signals, weight)
        amounts = [signal for signal in signals if signal.type != "bool"]
        self._aims = {
            f"{way} {s.name}": s for s in amounts or signals for way in ("lower", "raise")
        }
        self._ends = [*(condition.text for condition in conditions_of(signals)), DONE]

    def instructions(self) -> str:
        return render("design_stages")

    def schema(self) -> dict[str, Any]:
        aim, until = ({"type": "string", "enum": list(one)} for one in (self._aims, self._ends))
        return object_of(stages=list_of(object_of(aim=aim, until=until), MOST_STAGES))

    def to_spec(self, data: dict[str, Any]) -> RewardSpec:
        written, stages = data.get("stages"), []
        if not isinstance(written, list) or not 0 < len(written) <= MOST_STAGES:
            raise SpecError(f"the reply needs a list of 1 to {MOST_STAGES} 'stages'")
        for stage in written:
            aim, until = (
                stage.get(k) if isinstance(stage, dict) else None for k in ("aim", "until")
            )
            if not isinstance(aim, str) or aim not in self._aims or until not in self._ends:
                raise SpecError(f"the stage {json.dumps(stage)[:100]} is not among the choices")
            signal, sign = self._aims[aim], "" if aim.startswith("lower") else "-"
            stages.append({"minimise": sign + signal.name, "scale": signal.scale, "until": until})
            if until == DONE:  # it lasts to the end, so nothing after it could ever count
                del stages[-1]["until"]
                break
        term = {"kind": "stages", "stages": stages, "weight": self._weight}
        return RewardSpec.from_dict({"terms": {"progress": term}})


FORMS: dict[str, type[Form]] = {form.name: form for form in (StagesForm, Form)}


class RandomStages(Backend):
    """Draws valid stages uniformly and reads no prompt: the baseline that a model has to beat."""

    name = identity = "random"

    def generate(self, question: Question, seeds: Sequence[int]) -> list[Reply]:
        draws = (_drawn(question.schema or {}, np.random.default_rng(seed)) for seed in seeds)
        return [Reply(json.dumps(draw)) for draw in draws]


def _drawn(schema: dict[str, Any], rng: np.random.Generator) -> Any:
    if "enum" in schema:
        return schema["enum"][rng.integers(len(schema["enum"]))]
    if schema["type"] == "array":
        count = rng.integers(schema["minItems"], schema["maxItems"] + 1)
        return [_drawn(schema["items"], rng) for _ in range(count)]
    return {key: _drawn(value, rng) for key, value in schema["properties"].items()}
