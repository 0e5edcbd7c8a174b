"""Tell whether an answer is safe for a scorer that passes it to ``eval`` or to SymPy's parser."""

import ast
import re
import warnings

_WORDS = re.compile(r"[A-Za-z0-9_\s]*")  # with no brackets or operators, nothing can be called
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]{0,4}")
_FUNCTIONS = frozenset(
    (
        *("sin", "cos", "tan", "cot", "sec", "csc", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
        *("exp", "log", "ln", "sqrt", "abs", "Abs"),
    )
)
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div)
_LARGEST_DEGREE, _LONGEST_FORMULA = 200, 2000


def is_inert(answer: str) -> bool:
    """Plain words, nested lists of numbers and words, or a formula that is quick to work out.

    >>> [is_inert(one) for one in ("Q _ _", "[['a'], [1]]", "x**2/2 + sin(x)", "exit()", "9**9**9")]
    [True, True, True, False, False]
    """
    if _WORDS.fullmatch(answer):
        return not re.search(r"\d[eE]\d{4}", answer)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(answer.strip(), mode="eval").body
        is_short = len(answer) <= _LONGEST_FORMULA and not re.search(r"[\d.][eE][-+]?\d{3}", answer)
        return _is_data(tree) or (is_short and _degree(tree) <= _LARGEST_DEGREE)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def _is_data(tree: ast.expr) -> bool:
    match tree:
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return all(map(_is_data, items))
        case ast.Constant(value=str() as text):  # SymPy would go on to parse it
            return bool(_WORDS.fullmatch(text)) and is_inert(text)
    return isinstance(getattr(tree, "value", None), int) and isinstance(tree, ast.Constant)


def _degree(tree: ast.expr) -> float:
    """The product of nested exponents, which bounds the work. Infinite if it is no formula."""
    match tree:
        case ast.Constant(value=int() | float()):
            return 1
        case ast.Name(id=name) if _NAME.fullmatch(name):
            return 1
        case ast.UnaryOp(op=ast.USub() | ast.UAdd(), operand=operand):
            return _degree(operand)
        case ast.Call(func=ast.Name(id=name), args=[only], keywords=[]) if name in _FUNCTIONS:
            return _degree(only) * (_exponent(only) if name in ("exp", "sinh", "cosh") else 1)
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            return _degree(left) * _exponent(right)
        case ast.BinOp(left=left, op=op, right=right) if isinstance(op, _ARITHMETIC):
            return max(_degree(left), _degree(right))
    return float("inf")


def _exponent(tree: ast.expr) -> float:
    """A bound on an exponent's size, and at least 1. A name counts as 1."""
    match tree:
        case ast.Constant(value=int() | float() as number):
            return max(abs(number), 1)
        case ast.Name() if _degree(tree) == 1:
            return 1
        case ast.UnaryOp(op=ast.USub() | ast.UAdd(), operand=operand):
            return _exponent(operand)
        case ast.BinOp(left=left, op=ast.Div(), right=ast.Constant(value=int())):
            return _exponent(left)
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub(), right=right):
            return _exponent(left) + _exponent(right)
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            return _exponent(left) * _exponent(right)
        case ast.BinOp(left=ast.Name() as left, op=ast.Pow()):
            return _degree(tree)
    return float("inf")
