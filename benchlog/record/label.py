"""`BENCHMARK_LOG`: the name of the benchmark that is being recorded."""

import os
import sys

from benchlog.record.recorder import recorder


class Label:
    """The benchmark's name, true while recording is on. With tinygrad loaded it is also a `ContextVar`."""

    key = "BENCHMARK_LOG"

    @property
    def value(self) -> str:
        return recorder.label

    @value.setter
    def value(self, name: str) -> None:
        recorder.relabel(str(name or ""))

    def __bool__(self) -> bool:
        return bool(recorder.label)

    def __eq__(self, other: object) -> bool:
        return recorder.label == other

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"BENCHMARK_LOG({recorder.label!r})"


def _from_environment() -> str:
    if name := os.environ.get("BENCHMARK_LOG", "").strip():
        return name
    if os.environ.get("TINYBOARD", "0") in ("", "0"):
        return ""
    script = os.path.splitext(os.path.basename(sys.argv[0]))[0] if sys.argv else ""
    return os.environ.get("TINYBOARD_NAME") or script.lstrip("-") or "python"


BENCHMARK_LOG = Label()
recorder.start(_from_environment())
