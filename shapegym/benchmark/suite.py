"""A suite: environments x rewards x algorithms x seeds, as a YAML or JSON file."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from shapegym.agents.trackers import checked_trackers
from shapegym.benchmark.seeds import Seeds, distinct
from shapegym.benchmark.tuning import TuningBudget
from shapegym.curricula.loading import is_stage_argument
from shapegym.errors import InputError, KeyPath, SpecError, suggest
from shapegym.experiments.imports import Modules, module_names, run_imports
from shapegym.reward_specs.documents import SourceMap, exists, parse_document, read_text, user_path
from shapegym.reward_specs.fields import (
    Count,
    Names,
    PositiveCount,
    Share,
    SpecModel,
    require_version,
)
from shapegym.reward_specs.schedules import Param

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("suites")
_OR_EMPTY = BeforeValidator(lambda given: {} if given is None else given)
Options = Annotated[dict[str, Any], _OR_EMPTY]


def _lower(names: list[str]) -> list[str]:
    return distinct([str(name).strip().lower() for name in names])


def _listed(value: Any, keys: Any) -> bool:
    return isinstance(value, dict) and any(str(key).strip().lower() in keys for key in value)


def _to_rewards(value: Any) -> Any:
    """From a list of presets and files, or one of them, to a mapping from names to entries."""
    if not isinstance(value, dict):
        listed = value if isinstance(value, list) else [value]
        if not all(isinstance(one, str) for one in listed):
            raise SpecError("should list presets or files, or map names to presets, files or specs")
        names = [Path(one.replace("\\", "/")).stem for one in listed]
        distinct(names, "; name them, as in {first: a/reward.yaml, second: b/reward.yaml}")
        value = dict(zip(names, listed, strict=True))
    entry_keys = RewardEntry.model_fields.keys() - {"params"}  # a spec has params too
    return {k: v if _listed(v, entry_keys) else {"spec": v} for k, v in value.items()}


def _to_algorithms(value: Any) -> Any:
    """From a list of names, or one of them, to a mapping from names to entries."""
    if isinstance(value, dict):
        entries = ({"algo": v} if isinstance(v, str) else v or {} for v in value.values())
        return dict(zip(_lower(list(value)), entries, strict=True))
    listed = value if isinstance(value, list) else [value]
    if not all(isinstance(one, str) for one in listed):
        raise SpecError("should list algorithms, or map their names to their settings")
    return {name: {} for name in _lower(listed)}


def _check_values(values: list[Any]) -> list[Any]:
    distinct(list(map(repr, values)))
    return values


_SOME_VALUES = Field(min_length=1), AfterValidator(_check_values)


class Sweep(SpecModel):
    """Values to try. Every combination is run and reported."""

    params: dict[str, Annotated[list[Param], *_SOME_VALUES]] = Field(default_factory=dict)
    """A list of values for each of the spec's params. A reward that lacks one ignores it."""
    settings: dict[str, Annotated[list[Any], *_SOME_VALUES]] = Field(default_factory=dict)
    """A list of values for each training setting."""


class Layer(SpecModel):
    """What a suite, an algorithm, an environment and a reward can each set. The later one wins."""

    steps: PositiveCount | None = None
    """Steps per run, such as `200k`. By default the tuned number."""
    settings: Options = Field(default_factory=dict)
    """Training settings."""
    curriculum: str | dict[str, Any] | None = None
    """A [curriculum](curricula.md): its name, a file, a mapping, or `none`."""
    sweep: Annotated[Sweep, _OR_EMPTY] = Sweep()
    """[Params and settings to vary](#a-sweep)."""


class AlgorithmEntry(Layer):
    """One learner of a suite."""

    algo: str | None = None
    """The algorithm, if the entry's name is not it."""


class RewardEntry(Layer):
    """One reward of a suite, with keys of its own."""

    spec: str | dict[str, Any] | None = None
    """A preset, a file or a whole spec. By default the preset of the entry's name."""
    params: dict[str, Param] = Field(default_factory=dict)
    """Other values for the spec's params."""
    algorithms: Annotated[Names, AfterValidator(_lower)] | None = None
    """The only algorithms that it runs under."""


