"""Checks a commit out into a temporary folder, with its submodules, LFS files and the user's untracked files."""

import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from benchlog.errors import BenchlogError
from benchlog.model import secrets
from benchlog.process import confinement
from benchlog.record import git_commands
from benchlog.sides.stage_runner import is_environment
from benchlog.store.temporary_folders import remove_tree
from benchlog.workspace import Workspace, git_in

LIBRARY_SUFFIXES = (".so", ".pyd", ".dylib")
_BUILT_SUFFIXES = (*LIBRARY_SUFFIXES, ".o", ".a", ".class", ".jar")
_BUILD_FOLDERS = ("build", "target", "dist")
_COMPILED_SOURCE = re.compile(r"\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inc|cuh?|pyx|pxd|pxi|rs|go|zig|f|f90|mm?|java)$")
_BUILD_FILES = ("setup.py", "CMakeLists.txt", "meson.build", "Cargo.toml", "Cargo.lock", "go.mod")
_EXECUTABLE_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")
MOST_BYTES, MOST_FILES = 4 << 30, 200_000
_LEFT_OUT = ("__pycache__", ".git", ".mypy_cache", ".ruff_cache", ".pytest_cache", ".tox", ".nox", ".benchlog")
_OF_THE_SYSTEM = ("/dev", "/proc", "/sys")
_POINTER = b"version https://git-lfs.github.com/spec/"
_LONGEST_DOWNLOAD = 600
_SUBMODULE, _LINK = "160000", "120000"


@dataclass(frozen=True)
class Checkout:
    root: Path
    commit: str
    differing: set[str] = field(default_factory=set)
    """The tracked files that are not as in the user's working tree, by their paths from the root."""
    unbuilt: list[str] = field(default_factory=list)
    """The user's built files that were left out, since they are not built from this commit's sources."""
    too_large: list[str] = field(default_factory=list)
    """The user's files that were left out, since they could be neither copied nor safely linked."""
    pointers: list[Path] = field(default_factory=list)
    """The files of Git LFS whose data could not be had."""

    @property
    def rules(self) -> Path:
        """The file that says what its commands must not write."""
        return self.root.with_name(f"{self.root.name}.rules")

    @property
    def compiled_sources(self) -> list[str]:
        """The differing files that take a build to have any effect."""
        return sorted(filter(is_compiled_source, self.differing))

    def has_built_files(self) -> bool:
        return any(is_built(self.root / name) for name in git_in(self.root).untracked())


@contextmanager
def checked_out(
    workspace: Workspace, commit: str, inside: Path, *, with_edits: bool = False, builds: bool = False
) -> Iterator[Checkout]:
    """Check a commit out into a temporary folder. `builds` says that the built files will be made anew."""
    folder = Path(tempfile.mkdtemp(dir=inside, prefix=""))
    root = folder / workspace.root.name
    try:
        _run_git(workspace.root, "worktree", "add", "--detach", str(root), commit)
        checkout = Checkout(root, commit)
        repositories = list(_complete(workspace.root, root, commit, with_edits, checkout))
        copier = _Copier(workspace, checkout, without_built=builds or bool(checkout.compiled_sources))
        for own in repositories:
            _mend_links(root / own.relative_to(workspace.root), own, copier)
            for name in git_in(own).untracked():
                copier.add(own / name)
        exempt = [inside, workspace.folder, workspace.root / ".git", *copier.environments]
        confinement.write_rules(checkout.rules, root, copier.places, exempt)
        yield checkout
    finally:
        remove_tree(folder)
        workspace.forget_worktrees(folder)


def copy_from_working_tree(own: Path, root: Path, files: Collection[str]) -> None:
    """Make these files as the user has them, which may be absent."""
    for name in files:
        source, target = own / name, root / name
        if not target.parent.resolve().is_relative_to(root):
            continue  # The commit has a link where the working tree has a folder.
        if target.is_file() or target.is_symlink():
            target.unlink()
        if source.is_file() or source.is_symlink():
            if target.is_dir():
                shutil.rmtree(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, target, follow_symlinks=False)


def _complete(own: Path, root: Path, commit: str, with_edits: bool, checkout: Checkout) -> Iterator[Path]:
    """Give a repository's checkout its edits and submodules. Yield the user's folder of it, and of each submodule."""
    yield own
    differing = git_in(own).differing_files(commit)
    if with_edits:
        copy_from_working_tree(own, root, differing)
        added = set(differing) - set(git_in(root).tracked_files())
        if files := [name for name in sorted(added) if (root / name).is_file()]:  # So that git shows the same edits.
            _run_git(root, "--literal-pathspecs", "add", "--intent-to-add", "--force", "--", *files)
    else:
        checkout.differing.update(str((root / name).relative_to(checkout.root)) for name in differing)
    checkout.pointers.extend(_fill_lfs_files(own, root, differing))
    for entry in git_in(root).index_entries():
        if not entry.startswith(_SUBMODULE):
            continue
        facts, _, name = entry.partition("\t")
        pinned = facts.split()[1]
        if (own / name / ".git").exists():  # One that the user has not checked out stays empty here too.
            wanted = "HEAD" if with_edits else pinned
            if _add_submodule(own / name, root, name, wanted):
                yield from _complete(own / name, root / name, wanted, with_edits, checkout)
        elif name in differing:
            _fetch_submodule(root, name)


def _add_submodule(own: Path, root: Path, name: str, commit: str) -> bool:
    """Clone the user's submodule, and return whether it has the commit. If not, that comes from its own remote."""
    if not (known := git_in(own).commit(commit)):
        _fetch_submodule(root, name)
        return False
    _run_git(root, "clone", "--quiet", "--shared", "--no-checkout", str(own), name)
    _run_git(root / name, "-c", "protocol.file.allow=always", "fetch", "--quiet", "--update-shallow", "origin", known)
    _run_git(root / name, "checkout", "--quiet", "--detach", known)
    return True


