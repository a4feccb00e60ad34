"""Looks at what a process has loaded: the versions of its packages and native libraries, and stale byte code."""

import marshal
import os
import re
import sys
from collections.abc import Iterator

from benchlog.record.problems import tell

_HEADER_BYTES = 16
_LIBRARY = re.compile(r" (/\S*/(lib[^/\s]*?\.so)[.\d]*)$", re.M)


def loaded(root: str) -> dict[str, str]:
    """Return the version of each by its name. A package that is run from the repository is the commit's own code."""
    homes: dict[str, set[str]] = {}
    for name, file, _ in _modules():
        home, _, rest = file.rpartition(f"{os.sep}{name.replace('.', os.sep)}")
        if home and rest:
            homes.setdefault(home, set()).add(name.partition(".")[0])
    versions = _libraries(root)
    for home, modules in homes.items():
        versions |= _packages(home, modules)
    for own in ("benchlog", os.environ.get("ASV_PROJECT", "")):  # An asv suite installs the commit's own code.
        versions.pop(_normal_name(own), None)
    return versions


def _modules() -> Iterator[tuple[str, str, object]]:
    """Yield each loaded module's name, file and file of byte code. Asking a module for an attribute may run code."""
    for name, module in list(sys.modules.items()):
        if type(module) is type(sys) and isinstance(file := vars(module).get("__file__"), str):
            yield name, file, vars(module).get("__cached__")


def _normal_name(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()


def _packages(home: str, modules: set[str]) -> dict[str, str]:
    """Read the folder's `.dist-info` names. `importlib.metadata` would take a hundred times as long."""
    versions = {}
    try:
        for entry in os.listdir(home):
            if entry.endswith(".dist-info"):
                name, _, version = entry.removesuffix(".dist-info").partition("-")
                if name.lower() in modules or not modules.isdisjoint(_top_level(os.path.join(home, entry))):
                    versions[_normal_name(name)] = version
    except OSError:
        pass  # It is inside a zip file.
    return versions


def _top_level(folder: str) -> set[str]:
    """Return the names that a package's files are imported by. Of a long list of files, its ends tell enough."""
    try:
        with open(os.path.join(folder, "RECORD"), "rb") as file:
            text = file.read(1 << 13)
            file.seek(max(os.fstat(file.fileno()).st_size - (1 << 12), len(text)))
            text += b"\n?" + file.read()
    except OSError:
        return set()
    return set(re.findall(r"^(\w+)[/.]", text.decode(errors="replace"), re.M))


def _libraries(root: str) -> dict[str, str]:
    """Return the version of each native library that is loaded.

    A library states no version, so its file's name and size stand for one. Those of packages go by the package.
    """
    try:
        with open("/proc/self/maps", errors="replace") as maps:
            found = set(_LIBRARY.findall(maps.read()))
        return {
            name: f"{os.path.basename(path)}, {os.path.getsize(path)} bytes"
            for path, name in sorted(found)
            if "-packages/" not in path and not path.startswith(root + os.sep) and not name.startswith("libpython")
        }
    except OSError:
        return {}


def warn_of_stale_bytecode(root: str) -> None:
    """Look at the loaded modules under `root`, and tell of the first whose byte code was stale.

    Python knows a source file by its size and the second in which it was written. A script that checks out commit after
    commit can change a file within that second, and the run is then of the earlier commit's code.
    """
    for _, source, cached in _modules():
        is_projects = source.startswith(root) and "site-packages" not in source
        if is_projects and isinstance(cached, str) and _is_stale(source, cached):
            tell(
                f"Python ran stale byte code of {os.path.relpath(source, root)}, so this run is of its earlier "
                f"version. The run is kept; delete {os.path.dirname(cached)} and run again."
            )
            return


def _is_stale(source: str, cached: str) -> bool:
    try:
        facts = os.stat(source)
        if not 0 < facts.st_mtime - os.stat(cached).st_mtime < 1:
            return False
        with open(cached, "rb") as compiled, open(source, "rb") as text:
            header, code = compiled.read(_HEADER_BYTES), marshal.load(compiled)
            stamp = b"".join(number.to_bytes(4, "little") for number in (int(facts.st_mtime), facts.st_size))
            return header.endswith(stamp) and code != compile(text.read(), source, "exec", dont_inherit=True)
    except (OSError, ValueError, EOFError, SyntaxError, OverflowError):
        return False
