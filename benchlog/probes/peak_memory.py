"""Measures the most memory that Python holds at once of what a block allocates, with tracemalloc."""

import tracemalloc
from collections.abc import Callable

from benchlog.record.clock import perf_counter
from benchlog.record.observed_block import Keep, Step
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder


def start(step: Step) -> Callable[[], Keep] | None:
    if tracemalloc.is_tracing():
        tell("Python's memory is not measured, since the program uses tracemalloc itself.", once="tracemalloc")
        return None

    def stop() -> Keep:
        _, peak = tracemalloc.get_traced_memory()
        is_whole = tracemalloc.is_tracing()  # The program may have stopped it.
        tracemalloc.stop()

        def keep() -> None:
            if is_whole and (channel := recorder.event_channel(step.event, "python_memory", step.benchmark, "B")):
                recorder.sample(channel, perf_counter(), peak)

        return keep

    tracemalloc.start()
    return stop
