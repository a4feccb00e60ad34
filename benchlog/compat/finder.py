"""Answers imports of `extra.bench_log` and `extra.tinyboard`, and leaves the rest of anyone's `extra` alone.

With BENCHLOG_DROP_IN=1 or TINYBOARD=1, `drop_in.pth` loads a copy of this file as Python starts. It must not import
benchlog until the program asks: a process that has loaded benchlog takes its children into its own run.
"""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from types import ModuleType

_STAND_INS = {"extra.bench_log": "benchlog.compat.bench_log", "extra.tinyboard": "benchlog.compat.tinyboard"}


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in _STAND_INS:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        if name != "extra":
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        if any(finder.find_spec(name, path, target) for finder in others):
            return None
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = _LaterFolders()  # type: ignore[assignment]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_STAND_INS[module.__name__])


class _LaterFolders:
    """The search path of our empty `extra` package. It finds a real `extra` folder that joins `sys.path` later."""

    def __iter__(self) -> Iterator[str]:
        spec = PathFinder.find_spec("extra")
        if spec is None:
            return iter(())
        return iter(spec.submodule_search_locations or ())


def install() -> None:
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
