"""Build the site in site/. A broken link or anchor, or a page outside the navigation, fails it.

    python docs/build_site.py

The pages link to each other and to the examples as a checkout lays them out, so that they read
well on GitHub. Sphinx reads a copy of them, with its navigation added and the links redirected.
"""

import os
import posixpath
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from sphinx.cmd.build import build_main

DOCS = Path(__file__).resolve().parent
NAVIGATION = {
    "Tutorials": ["own-reward", "quickstart", "course"],
    "How-to guides": [
        *("own-code", "wrappers", "strategies", "specs", "play"),
        *("intrinsic", "gates", "machines", "robot-rewards", "learned", "llm", "vision"),
        *("audit", "training", "lm-training", "benchmark", "curricula", "alternatives", "grading"),
    ],
    "Reference": [
        *("spec-reference", "api-reference"),
        *("task-reference", "grid", "text", "robot", "multi-agent", "pitfalls"),
        *("results", "speed", "limits", "related-tools"),
    ],
    "Project": ["architecture", "contributing", "credits", "changelog"],
}
RENAMED = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
LISTED = ("examples", "benchmarks", "LICENSE")  # each file and folder here gets a page
LANGUAGES = {".py": "python", ".yaml": "yaml", ".csv": "text"}
PICTURES = (".png", ".gif", ".svg")
# Code is matched first and left alone, since `terms[name](batch)` looks like a link.
CODE_OR_LINK = re.compile(r"(`+).+?\1|\]\((?!\w+:)(?P<target>[^)#\s]+)", re.DOTALL)


def listed(path: Path) -> Iterator[Path]:
    """``path`` and, if it is a folder, the folders and text files under it."""
    yield path
    if path.is_dir():
        for entry in sorted(path.iterdir()):
            is_folder = entry.is_dir() and entry.name not in ("__pycache__", "runs")
            if is_folder or entry.suffix in LANGUAGES:
                yield from listed(entry)


def site_names(root: Path) -> dict[Path, str]:
    """For each file and folder that the site shows, the name of its page or picture there."""
    names = {root / name: page for name, page in RENAMED.items()}
    for path in sorted(root.glob("docs/**/*")):
        if path.suffix in (".md", *PICTURES):
            names[path] = path.relative_to(root / "docs").as_posix()
    for top in LISTED:
        for path in listed(root / top):
            name = path.relative_to(root).as_posix()
            names[path] = f"{name}/index.md" if path.is_dir() else f"{name}.md"
    return names


def redirected(text: str, folder: Path, page: str, names: Mapping[Path, str]) -> str:
    """``text`` with its links, which are relative to ``folder``, pointing from ``page``."""

    def redirect(found: re.Match[str]) -> str:
        if not found["target"]:
            return found[0]
        target = Path(os.path.normpath(folder / found["target"]))
        if target not in names:
            return found[0]  # Sphinx reports it
        return f"]({posixpath.relpath(names[target], posixpath.dirname(page) or '.')}"

    return CODE_OR_LINK.sub(redirect, text)


def page_text(path: Path, root: Path, names: Mapping[Path, str]) -> str:
    """The Markdown of one page: a document, the contents of a folder, or a file's text."""
    title = f"# `{path.relative_to(root).as_posix()}`\n\n"
    if path.is_dir():
        links = "".join(f"- [`{one.name}`]({one.name})\n" for one in names if one.parent == path)
        return redirected(title + links, path, names[path], names)
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".md":
        return redirected(text, path.parent, names[path], names)
    return f"{title}````{LANGUAGES.get(path.suffix, 'text')}\n{text.rstrip()}\n````\n"


def sidebar(navigation: Mapping[str, Sequence[str]]) -> str:
    """The navigation, as directives for the home page."""
    return "".join(
        "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```", ""])
        for caption, pages in navigation.items()
    )


def write_sources(root: Path, navigation: Mapping[str, Sequence[str]], sources: Path) -> None:
    """Fill ``sources`` with what Sphinx reads."""
    names = site_names(root)
    for path, name in names.items():
        (sources / name).parent.mkdir(parents=True, exist_ok=True)
        if path.suffix in PICTURES:
            shutil.copy(path, sources / name)
            continue
        text = page_text(path, root, names)
        if name == "index.md":
            text += sidebar(navigation)
        elif "/" in name or path.suffix != ".md":  # reached by links, and not from the sidebar
            text = f"---\norphan: true\n---\n{text}"
        (sources / name).write_text(text, encoding="utf-8")


def build(root: Path, navigation: Mapping[str, Sequence[str]]) -> int:
    """Replace the site of the checkout at ``root``, and give the exit code."""
    shutil.rmtree(root / "site", ignore_errors=True)  # or deleted pages would stay in it
    with tempfile.TemporaryDirectory() as scratch:
        sources = Path(scratch, "docs")
        write_sources(root, navigation, sources)
        options = ["--quiet", "--fail-on-warning", "--nitpicky", "--jobs", "auto"]
        options += ["--conf-dir", str(DOCS), "--doctree-dir", str(Path(scratch, "doctrees"))]
        return build_main([*options, str(sources), str(root / "site")])


if __name__ == "__main__":
    sys.exit(build(DOCS.parent, NAVIGATION))
