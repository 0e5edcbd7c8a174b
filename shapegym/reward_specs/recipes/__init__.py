"""Recipes: named methods that are a few lines of spec over the other kinds.

Each entry of the YAML files beside this one becomes a term kind. ``keys`` lists its settings as
``[type, meaning]`` or ``[type, meaning, default]``, and ``$key`` in ``term`` stands for a setting.
An entry that ``is_cost`` needs a weight.
"""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import yaml
from pydantic import ConfigDict, Field, create_model, model_validator

from shapegym.errors import SpecError
from shapegym.reward_specs import fields
from shapegym.reward_specs.binder import Binder
from shapegym.reward_specs.gates import GATES
from shapegym.reward_specs.schedules import Weight
from shapegym.reward_specs.terms.base import (
    BoundTerm,
    Normalise,
    ScheduleEnd,
    Term,
    register_term,
    shipped_kind,
)
from shapegym.reward_specs.terms.combine import Part, Parts

_TYPES: dict[str, Any] = {
    "number": fields.Number,
    "positive": fields.PositiveNumber,
    "share": fields.Share,
    "temperature": Annotated[fields.Number, Field(ge=0.002)],  # exp(1 / T) must fit a float
    "count": fields.PositiveCount,
    "expression": fields.Expression,
    "expressions": fields.Expressions,
    "part": Part,
    "parts": Parts,
}
_SETTING = re.compile(r"\$(\w+)")
_ENDED = "terminated or truncated"  # $ended


class Recipe(Term):
    """A kind that expands to another term, which inherits the options that all terms share."""

    # A recipe has no source to hold docstrings, and pydantic would search every module for one.
    model_config = ConfigDict(use_attribute_docstrings=False)

    keeps_optimal_policy = False
    template: ClassVar[dict[str, Any]]

    @model_validator(mode="after")
    def _check_expands(self) -> Self:
        if self.gate and "gate" in self.template:
            raise SpecError(f"{self.kind} has a gate of its own", ("gate",))
        if self.invariant and re.search(r"if \$ended.* else 0$", self.template.get("value", "")):
            problem = f"it gives no bonus on the last step, the only step that {self.kind} rewards"
            raise SpecError(problem, ("invariant",))
        try:
            self.expanded()
        except SpecError as error:
            raise SpecError(error.problem) from None  # its path is within the template
        return self

    def expanded(self) -> Term:
        settings = {**dict(self), "ended": _ENDED}
        template = _without_name_clashes(repr(list(settings.values())), self.template)
        return _built(_filled(template, settings) | self.shared()).expanded()

    def walk(self) -> Iterator[Term]:
        return self.expanded().walk()

    def fixed_at(self, moment: ScheduleEnd) -> Term:
        return self.expanded().fixed_at(moment)

    def remembers(self) -> bool:
        return self.expanded().remembers()

    def bind(self, binder: Binder) -> BoundTerm:
        return self.expanded().bind(binder)


def _without_name_clashes(written: str, template: dict[str, Any]) -> dict[str, Any]:
    """``template``, with any part renamed whose name also occurs in the user's settings."""
    parts = template.get("parts")
    for name in parts if isinstance(parts, dict) else ():
        if re.search(rf"\b{name}\b", written):
            unused = name + "_" * (len(max(re.findall(r"\w+", written), key=len)))
            template = json.loads(re.sub(rf"(?<![\w$]){name}\b", unused, json.dumps(template)))
    return template


def _filled(template: Any, settings: Mapping[str, Any]) -> Any:
    if isinstance(template, dict):
        filled = {key: _filled(value, settings) for key, value in template.items()}
        return {key: value for key, value in filled.items() if value is not None}
    if not isinstance(template, str):
        return template
    if whole := _SETTING.fullmatch(template):
        return settings[whole[1]]

    def spelled(found: re.Match[str]) -> str:
        if callable(value := settings[found[1]]):
            raise SpecError(f"{found[1]!r} cannot be a callable here; name it under 'signals'")
        return f"({value}\n)" if "#" in str(value) else f"({value})"

    return _SETTING.sub(spelled, template)


def _built(data: dict[str, Any]) -> Term:
    if isinstance(data.get("gate"), dict):
        data["gate"] = GATES[data["gate"]["kind"]](**data["gate"])
    inner: dict[str, Any] = {
        key: {name: _built(v) if isinstance(v, dict) else v for name, v in value.items()}
        if key == "parts"
        else _built(value)
        for key, value in data.items()
        if isinstance(value, dict)
    }
    return shipped_kind(data["kind"])(**data | inner)


def _register(kind: str, entry: dict[str, Any]) -> None:
    settings: dict[str, Any] = {"kind": (Literal[kind], kind)}
    for name, (type_name, meaning, *default) in entry.get("keys", {}).items():
        annotation = _TYPES[type_name] | None if default == [None] else _TYPES[type_name]
        settings[name] = (annotation, Field(*default, description=meaning))
    if "normalise" in entry["term"]:
        settings["normalise"] = (
            Normalise,
            Field(entry["term"]["normalise"], description="As for every term."),
        )
    if entry.get("is_cost"):  # with a default of 1, leaving the weight out would reward the cost
        meaning = "This is a cost, so give a negative weight to penalise it."
        settings["weight"] = (Weight, Field(description=meaning))
        entry["example"] = {**entry.get("example", {}), "weight": 1}
    name = kind.title().replace("_", "")
    recipe: Any = create_model(
        name, __base__=Recipe, __doc__=entry["about"], __module__=__name__, **settings
    )
    recipe.template, recipe.example = entry["term"], entry.get("example", {})
    recipe.text_example = entry.get("text_example")
    recipe.state, recipe.learns = entry["state"], entry.get("learns", False)
    globals()[name] = register_term(recipe)  # where pickle looks for it


for _file in sorted(Path(__file__).parent.glob("*.yaml")):
    _loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    for _kind, _entry in yaml.load(_file.read_text(encoding="utf-8"), _loader).items():
        _register(_kind, _entry)
