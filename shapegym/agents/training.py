"""Train one policy and fill its run folder."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from stable_baselines3.common.logger import Logger

from shapegym._util.archives import archive_bytes
from shapegym._util.files import read_json, replacing
from shapegym.agents import runs
from shapegym.agents.checkpoints import (
    CHECKPOINT,
    TrainingProgress,
    load_checkpoint,
    save_checkpoint,
)
from shapegym.agents.divergence import best_step, divergence_of
from shapegym.agents.event_file import EventFile
from shapegym.agents.found import FOUND, write_found
from shapegym.agents.learner import Learner
from shapegym.agents.lm_learner import LanguageLearner
from shapegym.agents.models import has_pixels
from shapegym.agents.observations import FlatObservation
from shapegym.agents.run_episodes import with_part_named
from shapegym.agents.run_inputs import files_of, save_in_run, with_files_at
from shapegym.agents.runs import Run, RunRequest
from shapegym.agents.sb3_learner import MODEL
from shapegym.agents.settings import settings_for
from shapegym.agents.trackers import Tracking
from shapegym.errors import InputError, SpecError
from shapegym.experiments import Experiment, Job, Runner
from shapegym.experiments.formats import RUN
from shapegym.experiments.jobs import UNFINISHED, Progress
from shapegym.model_clients.model import SERVER_VARIABLE
from shapegym.reward_specs import SpecLike
from shapegym.reward_specs.fitted import RewardModel
from shapegym.reward_specs.judging.permission import judges_of
from shapegym.reward_specs.terms.from_file import FromFile
from shapegym.rollouts.task import EnvLike

_LOGS = "tensorboard"
_SCORES = ("success_rate", "task_return", "true_return", "shaped_return", "episode_length")


def train(
    env_id: EnvLike,
    reward: SpecLike = "sparse",
    *,
    out: str | PathLike[str],
    device: str = "auto",
    ray: str | None = None,
    log: Sequence[str] = (),
    progress: Progress | None = None,
    **request: Any,
) -> Run:
    """Train on ``reward`` and score on the task. ``request`` is as for ``RunRequest.create``.

    If ``out`` holds this very run, finished, it is returned as it is. ``log`` may name ``wandb``
    and ``mlflow``.
    """
    runner = Runner(1, device, ray)
    checked = RunRequest.create(env_id, reward, device=runner.local_device, **request)
    return runner.result(TrainingJob(checked, Path(out), log), progress)


def _as_begun(request: RunRequest, folder: Path) -> RunRequest:
    """A stored run goes on without the default settings that were added after it began."""
    with suppress(InputError, OSError, KeyError, TypeError):  # opening the folder names the fault
        begun = read_json(folder / RUN.record, RUN.version)["request"]["settings"]
        added = {name: value for name, value in request.settings.items() if name not in begun}
        were_not_given = added.keys().isdisjoint(request.overridden)
        if added and were_not_given and request.settings == begun | added:
            given = {name: request.settings[name] for name in request.overridden if name in begun}
            defaults = settings_for(request.task, request.algo, given)
            return replace(request, settings=begun) if defaults == defaults | added else request
    return request


class TrainingJob(Job):
    """One run in its folder, from its last checkpoint if it has one. Its result is the run."""

    def __init__(
        self, request: RunRequest, folder: Path, log: Sequence[str] = (), name: str = ""
    ) -> None:
        request = _as_begun(request, folder)
        self.request, self.folder, self.size = request, folder, request.settings["steps"]
        self.asked = request.to_record()  # now, since a callable in it may change as it runs
        self.tracking = Tracking.of(log, name or str(folder), folder, self.asked) if log else None

    def saved_result(self) -> Any:
        """What its folder holds of the finished run, or None."""
        return (Experiment.saved(self.folder, RUN, self.asked) or {}).get("result")

    def run(self, device: str, progress: Progress) -> None:
        while not self.saved_result():  # reading needs no lock
            _train_to_checkpoint(self, device, progress)

    def collect(self, outcome: Any) -> Any:
        if outcome:
            _RemoteTraining.store(self, *outcome)
        result = self.saved_result()
        return Run.from_result(self.folder, self.request, result) if result else UNFINISHED

    def for_cluster(self) -> Job | None:
        return None if self.saved_result() else _RemoteTraining(self)

    def modules(self) -> list[str]:
        return [*self.request.task.source.modules(), *self.request.source_code]

    def gains_from_gpu(self) -> bool:
        """It does for pixels, and for a pretrained model."""
        if issubclass(self.request.learner_class, LanguageLearner):
            return True
        terms = self.request.spec.terms
        nested = (one for term in terms.values() for one in term.walk())
        if any(isinstance(one, FromFile) and RewardModel.load(one.file).encoder for one in nested):
            return True
        if next(judges_of(terms), None) and not os.environ.get(SERVER_VARIABLE):
            return True
        with self.request.task.open(numeric=True) as env:
            return has_pixels(FlatObservation(env.observation_space).space)


class _RemoteTraining(Job):
    """A run up to its next checkpoint, on a node. The files that it reads and makes travel."""

    def __init__(self, job: TrainingJob) -> None:
        self._request, self._modules, checkpoint = (
            job.request,
            job.modules(),
            job.folder / CHECKPOINT,
        )
        self._tracking = job.tracking
        self._inputs = {path: Path(path).read_bytes() for path in files_of(job.request.spec)}
        self._checkpoint = checkpoint.read_bytes() if checkpoint.exists() else None

    def modules(self) -> list[str]:
        return self._modules

    def run(self, device: str, progress: Progress) -> tuple[Any, dict[str, bytes]]:
        with TemporaryDirectory() as scratch:
            copies = {path: f"{scratch}/{number}.npz" for number, path in enumerate(self._inputs)}
            for path, content in self._inputs.items():
                Path(copies[path]).write_bytes(content)
            request = self._request.with_spec(with_files_at(self._request.spec, copies))
            job = TrainingJob(request, folder := Path(scratch, "run"))
            job.tracking = self._tracking
            with Experiment.open(folder, RUN, job.asked):
                if self._checkpoint:
                    (folder / CHECKPOINT).write_bytes(self._checkpoint)
            _train_to_checkpoint(job, device, progress)
            made = (path for path in folder.rglob("[!.]*") if path.is_file())
            files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in made}
            return job.saved_result(), files

    @staticmethod
    def store(job: TrainingJob, result: Any, files: dict[str, bytes]) -> None:
        """Keep what a node made, but for its spec and record, which name the node's files."""
        with Experiment.open(job.folder, RUN, job.asked) as experiment:
            for name in files.keys() - {RUN.record, runs.SPEC}:
                if "/" not in name and name != CHECKPOINT:
                    experiment.write(name, files[name])
                    continue
                (job.folder / name).parent.mkdir(parents=True, exist_ok=True)
                with replacing(job.folder / name) as file:
                    file.write(files[name])
            with suppress(SpecError):
                save_in_run(job.request.spec, job.folder)
            if result:
                experiment.finish(result)
                (job.folder / CHECKPOINT).unlink(missing_ok=True)


