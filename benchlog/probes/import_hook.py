"""Calls back right after a module has been imported."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class Arrival:
    """An entry for `sys.meta_path` that finds nothing itself, and leaves once its module has loaded."""

    def __init__(self, name: str, callback: Callable[[], None]) -> None:
        self._name, self._callback = name, callback

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)) is not None:
                spec.loader = _Loader(spec.loader, self._arrived)  # type: ignore[assignment]
                return spec
        return None

    def _arrived(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
            self._callback()


class _Loader:
    def __init__(self, loader: Any, callback: Callable[[], None]) -> None:
        self._loader, self._callback = loader, callback

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._callback()


def when_loaded(name: str, last_name: str, callback: Callable[[], None]) -> None:
    """Call back now if the module has got as far as defining `last_name`, and else once it has been imported."""
    if hasattr(sys.modules.get(name), last_name):
        callback()
    else:
        sys.meta_path.insert(0, Arrival(name, callback))
