"""Finds a changed pin that a side does not meet, in any file: a Dockerfile, a workflow, a list of packages."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from benchlog.sides.environment.dependency_changes import Changes

_NOT_OF_THE_PROGRAM = re.compile(
    r"\.(md|rst|svg|html)$|(^|/)(CHANGE|NEWS|HISTORY|\.pre-commit|Cargo\.|go\.|package(-lock)?\.json|yarn\.|pnpm-)"
)
_NAME = r"(?<![\w.-])(?P<name>[A-Za-z][\w.-]{0,60}?)"
_VERSION = r"\d[\w.*+!]*"
_RANGE = rf"(?:[=~!<>]=|[<>]) ?{_VERSION}"
_REQUIREMENT = re.compile(
    rf"{_NAME}(?:\[[\w, -]*\])?(?P<gap> ?| ?[=:] ?[\"'])"
    rf"(?:(?P<range>{_RANGE}(?:, ?{_RANGE})*)|==?[\"']?\$[{{( ]*(?:\w+\.)*(?P<variable>[\w-]+))"
)
# Such as dep=1.0, "dep": "1.0", dep-1.0.tar.gz, DEP_VERSION=1.0 and dep.git@v1.
_OTHER_PIN = re.compile(
    rf"{_NAME}(?:(?P<gap>(?i:[-_]version)?[\"']?[ \t=:,@-]+[\"'\[]?)v?(?P<version>\d+(?:\.\d+)+)"
    r"|(?:\.git| ?@ ?git\+[^\s\"']+)@(?P<revision>[\w./-]+))"
)
_MOST_BYTES = 8 * 2**20


def unapplied(changes: Changes, root: Path, folder: str, loaded: Collection[Path]) -> str:
    """Say which changed pin of the checkout at `root` is not met by a package that it `loaded`, or return ""."""
    for file in changes.files_for(folder):
        if _NOT_OF_THE_PROGRAM.search(file) or changes.is_lock_or_requirements(file):
            continue
        text = _text((root / file).read_bytes() if (root / file).is_file() else None)
        own, others = _pins(text, file), [_pins(_text(content), file) for content in changes.versions_of(file)]
        moved = {(name, pin) for other in others for name, pin in own ^ other}
        for name in sorted({name for name, _ in moved} - changes.packages_read_from(file)):
            pins = [pin for each, pin in moved if each == name]
            for version in _loaded_versions(name, loaded):
                if any(each == name for each, _ in own):
                    is_unapplied = any((name, pin) in own and not _meets(version, pin) for pin in pins)
                else:  # This commit leaves the version open, and yet has the one that another commit chose.
                    is_named = any(canonicalize_name(word) == name for word in re.findall(r"[\w.-]+", text))
                    is_unapplied = is_named and any(_meets(version, pin) and re.search("==|<", pin) for pin in pins)
                if is_unapplied:
                    return (
                        f"{file} changes the version of {name}, and benchlog cannot install from it, so a side ran with"
                        f" {version}; pin it in a requirements file, or install it in the benchmark's setup"
                    )
    return ""


def _text(content: bytes | None) -> str:
    if not content or len(content) >= _MOST_BYTES or b"\0" in content:
        return ""
    return content.decode(errors="replace")


def _pins(text: str, file: str) -> set[tuple[str, str]]:
    """Return each name with what it is pinned to: a range of versions, or @ and a git revision."""
    pins, is_code = set(), file.endswith(".py")
    for found in _REQUIREMENT.finditer(text):
        if found["variable"]:
            values = re.findall(rf"\b{found['variable']}\b[^\w\n]+({_VERSION})", text)
            pins |= {(found["name"], f"=={value}") for value in values}
        elif not (is_code and found["gap"]):  # In code, "requests > 3" is a comparison.
            pins.add((found["name"], found["range"]))
    for found in _OTHER_PIN.finditer(text):
        if found["revision"]:
            pins.add((found["name"], f"@{found['revision']}"))
        elif not is_code or "version" in found["gap"].lower():
            pins.add((found["name"], f"=={found['version']}.*"))
    return {(canonicalize_name(name), pin) for name, pin in pins}


def _meets(version: str, pin: str) -> bool:
    with suppress(ValueError):
        return SpecifierSet(pin).contains(version, prereleases=True)
    return False


def _loaded_versions(name: str, loaded: Collection[Path]) -> Iterator[str]:
    folders = map(Path, set(map(os.path.dirname, loaded)))
    places = sorted({str(place) for folder in folders for place in (folder, *folder.parents)})
    for package in distributions(name=name, path=places):
        if any(path.is_relative_to(top) for top in _top_level(package, name) for path in loaded):
            yield package.version


def _top_level(package: Distribution, name: str) -> set[Path]:
    """Return its top-level modules and folders. A system's package may not list its files."""
    names = {file.parts[0] for file in package.files or () if not file.parts[0].endswith("-info")}
    names = names - {"..", "__pycache__"} or {name.replace("-", "_")}
    return {Path(str(package.locate_file(each))).resolve() for each in names}
