"""Write SB3's numbers for TensorBoard, in the caller's thread."""

import time
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import KVWriter
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter


class EventFile(KVWriter):
    """The usual writer has its own thread, and a run hangs if a full disk stops that thread."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._records = RecordWriter((folder / f"events.out.tfevents.{time.time_ns()}").open("wb"))
        self._add(file_version="brain.Event:2")

    def _add(self, **content: Any) -> None:
        self._records.write(Event(wall_time=time.time(), **content).SerializeToString())
        self._records.flush()

    def write(
        self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0
    ) -> None:
        shown = (key for key in key_values if "tensorboard" not in (key_excluded[key] or ()))
        values = [Summary.Value(tag=key, simple_value=float(key_values[key])) for key in shown]
        self._add(step=step, summary=Summary(value=values))

    def close(self) -> None:
        self._records.close()
