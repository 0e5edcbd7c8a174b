"""Run a suite: only what is missing, on this machine or on Ray."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from shapegym._util.files import NO_ROOM, read_json, write_json
from shapegym._util.outputs import start_ledger, write_output
from shapegym.agents import Run, RunRequest, TrainingJob
from shapegym.agents.videos import policy_video
from shapegym.audit import audit
from shapegym.benchmark.listings import EXTRAS, RESULTS, RUNS, published_listing, store, stored
from shapegym.benchmark.merging import is_same_reward, place_of, published_for, require_comparable
from shapegym.benchmark.plan import Cell, Runs, plan
from shapegym.benchmark.results import Benchmark, load_benchmark
from shapegym.benchmark.suite import Suite, load_suite
from shapegym.benchmark.tuning import trial_scores
from shapegym.errors import SpecError
from shapegym.experiments import Experiment, Job, Runner
from shapegym.experiments.folder import locked
from shapegym.experiments.formats import BENCHMARK, RUN

Progress = Callable[[str, int, int], None]
_AUDIT: dict[str, Any] = {"levels": 2, "max_states": 50_000, "seconds": 2, "repair": False}


def bench(
    suite: str | PathLike[str],
    *,
    out: str | PathLike[str],
    workers: int | None = None,
    device: str = "auto",
    ray: str | None = None,
    plan_only: bool = False,
    progress: Progress | None = None,
) -> Benchmark:
    """Train every run of a suite that ``out`` does not hold yet, failed ones included.

    ``progress`` is told a stage's name, how much of it is done, and its size.
    """
    runner = Runner(workers, device, ray)
    loaded, beside, places = load_suite(suite)
    runner.imports = loaded.imports
    try:
        cells = plan(loaded, beside)
        cells = _unpublished(cells, loaded.against, str(suite)) if loaded.against else cells
    except SpecError as error:
        raise places.locate(error) from None
    limits = (cell.untuned.learner_class.most_at_once() for cell in cells)
    runner.workers = workers or min(filter(None, limits), default=runner.workers)
    folder, tell = Path(out), progress or (lambda *facts: None)
    command = f"shapegym bench {suite} --out {out}" + f" --device {device}" * (device != "auto")
    with Experiment.open(folder, BENCHMARK) as experiment:
        _write_plan(experiment, loaded, cells, command)
        if not plan_only:
            train, title = partial(_train, folder, tell, runner, loaded.log), Path(suite).stem
            if loaded.tuning:
                train(f"{title}, tuning", [(c, trial) for c in cells for trial in c.trials])
                _write_plan(experiment, loaded, cells, command)
            train(title, [(cell, cell.runs) for cell in cells if cell.runs])
            _add_extras(folder, [c.runs for c in cells if c.runs], loaded, runner.workers, tell)
    return load_benchmark(folder)


def _unpublished(cells: list[Cell], against: str, source: str) -> list[Cell]:
    """The cells that the published results lack. Any that cannot be compared stops the suite."""
    listed = [json.loads(json.dumps(cell.to_dict())) | {"from": source} for cell in cells]
    published = published_for(listed, published_listing(against).cells, against)
    require_comparable(published, listed)
    taken = {place_of(cell): cell for cell in published}
    for own in listed:
        if place_of(own) in taken and not is_same_reward(own, taken[place_of(own)]):
            problem = f"{against} has another reward called {own['reward']!r}; rename yours"
            raise SpecError(problem, ("rewards",))
    if all(place_of(own) in taken for own in listed):
        problem = f"{against} has all these results already; see 'shapegym report {against}'"
        raise SpecError(problem, ("rewards",))
    return [cell for cell, own in zip(cells, listed, strict=True) if place_of(own) not in taken]


def _write_plan(experiment: Experiment, suite: Suite, cells: list[Cell], command: str) -> None:
    """A cell whose trials have all been run gets its reported runs."""
    for cell in cells:
        tried = [[stored(experiment.folder, n) for n in one.names.values()] for one in cell.trials]
        if tried and all(map(all, tried)):
            cell.choose(trial_scores(tried))  # type: ignore[arg-type]
    about = {"command": command, "description": suite.description, "threshold": suite.threshold}
    experiment.update(**about, against=suite.against, cells=[cell.to_dict() for cell in cells])
    for part in (RESULTS, RUNS, EXTRAS):
        (experiment.folder / part).mkdir(exist_ok=True)
    start_ledger(experiment.folder / EXTRAS)


def _renamed(request: RunRequest, place: Path) -> None:
    """Let a run resume after a change that left its identity alone, such as a moved file."""
    if (place / RUN.record).exists():
        with Experiment.open(place, RUN) as begun:
            begun.update(request=request.to_record())


def _train(
    folder: Path,
    tell: Progress,
    runner: Runner,
    log: Sequence[str],
    title: str,
    wanted: list[tuple[Cell, Runs]],
) -> None:
    every = {name: request for _, runs in wanted for name, request in runs.requests()}
    labels = {
        name: f"{title}: {cell.env}, {cell.reward}, {cell.learner}, seed {seed}"
        for cell, runs in wanted
        for seed, name in runs.names.items()
    }
    missing = [name for name in every if "error" in (stored(folder, name) or {"error": ""})]
    missing.sort(key=lambda name: every[name].seed)  # so that an unfinished suite is still balanced
    for name in missing:
        _renamed(every[name], folder / RUNS / name)
    jobs = [TrainingJob(every[name], folder / RUNS / name, log, labels[name]) for name in missing]
    sizes = np.array([job.size for job in jobs], np.int64)
    ended = np.zeros(len(jobs), np.bool_)

    def report(steps: Sequence[int]) -> None:
        done = np.where(ended, sizes, np.minimum(steps, sizes)).sum()
        tell(f"{title}: {len(jobs)} of {len(every)} runs", int(done), int(sizes.sum()))

    with closing(runner.run(jobs, report)) as outcomes:
        for number, outcome in outcomes:
            store(folder, missing[number], outcome)
            ended[number] = True


def _add_extras(
    folder: Path, cells: list[Runs], suite: Suite, workers: int, tell: Progress
) -> None:
    calls = []
    for cell in {cell.identity: cell for cell in cells}.values():
        results = {name: stored(folder, name) or {} for name in cell.names.values()}
        ranked = sorted((r["task_return"][-1], name) for name, r in results.items() if "steps" in r)
        path = folder / EXTRAS / f"{cell.identity}.json"
        have = read_json(path, BENCHMARK.version) if path.exists() else {}
        wanted = {"audit"} if suite.audits else set()
        if ranked and (wanted := (wanted | ({"clip"} if suite.clips else set())) - have.keys()):
            median = folder / RUNS / ranked[(len(ranked) - 1) // 2][1]
            calls.append(_AuditAndVideo(cell.request, median, path, wanted, have))
    with closing(Runner(workers, "cpu", imports=suite.imports).run(calls)) as outcomes:
        for done, _ in enumerate(outcomes, 1):
            tell("audits and clips", done, len(calls))


@dataclass
class _AuditAndVideo(Job):
    """Audit a cell's reward as its median run left it, and record a video of that run."""

    request: RunRequest
    place: Path  # of the run
    path: Path  # of the record to write
    wanted: set[str]
    have: dict[str, Any]

    def modules(self) -> list[str]:
        return TrainingJob(self.request, self.place).modules()

    def _audit(self) -> dict[str, Any]:
        spec = self.request.spec
        learns = any(term.is_learning() for term in spec.terms.values())
        given = (self.request.task, spec.as_left_in(self.place) if learns else spec)
        if estimator := self.request.learner_class.estimator:
            judged = audit(*given, learner=estimator, **_AUDIT)
            fault = next((one.explanation for one in judged.faults), None)
            return {"verdict": judged.verdict, "method": "search", "fault": fault}
        found = audit(*given, **_AUDIT)
        fault = found.diagnosis and found.diagnosis.explanation
        return {"verdict": found.verdict, "method": found.method, "fault": fault}

    def _clip(self) -> dict[str, Any]:
        video = policy_video(replace(Run.load(self.place), request=self.request), "", episodes=1)
        with locked(self.path.parent, seconds=60):  # the workers share one ledger
            write_output(gif := self.path.with_suffix(".gif"), video)
        return {"file": gif.name}

    def run(self, device: str, progress: Any) -> None:
        for name in sorted(self.wanted):
            try:
                self.have[name] = {"audit": self._audit, "clip": self._clip}[name]()
            except Exception as error:  # renderers and audits fail in many ways; scores matter more
                if getattr(error, "errno", None) in NO_ROOM:
                    raise
                self.have[name] = {"error": str(error)}
        write_json(self.path, {**self.have, "format_version": BENCHMARK.version})
