"""Expressions that are read beside a reward: a model's inputs, a descriptor, a prior."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from shapegym._util.masks import Mask
from shapegym.errors import SpecError
from shapegym.reward_specs import Binder, BoundTerm, EnvInterface, RewardEngine, RewardSpec, Term
from shapegym.reward_specs.batch import Array, Batch
from shapegym.reward_specs.fields import to_expression
from shapegym.reward_specs.terms.from_file import reader
from shapegym.rollouts.episode import Episode, replay


class _Watch(Term):
    keeps_optimal_policy = True
    state = "none"

    kind: str = "watch"
    over: list[str] | None
    encoder: str | None
    state_only: bool

    def bind(self, binder: Binder) -> BoundTerm:
        return _BoundWatch(self, binder)


class _BoundWatch(BoundTerm):
    def __init__(self, term: _Watch, binder: Binder) -> None:
        self._read, self.size = reader(term.over, term.encoder, binder, term.state_only)
        self._at_reset = term.state_only
        self.seen: list[Array] = []

    def start(self, batch: Batch, weight: float) -> None:
        self.seen = [self._read(batch)] if self._at_reset else []

    def pay(self, batch: Batch, weight: float, allowed: Mask | None) -> Array:
        self.seen.append(self._read(batch))
        return np.zeros(1)


class StateReader:
    """The values of ``over``, or else the observation, as ``size`` numbers for each environment.

    ``what`` names it in errors. ``engine`` is for ``publish_for``.
    """

    def __init__(
        self,
        what: str,
        interface: EnvInterface,
        over: Sequence[Any] | str | float | None,
        state_only: bool = True,
        encoder: str | None = None,
    ) -> None:
        self._what = what
        listed = over if isinstance(over, list | tuple | None) else [over]
        with self._naming_errors():
            sources = [to_expression(one) for one in listed or ()] or None
            watch = _Watch(over=sources, encoder=encoder, state_only=state_only)
            self.engine = RewardEngine(RewardSpec(terms={"over": watch}), interface)
        self._watch = self.engine.bound_terms["over"]
        self.size: int = self._watch.size

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except SpecError as error:
            raise SpecError(f"in {self._what}: {error.problem}") from None

    def at(self, batch: Batch) -> Array:
        """A row for each environment, from its state alone."""
        with self._naming_errors():
            self.engine.start(batch)
        return self._watch.seen[0]

    def along(self, episode: Episode) -> Array:
        """A row for each state of an episode, or without ``state_only`` for each step."""
        with self._naming_errors():
            replay(self.engine, episode)
        return np.vstack(self._watch.seen)
