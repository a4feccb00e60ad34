"""Measures with tracemalloc the most memory that a block holds at once, and which lines have allocated it."""

import functools
import linecache
import sys
import threading
import tracemalloc
import zlib
from collections import Counter

from benchlog.model.plain import plain
from benchlog.model.profiles import ROOT, Call, Function, Profile
from benchlog.probes import places
from benchlog.record.block_observer import Step, Stop
from benchlog.record.clock import perf_counter
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder

_FRAMES = 10  # Enough to get from most libraries back to the project's own line.
_MOST_LINES = 200
_SMALLEST_GROWTH = 4096


def measure_peak(step: Step) -> Stop | None:
    """Start measuring the block's `<event>_python_memory`."""
    if tracemalloc.is_tracing():
        tell("Python's memory is not measured, since the program uses tracemalloc itself.", once="tracemalloc")
        return None

    def stop(is_kept: bool) -> None:
        _, peak = tracemalloc.get_traced_memory()
        is_kept = is_kept and tracemalloc.is_tracing()  # The program may have stopped it.
        tracemalloc.stop()
        if is_kept and (channel := recorder.event_channel(step.event, "python_memory", step.benchmark, "B")):
            recorder.sample(channel, perf_counter(), peak)

    tracemalloc.start()
    return stop


class _Peak:
    """Takes a snapshot at each call or return that finds a new peak. They are slow, so not all peaks get one."""

    def __init__(self) -> None:
        self.snapshot: tracemalloc.Snapshot | None = None
        self._size, self._pause_until = -_SMALLEST_GROWTH, 0.0

    def look(self, *_: object) -> None:
        size = tracemalloc.get_traced_memory()[0]
        if size < 1.02 * self._size + _SMALLEST_GROWTH or not tracemalloc.is_tracing():
            return
        if (began := perf_counter()) > self._pause_until or size > 1.15 * self._size:
            self._size, self.snapshot = size, tracemalloc.take_snapshot()
            self._pause_until = 2 * perf_counter() - began

    def look_last(self) -> None:
        self._pause_until = 0.0
        self.look()


class _LastStep:
    def add(self, profile: Profile) -> None:
        self._profile = profile

    def snapshot(self) -> dict[str, object]:
        return {"steps": 1, "last": [{"position": 0, "profile": plain(self._profile)}]}


def profile(step: Step) -> Stop | None:
    """Start a profile of the lines that have allocated what the block holds at its peak."""
    if tracemalloc.is_tracing() or sys.getprofile() is not None:
        return None
    peak = _Peak()

    def stop(is_kept: bool) -> None:
        sys.setprofile(None)
        threading.setprofile(None)
        peak.look_last()
        tracemalloc.stop()
        if is_kept and peak.snapshot:
            recorder.attach(step.benchmark, "profile", step.event, _LastStep, _profile(step.event, peak.snapshot))

    tracemalloc.start(_FRAMES)
    threading.setprofile(peak.look)
    sys.setprofile(peak.look)
    return stop


def _profile(event: str, snapshot: tracemalloc.Snapshot) -> Profile:
    sizes: Counter[tuple[str, int]] = Counter()
    for statistic in snapshot.statistics("traceback"):
        frames = [frame for frame in reversed(statistic.traceback) if not frame.filename.startswith("<")]
        if frames and not frames[0].filename.startswith(places.PACKAGE):
            frame = next((frame for frame in frames if places.relative(frame.filename)[1]), frames[0])
            sizes[frame.filename, frame.lineno] += statistic.size
    largest = sizes.most_common(_MOST_LINES)
    calls = [Call(ROOT, index, 1, size, size) for index, (_, size) in enumerate(largest, 1)]
    lines = (Function(event), *(_line(*place) for place, _ in largest))
    return Profile(event, "B", 1, lines, (Call(ROOT, ROOT, 1, 0, sizes.total()), *calls), "memory")


@functools.cache
def _line(path: str, number: int) -> Function:
    """Return the line, under its function's name. Its digest is of its text, so it can be found after an edit above."""
    file, is_project = places.relative(path)
    name = (places.function_at(path, number) or ("<module>",))[0]
    digest = zlib.crc32(linecache.getline(path, number).strip().encode(errors="replace"))
    return Function(name, file, number, number, f"{digest:08x}", is_project)
