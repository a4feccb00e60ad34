"""Gives a checkout the user's untracked files and links, so that a benchmark finds its data and cannot harm it."""

import shutil
from contextlib import suppress
from pathlib import Path

from benchlog.process import confinement
from benchlog.sides.built_files import is_built
from benchlog.stages.stage_runner import is_environment
from benchlog.workspace import Workspace

MOST_BYTES, MOST_FILES = 4 << 30, 200_000
_LEFT_OUT = ("__pycache__", ".git", ".mypy_cache", ".ruff_cache", ".pytest_cache", ".tox", ".nox", ".benchlog")
_OF_THE_SYSTEM = ("/dev", "/proc", "/sys")


class Copier:
    """Copies files. It leaves a link to one of the user's only where the kernel will stop writes through it."""

    def __init__(self, workspace: Workspace, root: Path, without_built: bool) -> None:
        self._workspace, self._root, self._without_built = workspace, root, without_built
        self._own = workspace.root.resolve()
        self._bytes_left, self._files_left = MOST_BYTES, MOST_FILES
        self.unbuilt: list[str] = []
        """The built files that were left out."""
        self.too_large: list[str] = []
        """Those that could be neither copied nor linked."""
        self.places = {self._own: root}
        """The checkout's place for the working tree, and for each file or folder outside it that a link leads to."""
        self.environments: list[Path] = []

    def add(self, source: Path) -> None:
        with suppress(OSError, RuntimeError):  # It is unreadable, a loop or gone. A benchmark that needs it says so.
            self._add(source)

    def add_link(self, link: Path, place: Path) -> None:
        """Make a link of the checkout lead to the side's own copy of a place, or to one that it cannot change."""
        if any(map(is_environment, (place, *place.parents))) or any(map(place.is_relative_to, _OF_THE_SYSTEM)):
            link.symlink_to(place)
        elif place.is_relative_to(self._own):
            link.symlink_to(self._root / place.relative_to(self._own))
        elif place.is_relative_to(self._root):
            link.symlink_to(place)
        elif self.places.setdefault(place, link) != link or confinement.can_watch():
            link.symlink_to(place if confinement.can_watch() else self.places[place])
        else:
            self._copy(place, link)

    def _add(self, source: Path) -> None:
        target = self._root / source.relative_to(self._workspace.root)
        is_free = not (target.is_symlink() or target.is_file())
        if is_free and target.parent.resolve().is_relative_to(self._root):  # Else the commit has its own there.
            self._copy(source, target)

    def _copy(self, source: Path, target: Path) -> None:
        name = str(target.relative_to(self._root))
        if is_environment(source):
            self.environments.append(source)
            return
        if source.name in _LEFT_OUT or source == self._workspace.folder or target.is_symlink() or target.is_file():
            return
        if self._without_built and is_built(source):
            self.unbuilt.append(name)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink():
            self.add_link(target, source.resolve())
        elif source.is_dir() and (self._files_left > 0 or target.is_dir()):
            target.mkdir(exist_ok=True)
            for inner in source.iterdir():
                with suppress(OSError, RuntimeError):
                    self._copy(inner, target / inner.name)
        elif target.exists() or not (source.is_file() or source.is_dir()):
            return  # A socket or a pipe.
        elif self._files_left > 0 and (size := source.stat().st_size) <= self._bytes_left:
            self._bytes_left, self._files_left = self._bytes_left - size, self._files_left - 1
            shutil.copy2(source, target)
        elif confinement.can_watch() or confinement.can_deny():
            target.symlink_to(source)
        else:
            self.too_large.append(name)
