"""Temporary folders that the store knows of, so that the next command removes those of one that was killed."""

import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_NOTES = "temporary"
_MARK = ".made-by-benchlog"

Forget = Callable[[Path], None]
"""Is told of each folder just after it has been removed."""


@contextmanager
def folder(store: Path, forget: Forget) -> Iterator[Path]:
    """Make a folder that only this user can read. A locked note in the store names it for as long as it is in use."""
    (store / _NOTES).mkdir(parents=True, exist_ok=True)
    made = Path(tempfile.mkdtemp(prefix="benchlog-")).resolve()
    (made / _MARK).touch()
    path = store / _NOTES / made.name
    with path.open("wb", buffering=0) as note:
        fcntl.flock(note, fcntl.LOCK_EX)
        note.write(os.fsencode(made))
        try:
            yield made
        finally:
            remove_tree(made)
            forget(made)
            path.unlink(missing_ok=True)


def remove_abandoned(store: Path, forget: Forget) -> None:
    for path in (store / _NOTES).glob("*"):
        with suppress(OSError), path.open("rb") as note:
            fcntl.flock(note, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not (text := note.read()):
                continue  # Its owner is about to lock it.
            # A store can come from a CI cache, so a note alone is no reason to remove anything.
            if (made := Path(os.fsdecode(text))).name == path.name and (made / _MARK).exists():
                remove_tree(made)
                forget(made)
            path.unlink()


def remove_tree(top: Path) -> None:
    """Remove a folder, with any read-only ones that a build or a copy has left in it."""
    shutil.rmtree(top, ignore_errors=True)
    for parent, names, _ in os.walk(top):
        for inner in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not inner.is_symlink():
                    inner.chmod(stat.S_IRWXU)
    shutil.rmtree(top, ignore_errors=True)
