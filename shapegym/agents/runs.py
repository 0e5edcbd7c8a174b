"""What a run asks for, and the folder that it leaves."""

import csv
import io
import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from shapegym._util.files import read_json
from shapegym._util.validation import positive_int
from shapegym.agents.divergence import Divergence, best_step, divergence_of, ranks_by_success
from shapegym.agents.judge_checks import with_checked_judges
from shapegym.agents.learner import LEARNERS, Learner, learner_named
from shapegym.agents.run_inputs import name_in_run
from shapegym.agents.settings import settings_for
from shapegym.curricula.base import CURRICULA, Curriculum
from shapegym.curricula.loading import CurriculumLike, curriculum_data
from shapegym.errors import InputError
from shapegym.experiments.folder import SOURCE_CODE
from shapegym.experiments.formats import RUN
from shapegym.reward_specs import RewardSpec, SpecLike
from shapegym.reward_specs.fields import renaming_files, stored_in
from shapegym.reward_specs.spec import SPEC_OF_RUN, STATE_OF_RUN
from shapegym.rollouts import Evaluation, RandomPolicy, Task, rollout
from shapegym.rollouts.source_code import function_hash
from shapegym.rollouts.task import EnvLike
from shapegym.wrappers import ShapeReward

SPEC, SHAPER, CURVES, BEST = SPEC_OF_RUN, STATE_OF_RUN, "curves.csv", "best"
_PACKAGES = ("shapegym", "gymnasium", "minigrid", "mujoco", "numpy", "torch", "stable-baselines3")
_COUNTS = ("steps", "num_envs", "eval_episodes", "eval_points", "eval_max_steps")
# A worker gets these by value, so they cannot have been edited on the way.
_SENT_ALONG = ("__main__", "given functions", "interactive code", "registration")


