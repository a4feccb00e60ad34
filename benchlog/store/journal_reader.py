"""Reads a journal, while it grows or however its process ended, and keeps what is sound of a damaged one.

`record/journal/writer.py` writes the newest format; this must go on reading every released one.
"""

import json
import math
import mmap
import os
import struct
import zlib
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchlog.errors import BenchlogError
from benchlog.model import directions
from benchlog.model.runs import Better, RawMetric
from benchlog.model.text import storable

Note = dict[str, Any]
Data = bytes | mmap.mmap

_SIGNATURE = b"benchlog journal"
_FORMAT = 1
HEADER = _SIGNATURE + struct.pack("<Q", _FORMAT)
FRAME = struct.Struct("<4sIIIII")
MARK = b"\xb7BLF"
_SEGMENT_BYTES = 1 << 16
_BYTES_IN_MEMORY = 4 << 20
# A sample's time is in seconds since the machine started. A time outside this range is damage.
_SHORTEST_UPTIME = 1e-3
_LONGEST_UPTIME = 2e9


@dataclass
class Track:
    """What one process recorded of one metric or curve. `times` are on that process's own clock."""

    note: Note
    times: "array[float]" = field(default_factory=lambda: array("d"))
    values: "array[float]" = field(default_factory=lambda: array("d"))
    steps: "array[float]" = field(default_factory=lambda: array("d"))

    @property
    def columns(self) -> int:
        return 3 if self.note["kind"] == "curve" else 2

    def since(self, first: int) -> "Track":
        return Track(self.note, self.times[first:], self.values[first:], self.steps[first:])


@dataclass
class Contents:
    notes: list[Note] = field(default_factory=list)
    tracks: dict[int, Track] = field(default_factory=dict)
    read_to: int = 0
    is_damaged: bool = False
    has_more: bool = False
    """Whether reading stopped at `read_to` only because the piece was full."""

    def of_kind(self, kind: str) -> list[Note]:
        return [note for note in self.notes if note["kind"] == kind]

    def add_note(self, payload: bytes) -> str:
        """Add a note whose checksum has passed, so that it is as the writer made it. Return its kind."""
        self.notes.append(note := json.loads(payload, object_hook=_storable_note))
        if "channel" in note:
            self.tracks[note["channel"]] = Track(note)
        elif note["kind"] == "clear":
            self.notes = [earlier for earlier in self.notes if earlier["kind"] != "attachment"]
        return str(note["kind"])


class Reader:
    """Finds a journal's notes and buffers once, and then reads the samples piece by piece.

    A live process can still clear what follows its last checkpoint, so `to_checkpoint` leaves that out.
    """

    def __init__(self, data: Data, *, to_checkpoint: bool = False) -> None:
        has_signature = data[: len(_SIGNATURE)] == _SIGNATURE
        version = int.from_bytes(data[len(_SIGNATURE) : len(HEADER)], "little")
        if has_signature and _FORMAT < version < 256:
            raise BenchlogError(f"has format {version}, from a newer benchlog; upgrade benchlog")
        is_whole = has_signature and version == _FORMAT and not len(data) % _SEGMENT_BYTES
        self._data = data
        self.notes_only = found = Contents(is_damaged=not is_whole)
        """The journal without its samples."""
        self._starts, self._ends = array("q"), array("q")  # Of the buffers' frames.
        kept = 0
        for start, end, channel, payload_sum in _frames(data, found, len(HEADER), 1):
            if channel in found.tracks:
                self._starts.append(start)
                self._ends.append(end)
            elif channel:
                found.is_damaged = True
            elif payload_sum != zlib.crc32(payload := data[start + FRAME.size : end]):
                found.is_damaged |= bool(payload_sum)
            elif (kind := found.add_note(payload)) == "clear":
                del self._starts[kept:], self._ends[kept:]
            elif kind in ("checkpoint", "end"):
                found.read_to, kept = end, len(self._starts)
        if to_checkpoint:
            del self._starts[kept:], self._ends[kept:]
        else:
            found.read_to = len(data)

    def read(self, start: int = 0, most_bytes: float = math.inf) -> Contents:
        """Return every note, and the samples after the offset `start`, as far as about `most_bytes` of them."""
        found, data = self.notes_only, self._data
        tracks = {channel: Track(track.note) for channel, track in found.tracks.items()}
        contents = Contents(found.notes, tracks, max(found.read_to, start), found.is_damaged)
        rows: dict[int, list[bytes]] = defaultdict(list)
        unsealed, size = set(), 0
        for index in range(bisect_right(self._ends, start), len(self._ends)):
            if size >= most_bytes:
                contents.read_to, contents.has_more = self._ends[index - 1], True
                break
            _, _, channel, length, _, payload_sum = FRAME.unpack_from(data, self._starts[index])
            payload = data[self._starts[index] + FRAME.size : self._ends[index]]
            size += FRAME.size + length
            if not payload_sum or len(payload) < length:
                unsealed.add(channel)
            elif payload_sum != zlib.crc32(payload):
                contents.is_damaged = True
                continue
            rows[channel].append(payload)
        _release(data)
        for channel in list(rows):
            is_sound = _take_rows(tracks[channel], b"".join(rows.pop(channel)), is_sealed=channel not in unsealed)
            contents.is_damaged |= not is_sound
        return contents