Rewards = Annotated[dict[str, RewardEntry], Field(min_length=1), BeforeValidator(_to_rewards)]
Algorithms = Annotated[
    dict[str, AlgorithmEntry], Field(min_length=1), BeforeValidator(_to_algorithms)
]


def short_name(env: str) -> str:
    """An environment's name, less its namespace, module or file."""
    return env.replace(":", "/").split("/")[-1]


class Environment(Layer):
    """One task of a suite."""

    id: str
    """Any Gymnasium id, or `path/to/file.py:Name` for a class, function or id in a file."""
    name: str | None = None
    """What reports call it. By default the id, less its namespace."""
    rewards: Rewards | None = None
    """In place of the suite's."""
    algorithms: Algorithms | None = None
    """In place of the suite's. An entry adds to the suite's entry of the same name."""
    env_args: Options = Field(default_factory=dict)
    """The environment's arguments."""
    success: str | None = None
    """When a third-party episode counts as a success."""

    @property
    def label(self) -> str:
        """The name in reports."""
        return self.name or short_name(self.id)


class Suite(Layer):
    """What to train. Files and modules are looked for beside the suite's own file."""

    version: Count = FORMAT_VERSION
    """The version of the suite format."""
    description: str | None = None
    """What the suite is for."""
    against: str | None = None
    """A shipped suite with [published results](benchmark.md#against-the-published-results), whose
    environments, algorithms, seeds and tuning this one takes."""
    environments: list[Environment] = Field(default_factory=list)
    """Each is an id, or a mapping with the keys below."""
    rewards: Rewards = Field(default=["sparse"], validate_default=True)
    """A list of presets and spec files, or a mapping from names to those, to whole specs or to
    entries with the keys below."""
    optional_rewards: Names = Field(default_factory=list)
    """Presets that run where an environment has them."""
    algorithms: Algorithms = Field(default=["ppo"], validate_default=True)
    """A list of [algorithms](training.md#algorithms), or a mapping from names to entries with the
    keys below."""
    seeds: Seeds = Field(default_factory=lambda: list(range(5)))
    """How many, from 0, or a list."""
    tuning: TuningBudget | None = None
    """[The search](#tuning) that every reward gets, or only its number of trials."""
    threshold: Share = 0.8
    """The success rate that "steps to threshold" means."""
    imports: Modules = Field(default_factory=list)
    """Python modules that register your environments and term kinds. Importing runs them."""
    log: Annotated[Names, AfterValidator(checked_trackers)] = Field(default_factory=list)
    """Where else each run [is logged](training.md#logging): `wandb` or `mlflow`."""
    audits: bool = True
    """Whether to audit each reward for the report."""
    clips: bool = True
    """Whether to record a video of each reward's median policy for the report."""

    @field_validator("version")
    @classmethod
    def _check_version(cls, version: int) -> int:
        return require_version(version, FORMAT_VERSION)

    @field_validator("environments", mode="before")
    @classmethod
    def _spell_out(cls, given: Any) -> Any:
        listed = [given] if isinstance(given, str) else given
        if not isinstance(listed, list):
            return listed
        return [{"id": one.strip()} if isinstance(one, str) else one for one in listed]

    @field_validator("environments")
    @classmethod
    def _check_labels(cls, environments: list[Environment]) -> list[Environment]:
        distinct([one.label for one in environments], "; give each its own 'name'")
        return environments

    @field_validator("tuning", mode="before")
    @classmethod
    def _take_trials(cls, given: Any) -> Any:
        return {"trials": given} if isinstance(given, int | float | str) else given

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        if not (self.environments or self.against):
            raise SpecError("missing the key 'environments'")
        _require_own_seeds(self)
        return self


