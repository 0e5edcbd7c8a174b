"""Write a reset or a step of a spec as straight-line code, for inputs of known shapes."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

from shapegym.errors import KeyPath, SpecError
from shapegym.reward_specs.backends.expansions import EXPANSIONS
from shapegym.reward_specs.backends.straight_line import Code, Unsupported, Value
from shapegym.reward_specs.program.graph import Node, Shape
from shapegym.reward_specs.program.scope import STEP_COUNT
from shapegym.reward_specs.program.semantics import ELEMENTWISE
from shapegym.reward_specs.program.shapes import check_one_number
from shapegym.reward_specs.reading import IS_PRESENT, asks_presence

if TYPE_CHECKING:
    from shapegym.reward_specs.binder import Formula

OUTCOME = (("task_reward",), ("terminated",), ("truncated",))  # the keys of these inputs


class KnownInputs(Protocol):
    """What a backend knows of the inputs before it writes the code."""

    largest: int  # the most numbers that it can take in one value

    def shape_of(self, path: KeyPath) -> Shape:
        """The shape of one environment's value."""

    def has(self, path: KeyPath) -> bool | None:
        """Whether the info has this key, if that is the same everywhere and on every step."""


class Trace:
    """Stands in for a batch: terms compute on its values, and so write the code of a step.

    ``stored`` has the shape of each slot before the step. Without it, this is a reset.
    """

    def __init__(self, inputs: KnownInputs, stored: Mapping[str, Shape] | None = None) -> None:
        self.code, self._inputs, self.is_start = Code(inputs.largest), inputs, stored is None
        self.zero = self.code.constant(0)
        self.memory = {k: self.code.leaf("stored", k, shape) for k, shape in (stored or {}).items()}
        self.variables: dict[str, Value] = {}
        self.metrics: dict[str, Value] = {}
        self.required: list[Value] = []  # what the NumPy backend would refuse, unless it is finite
        self.task_reward, self.terminated, self.truncated = (
            self.zero if self.is_start else self.code.leaf("input", key) for key in OUTCOME
        )
        self._values: dict[Node, Value] = {}

    @property
    def ended(self) -> Value:
        """Whether this is an episode's last step."""
        return self.terminated | self.truncated

    def number(self, read: Callable[[], float]) -> Value:
        """A number that all environments share, which is read again for each step."""
        return self.code.leaf("number", read)

    def weigh(self, weight: Value | None, value: Value) -> Value:
        """``weight * value``. A weight of 0 gives 0 whatever the value, and None stands for 1."""
        return value if weight is None else self.code.op("weigh", weight, value)

    def finite(self, value: Value) -> Value:
        """``value``, which must be finite."""
        self.required.append(value)
        return value

    def one(self, formula: "Formula") -> Value:
        """The one number that a formula gives."""
        value = self.any_shape(formula)
        try:
            check_one_number(value.shape)
        except SpecError as error:
            raise SpecError(error.problem, formula.path) from None
        return value[(0,) * len(value.shape)] if value.shape else value

    def holds(self, formula: "Formula") -> Value:
        """A formula as a condition."""
        return self.finite(self.one(formula)).is_true()

    def any_shape(self, formula: "Formula") -> Value:
        """The value of a formula."""
        try:
            return self._value(formula.node)
        except SpecError as error:
            raise type(error)(error.problem, formula.path) from None

    def terminate_if(self, condition: Value) -> None:
        """From here on, the step is also terminal where ``condition`` holds."""
        self.terminated, self._values = self.terminated | condition, {}

    def _value(self, node: Node) -> Value:
        if node not in self._values:
            self._values[node] = self._traced(node)
        return self._values[node]

    def _traced(self, node: Node) -> Value:
        if node.op in ("if", "and", "or") and (taken := self._known_branch(node)):
            return taken
        if node.op in EXPANSIONS or node.op in ELEMENTWISE:
            args = [self._value(arg) for arg in node.args]
            if node.op in EXPANSIONS:
                return EXPANSIONS[node.op](*args, **node.params)
            return self.code.op(node.op, *args)
        params = node.params
        match node.op:
            case "constant":
                return self.code.constant(
                    node.constant[..., 0] if node.shape else node.constant.item()
                )
            case "action" if self.is_start:
                return self.zero.expanded(
                    node.shape if node.is_sized else self._inputs.shape_of(params["path"])
                )
            case "obs" | "info" | "signal" | "action":
                return self._input(params["path"])
            case "param":
                return self.number(params["table"].readers[params["name"]])
            case "task_reward":
                return self.task_reward
            case "terminated":
                return self.terminated
            case "truncated":
                return self.truncated & self.terminated.equals(0)
            case "step":
                return self.memory[STEP_COUNT]
            case "variable":
                return self.zero if self.is_start else self.variables[params["key"]]
            case "shared":
                return self._value(node.args[0])
            case "get":
                is_present = self._input((*node.args[0].params["path"], IS_PRESENT))
                if is_present.constant is not None:
                    return self._value(node.args[not is_present.constant])
                return is_present.choose(*map(self._value, node.args))
            case "callable":
                raise Unsupported("it is a Python callable")
            case "text":
                raise Unsupported("it reads text")
        return self._of_state(node)

    def _known_branch(self, node: Node) -> Value | None:
        """The branch that is always taken, if the other one reads a key that is not there."""
        test = self._value(node.args[0]).constant
        if test is None or test.ndim or test != test:
            return None
        taken = {"if": (2, 1), "and": (0, 1), "or": (1, 0)}[node.op][bool(test)]
        try:
            shape = self.code.op(node.op, *map(self._value, node.args)).shape
        except SpecError:
            return self._value(node.args[taken])
        return self._value(node.args[taken]).expanded(shape)

    def _input(self, path: KeyPath) -> Value:
        if asks_presence(path) and (is_there := self._inputs.has(path[:-1])) is not None:
            return self.code.constant(is_there)
        return self.code.leaf("input", path, self._inputs.shape_of(path))

    def _of_state(self, node: Node) -> Value:
        params = node.params
        match node.op:
            case "ahead":
                return self._value(params["of"][params["name"]])
            case "from_start":
                value = self._value(node.args[self.is_start])
                return value.expanded(node.shape) if node.is_sized else value
            case "prev":
                return self._value(node.args[0]) if self.is_start else self._before(node)
            case "fold":
                return self._fold(node)
            case "has_stepped":
                return self.code.constant(not self.is_start)
        return self.zero  # the record of missing values; these make a step not finite

    def _before(self, node: Node) -> Value:
        before = self.memory[node.params["key"]]
        return self.finite(before) if node.params["gaps"] else before

    def _fold(self, node: Node) -> Value:
        kind, length, has_stepped = map(node.params.get, ("fold", "length", "has_stepped"))
        if kind == "add" and self.is_start:
            return self.zero.expanded(node.shape if node.is_sized else ())
        value: Any = self._value(node.args[0])
        if self.is_start:
            return value[..., None].expanded((*value.shape, length)) if length else value
        before = self._before(node)
        if length:
            newest = value[..., None]
            older = [before.expanded((before + newest).shape)[..., 1:]] if length > 1 else []
            return self.code.op("concat", *older, newest, axis=-1)
        if kind == "ema":
            folded = before + self._value(node.args[1]) * (value - before)
        else:
            folded = before if kind == "first" else self.code.op(str(kind), before, value)
        return self.memory[has_stepped].choose(folded, value) if has_stepped else folded
