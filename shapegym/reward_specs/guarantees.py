"""What holds of a spec for a learner that sums each episode and compares it within a group."""

from typing import TYPE_CHECKING

from shapegym.credit import ESTIMATORS

if TYPE_CHECKING:
    from shapegym.reward_specs.spec import RewardSpec


def what_is_left(spec: "RewardSpec", estimator: str) -> str:
    """Of a term that keeps the optimal policy for a learner with a critic."""
    if ESTIMATORS[estimator].is_per_turn:
        said = "cancels in each turn's return to go, so it cannot credit a good action"
    else:
        said = "cancels in an episode's sum, so it cannot credit a good action"
    left = ["an episode that times out keeps its last potential"]
    if spec.gamma < 1 and estimator != "per_turn":
        left.append(f"a plain sum charges {1 - spec.gamma:.2g} times the potential for each turn")
    return f"{said}. Yet {', and '.join(left)}, so it may change the optimal policy"


def guarantee_for(spec: "RewardSpec", name: str, estimator: str) -> str:
    """A term's effect under one estimator, in words. None is sure to keep the optimal policy."""
    term = spec.terms[name]
    if term.guarantee()[0]:
        return what_is_left(spec, estimator)
    said = "may change the optimal policy"
    gate = term.expanded().gate
    if gate and gate.kind == "outcome":
        said += "; it cannot reorder the episodes that fail its gate"
    if estimator == "gdpo":
        return f"{said}; the size of its values is erased, and only its weight counts"
    if estimator == "grpo":
        return f"{said}; its weight is erased in a group in which nothing else differs"
    if ESTIMATORS[estimator].divides:
        return f"{said}; its weight is erased in a batch in which nothing else differs"
    return said
