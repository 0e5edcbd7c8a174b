"""Changes to one term that may make a spec fit a learner which sums episodes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from shapegym.audit.groups.judge import AdvantageJudge
from shapegym.audit.groups.players import Attempt
from shapegym.errors import SpecError
from shapegym.reward_specs import Dense, RewardEngine, RewardSpec, Term
from shapegym.reward_specs.terms.base import to_term
from shapegym.rollouts.episode import replay

_SHARE = 0.4  # of the task reward's range: the most that a repaired term may span


def with_term(spec: RewardSpec, name: str, term: Term | None) -> RewardSpec:
    """``spec`` with one term replaced or removed."""
    terms = {k: term if k == name else v for k, v in spec.terms.items() if term or k != name}
    return spec.model_copy(update={"terms": terms, "description": RewardSpec().description})


def changes_to(
    judge: AdvantageJudge, name: str, attempts: Sequence[Attempt], success: str | None
) -> Iterator[tuple[str, RewardSpec]]:
    """The mildest first. ``success`` is a condition for the last step of a successful episode."""
    spec = judge.engine.spec
    term, weight = spec.terms[name], judge.engine.weights_now[name]
    options: list[tuple[str, Term]] = []
    if term.kind == "potential" and isinstance(value := getattr(term, "value", None), str):
        best = f"{'highest' if weight > 0 else 'lowest'}({value})"
        for what, kept in (("the net change", f"({value})"), ("each new best", best)):
            said = f"reward {what} of {name!r}, which a sum keeps"
            options.append((said, Dense(value=f"{kept} - prev({kept})", weight=weight)))
    elif not term.guarantee()[0]:
        fixed = term.model_copy(update={"weight": weight})
        options.append((f"keep {name!r} smaller than a success", fixed))
        if success and not term.gate:
            gate = {"kind": "outcome"} | (
                {} if success == "task_reward > 0" else {"condition": success}
            )
            with suppress(SpecError):  # a recipe may have a gate of its own
                options.append(
                    (f"give {name!r} only on success", to_term(fixed.to_dict() | {"gate": gate}))
                )
    span = np.ptp([judge.totals(one)["task"] for one in attempts]) or 1.0
    for said, option in options:
        engine = RewardEngine(with_term(spec, name, option), judge.engine.interface)
        engine.frozen = True
        own = max(abs(replay(engine, one.episode)[name].sum()) for one in attempts)
        if own > _SHARE * span:
            smaller = float(f"{weight * _SHARE * span / own:.1g}")
            option, said = (
                option.model_copy(update={"weight": smaller}),
                f"{said}, with weight {smaller:g}",
            )
        if option != term:
            yield said, with_term(spec, name, option)
    if name not in spec.awaited:
        yield f"remove {name!r}", with_term(spec, name, None)
