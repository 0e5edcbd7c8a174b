"""Find the compiled machines of a spec, for tools that look inside them."""

from shapegym.reward_specs.engine import RewardEngine
from shapegym.reward_specs.terms.machine import BoundMachine


def machines_of(engine: RewardEngine) -> dict[str, BoundMachine]:
    """The engine's machine terms by name. A part of another term is ``term/part``."""
    return {
        name: term for name, term in engine.bound_terms.items() if isinstance(term, BoundMachine)
    }
