"""Reads the packages that one file of a commit declares: a lock file, a requirements file or a project's metadata."""

import ast
import configparser
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from benchlog.config.text_files import text_of
from benchlog.errors import BenchlogError
from benchlog.sides.environment import locks
from benchlog.sides.environment.uv import IN_CHECKOUT

PYTHON_VERSION = ".python-version"
REQUIREMENTS = re.compile(r"(^|/)([^/]*(requirements|constraints)[^/]*|requirements/.+)\.txt$")
_PYLOCK = re.compile(r"pylock(\.[^.]+)?\.toml")
_OF_OTHER_TOOLS = ("environment.yml", "environment.yaml", "conda-lock.yml", "pixi.lock")
_INDEX_OPTION = re.compile(r"(-i|--index-url|--extra-index-url|-f|--find-links)[ =]+(\S+)|(--no-index)")
_INCLUDE = re.compile(r"(?:-[rc]|--requirement|--constraint)[ =]*(\S+)")
_LONG_OPTIONS = {"-i": "--index-url", "-f": "--find-links"}
_ARCHIVE = re.compile(r"([A-Za-z0-9][\w.-]*?)-\d.*\.(whl|tar\.gz|zip)")


@dataclass
class Declared:
    requirements: dict[str, set[str]] = field(default_factory=dict)
    """By the package's normalised name."""
    is_lock: bool = False
    options: list[tuple[str, str]] = field(default_factory=list)
    """Where its packages come from, as options of pip with their values."""
    not_understood: set[str] = field(default_factory=set)
    """Whatever else in it may choose a package."""
    files: set[str] = field(default_factory=set)
    """Its own path, and those of the files that it includes."""
    problem: str = ""
    """Why its tool could not read it."""

    def add(self, texts: Iterable[Any]) -> None:
        for text in texts:
            try:
                requirement = Requirement(text)
            except InvalidRequirement:
                self.not_understood.add(text)
            else:
                self.requirements.setdefault(canonicalize_name(requirement.name), set()).add(str(requirement))


ContentOf = Callable[[str], bytes | None]
"""Gives a commit's file by its path from the root, or None if it is absent."""


def declares(name: str) -> bool:
    """Return whether a file of this path can say which packages, or which Python, a commit runs with."""
    base = PurePosixPath(name).name
    return is_lock(name) or bool(REQUIREMENTS.search(name)) or base in (*_METADATA, *_OF_OTHER_TOOLS, PYTHON_VERSION)


def is_lock(name: str) -> bool:
    base = PurePosixPath(name).name
    return base in locks.EXPORTS or bool(_PYLOCK.fullmatch(base))


def read(name: str, content_of: ContentOf) -> dict[locks.Choice, Declared]:
    """Read the file at that path. Only a lock with conflicting extras gives more than one answer."""
    (folder, base), content = posixpath.split(name), content_of(name)
    if content is None:
        return {locks.Choice(): Declared()}
    declared, text = Declared(is_lock=is_lock(name), files={name}), text_of(content)
    try:
        if base in locks.EXPORTS:
            exports = locks.export(name, content_of).items()
            return {key: _requirements(Declared(is_lock=True), each, folder, content_of) for key, each in exports}
        if declared.is_lock:
            _pylock(declared, text, folder)
        elif REQUIREMENTS.search(name):
            _requirements(declared, text, folder, content_of)
        elif base in _METADATA:
            _METADATA[base](declared, text)
        elif base in _OF_OTHER_TOOLS:
            declared.not_understood.add(text)
    except BenchlogError as error:
        declared = Declared(problem=str(error))
    except (ValueError, LookupError, TypeError, AttributeError, SyntaxError, RecursionError, configparser.Error):
        declared = Declared(not_understood={text})
    return {locks.Choice(): declared}


