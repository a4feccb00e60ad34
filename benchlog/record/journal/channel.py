"""A channel is one metric or curve of one run. It writes its samples into a series of lanes in the journal."""

import _thread
from collections import deque
from operator import length_hint

from benchlog.record.clock import perf_counter
from benchlog.record.journal import journal_file
from benchlog.record.journal.open_run import OpenRun
from benchlog.record.journal.sample_buffer import Lane
from benchlog.record.journal.writer import Note

# The device and the knobs are read again only when a lane is full. To read them often enough, the first lanes hold
# one sample each, and later lanes double in length only if the last one filled within the interval.
_SINGLE_SAMPLE_LANES = 8
_OBSERVE_INTERVAL_SECONDS = 1.0
_MAX_LANE_SAMPLES = 2048


class Channel:
    """The caller must hold the recorder's lock."""

    def __init__(self, run: OpenRun, note: Note) -> None:
        self.run = run
        rank = {"rank": run.rank.number} if run.rank else {}
        self._number = run.writer.channel({**note, "run": run.id, "benchmark": run.benchmark, **rank})
        self._columns = 3 if note["kind"] == "curve" else 2
        self._frame: memoryview | None = None
        self._lanes = 0
        self._opened = 0.0
        self.lane = Lane(self, memoryview(b""))
        self.companions: dict[str, Channel | None] = {}
        """The channels of the figures that come with each of its samples, by their kind."""

    def add(self, now: float, value: float, step: float) -> None:
        while (row := next(self.lane.rows, None)) is None:
            self._next_lane()
        lane = self.lane
        if self._columns == 3:
            lane.steps[row] = step
        lane.values[row] = value
        lane.times[row] = now

    @property
    def is_new(self) -> bool:
        """Whether it has had only its first few samples."""
        return self._lanes < _SINGLE_SAMPLE_LANES

    def abandon_lane(self) -> None:
        """Use up the lane's free rows, so that a block that is still open cannot write into it."""
        deque(self.lane.rows, maxlen=0)

    def close_lane(self) -> None:
        taken = len(self.lane.times) - length_hint(self.lane.rows)
        self.abandon_lane()
        # Under a debugger, another thread can be stopped between taking a row and filling it.
        if self._frame is not None and (not _thread._count() or all(self.lane.times[:taken])):
            journal_file.seal(self._frame)
        self._frame = None

    def _next_lane(self) -> None:
        self.close_lane()
        now = perf_counter()
        self._lanes += 1
        is_early = self._lanes <= _SINGLE_SAMPLE_LANES
        if is_early or now - self.run.observed > _OBSERVE_INTERVAL_SECONDS:
            self.run.observe()
        is_slow = now - self._opened > _OBSERVE_INTERVAL_SECONDS
        length = len(self.lane.times)
        if is_early:
            length = 1
        elif is_slow:
            length = max(length // 2, 1)
        else:
            length = min(2 * length, _MAX_LANE_SAMPLES)
        self._frame = self.run.writer.frame(self._number, 8 * self._columns * length)
        self.lane = Lane(self, journal_file.payload(self._frame), self._columns)
        self._opened = now
