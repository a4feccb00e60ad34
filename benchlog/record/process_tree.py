"""Ties a process to its descendants, so that they record into the same runs."""

from __future__ import annotations

import os
from collections.abc import Mapping

from benchlog.record import folders

VARIABLE = "BENCHLOG_PARENT"
# A child that was given other values for these is a benchmark of its own, not a part of its parent.
_SHARED = ("BENCHMARK_LOG", "BENCHLOG_DIR", "GITHUB_SHA", "GITHUB_RUN_NUMBER")


class ProcessTree:
    """The process that turned recording on (the head), and all that it started since."""

    def __init__(self, id: str, head: int, root: str, folder: str) -> None:
        self.id, self.head, self.root, self.folder = id, head, root, folder

    @classmethod
    def found(cls) -> ProcessTree:
        root = folders.repository_root()
        return cls.headed_here(root, folders.store_folder(os.environ, root))

    @classmethod
    def headed_here(cls, root: str, folder: str) -> ProcessTree:
        return cls(os.urandom(12).hex(), os.getpid(), root, folder)

    @classmethod
    def inherited(cls) -> tuple[ProcessTree, str] | None:
        """The family that this process was started into, with the label in force at that moment."""
        try:
            parts = [os.fsdecode(bytes.fromhex(part)) for part in os.environ[VARIABLE].split(":")]
            id, head, root, folder, label, *shared = parts
            family = cls(id, int(head), root, folder)
        except (KeyError, ValueError):
            return None
        return (family, label) if shared == _shared_settings(os.environ) else None

    def pass_on(self, label: str) -> None:
        """Make children that start from now on record under `label`; none join while it is empty."""
        if not label and not os.environ.get("BENCHMARK_LOG"):
            os.environ.pop(VARIABLE, None)
            return
        os.environ[VARIABLE] = self.variable(label, os.environ)

    def variable(self, label: str, env: Mapping[str, str]) -> str:
        """The value that makes a process with this environment join the family."""
        parts = [self.id, str(self.head), self.root, self.folder, label, *_shared_settings(env)]
        return ":".join(os.fsencode(part).hex() for part in parts)

    def is_head(self) -> bool:
        return self.head == os.getpid()

    def head_is_alive(self) -> bool:
        try:
            os.kill(self.head, 0)
        except OSError:
            return False
        return True

    def has_journals(self) -> bool:
        found = (folder for folder in folders.journal_folders(self.folder) if os.access(folder, os.R_OK | os.X_OK))
        return any(name.startswith(self.id) for folder in found for name in os.listdir(folder))


def _shared_settings(env: Mapping[str, str]) -> list[str]:
    return [env.get(name, "") for name in _SHARED]
