"""A channel is one metric or curve of one run. It writes its samples into a series of buffers in the journal."""

from __future__ import annotations

import _thread
from collections import deque
from collections.abc import Iterator
from operator import length_hint

from benchlog.record import probe
from benchlog.record.clock import perf_counter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from benchlog.record.device_waits import DeviceBlock
    from benchlog.record.journal.open_run import OpenRun
    from benchlog.record.journal.writer import Frame, Note

# The device and the knobs are read again only when a buffer is full. To read them often enough, the first buffers hold
# one sample each, and later buffers double in length only if the last one filled within the interval.
_SINGLE_SAMPLE_BUFFERS = 8
_OBSERVE_INTERVAL_SECONDS = 1.0
_MAX_BUFFER_SAMPLES = 2048
_NO_ROOM = memoryview(b"")


class SampleBuffer:
    """Room in the journal for a channel's next samples: rows of (time, value), with a third column for a curve's step.

    Taking a row from `rows` is atomic, so a block fills one with no lock and no call. It writes the time last: a
    row whose time is zero is empty.
    """

    __slots__ = ("channel", "device_block", "opened", "paused_before", "rows", "steps", "times", "values")

    def __init__(self, channel: Any, room: memoryview = _NO_ROOM, columns: int = 2) -> None:
        cells = room.cast("d")
        self.channel: Channel = channel
        self.opened = self.paused_before = 0.0
        self.device_block: DeviceBlock | None = None
        """Set if the buffer has no rows and stands for one open block on a device."""
        self.times, self.values, self.steps = cells[0::columns], cells[1::columns], cells[columns - 1 :: columns]
        self.rows: Iterator[int] = iter(range(len(self.times)))


OFF = SampleBuffer(None)
"""The buffer of a block that is not recorded. It has no channel."""


class Channel:
    """The caller must hold the recorder's lock."""

    def __init__(self, run: OpenRun, note: Note) -> None:
        self.run = run
        self._note: Note = {**note, "run": run.id, "benchmark": run.benchmark}
        if run.rank:
            self._note["rank"] = run.rank.number
        self._number = 0
        self.metric = str(note["name"]) if note["kind"] == "metric" else ""
        self.is_wall_time = note.get("measures") == "wall"
        self.waits = self.is_wall_time
        """Whether its samples are meant to include the work that was queued on a device."""
        self._columns = 3 if note["kind"] == "curve" else 2
        self._frame: Frame | None = None
        self._buffers = 0
        self._opened = 0.0
        self.buffer = SampleBuffer(self)
        self.companions: dict[str, Channel | None] = {}
        """The channels of the figures that come with each of its samples, by their kind."""

    def add(self, now: float, value: float, step: float) -> None:
        while (row := next(self.buffer.rows, None)) is None:
            self._next_buffer()
        buffer = self.buffer
        if self._columns == 3:
            buffer.steps[row] = step
        buffer.values[row] = value
        buffer.times[row] = now

    @property
    def has_samples(self) -> bool:
        return self._buffers > 0

    def abandon_buffer(self) -> None:
        """Use up the buffer's free rows, so that a block that is still open cannot write into it."""
        deque(self.buffer.rows, maxlen=0)

    def close_buffer(self) -> None:
        taken = len(self.buffer.times) - length_hint(self.buffer.rows)
        self.abandon_buffer()
        # Under a debugger, another thread can be stopped between taking a row and filling it.
        if self._frame is not None and (not _thread._count() or all(self.buffer.times[:taken])):
            self._frame.seal()
        self._frame = None

    def _next_buffer(self) -> None:
        self.close_buffer()
        if not self._number:  # The note waits for the first sample, since the first block may open the device.
            if self.waits:
                self._note |= {"awaited": probe.current.has_queue(), "misses_device": probe.current.misses_a_device()}
            self._number = self.run.writer.channel(self._note)
        now = perf_counter()
        self._buffers += 1
        is_early = self._buffers <= _SINGLE_SAMPLE_BUFFERS
        if is_early or now - self.run.observed > _OBSERVE_INTERVAL_SECONDS:
            self.run.observe()
        length = len(self.buffer.times)
        if is_early:
            length = 1
        elif now - self._opened > _OBSERVE_INTERVAL_SECONDS:
            length = max(length // 2, 1)
        else:
            length = min(2 * length, _MAX_BUFFER_SAMPLES)
        self._frame = self.run.writer.frame(self._number, 8 * self._columns * length)
        self.buffer = SampleBuffer(self, self._frame.payload, self._columns)
        self._opened = now
