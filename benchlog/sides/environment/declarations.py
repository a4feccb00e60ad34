"""Reads the packages that one file of a commit declares: a lock file, a requirements file or a project's metadata."""

import ast
import configparser
import io
import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from benchlog.config.text_files import open_text

PYTHON_VERSION = ".python-version"
IN_CHECKOUT = "checkout:/"
"""Begins the address of a wheel or a folder of wheels that lies in the repository."""
_REQUIREMENTS = re.compile(r"(^|/)([^/]*(requirements|constraints)[^/]*|requirements/.+)\.txt$")
_PYLOCK = re.compile(r"pylock(\.[^.]+)?\.toml")
_OF_OTHER_TOOLS = ("environment.yml", "environment.yaml", "conda-lock.yml", "pixi.lock")
_INDEX_OPTION = re.compile(r"(-i|--index-url|--extra-index-url|-f|--find-links)[ =]+(\S+)|(--no-index)")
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

    def add(self, texts: Iterable[Any]) -> None:
        for text in texts:
            try:
                requirement = Requirement(text)
            except InvalidRequirement:
                self.not_understood.add(text)
            else:
                self.requirements.setdefault(canonicalize_name(requirement.name), set()).add(str(requirement))


def declares(name: str) -> bool:
    """Return whether a file of this path can say which packages, or which Python, a commit runs with."""
    return _reader(name) is not None or PurePosixPath(name).name == PYTHON_VERSION


def read(name: str, content: bytes | None) -> Declared:
    """Read the file at that path from the root. One that is absent declares nothing."""
    declared, reader = Declared(), _reader(name)
    if content is not None and reader:
        text = open_text(io.BytesIO(content)).read()
        try:
            reader(declared, text, posixpath.dirname(name))
        except (ValueError, LookupError, TypeError, AttributeError, SyntaxError, RecursionError, configparser.Error):
            return Declared(not_understood={text})
    return declared


def _reader(name: str) -> Callable[[Declared, str, str], None] | None:
    base = PurePosixPath(name).name
    if _REQUIREMENTS.search(name):
        return _requirements
    if base in ("uv.lock", "poetry.lock", "pdm.lock") or _PYLOCK.fullmatch(base):
        return _lock
    if base in _OF_OTHER_TOOLS:
        return lambda declared, text, _: declared.not_understood.add(text)
    readers = {"pyproject.toml": _pyproject, "setup.cfg": _setup_cfg, "setup.py": _setup_py, "Pipfile.lock": _pipfile}
    return readers.get(base)


def _requirements(declared: Declared, text: str, folder: str) -> None:
    for whole_line in re.sub(r"\\\r?\n", " ", text).splitlines():
        line = re.sub(r"(^|\s)#.*|\s--(hash|config-settings)[= ]\S+|^\s*(-e|--editable)[ =]+", "", whole_line).strip()
        if option := _INDEX_OPTION.fullmatch(line):
            name = option[3] or _LONG_OPTIONS.get(option[1], option[1])
            declared.options.append((name, _address(option[2], folder) if option[2] else ""))
        elif archive := " @ " not in line and _ARCHIVE.fullmatch(posixpath.basename(line)):
            declared.add([f"{archive[1]} @ {_address(line, folder)}"])
        elif egg := re.fullmatch(r"(\w+\+\S+?)#egg=([\w.-]+)", line):
            declared.add([f"{egg[2]} @ {egg[1]}"])
        elif line and not line.startswith(("-", ".")):  # A file that it includes is read by itself, if it differs.
            declared.add([line])


def _lock(declared: Declared, text: str, folder: str) -> None:
    """Read the lock of uv, Poetry or PDM, or a pylock.toml. Each is a list of packages, with names and versions."""
    document, declared.is_lock = tomllib.loads(text), True
    for package in document.get("package", document.get("packages", [])):
        source = package.get("source", {})
        if {"editable", "virtual", "directory"} & {*source, *package, source.get("type")}:
            continue  # It is the repository's own code.
        address = _direct_address(package, source, folder)
        wanted = f" @ {address} " if address else f"=={package['version']}"
        markers = package.get("resolution-markers") or [package.get("marker") or package.get("markers")]
        # A marker on groups or extras is of what the user chose to install, which their environment shows.
        known = [f"({m})" for m in markers if isinstance(m, str) and not re.search(r"\bextras?\b|dependency_groups", m)]
        declared.add([f"{package['name']}{wanted}" + (f"; {' or '.join(known)}" if known else "")])
        declared.options += [option for option in _places(package, source, folder) if option not in declared.options]


def _direct_address(package: dict[str, Any], source: dict[str, Any], folder: str) -> str:
    if "git" in source:
        return f"git+{source['git'].partition('?')[0].partition('#')[0]}@{source['git'].rpartition('#')[2]}"
    if source.get("type") == "git":
        return f"git+{source['url']}@{source['resolved_reference']}"
    if vcs := package.get("vcs"):
        return f"{vcs['type']}+{vcs['url']}@{vcs['commit-id']}"
    place = package.get("archive") or (source if source.get("type") in (None, "file", "url") else {})
    return _address(found, folder) if (found := place.get("url") or place.get("path")) else ""


def _places(package: dict[str, Any], source: dict[str, Any], folder: str) -> Iterator[tuple[str, str]]:
    """Yield where a locked package was found, unless that is the usual index, for which the user may have a mirror."""
    index = source.get("registry") or package.get("index") or (source.get("type") == "legacy" and source["url"])
    if index and "://pypi.org/" not in index:
        yield "--extra-index-url" if "://" in index else "--find-links", _address(index, folder)
    for wheel in package.get("wheels", []) if not index else ():
        if local := wheel.get("path") or (wheel.get("url", "").startswith("file:") and wheel["url"]):
            yield "--find-links", _address(posixpath.dirname(local), folder)


def _pyproject(declared: Declared, text: str, _: str) -> None:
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


def _setup_cfg(declared: Declared, text: str, _: str) -> None:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=["#"])
    parser.read_string(text)
    lists = [parser.get("options", "install_requires", fallback="")]
    lists += parser["options.extras_require"].values() if "options.extras_require" in parser else ()
    declared.add(line for entries in lists for line in entries.splitlines() if line and not line.startswith("file:"))


def _setup_py(declared: Declared, text: str, _: str) -> None:
    """Read the requirements that are written out, in the call or in a variable. Nothing of the file is run."""
    nodes = list(ast.walk(ast.parse(text)))
    variables = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg in ("install_requires", "extras_require"):
            lists = (each for each in ast.walk(variables.get(ast.unparse(node.value), node.value)))
            items = (item for each in lists if isinstance(each, ast.List | ast.Tuple) for item in each.elts)
            declared.add(item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str))


def _pipfile(declared: Declared, text: str, _: str) -> None:
    document, declared.is_lock = json.loads(text), True
    for name, package in {**document.get("develop", {}), **document.get("default", {})}.items():
        if "version" in package:
            declared.add([f"{name}{package['version']}"])
        elif "path" not in package:
            declared.not_understood.add(f"{name} {package}")


def _address(place: str, folder: str) -> str:
    if "://" in place:
        return place
    if place.startswith("/"):
        return f"file://{place}"
    return IN_CHECKOUT + posixpath.normpath(posixpath.join(folder, place))
