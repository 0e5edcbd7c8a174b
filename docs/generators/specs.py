"""The spec reference, and a page for each term kind."""

import re
from collections.abc import Iterable

import yaml
from pydantic import BaseModel

from shapegym.benchmark.suite import AlgorithmEntry, Environment, RewardEntry, Suite, Sweep
from shapegym.benchmark.tuning import SearchRange, TuningBudget
from shapegym.curricula.base import CURRICULA, CurriculumSettings, CurriculumStage
from shapegym.reward_specs import Edge, Goal, RewardSpec, Schedule, Stage, Term, term_kinds
from shapegym.reward_specs.gates import GATES
from shapegym.reward_specs.recipes import Recipe

from .evidence import gain_of
from .markdown import table, yes_or_no

NAME = r"(?:Toro )?[A-Z][\w-]+"
CITATION = re.compile(rf"{NAME}(?: et al\.| and {NAME})? (?:19|20)\d\d")
PROPERTIES = ["Keeps the optimal policy", "Episode state", "Learns"]
STATUSES = """\
A kind is **experimental** when these docs show no measured gain in training from it, either
directly or through a shipped preset that uses it. It passes the tests that every kind must pass,
but whether it helps an agent is not established:
[compare](training.md) it with the sparse reward before you rely on it. A **measured** kind links
to its result."""


def keys(model: type[BaseModel], skip: Iterable[str] = ()) -> str:
    """The keys of one part of a spec."""
    rows = []
    for name, field in model.model_fields.items():
        default = field.get_default(call_default_factory=True)
        default = None if isinstance(default, BaseModel) else default
        shown = "required" if field.is_required() else f"`{str(default).lower()}`"
        if name not in skip:
            rows.append((f"`{name}`", "" if default is None else shown, field.description))
    return table(["Key", "Default", "Meaning"], rows)


def about(model: type) -> str:
    """A docstring without its indentation."""
    return "\n".join(line.strip() for line in str(model.__doc__).strip().splitlines())


def shipped_kinds() -> dict[str, type[Term]]:
    """The package's own term kinds, by name."""
    kinds = sorted(term_kinds().items())
    return {kind: term for kind, term in kinds if term.__module__.startswith("shapegym.")}


def properties(term: type[Term]) -> list[object]:
    """What a kind declares, in the order of PROPERTIES."""
    return [yes_or_no(fact) for fact in (term.keeps_optimal_policy, term.state, term.learns)]


def status_cell(kind: str) -> str:
    """A kind's status, for the list of kinds."""
    gain = gain_of(kind)
    return f"[measured]({gain.section})" if gain else "experimental"


def status_line(kind: str) -> str:
    """A kind's status, for its own page."""
    gain = gain_of(kind)
    if gain is None:
        return "Status: [**experimental**](../spec-reference.md#term-kinds)."
    through = f", through the `{gain.preset}` preset of {gain.task}" if gain.preset else ""
    return f"Status: [measured](../{gain.section}){through}."


def term_page(kind: str, term: type[Term]) -> list[str]:
    """One term kind."""
    own = term.model_fields
    shared = [
        k for k, key in Term.model_fields.items() if k == "kind" or own[k].default == key.default
    ]
    shown = term.example if term.text_example is None else term.text_example
    example = yaml.safe_dump({"terms": {"mine": {"kind": kind, **shown}}}, sort_keys=False)
    parts = [f"# `{kind}`", about(term), status_line(kind)]
    parts += [f"```yaml\n{example}```", keys(term, skip=shared)]
    parts += ["It also takes [the keys of every term](../spec-reference.md#every-term)."]
    parts += [table(PROPERTIES, [properties(term)])]
    if issubclass(term, Recipe):
        recipe = yaml.safe_dump(term.template, sort_keys=False, width=100)
        parts += ["It is a recipe for:", f"```text\n{recipe}```"]
    return parts


def spec_page() -> list[str]:
    """Every key of a spec and of a suite, and the list of term kinds."""
    parts = ["# Spec reference", "## Top level", keys(RewardSpec), "## Every term", keys(Term)]
    rows = [
        (
            f"[`{kind}`](terms/{kind}.md)",
            status_cell(kind),
            *properties(term),
            "; ".join(dict.fromkeys(CITATION.findall(" ".join(about(term).split())))),
        )
        for kind, term in shipped_kinds().items()
    ]
    parts += ["## Term kinds", STATUSES, table(["Kind", "Status", *PROPERTIES, "Source"], rows)]
    for kind, gate in GATES.items():
        parts += [f"## The `{kind}` gate", about(gate), keys(gate, skip=["kind"])]
    others = {"A stage": Stage, "A schedule": Schedule, "An edge": Edge, "A goal": Goal}
    others |= {"A suite": Suite, "An environment of a suite": Environment}
    others |= {"A reward of a suite": RewardEntry, "An algorithm of a suite": AlgorithmEntry}
    others |= {"A sweep": Sweep, "Tuning": TuningBudget, "A range": SearchRange}
    for title, model in others.items():
        parts += [f"## {title}", about(model), keys(model)]
    parts += ["## A curriculum", keys(CurriculumSettings)]
    parts += ["### A stage of a curriculum", about(CurriculumStage), keys(CurriculumStage)]
    for name in ("stages", "uniform", "plr", "xland", "soar"):
        own = keys(CURRICULA[name].settings_type, skip=CurriculumSettings.model_fields)
        parts += [f"### The `{name}` curriculum", own]
    return parts


def pages() -> dict[str, list[str]]:
    """The spec reference and the kinds' pages."""
    kinds = {f"terms/{kind}.md": term_page(kind, term) for kind, term in shipped_kinds().items()}
    return {"spec-reference.md": spec_page(), **kinds}