def _requirements(declared: Declared, text: str, folder: str, content_of: ContentOf) -> Declared:
    for whole_line in re.sub(r"\\\r?\n", " ", text).splitlines():
        line = re.sub(r"(^|\s)#.*|\s--(hash|config-settings)[= ]\S+|^\s*(-e|--editable)[ =]+", "", whole_line).strip()
        place, _, marker = (part.strip() for part in line.partition(";"))
        marker = marker and f" ; {marker}"
        if option := _INDEX_OPTION.fullmatch(line):
            name = option[3] or _LONG_OPTIONS.get(option[1], option[1])
            declared.options.append((name, _address(option[2], folder) if option[2] else ""))
        elif include := _INCLUDE.fullmatch(line):
            if (name := posixpath.normpath(posixpath.join(folder, include[1]))) in declared.files:
                continue
            declared.files.add(name)
            if (content := content_of(name)) is None:
                declared.not_understood.add(line)
            else:
                _requirements(declared, text_of(content), posixpath.dirname(name), content_of)
        elif archive := " @ " not in place and _ARCHIVE.fullmatch(posixpath.basename(place)):
            declared.add([f"{archive[1]} @ {_address(place, folder)}{marker}"])
        elif egg := re.fullmatch(r"\w+\+\S+[#&]egg=([\w.-]+)\S*", place):
            declared.add([f"{egg[1]} @ {place}{marker}"])
        elif line and not line.startswith(("-", ".")):  # A folder is the repository's own code.
            declared.add([line])
    return declared


def _pylock(declared: Declared, text: str, folder: str) -> None:
    """Read the standard lock of PEP 751, which belongs to no tool."""
    for package in tomllib.loads(text)["packages"]:
        if "directory" in package:
            continue
        source, wanted = package.get("vcs") or package.get("archive"), f"=={package.get('version')}"
        if source:
            address = _address(source.get("url") or source["path"], folder)
            if "vcs" in package:
                address = f"{source['type']}+{address}@{source['commit-id']}"
            wanted = f" @ {address}" + (f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else "")
        # A marker on groups or extras is of what the user chose to install, which their environment shows.
        marker = re.sub(r".*\b(extras?|dependency_groups)\b.*", "", package.get("marker", ""))
        declared.add([package["name"] + wanted + (marker and f" ; {marker}")])
        if (index := package.get("index")) and "://pypi.org/" not in index:
            declared.options.append(("--extra-index-url", index))
        for wheel in package.get("wheels", []):
            if (place := wheel.get("path") or wheel["url"]).startswith("file:") or "://" not in place:
                declared.options.append(("--find-links", _address(posixpath.dirname(place), folder)))
    declared.options = list(dict.fromkeys(declared.options))


def _pyproject(declared: Declared, text: str) -> None:
    document = tomllib.loads(text)
    project, tool = document.get("project", {}), document.get("tool", {})
    uv, poetry = tool.get("uv", {}), tool.get("poetry", {})
    lists = [
        project.get("dependencies", []),
        *project.get("optional-dependencies", {}).values(),
        *document.get("dependency-groups", {}).values(),
        *(uv.get(f"{kind}-dependencies", []) for kind in ("dev", "constraint", "override")),
    ]
    declared.add(entry for entries in lists for entry in entries if isinstance(entry, str))
    declared.requirements.pop(canonicalize_name(project.get("name", "")), None)
    tables = [uv.get("sources", {}), poetry.get("dependencies", {})]
    tables += [group.get("dependencies", {}) for group in poetry.get("group", {}).values()]
    declared.not_understood |= {f"{name} {how}" for table in tables for name, how in table.items() if name != "python"}


def _setup_cfg(declared: Declared, text: str) -> None:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=["#"])
    parser.read_string(text)
    lists = [parser.get("options", "install_requires", fallback="")]
    lists += parser["options.extras_require"].values() if "options.extras_require" in parser else ()
    declared.add(line for entries in lists for line in entries.splitlines() if line and not line.startswith("file:"))


def _setup_py(declared: Declared, text: str) -> None:
    """Read the requirements that are written out, in the call or in a variable. Nothing of the file is run."""
    nodes = list(ast.walk(ast.parse(text)))
    variables = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg in ("install_requires", "extras_require"):
            lists = (each for each in ast.walk(variables.get(ast.unparse(node.value), node.value)))
            items = (item for each in lists if isinstance(each, ast.List | ast.Tuple) for item in each.elts)
            declared.add(item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str))


_METADATA = {"pyproject.toml": _pyproject, "setup.cfg": _setup_cfg, "setup.py": _setup_py}


def _address(place: str, folder: str) -> str:
    if "://" in place:
        return place
    if place.startswith("/"):
        return f"file://{place}"
    return IN_CHECKOUT + posixpath.normpath(posixpath.join(folder, place))
