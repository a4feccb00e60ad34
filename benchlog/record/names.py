"""The names that samples are recorded under: those of events, and the benchmark's, which the environment gives."""

import os
import sys
from collections.abc import Callable
from enum import Enum

_NAMING_VARIABLES = ("BENCHMARK_LOG", "TINYBOARD", "TINYBOARD_NAME")
_listeners: list[Callable[[], None]] = []


class _Event(Enum):
    # Enum hashes in Python code, which alone would add a fifth to the cost of a block.
    __hash__ = object.__hash__


class BenchEvent(_Event):
    """A timed phase of a benchmark."""

    LOAD_WEIGHTS = "load_weights"
    STEP = "step"
    FULL = "full"
    MLPERF_INIT = "mlperf_init"
    MLPERF_RUN = "mlperf_run"


class InstantBenchEvent(_Event):
    """A figure that the program works out itself."""

    GFLOPS = "gflops"


def name_of(event: object) -> str:
    """Return an enum's value, or any other name as text."""
    return str(event.value if isinstance(event, Enum) else event) or "unnamed"


def benchmark_name() -> str:
    """Return the name that the environment asks to record under, or "" if it leaves recording off."""
    if name := os.environ.get("BENCHMARK_LOG", "").strip():
        return name
    if os.environ.get("TINYBOARD", "0") in ("", "0"):
        return ""
    script = os.path.splitext(os.path.basename(sys.argv[0]))[0] if sys.argv else ""
    return os.environ.get("TINYBOARD_NAME") or script.lstrip("-") or "python"


def watch_benchmark_name(listener: Callable[[], None]) -> None:
    """Call `listener` each time that the program sets or deletes a variable that `benchmark_name` reads.

    Reading `os.environ` takes longer than a whole recorded block, so blocks cannot check the variable. Instead,
    `os.environ` reports writes to it, which costs nothing until the program makes one.
    """
    _listeners.append(listener)
    if type(os.environ) is os._Environ:  # A test may have replaced it with a dict, whose class cannot be changed.
        os.environ.__class__ = _WatchedEnviron


class _WatchedEnviron(os._Environ[str]):
    """Every other way to change `os.environ` (`update`, `pop`, IPython's `%env`) goes through these two methods."""

    def __setitem__(self, variable: str, value: str) -> None:
        super().__setitem__(variable, value)
        _report_write(variable)

    def __delitem__(self, variable: str) -> None:
        super().__delitem__(variable)
        _report_write(variable)


def _report_write(variable: str) -> None:
    if variable in _NAMING_VARIABLES:
        for listener in _listeners:
            listener()
