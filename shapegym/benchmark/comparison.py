"""Train several rewards on one task, over several seeds."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from shapegym._util.files import read_json
from shapegym._util.outputs import EditedError, write_output
from shapegym._util.validation import positive_int
from shapegym.agents.runs import Run, RunRequest
from shapegym.agents.trackers import checked_trackers
from shapegym.agents.training import TrainingJob
from shapegym.agents.videos import policy_video
from shapegym.audit import warn_if_exploitable
from shapegym.benchmark.plots import plot_curves
from shapegym.errors import InputError
from shapegym.experiments import Experiment, Runner
from shapegym.experiments.formats import COMPARISON
from shapegym.reward_specs import SpecLike
from shapegym.rollouts import Task
from shapegym.rollouts.evaluation import with_silence_as_failure
from shapegym.rollouts.task import EnvLike

CURVES = "curves.png"
THRESHOLD = 0.9
_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|(com|lpt)[0-9\xb9\xb2\xb3]", re.IGNORECASE)


@dataclass
class RewardResult:
    """The runs of one reward by seed. A seed that failed is in ``errors`` and not in ``runs``."""

    reward: str
    label: str
    runs: dict[int, Run] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)
    gif: Path | None = None

    def to_dict(self) -> dict[str, Any]:
        """Each figure as a list with one entry a seed, None where there is none."""
        seeds = sorted({*self.runs, *self.errors})

        def each(read: Callable[[Run], Any]) -> list[Any]:
            return [read(self.runs[seed]) if seed in self.runs else None for seed in seeds]

        found = each(lambda run: run.divergence and asdict(run.divergence))
        return {
            "reward": self.reward,
            "label": self.label,
            "seeds": seeds,
            "success_rate": each(lambda run: run.final.success_rate),
            "task_return": each(lambda run: run.final.task_return),
            "true_return": each(lambda run: run.final.true_return),
            "shaped_return": each(lambda run: run.final.shaped_return),
            "steps_to_90": each(lambda run: run.steps_to(THRESHOLD)),
            "errors": [self.errors.get(seed) for seed in seeds],
            "gif": self.gif and self.gif.name,
        } | ({"divergence": found} if any(found) else {})


@dataclass
class Comparison:
    """The outcome of :func:`compare`."""

    env_id: str
    steps: int
    folder: Path
    results: list[RewardResult]

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        results = [result.to_dict() for result in self.results]
        return {"env": self.env_id, "steps": self.steps, "results": results}


def compare(
    env_id: EnvLike,
    rewards: Sequence[SpecLike] | Mapping[str, SpecLike],
    *,
    out: str | PathLike[str],
    seeds: int = 3,
    device: str = "auto",
    workers: int | None = None,
    ray: str | None = None,
    progress: Callable[[str, int, int], None] | None = None,
    audits: bool = True,
    log: Sequence[str] = (),
    **request: Any,
) -> Comparison:
    """Train each reward on the seeds ``0 .. seeds - 1``, then draw curves and record videos.

    A mapping gives the rewards their names. With ``audits``, each first gets a quick audit.
    ``log`` is as for ``train``, and ``request`` as for ``RunRequest.create``.
    ``progress`` is told a reward's label, its steps
    so far and its total. Called again on the same folder, this does only the missing runs.
    """
    if isinstance(rewards, str) or not rewards:
        raise InputError("give a list of at least one reward")
    seeds = positive_int("seeds", seeds)
    runner, log = Runner(workers, device, ray), checked_trackers(log)
    task = Task.of(env_id, request.pop("env_kwargs", None), request.pop("success", None))
    specs = rewards.values() if isinstance(rewards, Mapping) else rewards
    requests = [RunRequest.create(task, reward, **request) for reward in specs]
    runner.workers = workers or requests[0].learner_class.most_at_once() or runner.workers
    requests[0].learner(runner.local_device, trains=False).close()  # bad settings stop here
    folder, steps, results = Path(out), requests[0].settings["steps"], _name(list(rewards))
    asked = {r.label: one.to_record() for r, one in zip(results, requests, strict=True)}
    with Experiment.open(folder, COMPARISON, {"seeds": seeds, "rewards": asked}) as experiment:
        for result, one in zip(results, requests, strict=True) if audits else ():
            warn_if_exploitable(one.task, one.spec, result.reward, one.algo)
        _train(results, requests, seeds, folder, runner, log, progress)
        if finished := {
            result.label: list(result.runs.values()) for result in results if result.runs
        }:
            _write_picture(folder / CURVES, plot_curves(task.name, finished))
        for result in results:
            result.gif = _record_median_run(result, folder) if result.runs else None
        comparison = Comparison(task.name, steps, folder, results)
        experiment.finish(comparison.to_dict())
    return comparison


def _train(
    results: list[RewardResult],
    requests: list[RunRequest],
    seeds: int,
    folder: Path,
    runner: Runner,
    log: Sequence[str],
    progress: Callable[[str, int, int], None] | None,
) -> None:
    steps, pairs = requests[0].settings["steps"], list(zip(results, requests, strict=True))
    plan = [(result, replace(one, seed=seed)) for seed in range(seeds) for result, one in pairs]

    def report(done: Sequence[int]) -> None:
        for number, result in enumerate(results if progress else []):
            own = sum(min(count, steps) for count in done[number :: len(results)])
            progress(result.label, own, steps * seeds)  # type: ignore[misc]

    jobs = [
        TrainingJob(one, folder / result.label / f"seed{one.seed}", log) for result, one in plan
    ]
    for (result, one), outcome in zip(plan, runner.results(jobs, report), strict=True):
        if isinstance(outcome, Run):
            result.runs[one.seed] = outcome
        else:
            result.errors[one.seed] = f"{type(outcome).__name__}: {outcome}"
    with_silence_as_failure([run.curve for one in results for run in one.runs.values()])


def _write_picture(path: Path, content: bytes) -> None:
    try:
        write_output(path, content)
    except EditedError:  # the scores matter more
        warnings.warn(f"{path} is not as it was written, so it is left alone", stacklevel=3)


def load_comparison(folder: str | PathLike[str]) -> Comparison:
    """Read the folder of a finished comparison."""
    folder = Path(folder)
    saved = read_json(folder / COMPARISON.record, COMPARISON.version).get("result")
    if not saved:
        raise InputError(f"the comparison in {folder} has not finished")
    results = []
    for entry in saved["results"]:
        result = RewardResult(
            entry["reward"], entry["label"], gif=entry["gif"] and folder / entry["gif"]
        )
        for seed, error in zip(entry["seeds"], entry["errors"], strict=True):
            if error:
                result.errors[seed] = error
            else:
                result.runs[seed] = Run.load(folder / result.label / f"seed{seed}")
        results.append(result)
    with_silence_as_failure([run.curve for one in results for run in one.runs.values()])
    return Comparison(saved["env"], saved["steps"], folder, results)


def _name(rewards: Sequence[SpecLike]) -> list[RewardResult]:
    results: list[RewardResult] = []
    for number, reward in enumerate(rewards, 1):
        given = str(reward) if isinstance(reward, str | PathLike) else f"reward{number}"
        label = re.sub(r"[^\w-]+", "_", Path(given).stem).strip("_") or "reward"
        label = f"{label}-reward" if _RESERVED_ON_WINDOWS.fullmatch(label) else label
        while label.lower() in (result.label.lower() for result in results):
            label = f"{label}-{number}"
        results.append(RewardResult(given, label))
    return results


def _record_median_run(result: RewardResult, folder: Path) -> Path | None:
    ranked = sorted(result.runs.values(), key=lambda run: run.final.task_return)
    path = folder / f"{result.label}.gif"
    try:
        video = policy_video(ranked[(len(ranked) - 1) // 2], result.label)
    except Exception as error:  # renderers fail in many ways, and the scores matter more
        warnings.warn(f"no GIF for {result.label}: {error}", stacklevel=3)
        return None
    _write_picture(path, video)
    return path