def _fetch_submodule(root: Path, name: str) -> None:
    with suppress(BenchlogError):  # It stays empty, and whatever needs it fails with its own message.
        _run_git(root, "-c", "submodule.active=.", "submodule", "update", "--recursive", "--", name)


def _mend_links(root: Path, own: Path, copier: "_Copier") -> None:
    """Make each tracked link that leaves a repository's checkout lead where it does from the user's folder, safely."""
    for entry in git_in(root).index_entries():
        name = entry.partition("\t")[2]
        with suppress(OSError, RuntimeError):  # An edit has replaced it, or it is a loop.
            if entry.startswith(_LINK) and not (root / name).resolve().is_relative_to(root):
                place = ((own / name).parent / (root / name).readlink()).resolve()
                (root / name).unlink()
                copier.add_link(root / name, place)


def _run_git(root: Path, *arguments: str) -> None:
    """Make or change a checkout. Hooks are off, and Ctrl-C cannot reach the command and leave half a job."""
    command = ["git", "-C", str(root), "-c", f"core.hooksPath={os.devnull}", *arguments]
    env = git_commands.environment(str(root)) | {"GIT_TERMINAL_PROMPT": "0"}
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, env=env, start_new_session=True)
    if done.returncode:
        cause = " ".join(secrets.hide(done.stderr.decode(errors="replace"), env).split()[-40:])
        raise BenchlogError(f"git {arguments[0]} failed ({cause}); check the repository, and the space in TMPDIR.")


def is_compiled_source(name: str) -> bool:
    return bool(_COMPILED_SOURCE.search(name)) or Path(name).name in _BUILD_FILES


def is_built(path: Path) -> bool:
    if path.is_dir():
        return path.name in _BUILD_FOLDERS
    if path.name.endswith(_BUILT_SUFFIXES) or ".so." in path.name:
        return True
    if path.suffix in (".c", ".cpp") and any(path.with_suffix(suffix).exists() for suffix in (".pyx", ".py")):
        return True  # Cython's output.
    if not (path.is_file() and os.access(path, os.X_OK)):
        return False
    with path.open("rb") as file:
        return file.read(4) in _EXECUTABLE_STARTS


class _Copier:
    """Gives a checkout the user's untracked files, so that a benchmark finds its data and cannot harm it.

    It leaves a link to one of the user's files only where the kernel will stop writes through it.
    """

    def __init__(self, workspace: Workspace, checkout: Checkout, without_built: bool) -> None:
        self._workspace, self._checkout, self._without_built = workspace, checkout, without_built
        self._own, self._root = workspace.root.resolve(), checkout.root
        self._bytes_left, self._files_left = MOST_BYTES, MOST_FILES
        self.places = {self._own: checkout.root}
        """The checkout's place for the working tree, and for each file or folder outside it that a link leads to."""
        self.environments: list[Path] = []

    def add(self, source: Path) -> None:
        target = self._root / source.relative_to(self._workspace.root)
        with suppress(OSError, RuntimeError):  # It is unreadable, a loop or gone. A benchmark that needs it says so.
            if target.parent.resolve().is_relative_to(self._root):  # Else the commit has a link there.
                self._copy(source, target)

    def add_link(self, link: Path, place: Path) -> None:
        """Make a link of the checkout lead to the side's own copy of a place, or to one that it cannot change."""
        if any(map(is_environment, (place, *place.parents))) or any(map(place.is_relative_to, _OF_THE_SYSTEM)):
            link.symlink_to(place)
        elif place.is_relative_to(self._own):
            link.symlink_to(self._root / place.relative_to(self._own))
        elif place.is_relative_to(self._root):
            link.symlink_to(place)
        elif confinement.can_watch():
            self.places.setdefault(place, link)
            link.symlink_to(place)
        elif self.places.setdefault(place, link) != link:
            link.symlink_to(self.places[place])
        else:
            self._copy(place, link)

    def _copy(self, source: Path, target: Path) -> None:
        name = str(target.relative_to(self._root))
        if is_environment(source):
            self.environments.append(source)
            return
        if source.name in _LEFT_OUT or source == self._workspace.folder or target.is_symlink() or target.is_file():
            return
        if self._without_built and is_built(source):
            self._checkout.unbuilt.append(name)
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
            self._checkout.too_large.append(name)


def _fill_lfs_files(own: Path, root: Path, differing: Collection[str]) -> Iterator[Path]:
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


class Files:
    """Tells which file of a checkout a path or a module stands for."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._by_name: dict[str, list[PurePosixPath]] = defaultdict(list)
        if not (root / ".git").exists():
            return  # `ab` runs in any folder.
        git = git_in(root)
        for name in [*git.tracked_files(), *git.unignored_files()]:
            self._by_name[PurePosixPath(name).name].append(PurePosixPath(name))

    def ending_with(self, path: str) -> str:
        """Return the shortest path of the project that ends with this relative one, or "" if none does."""
        parts = PurePosixPath(path).parts
        fitting = [str(own) for own in self._by_name[parts[-1]] if own.parts[-len(parts) :] == parts]
        return min(fitting, key=len, default="")

    def compiled_from(self, path: str) -> str:
        """Return the project's file that a compiler knew by this path, which may be that of a copy, or ""."""
        known = PurePosixPath(path)
        fitting = [
            str(own)
            for own in self._by_name[known.name]
            if own.parts[-len(known.parts) :] == known.parts or known.parts[-len(own.parts) :] == own.parts
        ]
        return max(fitting, key=len, default="")
