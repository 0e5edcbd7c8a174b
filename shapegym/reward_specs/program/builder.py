"""Build the typed graph of a checked syntax tree."""

import ast
from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import Any

from shapegym.errors import KeyPath, SpecError
from shapegym.reward_specs import limits
from shapegym.reward_specs.fields import Recurrent
from shapegym.reward_specs.program import functions, shapes, texts
from shapegym.reward_specs.program.definitions import recurrences
from shapegym.reward_specs.program.graph import Node, constant, inherited, shared
from shapegym.reward_specs.program.indexing import index, literal
from shapegym.reward_specs.program.names import ROOTS, as_read
from shapegym.reward_specs.program.operators import (
    BY_SYNTAX,
    apply,
    as_share,
    negation,
    numbers_held,
    whole,
)
from shapegym.reward_specs.program.scope import RECURRENT, Scope
from shapegym.reward_specs.program.syntax import (
    attribute_root,
    attribute_steps,
    is_get,
    is_key_test,
    parse,
    too_deep,
)

_FACTS = ("shape", "is_sized", "uses", "slots")  # what a signal's past value inherits from it


class Builder:
    """Builds the expressions of one spec against one environment."""

    def __init__(self, scope: Scope, definitions: dict[str, Any]) -> None:
        self.scope = scope
        given = {as_read(name): source for name, source in definitions.items()}
        self._starts = {k: one.start for k, one in given.items() if isinstance(one, Recurrent)}
        self.definitions = {k: one.value if k in self._starts else one for k, one in given.items()}
        self._defined: dict[str, Node] = {}
        self._depth = 0
        self._owner = ""  # a prefix that separates the slots of terms with local names
        # While a cycle of signals is built: a stand-in for each, which `prev` may read.
        self._ahead: dict[str, Node] = {}
        self._is_in_prev = False

    @cached_property
    def _cycles(self) -> dict[str, tuple[str, ...]]:
        return recurrences(self.definitions)

    @cached_property
    def _has_reply(self) -> bool:
        """A signal or param of that name comes first."""
        return texts.REPLY not in (*self.definitions, *self.scope.signals, *self.scope.params.given)

    @cached_property
    def _texts(self) -> texts.TextBuilder:
        return texts.TextBuilder(self.scope.known_space, self._has_reply)

    def build(self, source: Any, state_only: bool = False) -> Node:
        """The graph of an expression. A Python callable is one opaque node."""
        if not callable(source):
            return self._visit(parse(source))
        if not state_only:  # it may read any previous value
            self.scope.remember_state(with_signals=True)
        return Node(
            "callable",
            params={"function": source, "builder": self, "state_only": state_only},
            is_sized=False,
            may_be_nan=True,
            uses=frozenset(["callable"]),
            optional=frozenset([f"the callable {getattr(source, '__name__', '')!r}"]),
        )

    def name(self, name: str) -> Node:
        """One of the spec's own signals, or anything else in scope."""
        name = as_read(name)
        if name not in self.definitions:
            return self.scope.lookup(name, also_known=self.definitions)
        if self._is_in_prev and name in self._ahead and self._ahead[name].op:
            return self._ahead[name]
        if name not in self._defined:
            outer, self._is_in_prev = (self._ahead, self._is_in_prev), False
            try:
                if name in self._ahead:
                    problem = f"a start cannot read {name!r}, which depends on that start"
                    raise SpecError(problem)
                if name in self._cycles or name in self._starts:
                    self._define_recurrent(self._cycles.get(name, (name,)))
                else:
                    self._defined[name] = shared(self._built(name, self.definitions[name]), name)
            finally:
                self._ahead, self._is_in_prev = outer
        return self._defined[name]

    def _built(self, name: str, source: Any) -> Node:
        try:
            return self.build(source)
        except SpecError as error:
            raise SpecError(error.problem, error.path or ("signals", name)) from None

    def _define_recurrent(self, names: tuple[str, ...]) -> None:
        """Their shapes depend on each other, so they are built again until nothing changes."""
        outer, unknown = self._ahead, Node("", is_sized=False, uses=frozenset(["prev", RECURRENT]))
        self._ahead = outer | dict.fromkeys(names, unknown)
        starts = {name: self._built(name, self._starts.get(name, "0")) for name in names}
        known = {name: replace(unknown, shape=starts[name].shape) for name in names}
        for _ in range(limits.MAX_NESTING):
            self._ahead = outer | {name: self._stand_in(name, known[name]) for name in names}
            for name in names:
                self._defined[name] = self._from_start(name, starts[name], name in self._cycles)
            built, known = known, {name: self._defined[name] for name in names}
            is_open = any(one.uses & {"info", "callable"} for one in known.values())
            if not (is_open or self.scope.interface.is_unknown):
                known = {name: replace(one, is_sized=True) for name, one in known.items()}
            if all(getattr(built[n], f) == getattr(known[n], f) for n in names for f in _FACTS):
                return
        raise SpecError("its shape changes from each step to the next", ("signals", names[0]))

    def _stand_in(self, name: str, like: Node) -> Node:
        facts = {fact: getattr(like, fact) for fact in _FACTS}
        return Node("ahead", params={"name": name, "of": self._defined}, may_be_nan=True, **facts)

    def _from_start(self, name: str, start: Node, is_on_cycle: bool) -> Node:
        value = self._built(name, self.definitions[name])
        facts = inherited(value, start)
        facts["uses"] |= {"prev", *[RECURRENT] * is_on_cycle}
        try:
            shape = shapes.broadcast(value, start)
        except SpecError as error:
            raise SpecError(error.problem, ("signals", name, "start")) from None
        return shared(Node("from_start", shape=shape, **facts), name)

    def _visit(self, tree: ast.expr) -> Node:
        self._depth += 1
        try:
            if self._depth > limits.MAX_EXPRESSION_DEPTH:
                raise too_deep()
            node = self._node_of(tree)
        finally:
            self._depth -= 1
        if node.depth > limits.MAX_EXPRESSION_DEPTH:
            raise too_deep()
        if not isinstance(tree, ast.Name):  # a name's value was counted where it is defined
            self.count(node)
        return node

    def count(self, node: Node) -> Node:
        """Add the memory that ``node`` needs to the budget, and return the node."""
        size = numbers_held(node)
        self.scope.budget.reserve(each=size)
        if size > 1:
            self.scope.budget.copies.update(dict.fromkeys(node.optional, size))
        return node

    def _node_of(self, tree: ast.expr) -> Node:
        visit = self._visit
        if attribute_root(tree):
            return self.scope.attribute(ast.unparse(tree), attribute_steps(tree))
        if not is_key_test(tree) and (over_text := self._texts.node(tree)):
            return over_text
        match tree:
            case ast.Constant(value=int() | float() as number):
                if abs(number) > 1e300:
                    raise SpecError("a number is too large")
                return constant(float(number), isinstance(number, bool))
            case ast.Name(id="reply") if self._has_reply:
                raise _not_a_number(tree)
            case ast.Name(id=name):
                return self.name(name)
            case ast.BinOp(left=left, op=op, right=right):
                return apply(BY_SYNTAX[type(op)], visit(left), visit(right))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return negation(visit(operand))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return apply("neg", visit(operand))
            case ast.UnaryOp(operand=operand):
                return visit(operand)
            case ast.BoolOp(op=op, values=values):
                return reduce(partial(apply, BY_SYNTAX[type(op)]), map(visit, values))
            case ast.Compare(left=key, ops=[op], comparators=[holder]) if is_key_test(tree):
                has_key = self.scope.has_key(self._in_info(holder, key).params["path"])
                return has_key if isinstance(op, ast.In) else negation(has_key)
            case ast.Compare(left=left, ops=ops, comparators=others):
                sides = [visit(side) for side in (left, *others)]
                names = (BY_SYNTAX[type(op)] for op in ops)
                return reduce(partial(apply, "and"), map(apply, names, sides, sides[1:]))
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                return apply("if", visit(test), visit(body), visit(otherwise))
            case ast.List(elts=items) | ast.Tuple(elts=items) if items:
                return apply("stack", *map(visit, items))
            case ast.Call():
                return self._call(tree)
            case ast.Subscript():
                return self._subscript(tree)
        raise _not_a_number(tree)

    def _call(self, tree: ast.Call) -> Node:
        if is_get(tree):
            return self._get(tree)
        if texts.looks_like_text(tree) or texts.is_method_call(tree):
            raise _not_a_number(tree)
        name = ast.unparse(tree.func).lower()
        if name in ("prev", "ema", "window", *functions.OVER_EPISODE):
            return self._over_time(name, tree)
        keywords = {str(item.arg): self._argument(item.value) for item in tree.keywords}
        return functions.call(name, [self._argument(item) for item in tree.args], keywords)

    def _over_time(self, name: str, tree: ast.Call) -> Node:
        second = {"prev": "n", "window": "n", "ema": "rate"}.get(name)
        given = [*tree.args, *(item.value for item in tree.keywords if item.arg == second)]
        counts = {"prev": (1, 2), "window": (2,), "ema": (2,)}.get(name, (1,))
        if len(given) not in counts or len(given) < len(tree.args) + len(tree.keywords):
            usage = f"a value and {second}, as in {name}(x, {second})" if second else ""
            raise SpecError(f"{name} takes {usage or 'exactly one value'}")
        text, option = self._text(given[0]), self._visit(given[1]) if given[1:] else None
        was_in_prev, self._is_in_prev = self._is_in_prev, self._is_in_prev or name == "prev"
        node, self._is_in_prev = self._visit(given[0]), was_in_prev
        if name in functions.OVER_EPISODE:
            return self.scope.over_episode(f"{name}({text})", functions.OVER_EPISODE[name], node)
        if name == "ema" and option:
            rate = 1 if option.constant is None else option.constant
            if option.uses - {"param"} or option.shape or not 0 < rate <= 1:
                raise SpecError(
                    "ema: the rate must be a fixed number or a param, above 0 and up to 1"
                )
            return self.scope.over_episode(
                f"ema({text}, {ast.unparse(given[1])})", name, node, as_share(option)
            )
        length = 1 if option is None else whole(option)
        if not 0 < length <= limits.MAX_EPISODE_VALUES:
            raise SpecError(f"{name}: n must be from 1 to {limits.MAX_EPISODE_VALUES:,}")
        if name == "prev" and (length == 1 or node.constant is not None):
            return self.scope.previous(text, node)
        window = self.count(self.scope.window(key := f"window({text}, {length})", node, length))
        self.scope.budget.repeat(node.optional, length)
        if name == "window":
            return apply("oldest_first", window)
        return apply("index", self.count(self.scope.previous(key, window)), key=(..., 0))

    def _in_info(self, holder: ast.expr, key: ast.expr) -> Node:
        if (value := self._visit(ast.Subscript(holder, key))).op != "info":
            raise SpecError("'get' and 'in' read a key of the info, or of a mapping in it")
        return value

    def _get(self, tree: Any) -> Node:
        if len(tree.args) != 2 or tree.keywords or not isinstance(literal(tree.args[0]), str):
            raise SpecError("get takes a key and a default, as in info.get('key', 0)")
        value, default = self._in_info(tree.func.value, tree.args[0]), self._visit(tree.args[1])
        return replace(Node("get", **inherited(value, default)), optional=default.optional)

    def _text(self, tree: ast.expr) -> str:
        return self._owner + ast.unparse(tree)

    def _argument(self, tree: ast.expr) -> functions.Argument:
        if isinstance(tree, ast.Constant) and isinstance(tree.value, str | None):
            return tree.value
        return self._visit(tree)

    def _subscript(self, tree: ast.Subscript) -> Node:
        keys: list[ast.expr] = []
        base: ast.expr = tree
        while isinstance(base, ast.Subscript) and not attribute_root(base):
            keys.insert(0, base.slice)
            base = base.value
        # Keys into a Dict or Tuple pick the array to load, also through prev(obs)["key"].
        root = base.args[0] if isinstance(base, ast.Call) and _is_prev(base) else base
        if isinstance(root, ast.Name) and root.id in ROOTS:
            path: KeyPath = (root.id,)
            while keys and self.scope.has_part(path, key := literal(keys[0])):
                path, keys = (*path, key), keys[1:]
            node = self.scope.part(path)
            if root is not base:
                node = self.scope.previous(node.label, node)
        else:
            node = self._visit(base)
        return reduce(partial(index, self._visit), keys, node)


class LocalBuilder(Builder):
    """Adds names that only one term can see."""

    def __init__(self, outer: Builder, owner: str, names: dict[str, Node]) -> None:
        super().__init__(outer.scope, {**outer.definitions, **names})
        self._outer, self._owner, self._names = (
            outer,
            f"{owner}: ",
            {as_read(k): node for k, node in names.items()},
        )

    def name(self, name: str) -> Node:
        if (name := as_read(name)) in self._names:
            return self._names[name]
        return self._outer.name(name) if name in self.definitions else super().name(name)


def _not_a_number(tree: ast.expr) -> SpecError:
    uses = "text serves as a key, or in len, count, matches, == and in"
    return SpecError(f"{ast.unparse(tree)} is not a number; {uses}")


def _is_prev(call: ast.Call) -> bool:
    return ast.unparse(call.func).lower() == "prev" and len(call.args) == 1 and not call.keywords
