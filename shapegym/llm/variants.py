"""Small changes to the best spec: other weights, a lower potential, and each part left out."""

from collections.abc import Collection, Iterator
from copy import deepcopy
from typing import Any

_FACTORS, _MOST_TERMS = {"a third of": 1 / 3, "three times": 3.0}, 4
_SHIFTS, _SHIFT = (0.5, 1.0), "shift"
Spec = dict[str, Any]


def _with_term(spec: Spec, name: str, **changes: Any) -> Spec:
    changed = deepcopy(spec)
    changed["terms"][name] |= changes
    return changed


def _shifted(spec: Spec, own: list[str]) -> Iterator[tuple[str, Spec]]:
    """Ending an episode forfeits a positive potential, which can teach a learner to stall.

    A constant changes that, and not the optimal policy (Müller et al. 2025).
    """
    potentials = [
        spec["terms"][n] for n in own if spec["terms"][n]["kind"] in ("potential", "stages")
    ]
    weights = [term.get("weight", 1.0) for term in potentials]
    if weights and _SHIFT not in spec["terms"] and all(isinstance(w, int | float) for w in weights):
        for share in _SHIFTS:
            shift = {"kind": "potential", "value": f"{-share * sum(map(abs, weights)):g}"}
            lowered = spec | {"terms": spec["terms"] | {_SHIFT: shift}}
            yield f"with {shift['value']} added to the potential", lowered


def variants_of(spec: Spec, fixed: Collection[str]) -> Iterator[tuple[str, Spec]]:
    """Each change in words, and its spec. The terms named ``fixed`` stay as they are."""
    own = [name for name in spec["terms"] if name not in fixed][:_MOST_TERMS]
    yield from _shifted(spec, own)
    for name in own:
        term = spec["terms"][name]
        if isinstance(weight := term.get("weight", 1.0), int | float) and weight:
            for words, factor in _FACTORS.items():
                scaled = _with_term(spec, name, weight=float(f"{weight * factor:.2g}"))
                yield f"with {words} the weight of {name!r}", scaled
        if len(own) > 1:
            others = {key: one for key, one in spec["terms"].items() if key != name}
            yield f"without {name!r}", spec | {"terms": others}
        elif len(stages := term.get("stages", ())) > 1:
            for number in range(len(stages)):
                rest = [*stages[:number], *stages[number + 1 :]]
                yield f"without stage {number + 1}", _with_term(spec, name, stages=rest)
