"""The reward spec: loading, checking and saving."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    PrivateAttr,
    field_validator,
    model_validator,
)

from shapegym._util.archives import read_archive
from shapegym._util.files import replacing
from shapegym._util.validation import one_of
from shapegym.credit import ESTIMATORS
from shapegym.errors import SpecError, suggest
from shapegym.reward_specs import limits, recipes  # noqa: F401  (registers their kinds)
from shapegym.reward_specs.documents import (
    SourceMap,
    exists,
    parse_document,
    read_text,
    to_yaml,
    user_path,
)
from shapegym.reward_specs.extending import extended
from shapegym.reward_specs.fields import (
    Count,
    Expression,
    File,
    Names,
    Number,
    Share,
    SignalDefinition,
    SpecModel,
    files_beside,
    relative_to,
    renaming_files,
    require_version,
    setting,
    stored_in,
    to_file,
    to_number,
)
from shapegym.reward_specs.judging.permission import require_allowed_models
from shapegym.reward_specs.modifiers import UNSEEN_DEBT
from shapegym.reward_specs.params import Params
from shapegym.reward_specs.preset_files import is_bare_name, preset_file, preset_names
from shapegym.reward_specs.program.definitions import names_in
from shapegym.reward_specs.program.names import CONSTANTS, as_read, check_names
from shapegym.reward_specs.schedules import Param, to_param, to_weight
from shapegym.reward_specs.stateful import saved
from shapegym.reward_specs.summary import summary_of
from shapegym.reward_specs.terms.base import ScheduleEnd, Term, to_term
from shapegym.reward_specs.weighted import weight_reader

FORMAT_VERSION = 1
SPEC_OF_RUN, STATE_OF_RUN = "spec.yaml", "shaper.npz"
_PRESET_FOLDERS: ContextVar[Sequence[str] | None] = ContextVar("preset folders", default=None)
_EXTENDED = ContextVar("specs being extended", default=0)
_TERM_NAME = re.compile(r"[^\W_][\w -]{0,63}")


class RewardSpec(SpecModel):
    """A reward as data: the task reward times `task_weight`, plus the terms.

    >>> spec = RewardSpec(terms={"effort": {"kind": "dense", "value": "action != 1"}})
    >>> RewardSpec.parse(spec.to_yaml()) == spec
    True
    """

    version: Count = FORMAT_VERSION
    """The version of the spec format."""
    description: str | None = None
    """What the reward is for."""
    extends: str | None = None
    """A preset or file to build on. The spec that is loaded holds all of it."""
    gamma: Annotated[float, Field(gt=0, le=1), BeforeValidator(to_number)] = 0.99
    """The one discount, used by shaping, audits and training."""
    task_weight: Number = 1.0
    """Multiplies the environment's own reward."""
    task_share: Share = 0.0
    """With several agents: the fraction of the task reward that is pooled and split evenly."""
    task_zero_sum: Share = 0.0
    """With `sides`: the fraction of a side's task reward that the other sides lose."""
    sides: dict[str, Names] = Field(default_factory=dict)
    """With several agents: each side's agents, as names or patterns. Sharing stays in a side."""
    state: File | None = None
    """A shaper's saved state, from which schedules and learning terms resume."""
    params: dict[str, Param] = Field(default_factory=dict)
    """Named numbers or schedules, for use in any expression or weight."""
    signals: dict[str, SignalDefinition] = Field(default_factory=dict)
    """Names for parts of `obs` and `info`, or for expressions. One may read its own last value."""
    terms: dict[str, Annotated[Term, PlainValidator(to_term)]] = Field(default_factory=dict)
    """The terms by name."""
    metrics: dict[str, Expression] = Field(default_factory=dict)
    """Values that are reported in `info["reward_metrics"]` and logged, and never rewarded."""
    terminate: Expression | None = None
    """The episode terminates when this holds, or any of a list."""

    _source: SourceMap | None = PrivateAttr(default=None)

    @model_validator(mode="before")
    @classmethod
    def _extend(cls, data: Any) -> Any:
        keys = (
            [k for k in data if k.strip().lower() == "extends"] if isinstance(data, Mapping) else []
        )
        if not keys or (name := data[keys[0]]) is None:
            return data
        if (depth := _EXTENDED.get()) >= limits.MAX_NESTING:
            raise SpecError(f"specs extend each other in a cycle, or over {depth} deep", (keys[0],))
        try:
            with setting(_EXTENDED, depth + 1), renaming_files(str):
                base = RewardSpec.named(name, to_file(name)).to_dict()
        except SpecError as error:
            problem = error.problem if "cycle, or" in error.problem else str(error)
            raise SpecError(problem, (keys[0],)) from None
        return extended(base, {key: value for key, value in data.items() if key != keys[0]})

    @field_validator("version")
    @classmethod
    def _check_version(cls, version: int) -> int:
        return require_version(version, FORMAT_VERSION)

    @field_validator("params", "signals", "terms", "metrics", "sides", mode="before")
    @classmethod
    def _check_section(cls, section: Any) -> Any:
        if isinstance(section, list):
            raise SpecError("should be a mapping from names, not a list; remove the dashes")
        return {} if section is None else section

    @field_validator("params", "signals")
    @classmethod
    def _check_signal_names(cls, signals: dict[str, Any]) -> dict[str, Any]:
        check_names(signals)
        return signals

    @field_validator("terms", "metrics")
    @classmethod
    def _check_term_names(cls, terms: dict[str, Any]) -> dict[str, Any]:
        for name in terms:
            if name == "task":
                raise SpecError("the name 'task' is reserved for the task reward", (name,))
            if not _TERM_NAME.fullmatch(name):
                raise SpecError(
                    "a term's name starts with a letter or digit and has at most 64 letters, "
                    "digits, spaces, '_' and '-'",
                    (name,),
                )
        return terms

    @model_validator(mode="after")
    def _check_awaited(self) -> Self:
        for name in sorted(self.awaited & self.terms.keys()):
            if self.terms[name].agents or self.terms[name].share or self.terms[name].zero_sum:
                problem = "a gate waits for this term, so it cannot have 'agents' or 'share'"
                raise SpecError(problem, ("terms", name))
        return self

    @model_validator(mode="after")
    def _check_params(self) -> Self:
        params = set(map(as_read, self.params))
        for name in (name for name in self.signals if as_read(name) in params):
            raise SpecError("a param has the same name", ("signals", name))
        for name, term in self.terms.items():
            for weight in (one.weight for one in term.walk() if isinstance(one.weight, str)):
                for other in sorted(names_in(weight) - params - CONSTANTS.keys()):
                    problem = f"should be a number, not {weight!r}"
                    problem += f": no param is called {other!r}. {suggest(other, params)}" * bool(
                        params
                    )
                    raise SpecError(problem, ("terms", name, "weight"))
        return self

    def with_params(self, values: Mapping[str, Any]) -> "RewardSpec":
        """This spec with other numbers or schedules for some of its params."""
        params = dict(self.params)
        for name, value in values.items():
            if name not in params:
                raise SpecError(f"the spec has no param {name!r}. {suggest(name, params)}")
            try:
                params[name] = to_param(value)
            except SpecError as error:
                raise SpecError(error.problem, ("params", name, *error.path)) from None
        return self.model_copy(update={"params": params})

    def with_params_at(self, moment: ScheduleEnd) -> "RewardSpec":
        """This spec with each param at one end of its schedule, and numbers as the weights."""
        params: dict[str, Any] = {
            name: getattr(value, moment, value) for name, value in self.params.items()
        }
        terms = {
            name: term.model_copy(update={"weight": weight_reader(term.weight, Params(params))()})
            for name, term in self.terms.items()
            if isinstance(term.weight, str)
        }
        return self.model_copy(update={"params": params, "terms": self.terms | terms})

    def without_terminate(self) -> "RewardSpec":
        """This spec, with episodes that end only where the environment ends them."""
        return self.model_copy(update={"terminate": None}) if self.terminate else self

    @property
    def awaited(self) -> set[str]:
        """The terms whose reward a gate reads, so that they do more than add to the total."""
        return {name for term in self.terms.values() if term.gate for name in term.gate.waits_for()}

    @classmethod
    def named(cls, name: str, path: str | None = None) -> "RewardSpec":
        """A preset of the environment that it is being resolved for, or else the file ``path``."""
        if is_bare_name(name := str(name)):
            if file := preset_file(name, _PRESET_FOLDERS.get() or ()):
                return cls.parse(file.read_text(encoding="utf-8"), f"preset {file.stem}")
            if not exists(path or name):
                raise _no_such_preset(name)
        return cls.load(path or name)

    @classmethod
    def load(cls, source: "str | PathLike[str] | Mapping[str, Any] | RewardSpec") -> "RewardSpec":
        """Load a YAML or JSON file, a dict, or a run's folder with all that its terms learned."""
        if isinstance(source, RewardSpec):
            return source
        if isinstance(source, Mapping):
            return cls.from_dict(source)
        if not isinstance(source, str | PathLike):
            raise SpecError(f"a spec is a path, a dict or a RewardSpec, not {source!r}")
        path = user_path(source)
        if exists(path / SPEC_OF_RUN) and exists(path / STATE_OF_RUN):
            with stored_in(path):
                spec = cls.load(path / SPEC_OF_RUN)
            require_allowed_models(spec.terms, f"the run in {path}")
            return spec.as_left_in(path)
        with files_beside(path.parent):
            return cls.parse(read_text(path), str(source))

    def as_left_in(self, run: Path) -> "RewardSpec":
        """This spec with a run's last weights, and all that its terms learned there."""
        state = (run / STATE_OF_RUN).absolute()
        weights = json.loads(str(saved(left := read_archive(state, "shaper state"), "weights")))
        terms = {
            name: term.model_copy(update={"weight": to_weight(weights.get(name, term.weight))})
            for name, term in self.terms.items()
        }
        spec = self.with_params(json.loads(str(left.get("params", "{}"))))
        return spec.model_copy(update={"state": str(state), "terms": terms})

    @classmethod
    def parse(cls, text: str, name: str = "<text>") -> "RewardSpec":
        """Read YAML or JSON text. ``name`` stands for it in error messages."""
        data, source = parse_document(text, name)
        if data is None:
            raise SpecError("the spec is empty; 'terms: {}' means no shaping", place=name)
        try:
            spec = cls.from_dict(data)
        except SpecError as error:
            raise source.locate(error) from None
        spec._source = source
        return spec

    @classmethod
    def from_dict(cls, data: Any) -> "RewardSpec":
        """Build a spec from plain data."""
        if not isinstance(data, Mapping):
            raise SpecError("a spec is a mapping with keys such as 'gamma' and 'terms'")
        _check_limits(data)
        return cls(**{key: value for key, value in data.items() if key != "$schema"})

    def to_dict(self) -> dict[str, Any]:
        """Plain data that loads as an equal spec. Callables stay as they are."""
        data = self.model_dump(exclude_defaults=True, exclude={"terms"})
        terms = {name: term.to_dict() for name, term in self.terms.items()}
        return {"version": self.version, "gamma": self.gamma, **data, "terms": terms}

    def files(self) -> list[str]:
        """The models and states that it reads."""
        found: list[str] = []
        with renaming_files(lambda path: found.append(path) or path):  # type: ignore[func-returns-value]
            self.to_dict()
        return list(dict.fromkeys(found))

    def kinds(self) -> list[type[Term]]:
        """The class of each term, nested ones too."""
        return [type(one) for term in self.terms.values() for one in (term, *term.walk())]

    def to_json(self) -> str:
        """The spec as JSON."""
        return json.dumps(self.to_dict(), indent=2, default=_refuse_callable) + "\n"

    def to_yaml(self) -> str:
        """The spec as YAML."""
        return to_yaml(json.loads(self.to_json()))

    def save(self, path: str | PathLike[str]) -> None:
        """Write JSON if the name ends in ``.json``, and YAML otherwise.

        The files that it reads are named relative to it, so that they can move together.
        """
        content = self.text_at(Path(path)).encode()
        with replacing(Path(path).resolve()) as file:
            file.write(content)

    def text_at(self, path: Path) -> str:
        """What :meth:`save` would write to ``path``."""
        with renaming_files(partial(relative_to, path.parent)):
            return self.to_json() if path.suffix.lower() == ".json" else self.to_yaml()

    def guarantee(self, name: str) -> tuple[bool, str]:
        """Whether a term leaves unchanged the policy that a learner should find, and why."""
        term = self.terms[name]
        if term.guarantee()[0] and term.invariant:
            return False, UNSEEN_DEBT
        return term.guarantee()

    @property
    def keeps_optimal_policy(self) -> bool:
        """Whether the optimal policy is sure to be that of the task reward."""
        plain_task = self.task_weight > 0 and not (
            self.task_share or self.task_zero_sum or self.terminate
        )
        return plain_task and all(self.guarantee(name)[0] for name in self.terms)

    def summary(self, estimator: str | None = None) -> str:
        """Each term and its guarantee in plain words, for a critic or else for an ``estimator``."""
        return summary_of(self, estimator and one_of("estimator", estimator, ESTIMATORS))

    def require_gamma(self, gamma: float) -> None:
        """Refuse a learner whose discount is not this spec's."""
        if abs(gamma - self.gamma) > 1e-12:
            raise SpecError(
                f"the learner's gamma is {gamma} but the spec's is {self.gamma}. Shaping is only "
                "correct under the learner's discount: set 'gamma' in the spec."
            )

    def locate(self, error: SpecError) -> SpecError:
        """``error`` with the file and line that it refers to, if the spec came from a file."""
        return self._source.locate(error) if self._source and not error.place else error

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RewardSpec) and self.to_dict() == other.to_dict()


