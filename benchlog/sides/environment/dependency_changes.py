"""Works out what the commits under comparison change besides their Python code, and what each side then needs."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchlog.config.text_files import text_of
from benchlog.process.interpreter import Interpreter
from benchlog.sides.environment import declarations, locks
from benchlog.sides.environment.declarations import PYTHON_VERSION, REQUIREMENTS, Declared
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
    problems: list[str] = field(default_factory=list)
    """Of the files that differ in a way that cannot be acted on."""


class Changes:
    def __init__(self, root: Path, compared: Sequence[str], ranges: Sequence[str] = ()) -> None:
        """`compared` are the commits that the sides will have. Any others lie in the `ranges`, such as good..bad."""
        self._root, self._compared, self.ranges = root, compared, ranges
        self.content = functools.cache(self._content)
        self._exported: dict[object, dict[frozenset[str], Declared]] = {}

    @functools.cached_property
    def files(self) -> set[str]:
        """The tracked files that are not the same in the working tree and at all of those commits."""
        changed = {name for commit in self._compared for name in git_in(self._root).differing_files(commit)}
        for commits in self.ranges:
            changed.update(git_in(self._root).files_changed_in(commits))
        return changed

    def versions_of(self, name: str) -> list[bytes | None]:
        """Return the file's content in the working tree and at each compared commit. A range's may be others still."""
        return [self.content(commit, name) for commit in (WORKING_TREE, *self._compared)]

    def files_for(self, folder: str) -> list[str]:
        """List the files that differ, less those of docs and examples unless the command runs in such a `folder`."""
        return _used_in(folder, self.files)

    def declaring_files(self, folder: str) -> list[str]:
        """List those of them that declare packages, and the requirements files that include one that differs."""
        return _used_in(folder, {*filter(declarations.declares, self.files), *self._including})

    @functools.cached_property
    def _including(self) -> dict[str, set[str]]:
        """The requirements files that are or include a file that differs, each with all that it includes."""
        names = filter(REQUIREMENTS.search, git_in(self._root).tracked_files())
        included = {name: self._declared(WORKING_TREE, name).files for name in names}
        return {name: files for name, files in included.items() if files & self.files}

    def is_lock_or_requirements(self, name: str) -> bool:
        is_included = any(name in files for files in self._including.values())
        return is_included or declarations.is_lock(name) or bool(REQUIREMENTS.search(name))

    def packages_read_from(self, name: str) -> set[str]:
        commits = (WORKING_TREE, *self._compared) if declarations.declares(name) else ()
        return {package for commit in commits for package in self._declared(commit, name).requirements}

    def python(self, commit: str, folder: str) -> str:
        """Return the Python that the commit asks for, or "" if that is not one of the things that differ."""
        for place in (PurePosixPath(folder), *PurePosixPath(folder).parents):
            if (name := str(place / PYTHON_VERSION)) in self.files:
                lines = text_of(self.content(commit, name)).splitlines()
                return next((line.strip() for line in lines if line.strip() and not line.startswith("#")), "")
        return ""

    def needs(self, commit: str, folder: str, markers: Mapping[str, str], users: Interpreter | None = None) -> Needs:
        needs, locked = Needs(), set[str]()
        files = {name: self._declared(commit, name, users) for name in self.declaring_files(folder)}
        has_lock = any(declared.is_lock for declared in files.values())
        for name, own in sorted(files.items(), key=lambda file: not file[1].is_lock):
            now, *others = (self._declared(other, name, users) for other in (WORKING_TREE, *self._compared))
            if problem := next((each.problem for each in (own, now, *others) if each.problem), ""):
                if (pins := locks.updated_versions(self.content(commit, name), self.versions_of(name))) is None:
                    needs.problems.append(f"{name} differs and could not be read: {problem}")
                for pin in map(Requirement, pins or ()):
                    needs.requirements.setdefault(canonicalize_name(pin.name), []).append(pin)
                continue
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
                needs.problems.append(f"{name} differs, and benchlog cannot install from it")
        return needs

    def _read(self, commit: str, name: str) -> dict[frozenset[str], Declared]:
        """Read a file once for each commit, and a lock once for each content, since its tool is slow to start."""
        key: object = (commit, name)
        if declarations.is_lock(name):
            key = (name, self.content(commit, name), self.content(commit, str(Path(name).with_name("pyproject.toml"))))
        if key not in self._exported:
            self._exported[key] = declarations.read(name, functools.partial(self.content, commit))
        return self._exported[key]

    def _declared(self, commit: str, name: str, users: Interpreter | None = None) -> Declared:
        """Return what a file declares. Of conflicting extras, take those whose versions the user has installed."""

        def installed(declared: Declared) -> int:
            pins = {text.partition(";")[0] for texts in declared.requirements.values() for text in texts}
            return sum(f"{package}=={own.version}" in pins for package, own in users.packages.items()) if users else 0

        if len(choices := self._read(commit, name)) == 1:
            return next(iter(choices.values()))
        now = self._read(WORKING_TREE, name)
        chosen = max(now, key=lambda choice: installed(now[choice]))
        return choices[max(choices, key=lambda choice: (len(choice & chosen), installed(choices[choice])))]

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


def _used_in(folder: str, files: set[str]) -> list[str]:
    apart = _BESIDE_THE_CODE - set(PurePosixPath(folder).parts)
    return [name for name in sorted(files) if apart.isdisjoint(PurePosixPath(name).parts)]


def _moved(own: Declared, others: Sequence[Declared]) -> set[str]:
    packages = {package for declared in (own, *others) for package in declared.requirements}
    return {p for p in packages if any(other.requirements.get(p) != own.requirements.get(p) for other in others)}
