"""One metric or curve of one run, and the lanes that its samples fill."""

import _thread
from collections import deque
from operator import length_hint
from time import perf_counter

from benchlog.record import journal
from benchlog.record.lane import Lane
from benchlog.record.runs import OpenRun
from benchlog.record.writer import Note

# A new lane is the moment to look again at the device and the knobs. So the first lanes hold one sample each, and
# later ones grow only while they fill within the interval.
_WATCHED_SAMPLES = 8
_WATCH_INTERVAL = 1.0
_LONGEST_LANE = 2048


class Channel:
    """Its methods are called with the recorder's lock held."""

    def __init__(self, run: OpenRun, note: Note) -> None:
        self.run = run
        self._number = run.writer.channel({**note, "run": run.id, "benchmark": run.benchmark})
        self._columns = 3 if note["kind"] == "curve" else 2
        self._frame: memoryview | None = None
        self._lanes = 0
        self._opened = 0.0
        self.lane = Lane(self, memoryview(b""))

    def add(self, now: float, value: float, step: float) -> None:
        while (row := next(self.lane.rows, None)) is None:
            self._next_lane()
        lane = self.lane
        if self._columns == 3:
            lane.steps[row] = step
        lane.values[row] = value
        lane.times[row] = now

    def abandon_lane(self) -> None:
        """Leave no row for a block that is under way to fill."""
        deque(self.lane.rows, maxlen=0)

    def close_lane(self) -> None:
        taken = len(self.lane.times) - length_hint(self.lane.rows)
        self.abandon_lane()
        # Under a debugger, another thread can be stopped between taking a row and filling it.
        if self._frame is not None and (not _thread._count() or all(self.lane.times[:taken])):
            journal.seal(self._frame)
        self._frame = None

    def _next_lane(self) -> None:
        self.close_lane()
        now = perf_counter()
        self._lanes += 1
        is_early = self._lanes <= _WATCHED_SAMPLES
        if is_early or now - self.run.observed > _WATCH_INTERVAL:
            self.run.observe()
        is_slow = now - self._opened > _WATCH_INTERVAL
        length = len(self.lane.times)
        length = 1 if is_early else max(length // 2, 1) if is_slow else min(2 * length, _LONGEST_LANE)
        self._frame = self.run.writer.frame(self._number, 8 * self._columns * length)
        self.lane = Lane(self, journal.payload(self._frame), self._columns)
        self._opened = now
