"""Leaves a large backlog of journals to a process of its own, so that the board answers while it is stored."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from benchlog.record.journal import delivery
from benchlog.record.problems import tell
from benchlog.store.ingest import intake
from benchlog.workspace import Workspace


class Backlog:
    """Starts that process when it is needed. Not safe for several threads."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._process: subprocess.Popen[bytes] | None = None
        self._taking: set[Path] = set()
        self._tried: set[Path] = set()

    def being_taken(self, is_shown: Callable[[Path], bool] = lambda path: False) -> set[Path]:
        """Return the journals that the process is taking in. Start it first, if a large backlog is not shown yet.

        Each journal is tried once. One that stays, as in a read-only folder, is then the caller's to read.
        """
        if self._process is not None and self._process.poll() is None:
            return self._taking
        trees = intake.waiting(self._workspace.journal_folders()).values()
        new = {path for paths in trees if not any(map(is_shown, paths)) for path in paths} - self._tried
        if (size := intake.size_of(new)) <= intake.SMALL_BACKLOG_BYTES:
            return set()
        tell(f"storing {size / 1e6:.0f} MB of waiting journals. Their runs appear on the board as that goes on.")
        places = [self._workspace.root, self._workspace.folder]
        self._process = subprocess.Popen(
            [sys.executable, delivery.PROGRAM, "backlog", *places],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            env=delivery.environment(os.environ),
        )
        self._taking = new
        self._tried |= new
        return new
