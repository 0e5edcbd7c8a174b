"""Write the reference pages from the registries: python docs/generate.py"""

from collections.abc import Iterable
from pathlib import Path

import yaml
from pydantic import BaseModel

from shapegym.benchmark.suite import Environment, Suite
from shapegym.envs.catalog import TASKS
from shapegym.reward_specs import Edge, Goal, RewardSpec, Schedule, Stage, Term, term_kinds
from shapegym.reward_specs.gates import GATES
from shapegym.reward_specs.presets import preset_names
from shapegym.reward_specs.recipes import Recipe

NOTICE = "<!-- Written by docs/generate.py. Edit the source, then run it. -->"


def table(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    """A Markdown table."""
    head = list(columns)
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(" ".join(str(c).split()) for c in r) + " |" for r in lines)


def keys(model: type[BaseModel], skip: Iterable[str] = ()) -> str:
    """The keys of one part of a spec."""
    rows = []
    for name, field in model.model_fields.items():
        default = field.get_default(call_default_factory=True)
        shown = "required" if field.is_required() else f"`{str(default).lower()}`"
        if name not in skip:
            rows.append((f"`{name}`", "" if default is None else shown, field.description))
    return table(["Key", "Default", "Meaning"], rows)


def about(model: type) -> str:
    """A docstring without its indentation."""
    return "\n".join(line.strip() for line in str(model.__doc__).strip().splitlines())


def terms_page() -> list[str]:
    """Every key of a spec."""
    parts = ["# Spec reference", "## Top level", keys(RewardSpec), "## Every term", keys(Term)]
    for kind, term in sorted(term_kinds().items()):
        if not term.__module__.startswith("shapegym."):
            continue
        shared = Term.model_fields
        unchanged = [
            k for k in shared if k == "kind" or term.model_fields[k].default == shared[k].default
        ]
        facts = [term.keeps_optimal_policy, term.state, term.learns]
        facts = [{True: "yes", False: "no"}.get(fact, fact) for fact in facts]
        example = yaml.safe_dump({"kind": kind, **term.example}, sort_keys=False)
        parts += [f"## `{kind}`", about(term), keys(term, skip=unchanged)]
        parts += [table(["Keeps the optimal policy", "Episode state", "Learns"], [facts])]
        parts += [f"```yaml\n{example}```"]
        if issubclass(term, Recipe):
            recipe = yaml.safe_dump(term.template, sort_keys=False, width=100)
            parts += ["It is a recipe for:", f"```yaml\n{recipe}```"]
    for kind, gate in GATES.items():
        parts += [f"## The `{kind}` gate", about(gate), keys(gate, skip=["kind"])]
    others = {"A stage": Stage, "A schedule": Schedule, "An edge": Edge, "A goal": Goal}
    others |= {"A suite": Suite, "An environment of a suite": Environment}
    for title, model in others.items():
        parts += [f"## {title}", about(model), keys(model)]
    return parts


def tasks_page() -> list[str]:
    """Every task, and the signals of each family."""
    parts = ["# Task reference", "`shapegym show ID` gives one task's signals with their ranges."]
    for family in dict.fromkeys(task.family for task in TASKS.values()):
        cores = {task: task.build(1) for task in TASKS.values() if task.family == family}
        rows = [
            (
                f"`{task.id}`",
                task.description,
                core.max_steps,
                ", ".join(preset_names(core.presets)),
            )
            for task, core in cores.items()
        ]
        signals: dict[tuple[str, str, str], list[str]] = {}
        for task, core in cores.items():
            for signal in core.signals:
                owners = signals.setdefault((f"`{signal.name}`", signal.type, signal.doc), [])
                owners.append(task.id.split("/")[1].split("-")[0])
        parts += [f"## {family.capitalize()}", table(["Id", "Task", "Step limit", "Presets"], rows)]
        rows = [
            (*facts, "all" if len(owners) == len(cores) else ", ".join(dict.fromkeys(owners)))
            for facts, owners in signals.items()
        ]
        parts += [table(["Signal", "Type", "Meaning", "Tasks"], rows)]
    return parts


def pages() -> dict[Path, str]:
    """The text of each generated page."""
    made = {"spec-reference.md": terms_page(), "task-reference.md": tasks_page()}
    return {Path(__file__).with_name(k): "\n\n".join([NOTICE, *v]) + "\n" for k, v in made.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
