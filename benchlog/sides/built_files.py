"""Tells, by their names, the files that go into a build and those that come out of one."""

import os
import re
from pathlib import Path

LIBRARY_SUFFIXES = (".so", ".pyd", ".dylib")
_BUILT_SUFFIXES = (*LIBRARY_SUFFIXES, ".o", ".a", ".class", ".jar")
_BUILD_FOLDERS = ("build", "target", "dist")
_COMPILED_SOURCE = re.compile(r"\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inc|cuh?|pyx|pxd|pxi|rs|go|zig|f|f90|mm?|java)$")
_BUILD_FILES = ("setup.py", "CMakeLists.txt", "meson.build", "Cargo.toml", "Cargo.lock", "go.mod")
_EXECUTABLE_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")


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
