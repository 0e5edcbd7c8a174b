"""The base model and field types that every part of a spec is made of."""

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from shapegym.errors import SpecError, suggest
from shapegym.reward_specs import limits
from shapegym.reward_specs.documents import DECIMAL_COMMA, Misparsed, user_path
from shapegym.reward_specs.program.syntax import PERCENTAGE, Ambiguous, parse, tidy

_FOLDER: ContextVar[Path | None] = ContextVar("folder", default=None)
_IS_STORED = ContextVar("is stored", default=False)
_RENAME: ContextVar[Callable[[str], str]] = ContextVar("rename", default=str)
_LOCATE: ContextVar[Callable[[str], str]] = ContextVar("locate", default=str)
_CURLY_QUOTED = re.compile("\u201c[^\u201c]*\u201d|\u2018[^\u2018]*\u2019")
_MULTIPLES = {"k": 1e3, "m": 1e6}


class SpecModel(BaseModel):
    """Immutable, strict about unknown keys, and raising :class:`SpecError`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True
    )

    def __init__(self, /, **data: Any) -> None:
        try:
            super().__init__(**data)
        except ValidationError as error:
            raise _first_problem(error) from None

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        matched = {}
        for key, value in data.items():
            name = key.strip().lower()
            if name not in cls.model_fields:
                name = name.replace("ize", "ise")
            if name not in cls.model_fields:
                raise SpecError(f"unknown key {key!r}. {suggest(key, cls.model_fields)}", (key,))
            if name in matched:
                raise SpecError(f"duplicate key {name!r}", (key,))
            if value is None and name in ("when", "until"):  # left blank, it would always hold
                raise SpecError("is empty; give a condition or remove the key", (key,))
            matched[name] = value
        return matched


class KindModel(SpecModel):
    """A part of a spec that has several variants, selected by ``kind``."""

    kind: str

    def to_dict(self) -> dict[str, Any]:
        """Plain data: the kind, and whatever differs from its defaults."""
        return {"kind": self.kind, **self.model_dump(exclude_defaults=True)}


def kind_key(data: Mapping[str, Any], kinds: Iterable[str]) -> str:
    """The key ``kind`` as ``data`` spells it."""
    key = next((key for key in data if key.strip().lower() == "kind"), None)
    if key is None:
        for other in data:
            if suggest(other, ["kind"]).startswith("Did") or other.lower() == "type":
                raise SpecError(f"unknown key {other!r}. Did you mean 'kind'?", (other,))
        raise SpecError(f"missing the key 'kind'. Choose from: {', '.join(kinds)}.")
    return key


def _first_problem(error: ValidationError) -> SpecError:
    detail = error.errors()[0]
    path, cause = detail["loc"], detail.get("ctx", {}).get("error")
    if isinstance(cause, SpecError):
        return SpecError(cause.problem, path + cause.path)
    if detail["type"] == "missing" and isinstance(path[-1], str):
        return SpecError(f"missing the key {path[-1]!r}", path[:-1])
    if cause is not None:
        return SpecError(str(cause), path)
    expected = detail["msg"].replace("Input should", "should")
    return SpecError(f"{expected}, not {_shown(detail['input'])}", path)


def _shown(value: Any) -> str:
    return "empty" if value is None else repr(value)[:60]


def to_number(value: Any) -> float:
    """A finite float from a number, or from text that spells one."""
    if isinstance(value, str) and re.fullmatch(r"[-+]?[\d.]+(,\d+)+([.eE].*)?", tidy(value)):
        raise SpecError(f"{value!r}: {DECIMAL_COMMA}")
    try:
        if isinstance(value, bool) or not isinstance(value, str | Real):
            raise ValueError
        number = float(tidy(value) if isinstance(value, str) else value)
    except (ValueError, OverflowError):
        advice = f"; {PERCENTAGE}" * (isinstance(value, str) and value.endswith("%"))
        raise SpecError(f"should be a number, not {_shown(value)}{advice}") from None
    if not math.isfinite(number):
        raise SpecError(f"should be a finite number, not {value}")
    return number


def _to_count(value: Any) -> int:
    multiple = (
        re.fullmatch(r"(.*[\d.]) *([km])", value.strip().lower())
        if isinstance(value, str)
        else None
    )
    number = to_number(multiple[1] if multiple else value)
    if multiple:
        number = round(number * _MULTIPLES[multiple[2]], 0)
    if not 0 <= number < 2**53 or number != int(number):
        raise SpecError(f"should be a whole number that is not negative, not {value}")
    return int(number)


def to_expression(value: Any) -> Any:
    """Checked text in the expression language, or a callable."""
    if callable(value):
        return value
    if isinstance(value, Misparsed):
        raise SpecError(value.problem)
    if isinstance(value, list | tuple):  # YAML reads an unquoted [x, y] as a list
        value = f"[{', '.join(map(str, value))}]"
    if not isinstance(value, str | Real):
        raise SpecError(f"should be an expression, not {_shown(value)}")
    text = str(value).strip()
    if _CURLY_QUOTED.fullmatch(text):  # YAML strips only straight quotes
        text = text[1:-1].strip()
    try:
        parse(text)
    except Ambiguous as error:
        if _IS_STORED.get():
            return error.literally
        raise
    return text


def require_version(version: int, readable: int) -> int:
    """``version``, if it is the one that this release reads."""
    if version != readable:
        raise SpecError(f"this shapegym reads version {readable}, not {version}")
    return version


@contextmanager
def setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    """Give a context variable a value for one block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def files_beside(folder: Path) -> AbstractContextManager[None]:
    """Resolve the relative paths of specs built in this block against ``folder``."""
    return setting(_FOLDER, folder)


