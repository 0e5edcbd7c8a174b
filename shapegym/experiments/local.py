"""Run jobs in parallel processes on this machine."""

import multiprocessing
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import wait
from typing import Any

import torch

from shapegym._util.cores import usable_cores, usable_threads
from shapegym._util.files import uninterrupted
from shapegym._util.processes import THREAD_VARIABLES, inherited, worker_context
from shapegym._util.user_modules import current_imports, repeat_imports
from shapegym.experiments.jobs import Job, attempt, attempt_serialised, serialised

_POLL_SECONDS, _LIVES = 0.2, 3


def run_in_workers(
    jobs: Sequence[Job],
    workers: int,
    device: str,
    report: Callable[[Sequence[int]], None],
    imports: Sequence[str] = (),
) -> Generator[tuple[int, Any], None, None]:
    """Each job's number and its result or exception, as it ends."""
    counters: Any = multiprocessing.get_context("spawn").RawArray("q", len(jobs))
    waiting, deaths = deque(range(len(jobs))), [0] * len(jobs)
    shares = worker_shares(min(workers, len(jobs)), device)
    pool = [_Worker(share, counters, imports) for share in shares]
    try:
        while waiting or any(worker.busy_with is not None for worker in pool):
            for worker in pool:
                if worker.busy_with is None and waiting:
                    number = waiting.popleft()
                    worker.begin(number, serialised(jobs[number]), device)
            busy = {w.pipe: w for w in pool if w.busy_with is not None}
            ready = wait(list(busy), _POLL_SECONDS)
            report(counters)
            for pipe, worker in busy.items():
                job = jobs[number := worker.busy_with]
                if pipe in ready:
                    outcome = worker.finish()
                elif counters[number] and worker.is_late(job.seconds):
                    outcome = TimeoutError(f"it took longer than {job.seconds:g} s")
                else:
                    continue
                if isinstance(outcome, Exception) and (job.seconds or job.megabytes):
                    worker.stop()  # whatever it left behind must not cost the next job
                deaths[number] += isinstance(outcome, ChildProcessError)
                if isinstance(outcome, ChildProcessError) and deaths[number] < _LIVES:
                    waiting.append(number)
                elif isinstance(outcome, Exception):
                    yield number, outcome
                else:
                    counters[number] = jobs[number].size
                    yield number, attempt(partial(jobs[number].collect, outcome))
            report(counters)
    finally:
        with uninterrupted():
            for worker in pool:
                worker.stop()


def worker_shares(workers: int, device: str) -> list[dict[str, str]]:
    """Each worker's environment: its share of the cores, and the GPUs in turn."""
    threads = str(max(usable_cores() // max(workers, 1), 1))
    shares = [dict.fromkeys(THREAD_VARIABLES, threads) for _ in range(workers)]
    if device != "cpu" and (count := torch.cuda.device_count()):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        gpus = visible if all(visible) else list(map(str, range(count)))
        for number, share in enumerate(shares):
            share["CUDA_VISIBLE_DEVICES"] = gpus[number % len(gpus)]
    return shares


class _Worker:
    """One process with a pipe of its own, so that its death is known to be its job's alone."""

    def __init__(self, share: Mapping[str, str], counters: Any, imports: Sequence[str]) -> None:
        self._share, self._given = (
            share,
            (counters, current_imports(imports), {**os.environ, **share}),
        )
        self._process: Any = None
        self.busy_with: Any = None

    def begin(self, number: int, job: bytes, device: str) -> None:
        if self._process is None:
            context = worker_context()
            self.pipe, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, *self._given))
            with theirs, inherited(self._share):
                process.start()
                self._process = process
        self.busy_with, self._began = number, 0.0
        with suppress(ConnectionError):  # it has died, as finish() will find
            self.pipe.send((number, job, device))

    def is_late(self, seconds: float | None) -> bool:
        """The first call for a job starts its clock."""
        self._began = self._began or time.monotonic()
        return seconds is not None and time.monotonic() - self._began > seconds

    def finish(self) -> Any:
        self.busy_with = None
        try:
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join(5)
            code = self._process.exitcode
            self.stop()
            return ChildProcessError(f"its process died with the exit code {code}")

    def stop(self) -> None:
        self.busy_with = None
        if self._process is not None:
            self._process.kill()  # every file that matters is replaced in one step
            self._process.join()
            self.pipe.close()
            self._process = None


def _serve(pipe: Any, counters: Any, imports: Any, variables: Mapping[str, str]) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.environ.clear()  # a forked worker inherits the fork server's stale variables
    os.environ.update(variables)
    torch.set_num_threads(usable_threads())
    os.dup2(2, 1)  # what environments print must not mix with the parent's results
    repeat_imports(*imports)
    with suppress(EOFError, ConnectionError):
        while True:
            number, job, device = pipe.recv()
            pipe.send(attempt_serialised(job, device, partial(counters.__setitem__, number)))


def _exit_with_parent() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(1)
