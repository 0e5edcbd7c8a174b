"""A spec's named numbers, as they are now."""

from collections.abc import Callable, Mapping
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from shapegym.errors import SpecError, suggest
from shapegym.reward_specs.program.graph import Node
from shapegym.reward_specs.program.names import as_read
from shapegym.reward_specs.schedules import Schedule, to_param


class Params:
    """Each param's number or schedule. ``now`` gives a schedule's present value."""

    def __init__(
        self,
        given: Mapping[str, float | Schedule] | None = None,
        now: Callable[[Schedule], float] = attrgetter("start"),
    ) -> None:
        self.given = {as_read(name): value for name, value in (given or {}).items()}
        self._now, self.fixed = now, set[str]()
        self.readers = {name: partial(self.__getitem__, name) for name in self.given}

    def __contains__(self, name: str) -> bool:
        return name in self.given

    def __getitem__(self, name: str) -> Any:
        value = self.given[name]
        return np.float64(self._now(value) if isinstance(value, Schedule) else value)

    @property
    def is_scheduled(self) -> bool:
        """Whether any of them changes over training."""
        return any(isinstance(value, Schedule) for value in self.given.values())

    def node(self, name: str) -> Node:
        """The node that reads a param."""
        facts: dict[str, Any] = {"label": name, "uses": frozenset(["param"])}
        return Node("param", params={"name": name, "table": self}, **facts)

    def fix(self, name: str) -> Any:
        """The value of a param that decides a shape, and so can no longer change."""
        self.fixed.add(name)
        self._require_may_become(name, self.given[name])
        return self[name]

    def set(self, name: str, value: Any) -> None:
        """Replace one param."""
        if (name := as_read(name)) not in self:
            raise SpecError(f"there is no param {name!r}. {suggest(name, self.given)}")
        self._require_may_become(name, value := to_param(value))
        self.given[name] = value

    def _require_may_become(self, name: str, value: float | Schedule) -> None:
        if name in self.fixed and (isinstance(value, Schedule) or value != self.given[name]):
            raise SpecError(
                f"the param {name!r} sets a length, a slice or an axis, so it cannot change"
            )
