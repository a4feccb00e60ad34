"""Ties a process to its descendants, so that they record into the same runs."""

from __future__ import annotations

import os
from collections.abc import Mapping

from benchlog.record.journal import folders, rank_launch

VARIABLE = "BENCHLOG_PARENT"
# A child that was given other values for these is a benchmark of its own, not a part of its parent.
_SHARED_VARIABLES = ("BENCHMARK_LOG", "BENCHLOG_DIR", "GITHUB_SHA", "GITHUB_RUN_NUMBER")


class ProcessTree:
    """The root process, which turned recording on, and every process that it has started since.

    `root` is the repository's root folder, and `folder` is the store's.
    """

    def __init__(self, id: str, root_pid: int, root: str, folder: str) -> None:
        self.id = id
        self.root_pid = root_pid
        self.root = root
        self.folder = folder
        self.started_in: tuple[str, dict[str, str]] | None = None
        """The working directory and the environment of a program that turned recording on itself."""
        self.rank: rank_launch.Rank | None = None
        """Set if the root process is one of a launch's several, which then share the tree's id."""

    @classmethod
    def for_working_directory(cls) -> ProcessTree:
        root = folders.repository_root()
        tree = cls.rooted_here(root, folders.store_folder(os.environ, root))
        tree.started_in = folders.working_directory(), dict(os.environ)
        if rank := rank_launch.of(os.environ):
            tree.rank, tree.id = rank, rank.join(tree.folder, _shared_settings(os.environ))
        return tree

    def following(self) -> ProcessTree:
        """Return the tree for this process's next runs. The ranks of a launch all come to the same one."""
        tree = self.rooted_here(self.root, self.folder)
        if self.rank and self.is_root_process():
            tree.rank, tree.id = self.rank, f"{int(self.id, 16) + 1:024x}"
        return tree

    @classmethod
    def rooted_here(cls, root: str, folder: str) -> ProcessTree:
        """Return a new tree, with this process as its root process."""
        return cls(os.urandom(12).hex(), os.getpid(), root, folder)

    @classmethod
    def inherited(cls) -> tuple[ProcessTree, str] | None:
        """Return the tree of this process's parent, with the parent's label when it started this process."""
        try:
            parts = [os.fsdecode(bytes.fromhex(part)) for part in os.environ[VARIABLE].split(":")]
            id, root_pid, root, folder, label, *shared = parts
            tree = cls(id, int(root_pid), root, folder)
        except (KeyError, ValueError):
            return None
        return (tree, label) if shared == _shared_settings(os.environ) else None

    def pass_on(self, label: str) -> None:
        """Make children that start from now on record under `label`; none join while it is empty."""
        if not label and not os.environ.get("BENCHMARK_LOG"):
            os.environ.pop(VARIABLE, None)
            return
        os.environ[VARIABLE] = self.variable(label, os.environ)

    def variable(self, label: str, env: Mapping[str, str]) -> str:
        """Return the value that makes a process with this environment join the tree."""
        parts = [self.id, str(self.root_pid), self.root, self.folder, label, *_shared_settings(env)]
        return ":".join(os.fsencode(part).hex() for part in parts)

    def is_root_process(self) -> bool:
        return self.root_pid == os.getpid()

    def root_process_is_alive(self) -> bool:
        return rank_launch.is_alive(self.root_pid)

    def journals(self) -> list[str]:
        readable = (folder for folder in folders.journal_folders(self.folder) if os.access(folder, os.R_OK | os.X_OK))
        return [
            os.path.join(folder, name) for folder in readable for name in os.listdir(folder) if name.startswith(self.id)
        ]

    def delivers(self) -> bool:
        """Say whether this process delivers at its end.

        Another's delivery would compete with what is still being measured.
        """
        if not self.is_root_process():
            return not self.root_process_is_alive()
        return self.rank is None or self.rank.is_last(self.journals())


def _shared_settings(env: Mapping[str, str]) -> list[str]:
    return [env.get(name, "") for name in _SHARED_VARIABLES]
