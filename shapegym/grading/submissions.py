"""The submissions in a folder or a zip, as a course site exports them."""

import io
import re
import stat
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from shapegym.errors import InputError

MOST_ENTRIES, MOST_FILES, MOST_BYTES = 100_000, 200, 20 * 2**20
_SPEC_ENDINGS = (".yaml", ".yml", ".json")
_USUAL_NAMES = ("my_spec", "spec", "reward")
_CLUTTER = re.compile(r"__MACOSX|__pycache__|\.[^.].*|Thumbs\.db|desktop\.ini|~\$.*")
_OF_THE_SITE = ("submission_metadata.yml", "index.html")
# Canvas gives each file as name_[LATE_]user_upload_file, and Blackboard adds a receipt.
_CANVAS = re.compile(r"(?P<student>[^_]+_(LATE_)?\d+)_\d+_(?P<file>.+)")
_BLACKBOARD = re.compile(r"(?P<student>.+_attempt_[\d-]+)(_(?P<file>.+)|\.txt)")


class _Entry(NamedTuple):
    path: tuple[str, ...]
    open: Callable[[], IO[bytes]] | None  # None for a link, or a folder that is a student's


@dataclass(frozen=True)
class Submission:
    """One student's files by relative path, and which is the spec; or why it cannot be graded."""

    name: str
    files: Mapping[str, bytes]
    spec: str = ""
    problem: str | None = None


@contextmanager
def submissions_in(source: Path) -> Iterator[dict[str, Callable[[], Submission]]]:
    """By name, a function that reads each one, with nothing unpacked. A file is a class of one."""
    if source.is_dir():
        yield _by_student(_in_folder(source), source)
    elif not source.is_file():
        raise InputError(f"there is no folder or file {source}")
    elif source.suffix.lower() != ".zip":
        yield _by_student([_Entry((source.name,), partial(_opened, source))], source)
    else:
        try:
            archive = zipfile.ZipFile(source)
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"cannot read {source} as a zip: {error}") from None
        with archive:
            yield _by_student(_in_zip(archive), source)


def submission_at(source: Path) -> Submission:
    """One student's file, folder or zip."""
    if source.is_dir():
        found = islice(_in_folder(source), MOST_ENTRIES)
        return _read(source.name, [one for one in found if one.path[-1]])
    if not source.is_file():
        raise InputError(f"there is no folder or file {source}")
    return _read(source.stem, [_Entry((source.name,), partial(_opened, source))])


def _opened(path: Path) -> IO[bytes]:
    return path.open("rb")


def _in_folder(folder: Path, above: tuple[str, ...] = ()) -> Iterator[_Entry]:
    for path in sorted(folder.iterdir()):
        place = (*above, path.name)
        if _CLUTTER.fullmatch(path.name):
            continue
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            yield _Entry(place, None)
        elif path.is_dir():
            yield _Entry((*place, ""), None)
            yield from _in_folder(path, place) if len(place) < 20 else ()
        else:
            yield _Entry(place, partial(_opened, path))


def _in_zip(archive: zipfile.ZipFile) -> Iterator[_Entry]:
    for member in archive.infolist():
        parts = tuple(part for part in re.split(r"[/\\]", member.filename) if part not in ("", "."))
        is_outside = ".." in parts or re.match(r"[/\\]|[a-zA-Z]:", member.filename)
        if is_outside:  # it counts against whoever it begins with
            parts = tuple(part for part in parts if part != "..")
        if not parts or any(map(_CLUTTER.fullmatch, parts)):
            continue
        if member.is_dir():
            yield _Entry((*parts, ""), None)
        else:
            is_refused = is_outside or stat.S_ISLNK(member.external_attr >> 16)
            yield _Entry(parts, None if is_refused else partial(archive.open, member))


