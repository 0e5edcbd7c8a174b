"""The reference calls each term kind measured or experimental, and the measurements exist."""

import re
from pathlib import Path

import pytest

from docs.generators.evidence import EXPERIMENTAL, MEASURED, gain_of
from docs.generators.markdown import anchor
from docs.generators.specs import shipped_kinds
from shapegym.envs.catalog import TASKS
from shapegym.reward_specs import resolve_spec

DOCS = Path(__file__).parents[1] / "docs"


def section(link):
    page, _, wanted = link.partition("#")
    parts = re.split(r"^#+ (.*)\n", (DOCS / page).read_text(encoding="utf-8"), flags=re.MULTILINE)
    return dict(zip(map(anchor, parts[1::2]), parts[2::2], strict=True))[wanted]


def kinds_in(task, preset):
    spec = resolve_spec(preset, TASKS[f"shapegym/{task}-v0"].build(1).presets)
    expanded = {one.kind for term in spec.terms.values() for one in term.walk()}
    return expanded | set(re.findall(r"kind: (\w+)", spec.to_yaml()))


def test_every_kind_is_classified_once():
    assert sorted([*MEASURED, *EXPERIMENTAL]) == list(shipped_kinds())
    with pytest.raises(LookupError, match="add 'novel' to MEASURED or EXPERIMENTAL"):
        gain_of("novel")


def test_the_table_and_the_pages_mark_the_experimental_kinds():
    table = section("spec-reference.md#term-kinds")
    in_table = set(re.findall(r"\(terms/(\w+)\.md\) \| experimental \|", table))
    pages = {page.stem: page.read_text(encoding="utf-8") for page in DOCS.glob("terms/*.md")}
    on_pages = {kind for kind, text in pages.items() if "**experimental**" in text}
    assert in_table == on_pages == EXPERIMENTAL
    assert {"grpo_lambda", "trust_grpo", "implicit"} <= in_table


@pytest.mark.parametrize("kind", MEASURED)
def test_a_measured_kind_is_part_of_the_result_that_it_cites(kind):
    link, task, preset = MEASURED[kind]
    results = section(link)
    assert re.search(rf"\b{preset or kind}\b", results)
    if preset:
        assert f"| {task} |" in results
        used = kinds_in(task, preset)
        assert kind in used and not used & EXPERIMENTAL
