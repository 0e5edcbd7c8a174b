"""Expressions that turn text into a number: lengths, substring tests, counts and patterns.

Text is never a value in the graph. Each such expression is one leaf, whose ``formula`` is a tree of
tuples: an operation's name, and then its operands.
"""

import ast
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from gymnasium import spaces

from shapegym._util.validation import one_of
from shapegym.errors import InputError, KeyPath, SpecError
from shapegym.replies import FORMS, POLICY_FACTS
from shapegym.reward_specs.program.graph import Node

REPLY, TEXT = "reply", "text"  # the second is among the uses of a node, as is each policy fact
_OF_TEXT = ("answer", "thinking")
_CHANGES, _TESTS = ("lower", "upper", "strip"), ("startswith", "endswith", "count")
_USAGE = {"len": (1,), "count": (2,), "matches": (2,), "has_format": (1, 2)}
_USAGE |= dict.fromkeys((*POLICY_FACTS, *_OF_TEXT), (1,))
FUNCTIONS = tuple(_USAGE)
_FLAGS = ("in", "equals", "startswith", "endswith", "matches", "has_format")
_ESCAPES = {"\a": "a", "\b": "b", "\f": "f", "\v": "v"}
Formula = tuple[Any, ...]


def _path(tree: ast.AST) -> KeyPath | None:
    """That of a part of the observation or info."""
    match tree:
        case ast.Name(id="obs" | "info" as root):
            return (root,)
        case ast.Subscript(value=holder, slice=ast.Constant(value=str() as key)):
            return (*path, key) if (path := _path(holder)) else None
    return None


def looks_like_text(tree: ast.AST) -> bool:
    """Whether it is written as text, whatever the environment."""
    match tree:
        case ast.Constant(value=str()) | ast.Name(id="reply"):
            return True
        case ast.Call(func=ast.Name(id=name)):
            return name.lower() in _OF_TEXT
        case ast.Call(func=ast.Attribute(attr=method)):
            return method in _CHANGES and is_method_call(tree)
    return False


def is_method_call(tree: ast.AST) -> bool:
    """Whether it calls one of the methods that text has."""
    match tree:
        case ast.Call(func=ast.Attribute(value=owner, attr=method)):
            is_known = method in (*_CHANGES, *_TESTS, "split")
            return is_known and (looks_like_text(owner) or _path(owner) is not None)
    return False


def is_membership(tree: ast.AST) -> bool:
    """Whether it is ``in`` or ``not in`` between texts, or between a text and a list of them."""
    match tree:
        case ast.Compare(left=left, ops=[ast.In() | ast.NotIn()], comparators=[right]):
            return looks_like_text(left) or looks_like_text(right)
    return False


@lru_cache(maxsize=256)
def pattern(source: str) -> Any:
    """A regular expression in RE2, which never backtracks, so a search takes linear time."""
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    try:
        return re2.compile(source.encode(errors="replace"), options)
    except re2.error as error:
        advice = "Patterns have no lookaround and no backreferences, which can take for ever"
        raise SpecError(f"the pattern {source!r}: {error.args[0].decode()}. {advice}") from None


class TextBuilder:
    """``space_at`` gives the space at a path, or None if that is unknown."""

    def __init__(self, space_at: Callable[[KeyPath], Any], has_reply: bool) -> None:
        self._space_at, self._has_reply = space_at, has_reply
        self._uses: set[str] = set()

    def node(self, tree: ast.expr) -> Node | None:
        """The leaf of an expression over text, or None if it is no such thing."""
        self._uses = {TEXT}
        if (formula := self._number(tree)) is None:
            return None
        is_flag = formula[0] in (*_FLAGS, "not")
        facts: dict[str, Any] = {"uses": frozenset(self._uses), "label": ast.unparse(tree)}
        return Node(TEXT, params={"formula": formula}, is_flag=is_flag, **facts)

    def _is_text(self, tree: ast.expr) -> bool:
        return looks_like_text(tree) and (self._has_reply or not isinstance(tree, ast.Name))

    def _number(self, tree: ast.expr) -> Formula | None:
        match tree:
            case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq() as op], comparators=[right]):
                if not (self._is_text(left) or self._is_text(right)):
                    return None
                found = ("equals", self._text(left), self._text(right))
                return found if isinstance(op, ast.Eq) else ("not", found)
            case ast.Compare(left=left, ops=[op], comparators=[right]) if is_membership(tree):
                found = ("in", self._text(left), self._texts(right))
                return found if isinstance(op, ast.In) else ("not", found)
            case ast.Call(func=ast.Attribute(value=owner, attr=name)) if name in _TESTS:
                (other,) = _arguments(tree, name, (1,))
                read = self._text if name == "count" else self._texts
                return name, self._text(owner), read(other)
            case ast.Call(func=ast.Name(id=name)) if name.lower() in _USAGE.keys() - {*_OF_TEXT}:
                return self._call(name := name.lower(), *_arguments(tree, name, _USAGE[name]))
        return None

    def _call(self, name: str, first: ast.expr, second: ast.expr | None = None) -> Formula:
        if name in POLICY_FACTS:
            if self._text(first) != (REPLY,):
                raise SpecError(f"write {name}(reply)")
            self._uses.add(name)
            return "fact", (REPLY,), ("constant", name)
        match name, first:
            case "len", ast.Call(func=ast.Attribute(value=owner, attr="split"), args=separators):
                return "len", ("split", *map(self._text, [owner, *separators[:1]]))
        if second is None:
            return name, self._text(first)
        other = self._text(second)
        if name != "count" and other[0] != "constant":
            raise SpecError(f"{name}: its second value must be written in quotes")
        if name == "matches":
            pattern(other[1])
        if name == "has_format":
            try:
                one_of("format", other[1], FORMS)
            except InputError as error:
                raise SpecError(str(error)) from None
        return name, self._text(first), other

    def _texts(self, tree: ast.expr) -> Formula:
        if isinstance(tree, ast.List | ast.Tuple):
            return "tuple", *map(self._text, tree.elts)
        return self._text(tree)

    def _text(self, tree: ast.expr) -> Formula:
        match tree:
            case ast.Constant(value=str() as written):
                for letter in (_ESCAPES[one] for one in written if one in _ESCAPES):
                    raise SpecError(f"\\{letter} is a control character; write r'\\{letter}...'")
                return "constant", written
            case ast.Name(id="reply") if self._has_reply:
                if not isinstance(self._space_at(("action",)), spaces.Text | None):
                    raise SpecError(
                        "reply needs an environment that takes text, as view='text' does"
                    )
                self._uses.add("action")
                return (REPLY,)
            case ast.Call(func=ast.Name(id=name)) if name.lower() in _OF_TEXT:
                return name.lower(), self._text(*_arguments(tree, name, (1,)))
            case ast.Call(func=ast.Attribute(value=owner, attr=name)) if name in _CHANGES:
                given = _arguments(tree, name, (0, 1) if name == "strip" else (0,))
                return name, *map(self._text, [owner, *given])
        path = _path(tree)
        if not path or path == ("info",):
            raise SpecError(f"{ast.unparse(tree)} is not text")
        if path[0] == "obs" and not isinstance(self._space_at(path), spaces.Text | None):
            raise SpecError(f"{ast.unparse(tree)} is not text")
        self._uses.add(str(path[0]))
        return "read", ("constant", path)


def _arguments(call: Any, name: str, counts: tuple[int, ...]) -> list[ast.expr]:
    if call.keywords or len(call.args) not in counts:
        given = " or ".join(map(str, counts))
        raise SpecError(f"{name} takes {given} value{'s' * (counts != (1,))}, with no keywords")
    return call.args
