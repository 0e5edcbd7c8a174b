"""The one job runner."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from shapegym._util.cores import usable_cores
from shapegym._util.devices import checked_device
from shapegym._util.validation import positive_int
from shapegym.experiments.cluster import run_on_ray
from shapegym.experiments.jobs import Job, Progress, attempt, is_full_disk
from shapegym.experiments.local import run_in_workers

Report = Callable[[Sequence[int]], None]


class Runner:
    """Runs jobs in this process, in ``workers`` processes, or on the Ray cluster at ``ray``.

    ``workers`` defaults to one a core. Each worker first imports the modules ``imports``.
    """

    def __init__(
        self,
        workers: int | None = None,
        device: str = "auto",
        ray: str | None = None,
        imports: Sequence[str] = (),
    ) -> None:
        self.workers = positive_int("workers", usable_cores() if workers is None else workers)
        self.local_device = checked_device("cpu" if ray and device == "cuda" else device)
        self.device, self.ray, self.imports = device, ray, imports

    def run(
        self, jobs: Sequence[Job], report: Report = lambda done: None
    ) -> Generator[tuple[int, Any], None, None]:
        """Each job's number and its result or exception, as it ends.

        ``report`` is told each job's progress. A job whose process dies is tried again, and no
        process outlives this one, however it ends.
        """
        if self.ray and jobs:
            outcomes = run_on_ray(jobs, self.ray, self.device, report, self.imports)
        elif min(self.workers, len(jobs)) > 1 or any(job.seconds or job.megabytes for job in jobs):
            outcomes = run_in_workers(jobs, self.workers, self.device, report, self.imports)
        else:
            outcomes = self._run_here(jobs, report)
        with closing(outcomes):
            for number, outcome in outcomes:
                if is_full_disk(outcome):
                    raise outcome
                yield number, outcome

    def results(self, jobs: Sequence[Job], report: Report = lambda done: None) -> list[Any]:
        """Each job's result or exception, in order."""
        done = dict(self.run(jobs, report))
        return [done[number] for number in range(len(jobs))]

    def result(self, job: Job, progress: Progress | None = None) -> Any:
        """One job's result. Its exception is raised."""
        (outcome,) = self.results([job], lambda done: progress(done[0]) if progress else None)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _run_here(self, jobs: Sequence[Job], report: Report) -> Generator[Any, None, None]:
        done = [0] * len(jobs)

        def progress(number: int, steps: int) -> None:
            done[number] = steps
            report(done)

        def whole(number: int, job: Job) -> Any:
            result = job.collect(job.run(self.device, partial(progress, number)))
            progress(number, max(job.size, done[number]))
            return result

        for number, job in enumerate(jobs):
            yield number, attempt(partial(whole, number, job))
