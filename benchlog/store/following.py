"""Follows a journal while its process writes it, reading only what is new."""

import json
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

from benchlog.store import journal


@dataclass
class _Lane:
    """The part of a channel's last frame that is still to be filled."""

    start: int
    end: int


class Follower:
    """Stops at a frame that is not whole, which is nearly always one that is being written, and tries it again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.contents = journal.Contents()
        self.clearings = 0
        self._at, self._frames = journal.FIRST_FRAME, 0
        self._lanes: dict[int, _Lane] = {}
        self._safe: dict[int, int] = {}

    def catch_up(self) -> None:
        """Raises OSError if the file has gone."""
        with self.path.open("rb", buffering=0) as file:
            if file.read(journal.FIRST_FRAME) != journal.HEADER:
                return
            self._new_frames(file.fileno())
            self._drain(file.fileno(), *self._lanes)

    def _new_frames(self, file: int) -> None:
        origin = self._at
        data = os.pread(file, max(os.fstat(file).st_size - origin, 0), origin)
        while 0 <= (found := data.find(journal.MARK, self._at - origin)) <= len(data) - journal.FRAME.size:
            _, number, channel, length, header_sum, payload_sum = journal.FRAME.unpack_from(data, found)
            if number != self._frames + 1 or header_sum != zlib.crc32(data[found : found + 16]):
                return
            start = found + journal.FRAME.size
            if channel in self.contents.tracks:
                self._drain(file, channel)
                self._lanes[channel] = _Lane(origin + start, origin + start + length)
            elif not channel and payload_sum == zlib.crc32(payload := data[start : start + length]):
                self._note(file, json.loads(payload, object_hook=journal.storable))
            else:
                return
            self._at, self._frames = origin + start + length, number

    def _note(self, file: int, note: journal.Note) -> None:
        if note["kind"] in ("clear", "checkpoint", "end"):
            self._drain(file, *self._lanes)
            self._lanes.clear()
        self.clearings += note["kind"] == "clear"
        journal.take_note(self.contents, note, self._safe)

    def _drain(self, file: int, *channels: int) -> None:
        for channel in filter(self._lanes.__contains__, channels):
            lane, track = self._lanes[channel], self.contents.tracks[channel]
            rows, width = os.pread(file, lane.end - lane.start, lane.start), 8 * track.columns
            times = memoryview(rows)[: len(rows) - len(rows) % width].cast("d")[:: track.columns].tolist()
            filled = width * (times.index(0) if 0 in times else len(times))
            journal.take_rows(track, rows[:filled])
            lane.start += filled
