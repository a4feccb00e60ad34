"""The clocks that recording reads. freezegun and time-machine change neither.

freezegun replaces each attribute of a module that is one of `time`'s functions, so none is kept here as it is.
"""

import sys
import time
from functools import partial

if getattr(time.perf_counter, "__module__", "").startswith("freezegun"):  # It was frozen before this import.
    perf_counter = partial(time.clock_gettime, time.CLOCK_MONOTONIC)
else:
    perf_counter = partial(time.perf_counter)


def now_ns() -> int:
    """Return the date, as nanoseconds since 1970."""
    machine = sys.modules.get("time_machine")
    if machine and machine.escape_hatch.is_travelling():
        return int(machine.escape_hatch.time.time_ns())
    return time.clock_gettime_ns(time.CLOCK_REALTIME)


def now() -> float:
    return now_ns() / 1e9
