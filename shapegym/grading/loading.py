"""Read an exercise, and find its faults before any student is blamed for them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike

from shapegym.errors import InputError, KeyPath, SpecError, suggest
from shapegym.grading.exercise import FORMAT_VERSION, Exercise, TrainingBar
from shapegym.grading.trials import trial_request
from shapegym.reward_specs import RewardSpec, term_kinds
from shapegym.reward_specs.documents import parse_document, read_text, user_path
from shapegym.reward_specs.fields import files_beside, require_version
from shapegym.wrappers import ShapeReward


def load_exercise(source: str | PathLike[str]) -> Exercise:
    """The exercise in a YAML or JSON file. Runs its imports."""
    path = user_path(source)
    data, places = parse_document(read_text(path), str(path), _is_argument)
    try:
        if not isinstance(data, dict) or "terms" in data:
            raise SpecError("an exercise is a mapping with keys such as 'environment' and 'start'")
        if isinstance(version := data.get("version"), int):
            with _blaming("version"):  # a newer file's unknown keys would hide the real reason
                require_version(version, FORMAT_VERSION)
        with files_beside(path.parent):
            exercise = Exercise(**data)
        exercise.import_modules(path.parent.absolute())
        _try_out(exercise)
    except SpecError as error:
        raise places.locate(error) from None
    return exercise


def with_seeds(exercise: Exercise, seeds: Sequence[int] | None) -> Exercise:
    """The exercise on private seeds: one for each of its runs, or the first of them."""
    if seeds is None:
        return exercise
    count, given = len(exercise.training.seed_list), list(seeds)
    given = list(range(given[0], given[0] + count)) if len(given) == 1 else given
    if len(given) != count:
        raise InputError(f"the exercise trains on {count} seeds; give as many, or only the first")
    keys = exercise.training.model_dump()
    keys["seeds"] = given
    bar = TrainingBar(**keys)
    return exercise.model_copy(update={"training": bar})


@contextmanager
def _blaming(*keys: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise SpecError(str(error), keys) from None


def _is_argument(path: KeyPath) -> bool:
    keys = [str(key).strip().lower() for key in path[:-1]]
    return keys[:1] == ["env_args"] or keys[:2] == ["training", "settings"]


def _try_out(exercise: Exercise) -> None:
    with _blaming("environment"):
        env = exercise.as_task().make(numeric=True)
    with env, _blaming("start"):
        start = RewardSpec.load(exercise.start)
        ShapeReward(env, start)
    rules, known = exercise.rules, [signal.name for signal in exercise.as_task().interface.signals]
    for key in ("kinds", "needs", "signals", "reads"):
        options = known if key in ("signals", "reads") else list(term_kinds())
        for name in (name for name in getattr(rules, key) if name not in options):
            raise SpecError(f"unknown name {name!r}. {suggest(name, options)}", ("rules", key))
    with _blaming("training"):
        trial_request(exercise, start, seed=0).learner(trains=False).close()