def presets_from(folders: Sequence[str]) -> AbstractContextManager[None]:
    """In this block, a spec may name the presets in these folders."""
    return setting(_PRESET_FOLDERS, folders)


def _no_such_preset(name: str) -> SpecError:
    if (folders := _PRESET_FOLDERS.get()) is None:
        return SpecError(
            f"{name!r} is not a file. If it is a preset, the spec needs its environment: "
            "give the path to a wrapper or a command, or to Task.resolve"
        )
    hint = suggest(name.strip().lower(), preset_names(folders))
    return SpecError(f"{name!r} is neither a file nor a preset of this environment. {hint}")


def _refuse_callable(value: Any) -> Any:
    raise SpecError(f"cannot save a spec that holds a Python object ({value!r}); use an expression")


def _check_limits(data: Any) -> None:
    pending, count = [(data, 0)], 0
    while pending:
        value, depth = pending.pop()
        count += 1
        if depth > limits.MAX_NESTING:
            raise SpecError(f"nested deeper than the limit of {limits.MAX_NESTING}")
        if count > limits.MAX_VALUES:
            raise SpecError(f"more than the limit of {limits.MAX_VALUES} values")
        if isinstance(value, Mapping):
            for key in value:
                if not isinstance(key, str):
                    raise SpecError(f"the key {key!r} is not text")
            value = list(value.values())
        if isinstance(value, list | tuple):
            pending.extend((item, depth + 1) for item in value)
