"""A spec in plain words."""

from typing import Any

from shapegym.reward_specs.guarantees import guarantee_for
from shapegym.reward_specs.schedules import Schedule


def summary_of(spec: Any, estimator: str | None = None) -> str:
    """Each term of a ``RewardSpec``, and its guarantee, for an estimator if one is named."""
    lines = [f"reward = {spec.task_weight:g} * task + the terms, with gamma {spec.gamma:g}"]
    for name, term in spec.terms.items():
        shown = _in_words(term.weight)
        notes = [guarantee_for(spec, name, estimator) if estimator else spec.guarantee(name)[1]]
        notes += ["learns"] * term.is_learning()
        notes += ["adds to the observation"] * getattr(term, "observe", False)
        lines.append(f"  {name} ({term.kind}, weight {shown}): {'; '.join(notes)}")
    if spec.params:
        lines.append("params: " + ", ".join(f"{k} {_in_words(v)}" for k, v in spec.params.items()))
    if spec.terminate:
        lines.append(f"An episode also terminates when: {spec.terminate}")
    if estimator:
        lines.append(f"{estimator} compares the episodes of a group, and never bootstraps.")
    if spec.keeps_optimal_policy and not (estimator and spec.terms):
        return "\n".join([*lines, "The optimal policy is that of the task."])
    return "\n".join([*lines, "The optimal policy may differ from that of the task."])


def _in_words(weight: float | Schedule | str) -> str:
    if isinstance(weight, Schedule):
        return f"{weight.start:g} to {weight.end:g}" + " with success" * bool(weight.success)
    return weight if isinstance(weight, str) else f"{weight:g}"
