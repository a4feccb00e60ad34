"""Looks into a running tinygrad for its device, knobs and kernels. It never imports tinygrad before the program has."""

import functools
import os
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchlog.record import probe
from benchlog.record.kernel_steps import KernelStep
from benchlog.record.values import BENCHMARK_LOG, Label

if TYPE_CHECKING:
    from benchlog.probes.tinygrad.kernel_timer import KernelTimer

# A ContextVar does not keep its default. For a knob that is not listed here, its first value stands for the default.
_DEFAULTS = {
    **dict.fromkeys(("DEBUG", "BEAM", "NOOPT", "IMAGE", "FLOAT16", "WINO", "PROFILE"), "0"),
    **dict.fromkeys(("JIT", "TC", "SCACHE", "CCACHE"), "1"),
    "DEFAULT_FLOAT": "float32",
    "DEV": "",
}
_NOT_FOR_COMPUTE = ("DISK", "NPY", "TINYFS", "PYTHON")
_WITHOUT_QUEUE = (*_NOT_FOR_COMPUTE, "NULL")


def attach(helpers: Any) -> None:
    """Give recording its probe. `helpers` is the module tinygrad.helpers."""
    _adopt_label(helpers.ContextVar)
    probe.current.add(TinygradProbe(helpers), is_first=True)


class TinygradProbe(probe.Probe):
    def __init__(self, helpers: Any) -> None:
        self._helpers = helpers
        self._variables = helpers.ContextVar._cache
        self._defaults = {name: _text(variable) for name, variable in self._variables.items()} | _DEFAULTS

    def device(self) -> str:
        if (devices := _devices()) is None:
            return ""
        if chosen := getattr(self._variables.get("DEV"), "device", ""):
            return str(chosen)
        # `Device.DEFAULT` would try each backend in turn; these are the places where it keeps its answer.
        default = vars(devices).get("_select_device") or vars(devices).get("DEFAULT") or ""
        opened = sorted({name.partition(":")[0] for name in _opened()}.difference(_NOT_FOR_COMPUTE))
        # The CPU is opened on the side by programs that compute elsewhere.
        for name in (default, *opened):
            if name not in ("", "CPU"):
                return name
        return "CPU" if opened else default

    def knobs(self, names: Iterable[str]) -> dict[str, str | None]:
        knobs: dict[str, str | None] = {}
        for name in filter(self._variables.__contains__, names):
            value = _text(self._variables[name])
            is_set = name in os.environ or value != self._defaults.setdefault(name, value)
            knobs[name] = value if is_set else None
        backend = self.device()
        devices = sum(name.partition(":")[0] == backend for name in _opened())
        return knobs | {"DEVICES": str(devices)} if devices > 1 else knobs

    def versions(self) -> dict[str, str]:
        return {"tinygrad": self.version}

    @functools.cached_property
    def version(self) -> str:
        """Return tinygrad's version, from its checkout or its installed metadata. It has no `__version__`."""
        home = Path(self._helpers.__file__).parent.parent
        try:
            if declared := re.search(r'name = "tinygrad"\nversion = "(.+?)"', (home / "pyproject.toml").read_text()):
                return declared[1]
        except (OSError, ValueError):
            pass
        return next((metadata.stem.partition("-")[2] for metadata in home.glob("tinygrad-*.dist-info")), "unknown")

    def has_queue(self) -> bool:
        return any(name.partition(":")[0] not in _WITHOUT_QUEUE for name in _opened())

    def is_tracing(self) -> bool:
        return bool(getattr(sys.modules.get("tinygrad.engine.realize"), "capturing", None))

    def synchronize(self) -> None:
        for name in _opened():
            _devices()[name].synchronize()

    def first_watched_blocks(self) -> tuple[int, ...]:
        """On a GPU, waiting for each kernel slows a block. A TinyJit needs its first two calls to be watched."""
        return () if self.device() in ("", "CPU", *_WITHOUT_QUEUE) else (0, 1, 3, 5)

    def time_kernels(self, event: str = "", step: KernelStep | None = None) -> Callable[[], KernelStep | str]:
        timer = self._timer
        return (lambda: timer) if isinstance(timer, str) else timer.start(step)

    @functools.cached_property
    def _timer(self) -> "KernelTimer | str":
        try:
            from benchlog.probes.tinygrad.kernel_timer import KernelTimer

            return KernelTimer(self.version)
        except Exception as error:
            return f"tinygrad {self.version} has no GlobalCounters that benchlog can read ({error!r}); upgrade benchlog"


def _text(variable: Any) -> str:
    value = variable.value
    return repr(variable) if isinstance(value, list) else str(getattr(value, "name", value))


def _devices() -> Any:
    return getattr(sys.modules.get("tinygrad.device"), "Device", None)


def _opened() -> list[str]:
    return list(getattr(_devices(), "_opened_devices", ()))


def _adopt_label(context_var: Any) -> None:
    """Make `BENCHMARK_LOG` tinygrad's ContextVar of that name, so that `Context(BENCHMARK_LOG=...)` labels a run.

    Every variable of the name, declared before or after this call, becomes a view of the one label.
    """
    BENCHMARK_LOG.__class__ = type("ContextVar", (Label, context_var), {})
    shared_class = type("ContextVar", (context_var,), {"key": Label.key, "value": vars(Label)["value"]})
    if (earlier := context_var._cache.get(Label.key)) is not None:
        if value := earlier.value:
            BENCHMARK_LOG.value = value
        earlier.__class__ = shared_class
    context_var._cache[Label.key] = BENCHMARK_LOG

    # tinygrad raises when a name is declared twice, and its own extra/bench_log.py declares this one.
    declare = context_var.__init__

    def declare_or_share(self: Any, key: str, *args: Any, **kwargs: Any) -> None:
        if key == Label.key:
            self.__class__ = shared_class
        else:
            declare(self, key, *args, **kwargs)

    context_var.__init__ = declare_or_share
