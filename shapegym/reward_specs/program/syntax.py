"""Turn text into a checked syntax tree. The tree is interpreted; it never runs as code."""

import ast
import re
import warnings
from functools import lru_cache
from itertools import pairwise
from typing import Any

from shapegym.errors import SpecError, suggest
from shapegym.reward_specs import limits
from shapegym.reward_specs.documents import DECIMAL_COMMA
from shapegym.reward_specs.program import functions, operators, texts
from shapegym.reward_specs.program.names import ATTRIBUTE_ROOTS
from shapegym.reward_specs.program.numpy_spelling import without_prefixes

_TYPOGRAPHY = str.maketrans(
    {
        **dict.fromkeys("\u2212\u2010\u2011\u2013\u2014", "-"),
        **dict.fromkeys("\u2018\u2019", "'"),
        **dict.fromkeys("\u201c\u201d", '"'),
        **dict.fromkeys("\u00d7\u00b7\u22c5", "*"),
        **dict.fromkeys("\xa0\u2002\u2003\u2009\u200a\u202f\u3000\n\r", " "),
        **{"\u2264": "<=", "\u2265": ">=", "\u2260": "!=", "\u00f7": "/"},
    }
)
_KEYWORDS = {word.lower(): word for word in ("and", "or", "not", "if", "else", "True", "False")}
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_WORD_OR_STRING = re.compile(rf"{_STRING}|\b[A-Za-z]+\b")
# A word processor may have curled either quote.
_TYPED_STRING = re.compile(
    r"""(['\u2018\u2019])((?:[^'\u2018\u2019\\]|\\.)*)['\u2018\u2019]"""
    r"""|(["\u201c\u201d])((?:[^"\u201c\u201d\\]|\\.)*)["\u201c\u201d]|#.*"""
)
_ALLOWED = (
    *(ast.Constant, ast.Name, ast.Load, ast.List, ast.Tuple, ast.Subscript, ast.Slice),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.keyword),
    *(ast.Not, ast.UAdd, ast.USub, *operators.BY_SYNTAX),
)
_TAKE_NONE = (ast.Tuple, ast.Subscript, ast.Call, ast.keyword)  # and ...
_ADVICE: dict[type, str] = {
    ast.BitXor: "'^' is not a power; write '**'",
    ast.BitAnd: "write 'and' in place of '&'",
    ast.BitOr: "write 'or' in place of '|'",
    ast.Invert: "write 'not' in place of '~'",
    ast.Attribute: "attributes are not allowed; write obs['key'] for obs.key, sum(x) for x.sum()",
    **dict.fromkeys(
        (ast.In, ast.NotIn), "'in' is for a key of info, or text; else 'x == a or x == b'"
    ),
    ast.Is: "write '==' in place of 'is'",
}
PERCENTAGE = "write a percentage as a fraction, such as 0.05 for 5%"
_PERCENTAGE = re.compile(r"\b\d+%\s*([-+*/)<>=,]|$)")
_SPLIT_NUMBER = re.compile(rb"(.*[^\w.])?\d+,\d$")
_MISTAKES = {
    _PERCENTAGE.pattern: PERCENTAGE,
    r"&&|\|\|": "write 'and' and 'or' in place of '&&' and '||'",
    r"!(?!=)": "write 'not' in place of '!'",
    r"^[^(]*[^=<>!]=(?!=)": "compare with '==', not '='",
    r"\d,\d": DECIMAL_COMMA,
}


class Ambiguous(SpecError):
    """A valid expression that is probably a mistake."""

    literally = ""  # the expression as parsed, with spacing that makes it unambiguous


def tidy(text: str) -> str:
    """Replace the dashes, signs, quotes and spaces that word processors put in."""
    return text.translate(_TYPOGRAPHY).strip()


def _tidied_outside_strings(text: str) -> str:
    """One line with no comments. A dash in quotes may be just what a term looks for."""
    parts, place = [], 0
    for found in _TYPED_STRING.finditer(text):
        quote = tidy(found[1] or found[3] or "")
        content = (found[2] or found[4] or "").replace("\n", r"\n").replace("\r", r"\r")
        parts += [text[place : found.start()].translate(_TYPOGRAPHY), quote, content, quote]
        place = found.end()
    return "".join([*parts, text[place:].translate(_TYPOGRAPHY)]).strip()


@lru_cache(maxsize=1024)
def parse(text: str) -> ast.expr:
    """The tree of an expression that uses only the allowed syntax."""
    if len(text) > limits.MAX_EXPRESSION_LENGTH:
        raise SpecError(f"longer than the limit of {limits.MAX_EXPRESSION_LENGTH} characters")
    source = _tidied_outside_strings(text)
    source = _WORD_OR_STRING.sub(lambda found: _KEYWORDS.get(found[0].lower(), found[0]), source)
    if not source:
        raise SpecError("the expression is empty")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = without_prefixes(ast.parse(source, mode="eval").body)
    except (RecursionError, MemoryError):
        raise too_deep() from None
    except (SyntaxError, ValueError) as error:
        advice = [advice for pattern, advice in _MISTAKES.items() if re.search(pattern, source)]
        cause = advice[0] if advice else getattr(error, "msg", str(error))
        if "too many nested" in cause:
            raise too_deep() from None
        raise SpecError(f"cannot read {source[:80]!r}: {cause}") from None
    _check(tree, None, source, 0)
    _refuse_mistakes(tree, source)
    return tree