def _require_own_seeds(suite: Suite) -> None:
    if suite.tuning and (shared := sorted({*suite.seeds} & {*suite.tuning.seeds})):
        raise SpecError(
            f"seed {shared[0]} is used for tuning, so it cannot be reported", ("seeds",)
        )


def _is_argument(path: KeyPath) -> bool:
    """Whether it lies under a layer's ``settings`` or ``env_args``, and not inside a spec."""
    keys = [str(key).strip().lower() for key in path]
    while keys[:1] in (["environments"], ["algorithms"], ["rewards"], ["sweep"], ["tuning"]):
        keys = keys[1:] if keys[0] in ("sweep", "tuning") else keys[2:]
    if keys[:1] == ["curriculum"]:
        return is_stage_argument(path)
    return len(keys) > 1 and keys[0] in ("settings", "env_args")


def _with_changes(base: Any, own: Layer, *but_for: str) -> Any:
    changes = {key: getattr(own, key) for key in own.model_fields_set - {*but_for}}
    return base.model_copy(update=changes | {"settings": base.settings | own.settings})


def _on_top_of(base: Suite, own: Suite) -> Suite:
    """``base`` with this suite's rewards, cut down to the tasks and algorithms that it names."""
    known = {name: env for env in base.environments for name in (env.id, env.label)}
    for number, env in enumerate(own.environments):
        if env.id not in known:
            problem = f"{own.against} has no task {env.id!r}. {suggest(env.id, known)}"
            raise SpecError(problem, ("environments", number))
    asked = own.algorithms if "algorithms" in own.model_fields_set else None
    environments = []
    for env in own.environments or base.environments:
        offered = known[env.id].algorithms or base.algorithms
        wanted = (env.algorithms if own.environments else None) or asked or offered
        for name in (name for name in wanted if name not in offered):
            problem = f"{own.against} has no algorithm {name!r}. {suggest(name, offered)}"
            raise SpecError(problem, ("algorithms",))
        # Each of this suite's layers goes over all of the base's, so that none is ignored.
        entries = {name: offered[name] for name in wanted}
        for name in entries:
            of_task = (env, (env.algorithms or {}).get(name)) if own.environments else ()
            for layer in filter(None, (own, (asked or {}).get(name), *of_task)):
                others = layer.model_fields_set - AlgorithmEntry.model_fields.keys()
                entries[name] = _with_changes(entries[name], layer, *others)
        env = _with_changes(known[env.id], env, "id", "name")
        environments.append(env.model_copy(update={"algorithms": entries}))
    kept = {key: getattr(own, key) for key in ("description", "rewards", "optional_rewards")}
    suite = _with_changes(base, own, "algorithms")
    _require_own_seeds(suite)
    return suite.model_copy(update=kept | {"environments": environments})


def load_suite(source: str | PathLike[str]) -> tuple[Suite, Path, SourceMap]:
    """A shipped suite or a file, with its folder and where each key stood. Runs its imports."""
    shipped = {path.stem: path for path in SHIPPED.glob("*.yaml")}
    path = shipped.get(str(source).lower()) or user_path(source)
    if not exists(path):
        raise InputError(
            f"{source} is neither a file nor a shipped suite. {suggest(source, shipped)}"
        )
    data, places = parse_document(read_text(path), str(source), _is_argument)
    try:
        if not isinstance(data, dict):
            raise SpecError("a suite is a mapping with keys such as 'environments' and 'rewards'")
        if (suite := Suite(**data)).against:
            if (name := suite.against.strip().lower()) not in (names := published_names()):
                problem = f"no results are published for {name!r}. {suggest(name, names)}"
                raise SpecError(problem, ("against",))
            suite = _on_top_of(load_suite(name)[0], suite.model_copy(update={"against": name}))
        run_imports(suite.imports, path.parent)
    except SpecError as error:
        raise places.locate(error) from None
    return suite.model_copy(update={"imports": module_names(suite.imports)}), path.parent, places


def published_names() -> list[str]:
    """The shipped suites whose results lie beside them."""
    return sorted(path.stem for path in SHIPPED.glob("*.json"))
