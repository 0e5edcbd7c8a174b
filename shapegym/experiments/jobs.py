"""A piece of work that can be done here, in a worker process or on another machine."""

import pickle
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib.machinery import PathFinder
from typing import Any

import cloudpickle

from shapegym._util.files import NO_ROOM
from shapegym._util.memory import memory_limit
from shapegym._util.user_modules import folder_of, is_installed

Progress = Callable[[int], None]
UNFINISHED = object()


class Job(ABC):
    """:meth:`run` may happen in another process. :meth:`collect` happens in this one."""

    size = 1  # the progress that it has made when it is done
    # Limits, which give it a worker process on this machine. Time counts from its first progress.
    seconds: float | None = None
    megabytes: int | None = None

    @abstractmethod
    def run(self, device: str, progress: Progress) -> Any:
        """Do the work. What it returns must pickle."""

    def collect(self, outcome: Any) -> Any:
        """The job's result, from what :meth:`run` gave; or ``UNFINISHED``, to run it again."""
        return outcome

    def for_cluster(self) -> "Job | None":
        """The same work for a machine that shares no files with this. None if it is done."""
        return self

    def modules(self) -> list[str]:
        """The user's modules that it needs."""
        return []

    def gains_from_gpu(self) -> bool:
        """Whether the device ``auto`` would take a GPU for it."""
        return False


def is_importable(module: str) -> bool:
    """Whether another process could find a module by its name."""
    package, file = module.partition(".")[0], getattr(sys.modules.get(module), "__file__", None)
    is_known = bool(folder_of(module) or (file and is_installed(file)))
    return module != "__main__" and (is_known or PathFinder.find_spec(package) is not None)


def serialised(job: Job) -> bytes:
    """The job, with the code of any class or function that a worker could not import."""
    names = [name for name in job.modules() if name in sys.modules and not is_importable(name)]
    modules = [sys.modules[name] for name in dict.fromkeys(names) if name != "__main__"]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(job)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def attempt(work: Callable[[], Any]) -> Any:
    """What ``work`` gives, or else its exception: one failed job must not cost the others."""
    try:
        return work()
    except Exception as error:
        return error


def attempt_serialised(job: bytes, device: str, progress: Progress) -> Any:
    """In a worker: the job's outcome, or an exception that its parent can rebuild."""

    def work() -> Any:
        with memory_limit((own := pickle.loads(job)).megabytes):
            return own.run(device, progress)

    outcome = attempt(work)
    try:
        return pickle.loads(pickle.dumps(outcome)) if isinstance(outcome, Exception) else outcome
    except Exception:
        return RuntimeError(f"{type(outcome).__name__}: {outcome}")


def is_full_disk(outcome: Any) -> bool:
    """That is no fault of a job, so it stops them all."""
    return isinstance(outcome, OSError) and outcome.errno in NO_ROOM
