"""Puts the data of Git LFS into a checkout, where git has left pointers."""

import os
import shutil
import subprocess
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from benchlog.record.identity import git_commands
from benchlog.workspace import git_in

_POINTER = b"version https://git-lfs.github.com/spec/"
_LONGEST_DOWNLOAD = 600


def fill(own: Path, root: Path, differing: Collection[str]) -> Iterator[Path]:
    """Replace each pointer, unless the user too has only a pointer. Yield those whose data could not be had.

    `own` is the user's folder of the repository, and `differing` are the files that are not the same there.
    """
    for name in git_in(root).lfs_files():
        source, target = own / name, root / name
        if not _is_pointer(target) or _is_pointer(source):
            continue
        if name not in differing and source.is_file():
            shutil.copyfile(source, target)
        elif not _download(own, name, target):
            yield target


def _download(own: Path, name: str, target: Path) -> bool:
    """Have git-lfs write the data, from its own store or else from the remote. Return whether it did."""
    pointer = target.read_bytes()
    env = git_commands.environment(str(own)) | {"GIT_LFS_SKIP_SMUDGE": "0", "GIT_TERMINAL_PROMPT": "0"}
    command, status = ["git", "-C", str(own), "lfs", "smudge", "--", name], 1
    with target.open("wb") as file, suppress(subprocess.TimeoutExpired):
        status = subprocess.run(
            command, input=pointer, stdout=file, stderr=subprocess.DEVNULL, env=env, timeout=_LONGEST_DOWNLOAD
        ).returncode
    if status:
        target.write_bytes(pointer)
    return not _is_pointer(target)


def _is_pointer(path: Path) -> bool:
    if path.is_symlink() or not os.path.isfile(path):
        return False
    with path.open("rb") as file:
        return file.read(len(_POINTER)) == _POINTER
