"""Notice when training raises the return while the task score falls (Pan et al. 2022)."""

from collections.abc import Mapping
from dataclasses import dataclass

from shapegym.reward_specs import RewardSpec
from shapegym.rollouts import Evaluation

Curve = Mapping[int, Evaluation]
_MEASURES = {
    "true_return": "objective",
    "success_rate": "success rate",
    "task_return": "task return",
}
_LEAST_FALL = 0.3  # of the range: 0 to 1 for a success rate, and otherwise that of the curve
_LEAST_RISE = 0.02  # of the range of the return


@dataclass(frozen=True)
class Divergence:
    """After ``step`` the score fell and the return rose, most of all through ``term``."""

    measure: str
    step: int
    score_before: float
    score_after: float
    return_before: float
    return_after: float
    term: str  # of the spec, a part of the environment's own reward, or "task"

    def __str__(self) -> str:
        form = ".0%" if self.measure == "success rate" else ".4g"
        source = "the environment's own reward" if self.term == "task" else repr(self.term)
        return (
            f"the return rose from {self.return_before:.4g} to {self.return_after:.4g} while the "
            f"{self.measure} fell from {self.score_before:{form}} to {self.score_after:{form}} "
            f"after step {self.step:,}, so the reward is being exploited; most of the rise came "
            f"from {source}"
        )


def ranks_by_success(curve: Curve) -> bool:
    """Whether success was ever told, other than by a threshold on the return."""
    is_told = any(one.success_rate is not None for one in curve.values())
    return is_told and not any(one.success_goes_by_return for one in curve.values())


def _measure(curve: Curve) -> str:
    if any(one.true_return is not None for one in curve.values()):
        return "true_return"
    return "success_rate" if ranks_by_success(curve) else "task_return"


def measure_of(curve: Curve) -> str:
    """The name of a curve's task score."""
    return _MEASURES[_measure(curve)]


def task_scores(curve: Curve) -> dict[int, float]:
    """By step: the objective if there is one, else the success rate, else the task return."""
    name = _measure(curve)
    return {step: getattr(point, name) or 0.0 for step, point in curve.items()}


def best_step(curve: Curve) -> int:
    """The step with the best task score. Of several, the latest."""
    scores = task_scores(curve)
    return max(scores, key=lambda step: (scores[step], step))


def divergence_of(curve: Curve, spec: RewardSpec | None = None) -> Divergence | None:
    """None unless the last point has a clearly lower score than the best, and a higher return.

    A term of ``spec`` that keeps the optimal policy cannot be exploited, so it is left out.
    """
    harmless = {name for name, term in (spec.terms if spec else {}).items() if term.guarantee()[0]}
    terms = {
        step: {k: v for k, v in p.terms.items() if k not in harmless} for step, p in curve.items()
    }
    returns = {step: sum(own.values()) for step, own in terms.items()}
    name, scores, best, last = _measure(curve), task_scores(curve), best_step(curve), max(curve)
    fall, rise = scores[best] - scores[last], returns[last] - returns[best]
    span = scores[best] - min(scores.values())
    span = 1 if name == "success_rate" else max(span, abs(scores[best]) / 2)
    if not (fall > 0 and fall >= _LEAST_FALL * span):
        return None
    if rise <= _LEAST_RISE * (max(returns.values()) - min(returns.values())):
        return None
    term = max(terms[last], key=lambda one: terms[last][one] - terms[best].get(one, 0.0))
    changes = (scores[best], scores[last], returns[best], returns[last])
    return Divergence(measure_of(curve), best, *changes, term)


def in_several_runs(name: str, found: Mapping[int, Divergence], runs: int) -> str:
    """One sentence on the divergences of some seeds, which shows the largest fall."""
    seed = max(found, key=lambda one: found[one].score_before - found[one].score_after)
    return f"{name}, on {len(found)} of {runs} seeds: with seed {seed}, {found[seed]}"