@dataclass(frozen=True)
class RunRequest:
    """Everything that decides the result of a run."""

    task: Task
    spec: RewardSpec
    algo: str
    seed: int
    settings: dict[str, Any]
    source_code: dict[str, str] = field(default_factory=dict)  # hashes of the user's modules
    overridden: tuple[str, ...] = field(default=(), compare=False)  # the settings that were given

    @classmethod
    def create(
        cls,
        env_id: EnvLike,
        reward: SpecLike = "sparse",
        *,
        algo: str = "ppo",
        steps: int | None = None,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        env_kwargs: Mapping[str, Any] | None = None,
        success: str | None = None,
        curriculum: CurriculumLike | None = None,
        device: str = "cpu",
        imports: Sequence[str] = (),
    ) -> "RunRequest":
        """Fill in the tuned settings, and try the spec on a real step, on ``device``.

        ``curriculum`` is a name, a file or a dict. ``imports`` are further modules of the user's
        that the result depends on.
        """
        if not 0 <= seed < 2**32:
            raise InputError(f"a seed lies between 0 and 2**32 - 1, not {seed}")
        learner = learner_named(algo := algo.lower(), settings)
        task = learner.task_for(Task.of(env_id, env_kwargs, success))
        task.require_copies()
        with task.open(numeric=True) as plain:
            env = ShapeReward(plain, spec := task.resolve(reward), device=device)
            rollout(env, RandomPolicy(env.action_space), seed=0, max_steps=1)
        overrides = {**(settings or {}), **({} if steps is None else {"steps": steps})}
        overrides = _with_curriculum(task, learner, overrides, curriculum)
        chosen = settings_for(task, algo, overrides)
        if "eval_max_steps" not in overrides:
            task.require_episodes_end()
        gamma = chosen.pop("gamma", spec.gamma)
        if isinstance(gamma, bool) or not isinstance(gamma, int | float):
            raise InputError(f"gamma should be a number, not {gamma!r}")
        spec.require_gamma(gamma)
        for name in chosen.keys() & _COUNTS:
            positive_int(name, chosen[name])
        if chosen.get("checkpoint_steps") is not None:
            positive_int("checkpoint_steps", chosen["checkpoint_steps"])
        spec = with_checked_judges(task, spec)
        hashes = task.code_hashes([*spec.kinds(), learner, *_curricula(chosen).values()], imports)
        return cls(task, spec, algo, seed, chosen, hashes, tuple(overrides))

    @property
    def env_id(self) -> str:
        """The task's name."""
        return self.task.name

    @property
    def env_kwargs(self) -> dict[str, Any]:
        """The environment's arguments."""
        return self.task.kwargs

    @property
    def learner_class(self) -> type[Learner]:
        """The class that trains it."""
        return learner_named(self.algo, self.settings)

    def with_spec(self, spec: RewardSpec) -> "RunRequest":
        """The same run under another reward."""
        return replace(self, spec=spec)

    def learner(self, device: str = "cpu", trains: bool = True) -> Learner:
        """The untrained learner, to use in a ``with`` block."""
        seed = self.seed if trains else None
        return self.learner_class(self.task, self.spec, self.settings, seed, device)

    def to_dict(self) -> dict[str, Any]:
        """Plain data. A Python object in it goes by its ``repr``, or by a hash of its code."""
        data = {**self.task.to_record(), "spec": self.spec.to_dict(), "algo": self.algo}
        data |= {"seed": self.seed, "settings": self.settings}
        data |= {SOURCE_CODE: self.source_code} if self.source_code else {}
        return json.loads(json.dumps(data, default=_plain))

    def to_record(self) -> dict[str, Any]:
        """As a run's folder holds it: the spec's files go by their content, not by their place."""
        with renaming_files(name_in_run):
            return self.to_dict()

    def require_same_code(self) -> None:
        """Refuse if this process has other code, as a worker has that started after an edit."""
        hashes = self.task.code_hashes(self.spec.kinds(), strict=False) if self.source_code else {}
        for module in hashes.keys() & self.source_code.keys() - {*_SENT_ALONG}:
            if hashes[module] != self.source_code[module]:
                raise InputError(f"the module {module!r} was edited after this run was planned")

    def __getstate__(self) -> tuple[dict[str, Any], Any, Any]:
        # A worker may not have seen these registered.
        return vars(self), LEARNERS.get(self.algo), _curricula(self.settings)

    def __setstate__(self, state: tuple[dict[str, Any], Any, Any]) -> None:
        vars(self).update(state[0])
        LEARNERS.update({self.algo: state[1]} if state[1] else {})
        CURRICULA.update(state[2])


def _curricula(settings: Mapping[str, Any]) -> dict[str, type[Curriculum]]:
    name = (settings.get("curriculum") or {}).get("method")
    return {name: CURRICULA[name]} if name in CURRICULA else {}


def _with_curriculum(
    task: Task, learner: type[Learner], settings: dict[str, Any], given: CurriculumLike | None
) -> dict[str, Any]:
    if given is not None and settings.get("curriculum") is not None:
        raise InputError("the curriculum is given twice")
    others = {name: value for name, value in settings.items() if name != "curriculum"}
    data = curriculum_data(task, settings.get("curriculum") if given is None else given)
    if data is None:
        return others
    if "curriculum" not in learner.optional_settings():
        raise InputError("this algorithm takes no curriculum; use ppo, dqn or another of SB3's")
    if CURRICULA[data["method"]].needs_on_policy and not getattr(learner, "is_on_policy", True):
        raise InputError(f"the curriculum {data['method']!r} needs an on-policy learner, like ppo")
    return others | {"curriculum": data}


def _plain(value: Any) -> Any:
    """NumPy's own ``repr`` rounds and abridges, and a function's says only where it lies."""
    if callable(value) and " at 0x" in repr(value):
        return f"<{getattr(value, '__name__', 'callable')} {function_hash(value)}>"
    return value.tolist() if isinstance(value, np.ndarray) else repr(value)