def _without_wrapper(entries: list[_Entry]) -> list[_Entry]:
    """Many exports put everything in one folder. One student's folder has one spec, and no more."""
    kept = [one for one in entries if one.open or not one.path[-1]]
    if len(tops := {one.path[0] for one in kept}) != 1 or min(len(one.path) for one in kept) < 2:
        return entries
    has_folders = any(len(one.path) > 2 for one in kept)
    if not has_folders and sum(_is_spec(one.path[-1]) for one in kept) < 2:
        return entries
    inside = (e._replace(path=e.path[1:] or e.path) if e.path[0] in tops else e for e in entries)
    return _without_wrapper([one for one in inside if one.path != ("",)])


def _by_student(found: Iterable[_Entry], source: Path) -> dict[str, Callable[[], Submission]]:
    if len(entries := list(islice(found, MOST_ENTRIES + 1))) > MOST_ENTRIES:
        raise InputError(f"{source} holds more than the limit of {MOST_ENTRIES:,} files")
    entries = [one for one in _without_wrapper(entries) if "/".join(one.path) not in _OF_THE_SITE]
    tops = {one.path[0]: len(one.path) == 1 for one in entries}
    stems = Counter(PurePosixPath(top).stem if is_file else top for top, is_file in tops.items())
    students: dict[str, list[_Entry]] = defaultdict(list)
    for entry in entries:
        top, *rest = entry.path
        if rest:
            students[top] += [entry._replace(path=tuple(rest))] * bool(rest[-1])
        elif named := _CANVAS.fullmatch(top) or _BLACKBOARD.fullmatch(top):
            students[named["student"]] += [entry._replace(path=(named["file"],))] * bool(
                named["file"]
            )
        else:
            stem = PurePosixPath(top).stem
            students[stem if stems[stem] == 1 else top].append(entry)
    if not students:
        raise InputError(f"{source} holds no submissions")
    return {name: partial(_read, name, students[name]) for name in sorted(students)}


def _is_spec(name: str) -> bool:
    return name.lower().removesuffix(".txt").endswith(_SPEC_ENDINGS)


def _read(name: str, entries: list[_Entry]) -> Submission:
    try:
        files = _contents(entries)
        if len(files) == 1 and (only := next(iter(files))).lower().endswith(".zip"):
            with _as_zip(only, files[only]) as archive:
                files = _contents([one for one in _in_zip(archive) if one.path[-1]])
        return Submission(name, files, _spec_among(list(files)))
    except InputError as error:
        return Submission(name, {}, problem=str(error))


def _as_zip(name: str, content: bytes) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(io.BytesIO(content))
    except (ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{name} cannot be read as a zip: {error}") from None


def _contents(entries: list[_Entry]) -> dict[str, bytes]:
    if len(entries) > MOST_FILES:
        raise InputError(f"it has {len(entries):,} files, and the limit is {MOST_FILES}")
    files, room = dict[str, bytes](), MOST_BYTES
    for path, opener in entries:
        if opener is None:
            raise InputError(f"{'/'.join(path)} is a link, or lies outside the student's folder")
        if (name := "/".join(path)) in files:
            raise InputError(f"it has two files named {name}")
        try:
            with opener() as file:
                files[name] = file.read(room + 1)
        except Exception as error:  # a zip reports damage and passwords in many ways
            raise InputError(
                f"{name} cannot be read: {getattr(error, 'strerror', error)}"
            ) from None
        if (room := room - len(files[name])) < 0:
            raise InputError(f"it is larger than the limit of {MOST_BYTES // 2**20} MB")
    return files


def _spec_among(names: list[str]) -> str:
    specs = [name for name in names if _is_spec(name)]
    specs = specs or [name for name in names if PurePosixPath(name).suffix.lower() in ("", ".txt")]
    if not specs:
        held = f"only {', '.join(names[:5])}" if names else "no files"
        raise InputError(f"it has no .yaml or .json spec, and {held}")
    usual = [
        name for name in specs if PurePosixPath(name).name.split(".")[0].lower() in _USUAL_NAMES
    ]
    if len(chosen := specs if len(specs) == 1 else usual) != 1:
        raise InputError(
            f"it has several specs ({', '.join(specs[:5])}); name the one to grade my_spec.yaml"
        )
    return chosen[0]
