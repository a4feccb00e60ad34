"""Lists what a process has loaded from outside its repository: installed packages and native libraries."""

import os
import re
import sys

_LIBRARY = re.compile(r" (/\S*/(lib[^/\s]*?\.so)[.\d]*)$", re.M)


def loaded(root: str) -> dict[str, str]:
    """Return the version of each by its name. A package that is run from the repository is the commit's own code."""
    homes: dict[str, set[str]] = {}
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if type(module) is type(sys) else None
        if isinstance(file, str):
            top = name.partition(".")[0]
            home, _, rest = file.rpartition(f"{os.sep}{name.replace('.', os.sep)}")
            if home and rest:
                homes.setdefault(home, set()).add(top)
    versions = _libraries(root)
    for home, modules in homes.items():
        versions |= _packages(home, modules)
    for own in ("benchlog", os.environ.get("ASV_PROJECT", "")):  # An asv suite installs the commit's own code.
        versions.pop(_normal_name(own), None)
    return versions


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