@dataclass(frozen=True)
class Run:
    """A finished run. ``curve`` holds the held-out scores by training step."""

    folder: Path
    request: RunRequest
    curve: dict[int, Evaluation]
    seconds: float
    device: str
    versions: dict[str, str]
    divergence: Divergence | None = None  # if the return rose while the task score fell
    uses_best: bool = False  # whether its policy is the best by task score, and not the last

    @property
    def policy_folder(self) -> Path:
        """Where its policy is saved."""
        return self.folder / BEST if self.uses_best else self.folder

    def at_best(self) -> "Run":
        """This run with its best policy by task score, if that was kept and is not the last."""
        is_kept = (self.folder / BEST).is_dir() and best_step(self.curve) != max(self.curve)
        return replace(self, uses_best=is_kept)

    @property
    def final(self) -> Evaluation:
        """The score of the saved model."""
        return self.curve[max(self.curve)]

    def scores(self) -> list[float]:
        """The curve of held-out success, or of the task return if it never reported success."""
        if not self.reports_success:
            return [point.task_return for point in self.curve.values()]
        return [point.success_rate or 0.0 for point in self.curve.values()]

    @property
    def reports_success(self) -> bool:
        """Whether it told success other than by the return.

        Some environments mention success only when it happens, so another run of theirs may.
        """
        return ranks_by_success(self.curve)

    def steps_to(self, success_rate: float) -> int | None:
        """The first scored step with at least this success rate."""
        reached = (n for n, e in self.curve.items() if (e.success_rate or 0) >= success_rate)
        return min(reached, default=None)

    def result(self) -> dict[str, Any]:
        """The ``result`` part of the record."""
        curve = [{"steps": steps, **asdict(score)} for steps, score in self.curve.items()]
        for point in (point for point in curve if not point["success_goes_by_return"]):
            del point["success_goes_by_return"]
        return {
            "seconds": self.seconds,
            "device": self.device,
            "versions": self.versions,
            "curve": curve,
        } | ({"divergence": asdict(self.divergence)} if self.divergence else {})

    def curves_csv(self) -> bytes:
        """The curve as a table, for tools that prefer one."""
        rows = self.result()["curve"]
        for row in rows:
            row.pop("success_goes_by_return", None)
            row |= {f"terms/{name}": value for name, value in row.pop("terms").items()}
        writer = csv.DictWriter(table := io.StringIO(newline=""), list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
        return table.getvalue().encode()

    def on(self, env: EnvLike) -> "Run":
        """This run, with its environment as the user has now named it."""
        return replace(self, request=replace(self.request, task=self.request.task.on(env)))

    @classmethod
    def from_result(cls, folder: Path, request: RunRequest, result: Mapping[str, Any]) -> "Run":
        """The run whose :meth:`result` this is."""
        points = [dict(point) for point in result["curve"]]
        curve = {point.pop("steps"): Evaluation(**point) for point in points}
        facts, found = (
            (result["seconds"], result["device"], result["versions"]),
            result.get("divergence"),
        )
        return cls(
            folder,
            request,
            curve,
            *facts,
            Divergence(**found) if found else divergence_of(curve, request.spec),
        )

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> "Run":
        """Read a run folder. No module that it names is imported."""
        record = read_json(path := (folder := Path(folder)) / RUN.record, RUN.version)
        if not record.get("result"):
            raise InputError(f"the run in {folder} has not finished")
        if not (folder / SPEC).exists():
            raise InputError(f"{folder} has no {SPEC}; a spec with Python callables is not saved")
        try:
            with stored_in(folder):
                spec = RewardSpec.from_dict((asked := record["request"])["spec"])
            given = (asked["algo"], asked["seed"], asked["settings"], asked.get(SOURCE_CODE, {}))
            request = RunRequest(Task.from_record(asked, path), spec, *given)
            return cls.from_result(folder, request, record["result"])
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"the record in {folder} is damaged: {error!r}") from None


def installed_versions() -> dict[str, str]:
    """The versions that a result depends on."""
    return {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}
