"""Carry out runs in parallel processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any

from shapegym.agents.runs import Run, RunRequest
from shapegym.agents.training import execute

Job = tuple[RunRequest, Path]
_POLL_SECONDS = 0.2
_steps_done: Any = None  # in a worker: one shared counter a job


def run_jobs(
    jobs: Sequence[Job], device: str, workers: int, report: Callable[[Sequence[int]], None]
) -> list[Run | Exception]:
    """Each job's run, or what stopped it. ``report`` is told the steps that each has taken."""
    context = multiprocessing.get_context("spawn")  # forking a process that holds torch can hang
    counters: Any = context.RawArray("q", len(jobs))
    if workers == 1:
        return [
            _attempt(job, device, partial(_count, counters, n, report))
            for n, job in enumerate(jobs)
        ]
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, context, _start_worker, (counters,)) as pool:
        try:
            futures = [pool.submit(_work, n, job, device) for n, job in enumerate(jobs)]
            pending = set(futures)
            while pending:
                pending = wait(pending, _POLL_SECONDS, FIRST_COMPLETED).not_done
                report(list(counters))
        except BaseException:
            for child in set(multiprocessing.active_children()) - others:
                child.terminate()
            raise
    return [future.exception() or future.result() for future in futures]  # type: ignore[misc]


def _count(
    counters: Any, number: int, report: Callable[[Sequence[int]], None] | None, steps: int
) -> None:
    counters[number] = steps
    if report:
        report(counters)


def _attempt(job: Job, device: str, progress: Callable[[int], None]) -> Run | Exception:
    try:
        run = execute(*job, device, progress)
    except Exception as error:  # one failed run must not cost the others
        return error
    progress(max(run.curve))
    return run


def _start_worker(counters: Any) -> None:
    global _steps_done
    _steps_done = counters
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(1)


def _work(number: int, job: Job, device: str) -> Run | Exception:
    return _attempt(job, device, partial(_count, _steps_done, number, None))
