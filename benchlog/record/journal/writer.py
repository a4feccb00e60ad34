"""Writes a process's journal: a memory-mapped file whose pages the kernel keeps when the process dies.

It goes into the store's folder, or if that fails into a spare folder, and then into memory. The format is in
docs/architecture.md, and `journal_reader.py` of the store reads it.
"""

import contextlib
import mmap
import os
import struct
import zlib
from collections.abc import Callable
from typing import TypeVar

from benchlog.model import secrets
from benchlog.record import clock, launch
from benchlog.record.journal import folders
from benchlog.record.journal.process_tree import ProcessTree
from benchlog.record.problems import tell

_FILE_HEADER = b"benchlog journal" + struct.pack("<Q", 1)
_FRAME = struct.Struct("<4sIII")  # Mark, number, channel and length; then their checksum and the payload's.
_FRAME_HEADER_SIZE = _FRAME.size + 8
_MARK = b"\xb7BLF"
_NOTES_CHANNEL = 0
_SMALLEST_SEGMENT = 1 << 16
_LARGEST_SEGMENT = 1 << 20
STORAGE = "storage"
"""The topic of the one line about a folder that cannot be written."""

Note = dict[str, object]
T = TypeVar("T")


class Frame:
    def __init__(self, room: memoryview) -> None:
        self._checksum, self.payload = room[_FRAME.size + 4 : _FRAME_HEADER_SIZE], room[_FRAME_HEADER_SIZE:]

    def seal(self) -> None:
        """Add the payload's checksum. A process that is killed leaves its last frames without one."""
        self._checksum[:] = zlib.crc32(self.payload).to_bytes(4, "little")


