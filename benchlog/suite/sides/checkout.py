"""Checks a commit out into a temporary folder, with the untracked files that its benchmarks may need."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from benchlog.errors import BenchlogError
from benchlog.record import git, secrets
from benchlog.workspace import Workspace

LIBRARY_SUFFIXES = (".so", ".pyd", ".dylib")
_BUILT_SUFFIXES = (*LIBRARY_SUFFIXES, ".o", ".a", ".class", ".jar")
_BUILD_FOLDERS = ("build", "target", "dist")
_COMPILED_SOURCE = re.compile(r"\.(c|cc|cpp|cxx|h|hh|hpp|cuh?|pyx|pxd|pxi|rs|go|zig|f|f90|mm?|java)$")
_BUILD_FILES = ("setup.py", "CMakeLists.txt", "meson.build", "Cargo.toml", "Cargo.lock", "go.mod")
_EXECUTABLE_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")
# A copy keeps a benchmark from writing into the user's own files. Data that is too large for that is linked.
_LARGEST_COPY = 16 << 20
_MOST_COPIED_BYTES = 256 << 20
_MOST_COPIED_FILES = 2000  # Of one untracked folder.


@dataclass(frozen=True)
class Checkout:
    root: Path
    commit: str
    differing: frozenset[str] = frozenset()
    """The tracked files that are not as in the user's working tree, by their paths from the root."""
    unbuilt: list[str] = field(default_factory=list)
    """The user's built files that were left out, since they are not built from this commit's sources."""

    @property
    def compiled_sources(self) -> list[str]:
        """Those of the differing files that take a build to have any effect."""
        return sorted(
            name for name in self.differing if _COMPILED_SOURCE.search(name) or Path(name).name in _BUILD_FILES
        )


@contextmanager
def checked_out(
    workspace: Workspace, commit: str, *, with_edits: bool = False, builds: bool = False
) -> Iterator[Checkout]:
    """The user's own files stay as they are. `builds` says that a set-up will make the built files anew."""
    with tempfile.TemporaryDirectory(prefix="benchlog-", ignore_cleanup_errors=True) as folder:
        root = Path(folder, workspace.root.name).resolve()
        try:
            _git(workspace.root, "worktree", "add", "--detach", str(root), commit)
            differing = _names(
                workspace.root, "diff", "--name-only", "--no-renames", "--ignore-submodules=dirty", "-z", commit, "--"
            )
            if with_edits:
                copy_from_working_tree(workspace, root, differing)
            checkout = Checkout(root, commit, frozenset(() if with_edits else differing))
            _add_submodules(workspace, checkout)
            _add_untracked(workspace, checkout, without_built=builds or bool(checkout.compiled_sources))
            yield checkout
        finally:
            with suppress(BenchlogError):
                _git(workspace.root, "worktree", "remove", "--force", str(root))


def copy_from_working_tree(workspace: Workspace, root: Path, names: Collection[str]) -> None:
    """Make these files as the user has them, which may be absent."""
    for name in names:
        source, target = workspace.root / name, root / name
        if target.is_file() or target.is_symlink():
            target.unlink()
        if source.is_file() or source.is_symlink():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, target, follow_symlinks=False)


def has_built_files(checkout: Checkout) -> bool:
    names = _names(checkout.root, "ls-files", "--others", "--directory", "-z")
    return any(_is_built(checkout.root / name) for name in names)


def is_environment(folder: Path) -> bool:
    """Whether the folder holds installed packages, which all checkouts share."""
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()


def _add_submodules(workspace: Workspace, checkout: Checkout) -> None:
    """A worktree leaves them empty. One that is at another commit stays so, and whatever needs it then fails."""
    if not (checkout.root / ".gitmodules").exists():
        return
    for entry in _names(checkout.root, "ls-files", "--stage", "-z"):
        name = entry.partition("\t")[2]
        if entry.startswith("160000") and name not in checkout.differing:
            (checkout.root / name).rmdir()
            (checkout.root / name).symlink_to(workspace.root / name)


def _add_untracked(workspace: Workspace, checkout: Checkout, without_built: bool) -> None:
    room = _MOST_COPIED_BYTES

    def add(source: Path) -> None:
        nonlocal room
        name = source.relative_to(workspace.root)
        target = checkout.root / name
        if source.name in ("__pycache__", ".git") or source == workspace.folder or is_environment(source):
            return
        if without_built and _is_built(source):
            checkout.unbuilt.append(str(name))
        elif source.is_dir() and not source.is_symlink() and (target.is_dir() or not _has_many_files(source)):
            for inner in source.iterdir():
                add(inner)
        elif not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_file() and not source.is_symlink() and source.stat().st_size <= min(_LARGEST_COPY, room):
                room -= source.stat().st_size
                shutil.copy2(source, target)
            else:
                target.symlink_to(source)

    for name in _names(workspace.root, "ls-files", "--others", "--directory", "-z"):
        with suppress(OSError):  # It is unreadable, or has just gone. A benchmark that needs it will say so.
            add(workspace.root / name)


def _is_built(path: Path) -> bool:
    if path.is_dir():
        return path.name in _BUILD_FOLDERS
    if path.name.endswith(_BUILT_SUFFIXES) or ".so." in path.name:
        return True
    if not (path.is_file() and os.access(path, os.X_OK)):
        return False
    with path.open("rb") as file:
        return file.read(4) in _EXECUTABLE_STARTS


def _has_many_files(folder: Path) -> bool:
    return next(islice(folder.rglob("*"), _MOST_COPIED_FILES, None), None) is not None


def _names(root: Path, *arguments: str) -> list[str]:
    return [os.fsdecode(name) for name in _git(root, *arguments).split(b"\0") if name]


def _git(root: Path, *arguments: str) -> bytes:
    """With no hooks, which could touch the user's files, and out of reach of Ctrl-C, which could leave half a job."""
    command = ["git", "-C", str(root), "-c", f"core.hooksPath={os.devnull}", *arguments]
    env = git.environment(str(root))
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, env=env, start_new_session=True)
    if done.returncode:
        cause = " ".join(secrets.hide(done.stderr.decode(errors="replace"), env).split()[-40:])
        raise BenchlogError(f"git {arguments[0]} failed ({cause}); check the repository, and the space in TMPDIR.")
    return done.stdout
