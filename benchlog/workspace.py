"""Finds the repository's store and config, and takes in the journals that wait before a command looks."""

import functools
import math
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchlog.config import config_loader
from benchlog.config.settings import Config
from benchlog.errors import BenchlogError
from benchlog.git import Git
from benchlog.judging.sources import Sources
from benchlog.record.git_commands import environment
from benchlog.record.journal import folders
from benchlog.record.problems import tell
from benchlog.record.run_identity import default_branch, identity_in
from benchlog.store import intake, temporary_folders
from benchlog.store.database import WAIT_SECONDS, Store, cache_for_reading, copy_into, open_store, patience, set_wait
from benchlog.store.tables import statistic_metrics, variants


def git_in(root: Path, default_branch: str = "") -> Git:
    """Return the repository in a folder, whatever git variables this process was started with."""
    return Git(root, environment(str(root)), default_branch)


@dataclass(frozen=True)
class Workspace:
    root: Path
    folder: Path
    config: Config
    config_path: Path
    most_journal_bytes: float = math.inf
    """How much of the waiting journals is taken in when the store is opened."""

    @classmethod
    def find(cls, config_file: str = "") -> "Workspace":
        root = folders.repository_root()
        chosen = config_file or os.environ.get("BENCHLOG_CONFIG", "")
        settings = config_loader.load(Path(root), {"BENCHLOG_CONFIG": chosen})
        path = Path(os.path.abspath(chosen or os.path.join(root, config_loader.FILE_NAME)))
        return cls(Path(root), Path(folders.store_folder(os.environ, root)), settings, path)

    @classmethod
    def at_root(cls, root: str | Path, folder: str | Path) -> "Workspace":
        """Return the workspace of a process that may have changed its working directory since it began to record."""
        config = config_loader.load(Path(root), os.environ)
        return cls(Path(root), Path(folder), config, Path(root, config_loader.FILE_NAME))

    @classmethod
    def at(cls, given: str | os.PathLike[str]) -> "Workspace":
        """Return the workspace of a folder.

        `given` is a store's folder, or a repository's. Any other store goes with the working directory's git.
        """
        place = Path(given).expanduser().absolute()
        if not place.is_dir():
            raise BenchlogError(f"{place} is not a folder; name a repository or a store's folder.")
        if (place / ".benchlog").is_dir() or (place / ".git").exists():
            return cls.at_root(place, place / ".benchlog")
        return cls.at_root(place.parent if place.name == ".benchlog" else folders.repository_root(), place)

    def checkout(self) -> dict[str, Any]:
        """Return the commit, ref, edits and so on that a run would get now."""
        return identity_in(str(self.root), os.environ)

    def sources(self, store: Store) -> Sources:
        @functools.cache
        def working_tree() -> tuple[str, str]:
            checkout = self.checkout()
            return checkout["commit"], checkout["edits"]

        cache_for_reading(store)
        path = self.config_path
        in_repository = path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else ""
        return Sources(store, self.git(), self.config, working_tree, in_repository)

    def git(self) -> Git:
        return git_in(self.root, default_branch(os.environ))

    def temporary_folder(self) -> AbstractContextManager[Path]:
        """Return a folder for checkouts. If this process is killed, the next one to open the store removes it."""
        return temporary_folders.folder(self.folder, self.forget_worktrees)

    def forget_worktrees(self, removed: Path) -> None:
        self.git().forget_worktrees(removed)

    def journal_folders(self) -> list[Path]:
        return [Path(folder) for folder in folders.journal_folders(str(self.folder))]

    @contextmanager
    def writing(self, wait: float = WAIT_SECONDS) -> Iterator[Store]:
        try:
            journals = Path(folders.prepare(str(self.folder)))
        except OSError as error:
            cure = "free some space, make it writable or set BENCHLOG_DIR"
            raise BenchlogError(f"cannot write to {self.folder} ({error.strerror}); {cure}.") from None
        temporary_folders.remove_abandoned(self.folder, self.forget_worktrees)
        with open_store(self.folder, wait) as store:
            intake.restore_backups(store, kept := folders.backup_folder(str(self.folder)), journals)
            self._take_in(store, borrow=False)
            set_wait(store, WAIT_SECONDS)
            yield store
            variants.bring_up_to_date(store)
            intake.release_backups(store, kept, journals)

    @contextmanager
    def reading(self, create: bool = False) -> Iterator[Store]:
        """Open the store; or, if its folder is missing, full, read-only or busy, a copy in memory with its journals."""
        with ExitStack() as stack:
            store = failure = None
            if create or self.folder.exists() or intake.backups_in(folders.backup_folder(str(self.folder))):
                try:
                    store = stack.enter_context(self.writing(patience(self.folder, WAIT_SECONDS)))
                except BenchlogError as error:
                    failure = error
            if store is None:
                store = stack.enter_context(open_store(None))
                if not copy_into(store, self.folder) and failure:
                    raise failure
                self._take_in(store, borrow=True)
            yield store

    def _take_in(self, store: Store, borrow: bool) -> None:
        journals = self.journal_folders()
        for problem in intake.take_in(store, journals, self.config, borrow=borrow, most_bytes=self.most_journal_bytes):
            tell(problem)
        statistic_metrics.bring_up_to_date(store, self.config)