class Journal:
    """An append-only file in `folder`, or the same bytes in memory where there is no folder.

    The methods that add to it raise OSError when the disk is full.
    """

    def __init__(self, folder: str | None, name: str) -> None:
        self.name = name
        self._path = None if folder is None else os.path.join(folder, name)
        self._size = self._frames = 0
        self._free = memoryview(b"")
        self._in_memory: list[mmap.mmap] = []
        self._descriptors: list[int] = []
        if self._path is None:
            self._take(len(_FILE_HEADER))[:] = _FILE_HEADER
        else:
            self._create(self._path)

    def _create(self, path: str) -> None:
        import fcntl  # Windows has none, and must be able to import the pytest plugin.

        # To a reader, an unlocked journal means that its process has died. So lock the file before naming it.
        unnamed = f"{path}.new"
        try:
            self._descriptors.append(os.open(unnamed, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666))
            # The lock has a descriptor of its own, since mmap duplicates the other and would keep the lock alive.
            self._descriptors.append(os.open(unnamed, os.O_RDWR))
            fcntl.flock(self._descriptors[1], fcntl.LOCK_EX)
            self._take(len(_FILE_HEADER))[:] = _FILE_HEADER
            os.rename(unnamed, path)
        except OSError:
            self.close()
            with contextlib.suppress(OSError):
                os.unlink(unnamed)
            raise

    def note(self, note: Note) -> None:
        """Add a note. All text of a recorded run passes here, so its secrets are hidden here."""
        text = secrets.redactor(os.environ).as_json(note).encode()
        text += b" " * (-len(text) % 8)
        frame = self.frame(_NOTES_CHANNEL, len(text))
        frame.payload[:] = text
        frame.seal()

    def frame(self, channel: int, length: int) -> Frame:
        """Add a frame whose payload is zeros, for the caller to fill in and seal."""
        room = self._take(_FRAME_HEADER_SIZE + length)
        self._frames += 1
        header = _FRAME.pack(_MARK, self._frames, channel, length)
        room[: _FRAME.size + 4] = header + zlib.crc32(header).to_bytes(4, "little")
        return Frame(room)

    def _take(self, length: int) -> memoryview:
        if length > len(self._free):
            self._grow(length)
        taken, self._free = self._free[:length], self._free[length:]
        return taken

    def _grow(self, needed: int) -> None:
        length = max(min(self._size, _LARGEST_SEGMENT), (needed // _SMALLEST_SEGMENT + 1) * _SMALLEST_SEGMENT)
        if self._path is None:
            self._in_memory.append(segment := mmap.mmap(-1, length))
        else:
            self._reserve(length)
            segment = mmap.mmap(self._descriptors[0], length, offset=self._size)
        self._free = memoryview(segment)
        self._size += length

    def _reserve(self, length: int) -> None:
        """Write the blocks for real: touching a mapped page that has no room on disk is a SIGBUS."""
        file, written = self._descriptors[0], 0
        try:
            while written < length:
                written += os.pwrite(file, bytes(length - written), self._size + written)
        except OSError:
            os.ftruncate(file, self._size)
            raise

    def unsaved(self) -> bytes:
        """Return the journal's content if it never had a file or the file was deleted. Otherwise nothing."""
        if self._path is None:
            return b"".join(segment[:] for segment in self._in_memory)
        return b"" if os.path.exists(self._path) else os.pread(self._descriptors[0], self._size, 0)

    def close(self) -> None:
        while self._descriptors:
            with contextlib.suppress(OSError):
                os.close(self._descriptors.pop())


class Writer:
    """Owns the journals of one process. There is more than one only after a disk has filled up."""

    def __init__(self, tree: ProcessTree) -> None:
        self.journals: list[Journal] = []
        self._tree = tree
        self._places = [tree.folder, folders.spare_folder(tree.folder), None]
        self._clock_ns = clock.now_ns() - int(clock.perf_counter() * 1e9)
        self._channels = 0
        # The journal's format calls the root process "head".
        self._declarations: list[Note] = [
            {"kind": "process", "head": tree.root_pid, "is_head": tree.is_root_process(), "host": os.uname().nodename}
        ]
        if tree.rank and tree.is_root_process():
            problem = "it ran as the ranks of a launcher; put the launcher's command into benchlog.yaml"
            started = {"host": launch.this_host(), "problem": problem}
            self._declarations.append({"kind": "launch", "launch": started, "rank": tree.rank.number})
        elif tree.started_in and tree.is_root_process():
            self._declarations.append({"kind": "launch", "launch": launch.of_this_process(*tree.started_in)})
        self._open_next_journal(None)

    def declare(self, note: Note) -> None:
        """Write a note that later frames depend on, and that a later journal must therefore repeat."""
        self.note(note)
        self._declarations.append(note)

    def channel(self, note: Note) -> int:
        """Declare a metric or a curve, and return the number that its frames carry."""
        self._channels += 1
        # A few nanoseconds keep apart the figures that one block gives at one moment. A sample then has the same
        # timestamp in InfluxDB whether it is sent live or at the exit, whatever else had been read by then.
        self.declare({**note, "channel": self._channels, "clock_ns": self._clock_ns + self._channels % 64})
        return self._channels

    def note(self, note: Note) -> None:
        self._write(lambda journal: journal.note(note))

    def frame(self, channel: int, length: int) -> Frame:
        return self._write(lambda journal: journal.frame(channel, length))

    def close(self) -> None:
        for journal in self.journals:
            journal.close()

    def _write(self, write: Callable[[Journal], T]) -> T:
        while True:
            try:
                return write(self.journals[-1])
            except OSError as error:
                self._open_next_journal(error)

    def _open_next_journal(self, cause: OSError | None) -> None:
        while True:
            place = self._places.pop(0)
            try:
                folder = place and self._prepare(place)
                name = f"{self._tree.id}-{clock.now_ns()}-{os.getpid()}.journal"
                self.journals.append(journal := Journal(folder, name))
                if folder:
                    folders.back_up(os.path.join(folder, name), self._tree.folder, os.environ)
                for note in self._declarations:
                    journal.note(note)
                break
            except OSError as error:
                cause = cause or error
                if not self._places:
                    raise
        if cause is not None:
            kept = f"kept in {os.path.dirname(folder)}" if folder else "held in memory until exit"
            tell(
                f"cannot write to {self._tree.folder} ({cause.strerror}). Samples are {kept}; "
                "free some space, make it writable or set BENCHLOG_DIR.",
                once=STORAGE,
            )

    def _prepare(self, place: str) -> str:
        if place != self._tree.folder:
            os.makedirs(place, mode=0o700, exist_ok=True)
            if not folders.is_private(place):
                raise PermissionError(place)
        return folders.prepare(place)
