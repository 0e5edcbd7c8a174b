"""Carry out runs, and other calls, in parallel processes."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import torch

from shapegym.agents.runs import Run, RunRequest
from shapegym.agents.training import execute
from shapegym.files import NO_ROOM, uninterrupted
from shapegym.machine import usable_cores

Job = tuple[RunRequest, Path]
# Does one piece of work, and may say how many steps it has taken. It must pickle.
Call = Callable[[Callable[[int], None]], Any]
Report = Callable[[Sequence[int]], None]
_POLL_SECONDS, _LIVES = 0.2, 3
_THREAD_VARIABLES = ("OMP", "MKL", "OPENBLAS", "NUMBA")


def run_jobs(
    jobs: Sequence[Job], device: str, workers: int, report: Report
) -> list[Run | Exception]:
    """Each job's run, or what stopped it. ``report`` is told the steps that each has taken."""
    done = dict(
        run_calls([partial(execute, *job, device) for job in jobs], workers, report, device)
    )
    return [done[number] for number in range(len(jobs))]


def run_calls(
    calls: Sequence[Call],
    workers: int,
    report: Report,
    device: str = "cpu",
    imports: Sequence[str] = (),
) -> Iterator[tuple[int, Any]]:
    """Each call's number and its result or exception, as it ends.

    A call whose process dies is tried again. A full disk stops them all, since it is no fault of
    theirs. No process outlives this one, however it ends.
    """
    context = multiprocessing.get_context("spawn")  # forking a process that holds torch can hang
    counters: Any = context.RawArray("q", len(calls))
    if workers == 1:
        for number, call in enumerate(calls):
            yield number, _unless_full(_attempt(call, partial(_count, counters, number, report)))
            report(counters)
        return
    waiting, deaths = deque(range(len(calls))), [0] * len(calls)
    shares = _shares(min(workers, len(calls)), device)
    pool = [_Worker(context, share, counters, imports) for share in shares]
    try:
        while waiting or any(worker.busy_with is not None for worker in pool):
            for worker in pool:
                if worker.busy_with is None and waiting:
                    worker.begin(number := waiting.popleft(), calls[number])
            busy = {w.pipe: w for w in pool if w.busy_with is not None}
            for pipe in wait(list(busy), _POLL_SECONDS):
                number, outcome = busy[pipe].finish()
                deaths[number] += isinstance(outcome, ChildProcessError)
                if isinstance(outcome, ChildProcessError) and deaths[number] < _LIVES:
                    waiting.append(number)
                else:
                    yield number, _unless_full(outcome)
            report(counters)
    finally:
        with uninterrupted():
            for worker in pool:
                worker.stop()


def _unless_full(outcome: Any) -> Any:
    if isinstance(outcome, OSError) and outcome.errno in NO_ROOM:
        raise outcome
    return outcome


def _shares(workers: int, device: str) -> list[dict[str, str]]:
    """Each worker's environment: its share of the cores, and the GPUs in turn."""
    threads = str(max(usable_cores() // max(workers, 1), 1))
    shares = [
        {f"{name}_NUM_THREADS": threads for name in _THREAD_VARIABLES} for _ in range(workers)
    ]
    if device != "cpu" and (count := torch.cuda.device_count()):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        gpus = visible if all(visible) else list(map(str, range(count)))
        for number, share in enumerate(shares):
            share["CUDA_VISIBLE_DEVICES"] = gpus[number % len(gpus)]
    return shares


@contextmanager
def _inherited(variables: Mapping[str, str]) -> Iterator[None]:
    """Libraries read these as they load, which is before any code of ours runs in a child.

    A child also inherits an ignored Ctrl-C, which leaves it to this process to stop it.
    """
    before, is_main = dict(os.environ), threading.current_thread() is threading.main_thread()
    os.environ.update(variables)
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN) if is_main else None
    try:
        yield
    finally:
        if is_main:
            signal.signal(signal.SIGINT, handler)
        for name in variables.keys() - before.keys():
            del os.environ[name]
        os.environ.update({name: before[name] for name in variables.keys() & before.keys()})


class _Worker:
    """One process with a pipe of its own, so that its death is known to be its call's alone."""

    def __init__(
        self, context: Any, share: Mapping[str, str], counters: Any, imports: Sequence[str]
    ) -> None:
        self._context, self._share, self._given = context, share, (counters, imports)
        self._process: Any = None
        self.busy_with: Any = None

    def begin(self, number: int, call: Call) -> None:
        if self._process is None:
            self.pipe, theirs = self._context.Pipe()
            process = self._context.Process(target=_serve, args=(theirs, *self._given))
            with theirs, _inherited(self._share):
                process.start()
                self._process = process
        self.busy_with = number
        with suppress(ConnectionError):  # it has died, as finish() will find
            self.pipe.send((number, call))

    def finish(self) -> tuple[int, Any]:
        number, self.busy_with = self.busy_with, None
        try:
            return number, self.pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join(5)
            code = self._process.exitcode
            self.stop()
            return number, ChildProcessError(f"its process died with the exit code {code}")

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()  # every file that matters is replaced in one step
            self._process.join()
            self.pipe.close()
            self._process = None


def _count(counters: Any, number: int, report: Report | None, steps: int) -> None:
    counters[number] = steps
    if report:
        report(counters)


def _attempt(call: Call, progress: Callable[[int], None]) -> Any:
    try:
        outcome = call(progress)
    except Exception as error:  # one failed run must not cost the others
        return error
    if isinstance(outcome, Run):
        progress(max(outcome.curve))
    return outcome


def _serve(pipe: Any, counters: Any, imports: Sequence[str]) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.dup2(2, 1)  # what environments print must not mix with the parent's results
    for module in imports:
        import_module(module)
    with suppress(EOFError, ConnectionError):
        while True:
            number, call = pipe.recv()
            pipe.send(portable(_attempt(call, partial(_count, counters, number, None))))


def portable(outcome: Any) -> Any:
    """``outcome``, unless it is an exception that another process could not rebuild."""
    try:
        return pickle.loads(pickle.dumps(outcome)) if isinstance(outcome, Exception) else outcome
    except Exception:
        return RuntimeError(f"{type(outcome).__name__}: {outcome}")


def _exit_with_parent() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(1)
