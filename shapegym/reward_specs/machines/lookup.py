"""Find the compiled machines of a spec, for tools that look inside them."""

from shapegym.reward_specs.engine import RewardEngine
from shapegym.reward_specs.terms.machine import BoundMachine


def machines_of(engine: RewardEngine) -> dict[str, BoundMachine]:
    """The engine's machine terms by name."""
    bound = {name: term.bound for name, term in engine._terms.items()}
    return {name: term for name, term in bound.items() if isinstance(term, BoundMachine)}
