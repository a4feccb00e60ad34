"""Loads a library's probe when the program imports that library. To add a framework:

1. Write a module with a subclass of `Probe`, from `record/probe.py`. To have its device awaited, override `has_queue`
   and `synchronize`. `cupy.py` is the shortest example.
2. Give the module an `attach(library)` that passes the probe to `probe.current.add`. It is called once the program
   has imported the library.
3. List it in `PROBES`.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from functools import partial

from benchlog.record import probe
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    from benchlog.record.block_observer import Observer

PROBES = (
    # The library's module, a name that it has once it is fully imported, and the module of its probe.
    ("tinygrad.helpers", "ContextVar", "benchlog.probes.tinygrad"),
    ("tinygrad", "Tensor", "benchlog.probes.tinygrad.phase_times"),
    ("torch", "compile", "benchlog.probes.pytorch"),
    ("jax", "jit", "benchlog.probes.jax"),
    ("cupy", "asarray", "benchlog.probes.cupy"),
)


def attach() -> None:
    """Make the probes ready. None is loaded until the program loads its library, or a block finds a variable set."""
    for library, last_name, module in PROBES:
        when_loaded(library, last_name, partial(_attach_probe, library, module))
    recorder.make_observer = _observer


def _observer() -> Observer | None:
    """Return an observer with the instruments that are asked for, or None if none is."""
    settings = [_setting(name) for name in ("BENCHLOG_PROFILE", "BENCHLOG_MEMORY", "BENCHLOG_COUNTING")]
    if not any(settings):
        return None
    from benchlog.probes import instruments

    return instruments.observer(*settings)


def _setting(name: str) -> str:
    value = os.environ.get(name, "").strip()
    return "" if value == "0" else value


def _attach_probe(library: str, module: str) -> None:
    from importlib import import_module

    try:
        import_module(module).attach(sys.modules[library])
        if not probe.current.libraries:  # Any of them may open a GPU.
            probe.current.add(import_module("benchlog.probes.nvml").NvmlProbe())
        probe.current.libraries.add(library)
    except Exception as error:
        tell(f"this {library.partition('.')[0]} is not supported ({error!r}). Wall times are kept; upgrade benchlog.")


def when_loaded(name: str, last_name: str, callback: Callable[[], object]) -> None:
    """Call back now if the module has got as far as defining `last_name`, and else once it has been imported."""
    if hasattr(sys.modules.get(name), last_name):
        callback()
    else:
        sys.meta_path.insert(0, _Arrival(name, callback))


class _Arrival:
    """An entry for `sys.meta_path` that finds nothing itself, and leaves once its module has loaded."""

    def __init__(self, name: str, callback: Callable[[], object]) -> None:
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
