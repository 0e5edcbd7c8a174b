"""Send what SB3's logger records to Weights & Biases or MLflow."""

import hashlib
import json
import os
import re
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from stable_baselines3.common.logger import KVWriter

from shapegym.errors import InputError, how_to_install, require_extra, suggest

_PROJECT, _KEY_TAG = "shapegym", "shapegym.run"


class Tracking(NamedTuple):
    """Where a run is logged, and as what. A run that resumes keeps its ``key``."""

    services: Sequence[str]
    name: str
    key: str
    config: dict[str, Any]

    @classmethod
    def of(
        cls, services: Iterable[str], name: str, folder: Path, asked: dict[str, Any]
    ) -> "Tracking":
        """That of the run ``asked`` in ``folder``."""
        text = json.dumps([str(folder.resolve()), asked], sort_keys=True)
        key = hashlib.sha256(text.encode()).hexdigest()[:20]
        return cls(checked_trackers(services), name, key, asked)

    def writers(self) -> list[KVWriter]:
        """One for each service."""
        return [_WRITERS[service](self) for service in self.services]


class _Tracker(KVWriter):
    """A service that cannot be reached stops a run from starting, but never ends one."""

    service: str

    def __init__(self, tracking: Tracking) -> None:
        library, self._has_failed = require_extra(self.service, self.service), False
        try:
            self._open(library, tracking)
        except Exception as error:  # each service has errors of its own
            raise InputError(f"cannot log to {self.service}: {error}") from None

    def _open(self, library: Any, tracking: Tracking) -> None:
        raise NotImplementedError

    def _log(self, numbers: dict[str, float], step: int) -> None:
        raise NotImplementedError

    def _finish(self) -> None:
        raise NotImplementedError

    def _attempt(self, action: Any, *args: Any) -> None:
        try:
            if not self._has_failed:
                action(*args)
        except Exception as error:  # the training matters more
            self._has_failed = True
            warnings.warn(f"logging to {self.service} stopped: {error}", stacklevel=2)

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        numbers = {key: float(v) for key, v in key_values.items() if isinstance(v, Real)}
        self._attempt(self._log, numbers, step)

    def close(self) -> None:
        self._attempt(self._finish)


class _WandB(_Tracker):
    service = "wandb"

    def _open(self, library: Any, tracking: Tracking) -> None:
        settings = library.Settings(console="off", silent=True)
        self._run = library.init(
            project=os.environ.get("WANDB_PROJECT") or _PROJECT,
            id=tracking.key,
            name=tracking.name,
            config=tracking.config,
            resume="allow",
            reinit="create_new",  # the caller may have a run of their own
            settings=settings,
        )
        self._run.define_metric("*", step_metric="steps")  # a restarted run goes back in steps

    def _log(self, numbers: dict[str, float], step: int) -> None:
        self._run.log({**numbers, "steps": step})

    def _finish(self) -> None:
        self._run.finish()


class _MLflow(_Tracker):
    service = "mlflow"

    def _open(self, library: Any, tracking: Tracking) -> None:
        client = self._client = library.MlflowClient()
        self._entities, name = (
            library.entities,
            os.environ.get("MLFLOW_EXPERIMENT_NAME") or _PROJECT,
        )
        if client.get_experiment_by_name(name) is None:
            with suppress(library.exceptions.MlflowException):  # another worker has just made it
                client.create_experiment(name)
        experiment = client.get_experiment_by_name(name).experiment_id
        if begun := client.search_runs([experiment], f"tags.`{_KEY_TAG}` = '{tracking.key}'"):
            self._run = begun[0].info.run_id
            return
        tags = {_KEY_TAG: tracking.key}
        self._run = client.create_run(experiment, tags=tags, run_name=tracking.name).info.run_id
        params = [self._entities.Param(*pair) for pair in _flat(tracking.config).items()]
        client.log_batch(self._run, params=params)

    def _log(self, numbers: dict[str, float], step: int) -> None:
        now, metric = int(1000 * time.time()), self._entities.Metric
        metrics = [metric(re.sub(r"[^\w /-]", "_", k), v, now, step) for k, v in numbers.items()]
        self._client.log_batch(self._run, metrics)

    def _finish(self) -> None:
        self._client.set_terminated(self._run)


def _flat(config: Mapping[str, Any]) -> dict[str, str]:
    values = {k: v for k, v in config.items() if k != "settings"} | config["settings"]
    return {key: (v if isinstance(v, str) else json.dumps(v))[:6000] for key, v in values.items()}


_WRITERS: dict[str, type[_Tracker]] = {"wandb": _WandB, "mlflow": _MLflow}


def checked_trackers(services: Iterable[str]) -> list[str]:
    """Their names, if each is known and installed."""
    listed = [services] if isinstance(services, str) else services
    for name in (names := list(dict.fromkeys(name.strip().lower() for name in listed))):
        if name not in _WRITERS:
            raise InputError(f"cannot log to {name!r}. {suggest(name, _WRITERS)}")
        if find_spec(name) is None:
            raise InputError(f"logging to {name} needs that extra; {how_to_install(name)}")
    return names
