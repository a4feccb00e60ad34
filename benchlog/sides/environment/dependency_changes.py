"""Works out what the commits under comparison change besides their Python code, and what each side then needs."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement

from benchlog.sides.environment import declarations
from benchlog.sides.environment.declarations import PYTHON_VERSION, Declared
from benchlog.workspace import git_in

WORKING_TREE = ""
"""Stands for a commit."""
_BESIDE_THE_CODE = {"doc", "docs", "example", "examples"}


@dataclass
class Needs:
    """What one side declares, of all that is not declared alike by every commit under comparison."""

    requirements: dict[str, list[Requirement]] = field(default_factory=dict)
    """By the package's name. The list is empty where this side leaves the package open."""
    dropped: set[str] = field(default_factory=set)
    """Those that the working tree no longer declares, so that the user need not have them."""
    options: list[tuple[str, str]] = field(default_factory=list)
    not_understood: list[str] = field(default_factory=list)
    """The files that differ in a way that cannot be acted on."""


class Changes:
    def __init__(self, root: Path, compared: Sequence[str], ranges: Sequence[str] = ()) -> None:
        """Prepare to compare what the commits declare.

        `compared` are the commits that the sides will have. Any others lie in the `ranges`, such as good..bad.
        """
        self._root, self._compared, self._ranges = root, compared, ranges
        self.content = functools.cache(self._content)
        self._declared = functools.cache(lambda commit, name: declarations.read(name, self.content(commit, name)))

    @functools.cached_property
    def files(self) -> set[str]:
        """The tracked files that are not the same in the working tree and at all of those commits."""
        changed = {name for commit in self._compared for name in git_in(self._root).differing_files(commit)}
        for commits in self._ranges:
            changed.update(git_in(self._root).files_changed_in(commits))
        return changed

    def versions_of(self, name: str) -> list[bytes | None]:
        """Return the file's content in the working tree and at each compared commit. A range's may be others still."""
        return [self.content(commit, name) for commit in (WORKING_TREE, *self._compared)]

    @property
    def has_ranges(self) -> bool:
        return bool(self._ranges)

    def declaring_files(self, folder: str) -> list[str]:
        """List those that differ, less the ones of docs and examples unless the command runs in such a `folder`."""
        apart = _BESIDE_THE_CODE - set(PurePosixPath(folder).parts)
        files = filter(declarations.declares, sorted(self.files))
        return [name for name in files if apart.isdisjoint(PurePosixPath(name).parts)]

    def python(self, commit: str, folder: str) -> str:
        """Return the Python that the commit asks for, or "" if that is not one of the things that differ."""
        for place in (PurePosixPath(folder), *PurePosixPath(folder).parents):
            if (name := str(place / PYTHON_VERSION)) in self.files:
                lines = (self.content(commit, name) or b"").decode("utf-8-sig", "replace").splitlines()
                return next((line.strip() for line in lines if line.strip() and not line.startswith("#")), "")
        return ""

    def needs(self, commit: str, folder: str, markers: Mapping[str, str]) -> Needs:
        needs, locked = Needs(), set[str]()
        files = {name: self._declared(commit, name) for name in self.declaring_files(folder)}
        has_lock = any(declared.is_lock for declared in files.values())
        for name, own in sorted(files.items(), key=lambda file: not file[1].is_lock):
            now, *others = (self._declared(other, name) for other in (WORKING_TREE, *self._compared))
            for package in _moved(own, [now, *others]) - locked:
                wanted = [r for r in map(Requirement, own.requirements.get(package, ())) if applies(r, markers)]
                needs.requirements.setdefault(package, []).extend(wanted)
                if own.is_lock and wanted:
                    locked.add(package)
                if package not in now.requirements:
                    needs.dropped.add(package)
            needs.options += own.options
            is_covered = has_lock and name.endswith("pyproject.toml")
            if not is_covered and any(other.not_understood != own.not_understood for other in (now, *others)):
                needs.not_understood.append(name)
        return needs

    def _content(self, commit: str, name: str) -> bytes | None:
        try:
            if commit == WORKING_TREE:
                return (self._root / name).read_bytes()
            return git_in(self._root).file_at(commit, name)
        except OSError:
            return None


def applies(requirement: Requirement, markers: Mapping[str, str]) -> bool:
    try:
        return requirement.marker is None or requirement.marker.evaluate({**markers, "extra": ""})
    except (UndefinedComparison, UndefinedEnvironmentName):
        return True


def _moved(own: Declared, others: Sequence[Declared]) -> set[str]:
    packages = {package for declared in (own, *others) for package in declared.requirements}
    return {p for p in packages if any(other.requirements.get(p) != own.requirements.get(p) for other in others)}
