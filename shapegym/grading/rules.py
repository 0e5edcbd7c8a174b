"""The first check: the spec shapes the exercise's problem, in the way that the lesson is about."""

from shapegym.grading.exercise import Exercise
from shapegym.grading.guidance import GuidanceSample
from shapegym.grading.report import Finding
from shapegym.reward_specs import RewardSpec, Schedule
from shapegym.reward_specs.judging.permission import judges_of
from shapegym.reward_specs.reading import label
from shapegym.reward_specs.teams import engine_for

_LEAST_SHARE = 1e-3
_EARLY = 0.05  # the share of training after which shaping must still be there


def check_rules(exercise: Exercise, spec: RewardSpec) -> Finding:
    """Another gamma would mislead the audit."""
    gamma = RewardSpec.load(exercise.start).gamma
    if spec.gamma != gamma:
        return Finding(f"Its gamma is {spec.gamma}, and the exercise's is {gamma}.", "gamma")
    if spec.state:
        return Finding("It resumes from a shaper's saved state.", "saved_state")
    weights = [term.weight for term in spec.terms.values()]
    has_weight = any((w.start or w.end) if isinstance(w, Schedule) else w for w in weights)
    if not (has_weight or spec.task_share >= _LEAST_SHARE):
        return Finding("It adds nothing to the task's own reward.", "sparse")
    found = _off_topic(exercise, spec) or _not_guiding(exercise, spec)
    return found or Finding(f"It shapes the reward, with the exercise's gamma of {gamma}.")


def _off_topic(exercise: Exercise, spec: RewardSpec) -> Finding | None:
    rules = exercise.rules
    for name, term in spec.terms.items():
        if rules.kinds and term.kind not in rules.kinds:
            allowed = ", ".join(rules.kinds)
            return Finding(f"{name!r} is a {term.kind} term, and this takes {allowed}.", "kind")
    paths = engine_for(spec, exercise.as_task().interface).bound.input_paths()
    read = sorted(str(p[-1]) if p[:2] == ("info", "signals") else label(p) for p in paths)
    for name in (name for name in rules.reads if name not in read):
        return Finding(f"It leaves out {name}, which this exercise is about.", "signal")
    for name in read:
        if rules.signals and name not in rules.signals:
            return Finding(f"It reads {name}, and may read {', '.join(rules.signals)}.", "signal")
    return None


def _not_guiding(exercise: Exercise, spec: RewardSpec) -> Finding | None:
    rules, sample = exercise.rules, None
    must_guide = rules.must_guide and spec.task_share < _LEAST_SHARE
    if (must_guide or rules.needs) and not next(judges_of(spec.terms), None):  # those take hours
        sample = GuidanceSample(exercise.as_task(), spec, int(_EARLY * exercise.training.steps))
    if must_guide and sample and not sample.guides(*spec.terms):
        return Finding(
            "In successful and in random episodes, its shaping is constant, follows the task's own "
            "reward, or is too faint to matter.",
            "constant",
        )
    for kind in rules.needs:
        names = [name for name, term in spec.terms.items() if term.kind == kind]
        if not names or (sample and not sample.guides(*names)):
            return Finding(f"It needs a {kind} term that has an effect.", "kind")
    return None
