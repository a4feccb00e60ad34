"""Room in the journal that is set aside for the next samples of one metric or curve."""

from __future__ import annotations

from _thread import _local
from collections.abc import Iterator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class SampleBuffer:
    """Rows of (time, value), with a third column for a curve's step.

    Taking a row from `rows` is atomic, so a block fills one with no lock and no call. It writes the time last: a
    row whose time is zero is empty.
    """

    __slots__ = ("channel", "device_block", "opened", "paused_before", "rows", "steps", "times", "values")

    def __init__(self, channel: Any, room: memoryview, columns: int = 2) -> None:
        cells = room.cast("d")
        self.channel = channel
        """The `Channel` that it belongs to, or None."""
        self.opened = self.paused_before = 0.0
        self.device_block: Any = None
        """The `device_waits.DeviceBlock`, if the buffer has no rows and stands for one open block on a device."""
        self.times, self.values, self.steps = cells[0::columns], cells[1::columns], cells[columns - 1 :: columns]
        self.rows: Iterator[int] = iter(range(len(self.times)))


class Pauses(_local):
    """How long each thread has spent in a probe that is slow to start and to stop."""

    seconds = 0.0


OFF = SampleBuffer(None, memoryview(b""))
"""The buffer of a block that is not recorded."""
