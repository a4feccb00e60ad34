"""Follows a journal while its process writes it, reading only what is new."""

import json
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

from benchlog.store.ingest import journal_reader


@dataclass
class _Buffer:
    """The part of a channel's last frame that is still to be filled."""

    start: int
    end: int


class Follower:
    """Reads up to the first incomplete frame, which is nearly always still being written, and resumes there."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.contents = journal_reader.Contents()
        self.clearings = 0
        self._offset, self._frames = journal_reader.FIRST_FRAME, 0
        self._buffers: dict[int, _Buffer] = {}
        self._kept_counts: dict[int, int] = {}

    def catch_up(self) -> None:
        """Read what is new in the journal. Raises OSError if the file has gone."""
        with self.path.open("rb", buffering=0) as file:
            if file.read(journal_reader.FIRST_FRAME) != journal_reader.HEADER:
                return
            self._new_frames(file.fileno())
            self._read_new_rows(file.fileno(), *self._buffers)

    def _new_frames(self, file: int) -> None:
        data_offset = self._offset
        data = os.pread(file, max(os.fstat(file).st_size - data_offset, 0), data_offset)
        while (
            0
            <= (frame_start := data.find(journal_reader.MARK, self._offset - data_offset))
            <= len(data) - journal_reader.FRAME.size
        ):
            _, number, channel, length, header_sum, payload_sum = journal_reader.FRAME.unpack_from(data, frame_start)
            if number != self._frames + 1 or header_sum != zlib.crc32(data[frame_start : frame_start + 16]):
                return
            start = frame_start + journal_reader.FRAME.size
            if channel in self.contents.tracks:
                self._read_new_rows(file, channel)
                self._buffers[channel] = _Buffer(data_offset + start, data_offset + start + length)
            elif not channel and payload_sum == zlib.crc32(payload := data[start : start + length]):
                self._note(file, json.loads(payload, object_hook=journal_reader.storable))
            else:
                return
            self._offset, self._frames = data_offset + start + length, number

    def _note(self, file: int, note: journal_reader.Note) -> None:
        if note["kind"] in ("clear", "checkpoint", "end"):
            self._read_new_rows(file, *self._buffers)
            self._buffers.clear()
        if note["kind"] == "clear":
            self.clearings += 1
        journal_reader.take_note(self.contents, note, self._kept_counts)

    def _read_new_rows(self, file: int, *channels: int) -> None:
        for channel in channels:
            if channel not in self._buffers:
                continue
            buffer, track = self._buffers[channel], self.contents.tracks[channel]
            rows, width = os.pread(file, buffer.end - buffer.start, buffer.start), 8 * track.columns
            times = memoryview(rows)[: len(rows) - len(rows) % width].cast("d")[:: track.columns].tolist()
            filled = width * (times.index(0) if 0 in times else len(times))
            journal_reader.take_rows(track, rows[:filled])
            buffer.start += filled
