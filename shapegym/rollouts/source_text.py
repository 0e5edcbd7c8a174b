"""What an environment's docstring and source say, for one that declares no signals."""

import inspect
import re
from contextlib import suppress
from typing import Any

_METHODS = ("reset", "step")
_LONGEST_SUMMARY, _LONGEST_DOC = 400, 80
_TABLE_ROW = re.compile(r"^\s*\|\s*(\d+)\s*\|([^|]+)\|", re.MULTILINE)


def _docstring(env: Any) -> str:
    return inspect.cleandoc(type(env).__doc__ or "")


def summary_of(env: Any) -> str:
    """The first paragraph of its docstring that is not a heading."""
    text = re.sub(r"(?m)^#.*$", "", _docstring(env)).strip()
    return " ".join(text.split("\n\n")[0].split())[:_LONGEST_SUMMARY]


def code_of(env: Any) -> str:
    """The source of its ``reset`` and ``step``, where that is on disk."""
    parts = []
    for name in _METHODS:
        with suppress(OSError, TypeError):
            parts.append(inspect.getsource(getattr(type(env), name)))
    return "\n".join(parts)


def docs_of(env: Any) -> dict[str, str]:
    """A few words on ``obs[n]``, from a table as in Gymnasium's docstrings, and on attributes."""
    section = re.search(r"(?ims)^#+ *observation.*?(?=^#|\Z)", _docstring(env))
    rows = _TABLE_ROW.findall(section[0] if section else "")
    found = {f"obs[{number}]": words for number, words in rows}
    for line, name in re.findall(r"(?m)^\s*(self\.(\w+) *[-+]?= .*)$", code_of(env)):
        found[f"env.{name}"] = line
    return {name: " ".join(words.split())[:_LONGEST_DOC] for name, words in found.items()}
