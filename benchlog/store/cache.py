"""Keeps the packages and builds of sides in the store's folder, each under a digest of what it was made from."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Container
from contextlib import suppress
from pathlib import Path

from benchlog.store.temporary_folders import remove_tree

MOST_BYTES = 5 << 30
_FOLDER = "cache-1"  # The number is the version of its layout.


class Cache:
    """Its user must hold the store's lock for running benchmarks."""

    def __init__(self, store: Path) -> None:
        self._folder = store / _FOLDER
        self._used: set[Path] = set()

    def find(self, key: object) -> Path | None:
        if not (entry := self._entry(key)).is_dir():
            return None
        entry.touch()
        self._used.add(entry)
        return entry

    def add(self, make: Callable[[Path], object]) -> Path:
        """Have an empty folder filled, and keep it under the key that `make` returns. None is found half made."""
        self._folder.mkdir(parents=True, exist_ok=True)
        unfinished = Path(tempfile.mkdtemp(dir=self._folder, prefix="new-"))
        try:
            entry = self._entry(make(unfinished))
            remove_tree(entry)
            unfinished.rename(entry)
        finally:
            remove_tree(unfinished)
        self._used.add(entry)
        self._trim(self._used)
        return entry

    def remove(self, used_before: float, dry_run: bool = False) -> int:
        """Remove what was last used before that time, and return its bytes."""
        old = [entry for entry in self._folder.glob("*") if entry.stat().st_mtime < used_before]
        size = sum(map(_size, old))
        if not dry_run:
            for entry in old:
                remove_tree(entry)
        return size

    def _entry(self, key: object) -> Path:
        return self._folder / hashlib.sha256(ascii(key).encode()).hexdigest()[:24]

    def _trim(self, spared: Container[Path]) -> None:
        """Remove what was used longest ago, until the rest fits. What this command uses stays in any case."""
        room = MOST_BYTES
        for entry in sorted(self._folder.iterdir(), key=lambda entry: -entry.stat().st_mtime):
            room -= _size(entry)
            if entry not in spared and (room < 0 or entry.name.startswith("new-")):
                remove_tree(entry)


def _size(folder: Path) -> int:
    size = 0
    for parent, _, files in os.walk(folder):
        with suppress(OSError):
            size += sum(os.lstat(os.path.join(parent, name)).st_size for name in files)
    return size
