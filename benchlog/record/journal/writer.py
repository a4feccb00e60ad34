"""Writes this process's journal to the store's folder. If that fails it uses a spare folder, and then memory."""

import os
from collections.abc import Callable
from typing import TypeVar

from benchlog.record import clock
from benchlog.record.identity import launch
from benchlog.record.journal import folders
from benchlog.record.journal.journal_file import Journal
from benchlog.record.journal.process_tree import ProcessTree
from benchlog.record.problems import tell

STORAGE = "storage"
"""The topic of the one line about a folder that cannot be written."""

Note = dict[str, object]
T = TypeVar("T")


class Writer:
    """Owns the journals of one process. There is more than one only after a disk has filled up."""

    def __init__(self, tree: ProcessTree) -> None:
        self.journals: list[Journal] = []
        self._tree = tree
        self._places: list[Callable[[], str | None]] = [self._store_place, self._spare_place, lambda: None]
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

    def frame(self, channel: int, length: int) -> memoryview:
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
                folder = place()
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

    def _store_place(self) -> str:
        return folders.prepare(self._tree.folder)

    def _spare_place(self) -> str:
        spare = folders.spare_folder(self._tree.folder)
        os.makedirs(spare, mode=0o700, exist_ok=True)
        if not folders.is_private(spare):
            raise PermissionError(spare)
        return folders.prepare(spare)
