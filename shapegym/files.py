"""Write results so that nothing is lost or half written."""

import json
import os
from pathlib import Path
from typing import Any

from shapegym.errors import InputError


def write_json(path: Path, data: Any) -> None:
    """Replace ``path`` in one step, so that a reader sees the old file or the new."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_text(json.dumps(data, indent=2, allow_nan=False) + "\n", encoding="utf-8")
    draft.replace(path)


def read_json(path: Path, newest_version: int) -> dict[str, Any]:
    """A record that this release can read."""
    try:
        data = json.loads(path.read_text(encoding="utf-8"))
        version = int(data["format_version"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a readable shapegym record: {error}") from None
    if version > newest_version:
        raise InputError(f"{path} has format version {version}; upgrade shapegym to read it")
    return data


def claim_folder(record: Path, version: int, request: Any) -> dict[str, Any]:
    """Take the folder of ``record`` for ``request``, and give what the record holds so far.

    The folder must be new, empty, or left by the very same request.
    """
    folder = record.parent
    request = json.loads(json.dumps(request))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            write_json(record, {"format_version": version, "request": request, "result": None})
    except OSError as error:
        raise InputError(f"cannot write to the folder {folder}: {error.strerror}") from None
    saved = read_json(record, version) if record.exists() else {}
    if saved.get("request") != request:
        raise InputError(f"{folder} already holds other results or files; choose another folder")
    return saved
