"""Copies the user's untracked files into a checkout, so that a benchmark finds its data and cannot harm it."""

import shutil
from contextlib import suppress
from pathlib import Path

from benchlog.record.problems import tell
from benchlog.sides.checkout.built_files import is_built
from benchlog.stages.relocation import is_environment
from benchlog.workspace import Workspace

MOST_BYTES, MOST_FILES = 4 << 30, 200_000
_LEFT_OUT = ("__pycache__", ".git", ".mypy_cache", ".ruff_cache", ".pytest_cache", ".tox", ".nox", ".benchlog")


class Copier:
    def __init__(self, workspace: Workspace, root: Path, without_built: bool) -> None:
        self._workspace, self._root, self._without_built = workspace, root, without_built
        self._own = workspace.root.resolve()
        self._bytes_left, self._files_left = MOST_BYTES, MOST_FILES
        self.unbuilt: list[str] = []
        """The built files that were left out."""

    def add(self, source: Path) -> None:
        with suppress(OSError):  # It is unreadable, or has just gone. A benchmark that needs it will say so.
            self._add(source)

    def _add(self, source: Path) -> None:
        name = source.relative_to(self._workspace.root)
        target = self._root / name
        if source.name in _LEFT_OUT or source == self._workspace.folder or is_environment(source):
            return
        if target.is_symlink() or target.is_file() or not target.parent.resolve().is_relative_to(self._root):
            return  # The commit has something of its own there.
        if self._without_built and is_built(source):
            self.unbuilt.append(str(name))
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink():
            target.symlink_to(self._turned_inwards(source.resolve()))
        elif source.is_dir() and (self._files_left > 0 or target.is_dir()):
            target.mkdir(exist_ok=True)
            for inner in source.iterdir():
                self.add(inner)
        elif target.exists() or not (source.is_file() or source.is_dir()):
            return  # A socket or a pipe.
        elif self._files_left > 0 and (size := source.stat().st_size) <= self._bytes_left:
            self._bytes_left, self._files_left = self._bytes_left - size, self._files_left - 1
            shutil.copy2(source, target)
        else:
            target.symlink_to(source)
            tell(
                f"your untracked files are over {MOST_BYTES >> 30} GiB or {MOST_FILES:,} files, so {name} and all "
                "others past that are linked and not copied. A benchmark must not write to them.",
                once="linked",
            )

    def _turned_inwards(self, place: Path) -> Path:
        """Return where a link should lead. An environment is not copied, so a link into one stays as it is."""
        if not place.is_relative_to(self._own) or any(map(is_environment, (place, *place.parents))):
            return place
        return self._root / place.relative_to(self._own)