@contextmanager
def stored_in(folder: Path) -> Iterator[None]:
    """Load specs stored in a results folder. Ambiguous expressions keep their original meaning."""
    with files_beside(folder), setting(_IS_STORED, True):
        yield


def renaming_files(rename: Callable[[str], str]) -> AbstractContextManager[None]:
    """Apply ``rename`` to each file name in the specs that are serialised in this block."""
    return setting(_RENAME, rename)


def locating_files(locate: Callable[[str], str]) -> AbstractContextManager[None]:
    """``locate`` may move or refuse each file that a spec built in this block names."""
    return setting(_LOCATE, locate)


def relative_to(folder: Path, path: str) -> str:
    """The relative path from ``folder`` to a file, with forward slashes."""
    place = Path(path).parent.resolve() / Path(path).name
    try:
        return Path(os.path.relpath(place, folder.resolve())).as_posix()
    except ValueError:  # Windows has no relative path from one drive to another
        return str(place)


def to_file(value: Any) -> str:
    """A file's path, found from the folder of the spec that names it."""
    if not isinstance(value, str | PathLike) or not str(value).strip() or "\0" in str(value):
        raise SpecError(f"should be the name of a file, not {_shown(value)}")
    path = user_path(str(value).strip())
    found = str(path if (folder := _FOLDER.get()) is None else (folder / path).absolute())
    return _LOCATE.get()(found)


def _in_order(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise SpecError(f"the lower bound {bounds[0]:g} is above the upper bound {bounds[1]:g}")
    return bounds


def keyword(*options: str) -> BeforeValidator:
    """A validator for one of ``options``, written in any letter case."""

    def match(value: Any) -> str:
        word = str(value).strip().lower()
        if word not in options:
            raise SpecError(f"unknown word {value!r}. {suggest(word, options)}")
        return word

    return BeforeValidator(match)


Number = Annotated[float, BeforeValidator(to_number)]
"""A setting that is a finite number, however a person typed it."""
Count = Annotated[int, BeforeValidator(_to_count)]
PositiveNumber = Annotated[float, Field(gt=0), BeforeValidator(to_number)]
PositiveCount = Annotated[int, Field(gt=0), BeforeValidator(_to_count)]
Size = Annotated[int, Field(gt=0, le=limits.MAX_WINDOW), BeforeValidator(_to_count)]
Width = Annotated[int, Field(gt=0, le=limits.MAX_WIDTH), BeforeValidator(_to_count)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(to_number)]
File = Annotated[str, BeforeValidator(to_file), PlainSerializer(lambda path: _RENAME.get()(path))]
Names = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str | int) else v)]
Bounds = Annotated[tuple[Number, Number], AfterValidator(_in_order), PlainSerializer(list)]
# Text in the expression language or, from Python, a callable.
Expression = Annotated[
    Any,
    PlainValidator(to_expression),
    WithJsonSchema({"type": ["string", "number", "boolean", "array"]}),
]
"""A setting that is an expression, a number or a Python callable."""


class Recurrent(SpecModel):
    """A signal with a value of its own at reset."""

    value: Expression
    """Its value after a step. It may read its last value through `prev`."""
    start: Expression = "0"
    """Its value at reset."""


SignalDefinition = Annotated[
    Any,
    PlainValidator(
        lambda v: Recurrent(**dict(v)) if isinstance(v, Mapping | Recurrent) else to_expression(v),
        json_schema_input_type=Expression | Recurrent,
    ),
    PlainSerializer(lambda v: dict(v) if isinstance(v, Recurrent) else v),
]
# One expression, or a list of them.
Expressions = Annotated[
    list[Expression],
    Field(min_length=1),
    BeforeValidator(
        lambda value: value if isinstance(value, list | tuple) else [value],
        json_schema_input_type=Expression,
    ),
]
