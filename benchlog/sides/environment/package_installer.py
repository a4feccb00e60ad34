"""Installs the packages in which a side differs from the user's environment, each into a folder of its own."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib.metadata import Distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from benchlog.process.interpreter import Interpreter, installed_in, origin_of
from benchlog.sides.environment.dependency_changes import Needs, applies
from benchlog.sides.environment.uv import Uv
from benchlog.sides.tasks import CannotBuildError
from benchlog.store.cache import Cache


@dataclass(frozen=True)
class Package:
    version: str
    """Empty if the side does not have it."""
    folder: Path | None = None
    """None for the user's own copy."""


class Installer:
    """Installs one side's packages. `users` is the user's Python, and `python` the side's, which is mostly the same."""

    def __init__(self, uv: Uv, cache: Cache, users: Interpreter, python: Interpreter) -> None:
        self.uv, self._cache, self.users, self.python = uv, cache, users, python
        self.packages: dict[str, Package] = {}
        self.problems: list[str] = []
        """What could not be read or installed, and may or may not be needed."""

    def install(self, needs: Needs, loaded: Collection[str]) -> None:
        """Give the side what it needs. `loaded` are the packages that its task is known to load, if any are known."""
        self.problems += needs.problems
        for name, wanted in sorted(needs.requirements.items()):
            own = self.users.packages.get(name)
            self.packages[name] = Package(own.version if own else "")
            if not wanted or (own and satisfies(own.version, wanted)):
                continue
            if own:
                self._add(name, wanted)
            elif name in needs.dropped:  # Else it is of an extra or a group that the user has not installed.
                self._try_to_add(name, wanted)
        if self.python.kind != self.users.kind:
            self._add_for_other_python(loaded)
        for package in list(self.packages.values()):
            if package.folder:
                self._add_requirements_of(package.folder)

    def require(self, requirement: Requirement) -> None:
        """Install a package and what it requires, unless the side has a version that will do."""
        name = canonicalize_name(requirement.name)
        own = self.packages.get(name) or self.users.packages.get(name)
        is_met = own and own.version and satisfies(own.version, [requirement])
        if not is_met and applies(requirement, self.python.markers):
            self._add_requirements_of(self._add(name, [requirement]))

    def _has_own(self, name: str) -> bool:
        return name in self.packages and self.packages[name].folder is not None

    def _add_for_other_python(self, loaded: Collection[str]) -> None:
        """Install the user's compiled packages again, at the same versions. Pure Python runs as it is."""
        for name, own in self.users.packages.items():
            is_wanted = (name in loaded or not loaded) and not self._has_own(name)
            if is_wanted and _is_for_one_python(own) and not origin_of(own)[0]:
                self._try_to_add(name, [Requirement(f"{name}=={own.version}")])

    def _add_requirements_of(self, folder: Path) -> None:
        """Add what an installed package requires, where the user's own versions will not do."""
        for installed in installed_in([str(folder)]).values():
            for requirement in requirements_of(installed):
                if not self._has_own(canonicalize_name(requirement.name)):
                    self.require(requirement)

    def _try_to_add(self, name: str, wanted: Sequence[Requirement]) -> None:
        try:
            self._add(name, wanted)
        except CannotBuildError as error:
            self.problems.append(str(error))

    def _add(self, name: str, wanted: Sequence[Requirement]) -> Path:
        address = next((requirement.url for requirement in wanted if requirement.url), None)
        versions = SpecifierSet(",".join(str(requirement.specifier) for requirement in wanted))
        text = f"{name} @ {self.uv.located(address)}" if address else f"{name}{versions}"
        key = ("package", name, _content_of(text) or text, self.python.kind, self.uv.sources)

        def install(folder: Path) -> object:
            # In a file, since an address can hold a login.
            (listing := folder / "requirement.txt").write_text(text)
            options = ["--no-deps", "--link-mode=copy", "--python", self.python.executable, *self.uv.index_options]
            what, log = f"install {name}{'' if address else versions}", f"environment/{name}.log"
            self.uv.run(what, log, "pip", "install", "--target", str(folder), "-r", str(listing), *options)
            listing.unlink()
            return key

        folder = self._cache.find(key) or self._cache.add(install)
        version = installed_in([str(folder)])[name].version
        if address and "git+" in address:
            version += f" ({address.rpartition('@')[2][:8]})"
        self.packages[name] = Package(version, folder)
        return folder


def satisfies(version: str, wanted: Sequence[Requirement]) -> bool:
    try:
        return all(not each.url and each.specifier.contains(version, prereleases=True) for each in wanted)
    except InvalidVersion:
        return False


def requirements_of(package: Distribution) -> list[Requirement]:
    try:
        return [Requirement(text) for text in package.requires or ()]
    except InvalidRequirement:
        return []


def _is_for_one_python(package: Distribution) -> bool:
    tags = [line for line in (package.read_text("WHEEL") or "").splitlines() if line.startswith("Tag:")]
    return bool(tags) and not any("-none-" in tag or "-abi3-" in tag for tag in tags)


def _content_of(requirement: str) -> str:
    """Return a digest of the local file that a requirement names, or "" if it names none."""
    address = urlsplit(requirement.partition(" @ ")[2])
    path = Path(url2pathname(address.path))
    return hashlib.sha256(path.read_bytes()).hexdigest() if address.scheme == "file" and path.is_file() else ""
