"""The events that have standard names."""

from enum import Enum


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
