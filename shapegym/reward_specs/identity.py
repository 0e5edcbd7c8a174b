"""Check that a saved state belongs to the same terms."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from shapegym.errors import SpecError
from shapegym.reward_specs.program.names import as_read
from shapegym.reward_specs.spec import RewardSpec
from shapegym.reward_specs.terms import Term

# These scale or bound a term, or control how it runs. They do not invalidate its learned state.
_ADJUSTABLE = frozenset(
    (
        *("weight", "clip", "cap", "gate", "invariant", "agents", "share", "zero_sum", "observe"),
        *("learning_rate", "batch_size", "capacity", "file", "digest", "fixed"),
        *("blocking", "timeout", "max_calls", "max_tokens", "on_failure"),
    )
)
Identity = dict[str, Any]


def _plain(value: Any) -> Any:
    if isinstance(value, Term):
        settings = value.expanded().model_dump(exclude_defaults=True).keys() | {"kind"}
        return {k: _plain(getattr(value.expanded(), k)) for k in sorted(settings - _ADJUSTABLE)}
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if hasattr(value, "model_dump"):
        return _plain(value.model_dump(exclude_defaults=True))
    if isinstance(value, str):
        return " ".join(re.findall(r"\w+|\S", value))
    return value if isinstance(value, int | float | None) else "a Python object"


def identity_of(spec: RewardSpec, name: str) -> Identity:
    """What determines one term's value: its settings, and the spec's signals that they refer to."""
    identity = _plain(spec.terms[name])
    definitions = {as_read(key): _plain(source) for key, source in spec.signals.items()}
    texts, named = [json.dumps(identity, ensure_ascii=False)], dict[str, str]()
    for text in texts:  # grows during the loop
        for word in (
            set(as_read(text).replace('"', " ").split()) & definitions.keys() - named.keys()
        ):
            named[word] = definitions[word]
            texts.append(json.dumps(definitions[word], ensure_ascii=False))
    return {**identity, "signals": named}


def require_same(name: str, saved: Identity, own: Identity, but_for: Collection[str] = ()) -> None:
    """Refuse the state of a term that differs from this one."""
    differing = [k for k in {**saved, **own} if saved.get(k) != own.get(k) and k not in but_for]
    if differing:
        key = "kind" if "kind" in differing else differing[0]
        was, now = (repr(one[key]) if key in one else "the default" for one in (saved, own))
        problem = f"the state is that of another term: its {key!r} was {was:.80}, and is {now:.80}"
        raise SpecError(problem, ("terms", name))