def _train_to_checkpoint(job: TrainingJob, device: str, progress: Progress) -> None:
    """Train up to the next checkpoint, or to the end."""
    request, folder = job.request, job.folder
    request.require_same_code()
    with (
        lean_torch(),
        request.learner(device) as learner,
        Experiment.open(folder, RUN, job.asked) as experiment,
    ):
        if experiment.result:
            return
        experiment.require_unedited(runs.SPEC, MODEL, runs.SHAPER, runs.CURVES)
        so_far = _learn(job, learner, progress)
        if learner.steps < request.settings["steps"]:
            save_checkpoint(folder / CHECKPOINT, learner, so_far)
            return
        facts = (round(so_far.seconds, 2), learner.device, runs.installed_versions())
        run = Run(folder, request, so_far.curve, *facts, divergence_of(so_far.curve, request.spec))
        made = {
            runs.SHAPER: archive_bytes(learner.engine.state_dict()),
            runs.CURVES: run.curves_csv(),
        }
        for name, content in (learner.files() | made).items():
            experiment.write(name, content)
        if found := learner.found():
            write_found(request.task, found, request.algo, folder / FOUND)
        experiment.finish(with_part_named(run).result())
        (folder / CHECKPOINT).unlink(missing_ok=True)


def _learn(job: TrainingJob, learner: Learner, progress: Progress) -> TrainingProgress:
    request, folder = job.request, job.folder
    settings, so_far = request.settings, TrainingProgress()
    if (folder / CHECKPOINT).exists():
        so_far = load_checkpoint(folder / CHECKPOINT, learner)
    else:
        with suppress(SpecError):  # a spec with callables has no file form
            save_in_run(request.spec, folder)
        for log in (folder / _LOGS).glob("events.out.tfevents.*"):
            log.unlink()  # of an interrupted attempt
    left = settings["steps"] - learner.steps
    steps = min(left, settings.get("checkpoint_steps") or left)
    writers = [*(job.tracking.writers() if job.tracking else ()), EventFile(folder / _LOGS)]
    hooks, started = _Scoring(learner, so_far, Logger(None, writers), progress), time.perf_counter()
    goal = learner.steps + steps
    try:
        learner.learn(steps, hooks)
        if learner.steps < goal:
            raise RuntimeError(f"{request.algo} counted {learner.steps} of its {goal} steps")
        hooks.score()
    finally:
        hooks.logger.close()
    for name, content in hooks.best_files.items():
        (folder / runs.BEST).mkdir(exist_ok=True)
        with replacing(folder / runs.BEST / name) as file:
            file.write(content)
    so_far.seconds += time.perf_counter() - started
    return so_far


class _Scoring:
    """Scores the policy between updates, at evenly spaced points."""

    def __init__(
        self, learner: Learner, so_far: TrainingProgress, logger: Logger, progress: Progress
    ):
        self._learner, self._curve, self._progress = learner, so_far.curve, progress
        self.logger = logger
        self.best_files: dict[str, bytes] = {}  # of the best policy, if it came in this stretch

    def progress(self, steps: int) -> None:
        self._progress(steps)

    def between_updates(self) -> None:
        gap = self._learner.settings["steps"] / self._learner.settings["eval_points"]
        if self._learner.steps // gap > max(self._curve, default=-gap) // gap:
            self.score()

    def score(self) -> None:
        score = self._curve[self._learner.steps] = self._learner.evaluate()
        if best_step(self._curve) == self._learner.steps:
            self.best_files = self._learner.files()
        for name in _SCORES:
            if getattr(score, name) is not None:
                self.logger.record(f"eval/{name}", getattr(score, name))
        for name, value in score.terms.items():
            self.logger.record(f"eval_terms/{name}", value)
        self.logger.dump(self._learner.steps)


@contextmanager
def lean_torch() -> Iterator[None]:
    """One thread, which makes results the same on any core count, and no argument checks."""
    distribution = torch.distributions.Distribution
    threads, validates = torch.get_num_threads(), distribution._validate_args
    torch.set_num_threads(1)
    distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        distribution.set_default_validate_args(validates)