class Follower:
    """Reads a growing journal up to the first incomplete frame, which is nearly always still being written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.contents = Contents()
        self.clearings = 0
        self._offset, self._frames = len(HEADER), 0
        self._unfilled: dict[int, tuple[int, int]] = {}
        """By channel, the start and end of the part of its last buffer that is still to be filled."""
        self._kept: dict[int, int] = {}
        """By channel, how many samples a "clear" can no longer remove."""

    def catch_up(self) -> None:
        """Read what is new in the journal. Raises OSError if the file has gone."""
        with self.path.open("rb", buffering=0) as file:
            if file.read(len(HEADER)) == HEADER:
                self._read_frames(file.fileno())
                self._read_rows(file.fileno(), *self._unfilled)

    def _read_frames(self, file: int) -> None:
        offset, passed = self._offset, Contents()
        data = os.pread(file, max(os.fstat(file).st_size - offset, 0), offset)
        for start, end, channel, payload_sum in _frames(data, passed, 0, self._frames + 1):
            if passed.is_damaged:
                return
            if channel in self.contents.tracks:
                self._read_rows(file, channel)
                self._unfilled[channel] = (offset + start + FRAME.size, offset + end)
            elif not channel and payload_sum == zlib.crc32(payload := data[start + FRAME.size : end]):
                self._obey(file, self.contents.add_note(payload))
            else:
                return
            self._offset, self._frames = offset + end, self._frames + 1

    def _obey(self, file: int, kind_of_note: str) -> None:
        if kind_of_note not in ("clear", "checkpoint", "end"):
            return
        self._read_rows(file, *self._unfilled)
        self._unfilled.clear()
        self.clearings += kind_of_note == "clear"
        for channel, track in self.contents.tracks.items():
            if kind_of_note == "clear":
                kept = self._kept.get(channel, 0)
                del track.times[kept:], track.values[kept:], track.steps[kept:]
            self._kept[channel] = len(track.times)

    def _read_rows(self, file: int, *channels: int) -> None:
        for channel in self._unfilled.keys() & channels:
            (start, end), track = self._unfilled[channel], self.contents.tracks[channel]
            rows, width = os.pread(file, end - start, start), 8 * track.columns
            times = memoryview(rows)[: len(rows) - len(rows) % width].cast("d")[:: track.columns].tolist()
            filled = width * (times.index(0) if 0 in times else len(times))
            _take_rows(track, rows[:filled])
            self._unfilled[channel] = (start + filled, end)


def _frames(data: Data, contents: Contents, at: int, expected: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield the start, end, channel and payload's checksum of each frame whose header is sound.

    It begins `at` an offset, with the `expected` frame's number. Between frames a sound journal has only zeros.
    """
    released = 0
    while 0 <= (start := data.find(MARK, at)) <= len(data) - FRAME.size:
        _, number, channel, length, header_sum, payload_sum = FRAME.unpack_from(data, start)
        if header_sum != zlib.crc32(data[start : start + 16]):
            contents.is_damaged = True
            at = start + 1
            continue
        if number != expected or (at < start and not _is_zeros(data[at:start])):
            contents.is_damaged = True
        at, expected = start + FRAME.size + length, number + 1
        if at > len(data):
            at, contents.is_damaged = len(data), True
        if at > released + _BYTES_IN_MEMORY:
            _release(data)
            released = at
        yield start, at, channel, payload_sum
    contents.is_damaged |= not _is_zeros(data[at:])


def _release(data: Data) -> None:
    """Unmap the pages that have been read, which would count as this process's memory."""
    if isinstance(data, mmap.mmap):
        data.madvise(mmap.MADV_DONTNEED)


def _is_zeros(part: bytes) -> bool:
    return part == bytes(len(part))


def _take_rows(track: Track, payload: bytes, is_sealed: bool = False) -> bool:
    """Add the filled rows of buffers to the track, and say whether all were sound.

    Rows that are sealed have passed a checksum, and need only be checked for being empty.
    """
    is_curve, columns = track.note["kind"] == "curve", track.columns
    cells = array("d", payload[: len(payload) - len(payload) % (8 * columns)])
    times, values = cells[0::columns], cells[1::columns]
    steps = cells[2::3] if is_curve else array("d")
    is_sound = True
    # Both tests are quick, and hold for full buffers. Only other buffers are checked row by row.
    if is_sealed:
        is_plain = bytes(8) not in times.tobytes()
    else:
        has_sound_values = is_curve or math.isfinite(sum(values))
        has_sound_times = min(times, default=1) > _SHORTEST_UPTIME and max(times, default=1) < _LONGEST_UPTIME
        is_plain = has_sound_values and has_sound_times and math.isfinite(sum(times))
    if not is_plain:
        filled = [row for row, time in enumerate(times) if time]
        sound = [
            row
            for row in filled
            if _SHORTEST_UPTIME < times[row] < _LONGEST_UPTIME and (is_curve or math.isfinite(values[row]))
        ]
        is_sound = len(sound) == len(filled)
        times = array("d", (times[row] for row in sound))
        values = array("d", (values[row] for row in sound))
        if is_curve:
            steps = array("d", (steps[row] for row in sound))
    track.times += times
    track.values += values
    track.steps += steps
    return is_sound


def raw_metric(note: Note, samples: Sequence[float]) -> RawMetric:
    """Return the metric that a channel's note declares. Only an event's note says what it measures."""
    return RawMetric(
        note["name"],
        samples,
        note["unit"],
        direction_of(note),
        warmup=int(note["warmup"]) if "warmup" in note else None,
        event=note.get("event", ""),
        kind=note.get("measures", ""),
        is_awaited=note.get("awaited", False),
        misses_device=note.get("misses_device", False),
    )


def direction_of(note: Note) -> Better:
    """Return which way is better for a channel's metric. Its note says "lower" also where the program said nothing."""
    better: Better = note["better"]
    if note.get("stated") == "better" or "measures" in note:
        return better
    return directions.corrected(note["name"], note["unit"], better)


def _storable_note(note: Note) -> Note:
    return {key: storable(value) if isinstance(value, str) else value for key, value in note.items()}