def _refuse_mistakes(tree: ast.expr, source: str) -> None:
    problem = None
    if _PERCENTAGE.search(_WORD_OR_STRING.sub("x", source)):
        problem = f"{PERCENTAGE}, or put spaces around % for a remainder"
    for node in ast.walk(tree):
        is_extreme = isinstance(node, ast.Call) and ast.unparse(node.func).lower() in ("min", "max")
        items = node.args if is_extreme else node.elts if isinstance(node, ast.List) else []  # type: ignore[attr-defined]
        if _splits_a_number(items, source, is_extreme):
            problem = f"{DECIMAL_COMMA}; put a space after a comma that separates two values"
    if problem:
        error = Ambiguous(f"{source[:80]!r} is ambiguous: {problem}")
        error.literally = ast.unparse(tree)
        raise error


def too_deep() -> SpecError:
    """The error for an expression past the nesting limit."""
    return SpecError(f"nested deeper than the limit of {limits.MAX_EXPRESSION_DEPTH} levels")


def _check(node: ast.AST, parent: ast.AST | None, source: str, depth: int) -> None:
    if depth > limits.MAX_EXPRESSION_DEPTH:
        raise too_deep()
    if attribute_root(node):
        attribute_steps(node)
        return
    if is_key_test(node):
        return _check(node.comparators[0], node, source, depth + 1)  # type: ignore[attr-defined]
    if texts.is_membership(node):
        for side in (node.left, *node.comparators):  # type: ignore[attr-defined]
            _check(side, node, source, depth + 1)
        return None
    if not isinstance(node, _ALLOWED):
        raise SpecError(_ADVICE.get(type(node), f"{type(node).__name__} syntax is not allowed"))
    if isinstance(node, ast.Tuple):
        bare = parent is None or isinstance(parent, ast.BinOp)
        if bare and re.search(r"\d,\d", ast.get_source_segment(source, node) or ""):
            raise SpecError(f"{source[:80]!r}: {DECIMAL_COMMA}")
    elif isinstance(node, ast.Constant) and not isinstance(node.value, int | float | str):
        is_placed = node.value in (None, ...) and isinstance(parent, _TAKE_NONE)
        if not is_placed:
            raise SpecError(f"{node.value!r} is not a number")
    is_method = isinstance(node, ast.Call) and (is_get(node) or texts.is_method_call(node))
    for child in ast.iter_child_nodes(node):
        _check(child.value if is_method and child is node.func else child, node, source, depth + 1)  # type: ignore[attr-defined]
    if isinstance(node, ast.Call) and attribute_root(node.func):
        raise SpecError(f"{ast.unparse(node.func)} cannot be called; a spec only reads numbers")
    if isinstance(node, ast.Call) and not is_method:
        name = node.func.id if isinstance(node.func, ast.Name) else ast.unparse(node.func)
        if name.lower() not in functions.NAMES:
            raise SpecError(f"unknown function {name!r}. {suggest(name, functions.NAMES)}")
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
        _check_exponent(node.right)


def _is_in_info(holder: ast.AST) -> bool:
    while isinstance(holder, ast.Subscript):
        holder = holder.value
    return isinstance(holder, ast.Name) and holder.id == "info"


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def is_get(call: ast.Call) -> bool:
    """Whether it calls ``get`` on the info, or on a mapping inside it."""
    func = call.func
    return isinstance(func, ast.Attribute) and func.attr == "get" and _is_in_info(func.value)


def is_key_test(node: ast.AST) -> bool:
    """Whether it is ``'key' in info``, or ``not in``, or the same of a mapping inside the info."""
    match node:
        case ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[holder]):
            return _is_text(key) and _is_in_info(holder)
    return False


def _is_step(node: ast.AST) -> bool:
    is_key = isinstance(node, ast.Subscript) and _is_text(node.slice)
    return is_key or isinstance(node, ast.Attribute)


def attribute_root(node: ast.AST) -> str | None:
    """``env`` for ``env.data.qpos``, and ``body`` for ``body['left foot'].pos``."""
    root: Any = node
    while _is_step(root):
        root = root.value
    is_rooted = root is not node and isinstance(root, ast.Name) and root.id in ATTRIBUTE_ROOTS
    return root.id if is_rooted else None


def attribute_steps(node: Any) -> tuple[str, ...]:
    """The names that lead to an attribute, from its root. A key in brackets starts with ``[``."""
    if isinstance(node, ast.Name):
        return (node.id,)
    name = node.attr if isinstance(node, ast.Attribute) else node.slice.value
    if name.startswith("_"):
        raise SpecError(f"{name!r} is private, and a spec reads only public attributes")
    return (*attribute_steps(node.value), name if isinstance(node, ast.Attribute) else f"[{name}")


def _splits_a_number(items: list[ast.expr], source: str, is_extreme: bool) -> bool:
    """Whether a comma between digits looks like part of a number, as in ``min(x, 0,5)``."""
    encoded = source.encode()  # the tree's offsets count bytes
    is_spaced = any(b" " in encoded[a.end_col_offset : b.col_offset] for a, b in pairwise(items))
    for left, right in pairwise(items):
        if _SPLIT_NUMBER.match(encoded[left.col_offset : right.col_offset + 1]):
            has_leading_zero = encoded[right.col_offset :].startswith(b"00")
            # With a third argument, one of two constants would be redundant in min or max.
            is_idle = is_extreme and len(items) > 2 and isinstance(left, ast.Constant)
            if is_spaced or has_leading_zero or (is_idle and isinstance(right, ast.Constant)):
                return True
    return False


def _check_exponent(node: ast.expr) -> None:
    literal = node.operand if isinstance(node, ast.UnaryOp) else node
    if isinstance(literal, ast.Constant) and isinstance(literal.value, int | float):
        operators.check_exponent(literal.value)
