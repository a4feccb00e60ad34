"""Reads a journal, however its process ended, and keeps what is sound of a damaged one.

`record/journal/journal_file.py` writes the newest format; this must go on reading every released one.
"""

import json
import math
import mmap
import struct
import zlib
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from benchlog.errors import BenchlogError
from benchlog.model.measurements.metrics import RawMetric

Note = dict[str, Any]
Data = bytes | mmap.mmap

_SIGNATURE = b"benchlog journal"
_FORMAT = 1
HEADER = _SIGNATURE + struct.pack("<Q", _FORMAT)
FIRST_FRAME = len(HEADER)
FRAME = struct.Struct("<4sIIIII")
MARK = b"\xb7BLF"
_SEGMENT_BYTES = 1 << 16
_FRAMES_IN_MEMORY = 256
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

    def keep(self, count: int) -> None:
        del self.times[count:], self.values[count:], self.steps[count:]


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


def read(data: Data, start: int = 0, *, to_checkpoint: bool = False, most_bytes: float = math.inf) -> Contents:
    """Read every note, and the samples after the offset `start`, as far as about `most_bytes` of them.

    A live process can still clear what follows its last checkpoint, so `to_checkpoint` leaves that out.
    """
    has_signature = data[: len(_SIGNATURE)] == _SIGNATURE
    version = int.from_bytes(data[len(_SIGNATURE) : FIRST_FRAME], "little")
    if has_signature and _FORMAT < version < 256:
        raise BenchlogError(f"has format {version}, from a newer benchlog; upgrade benchlog")
    is_whole = has_signature and version == _FORMAT and not len(data) % _SEGMENT_BYTES
    contents = Contents(read_to=start, is_damaged=not is_whole)
    kept_counts: dict[int, int] = {}
    piece_end, left_out_at = start, math.inf

    def wants_buffer(end: int) -> bool:
        return start < end and piece_end < start + most_bytes

    for end, channel, payload in _frames(data, contents, wants_buffer):
        if channel:
            if channel not in contents.tracks:
                contents.is_damaged = True
            elif payload is not None:
                contents.is_damaged |= not take_rows(contents.tracks[channel], payload)
                piece_end = end
            elif end > start:
                left_out_at = min(left_out_at, end)
            continue
        # The checksum has passed, so this is a note as the writer made it.
        take_note(contents, note := json.loads(payload or b"", object_hook=storable), kept_counts)
        if note["kind"] in ("checkpoint", "end"):
            contents.read_to = max(end, start)
    if to_checkpoint:
        _truncate_tracks(contents, kept_counts)
    else:
        contents.read_to = max(len(data), start)
    if left_out_at <= contents.read_to:
        contents.read_to, contents.has_more = piece_end, True
    return contents


def take_note(contents: Contents, note: Note, kept_counts: dict[int, int]) -> None:
    """Apply a note, and update `kept_counts`: how many of each channel's samples a "clear" can no longer remove."""
    contents.notes.append(note)
    if "channel" in note:
        contents.tracks[note["channel"]] = Track(note)
    elif note["kind"] == "clear":
        _truncate_tracks(contents, kept_counts)
        contents.notes = [earlier for earlier in contents.notes if earlier["kind"] != "attachment"]
    elif note["kind"] in ("checkpoint", "end"):
        kept_counts.update({number: len(track.times) for number, track in contents.tracks.items()})


def _truncate_tracks(contents: Contents, counts: dict[int, int]) -> None:
    for number, track in contents.tracks.items():
        track.keep(counts.get(number, 0))


def _frames(
    data: Data, contents: Contents, wants_buffer: Callable[[int], bool]
) -> Iterator[tuple[int, int, bytes | None]]:
    """Yield the end, channel and payload of each sound frame.

    Between frames a sound journal has only zeros.

    `wants_buffer` is asked with each buffer's end. One that is not wanted is not read, and has no payload.
    """
    at, expected = FIRST_FRAME, 1
    while 0 <= (frame_start := data.find(MARK, at)) <= len(data) - FRAME.size:
        _, number, channel, length, header_sum, payload_sum = FRAME.unpack_from(data, frame_start)
        if header_sum != zlib.crc32(data[frame_start : frame_start + 16]):
            contents.is_damaged = True
            at = frame_start + 1
            continue
        contents.is_damaged |= number != expected or not _is_zeros(data[at:frame_start])
        at, expected = frame_start + FRAME.size + length, number + 1
        if isinstance(data, mmap.mmap) and not number % _FRAMES_IN_MEMORY:
            data.madvise(mmap.MADV_DONTNEED)
        is_cut = at > len(data)
        contents.is_damaged |= is_cut
        if channel and not wants_buffer(min(at, len(data))):
            yield min(at, len(data)), channel, None
            continue
        payload = data[frame_start + FRAME.size : at]
        if payload_sum == zlib.crc32(payload) or (channel and (is_cut or not payload_sum)):
            yield min(at, len(data)), channel, payload
        elif payload_sum:
            contents.is_damaged = True
    contents.is_damaged |= not _is_zeros(data[at:])


def _is_zeros(part: bytes) -> bool:
    return part.count(0) == len(part)


def take_rows(track: Track, payload: bytes) -> bool:
    """Add a buffer's filled rows to the track, and say whether all were sound."""
    is_curve, columns = track.note["kind"] == "curve", track.columns
    cells = array("d", payload[: len(payload) - len(payload) % (8 * columns)])
    times, values = cells[0::columns], cells[1::columns]
    steps = cells[2::3] if is_curve else array("d")
    is_sound = True
    # The first test is quick, and holds for a full buffer. Only other buffers are checked row by row.
    if times and not (min(times) > _SHORTEST_UPTIME and sum(times) < _LONGEST_UPTIME and math.isfinite(sum(values))):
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
    event, kind = note.get("event", ""), note.get("measures", "")
    warmup = int(note["warmup"]) if "warmup" in note else None
    return RawMetric(note["name"], samples, note["unit"], note["better"], warmup, event=event, kind=kind)


def storable(note: Note) -> Note:
    """Spell out lone surrogates, which stand for bytes that were not UTF-8 and which SQLite refuses."""
    return {
        key: value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
        for key, value in note.items()
    }
