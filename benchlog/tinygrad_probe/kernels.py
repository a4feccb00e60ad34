"""Adds up the time of the kernels that run within each open KernelTimeEvent."""

import functools
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from benchlog.tinygrad_probe import hooks


class _Tally:
    __slots__ = ("calls", "is_open", "is_whole", "seconds")

    def __init__(self) -> None:
        self.seconds, self.calls, self.is_whole, self.is_open = 0.0, 0, True, True


# By context, so that blocks in two threads or tasks do not count each other's kernels.
_tallies: ContextVar[tuple[_Tally, ...]] = ContextVar("benchlog_tallies", default=())


def _count(call: Any, variables: dict[str, int], seconds: float | None) -> None:
    for tally in _tallies.get():
        tally.calls += 1
        if seconds is None:
            tally.is_whole = False
        else:
            tally.seconds += seconds


class _Patch:
    """Holds tinygrad's hooks while any block is open, and puts the originals back after the last."""

    def __init__(self, replacements: dict[str, Any]) -> None:
        self._replacements = replacements
        self._originals = {name: getattr(hooks.engine(), name) for name in replacements}
        self._lock = threading.Lock()
        self._holders = 0

    def hold(self, change: int) -> None:
        with self._lock:
            self._holders += change
            vars(hooks.engine()).update(self._replacements if self._holders else self._originals)


@functools.cache
def _patch() -> _Patch | None:
    replacements = hooks.replacements(_count, _tallies.get)
    return None if replacements is None else _Patch(replacements)


def time_kernels(version: str) -> Callable[[], float | str]:
    if (patch := _patch()) is None:
        return lambda: f"tinygrad {version} has hooks that benchlog does not know (it supports {hooks.SUPPORTED})"
    tally = _Tally()
    _tallies.set((*_tallies.get(), tally))
    patch.hold(+1)

    def stop() -> float | str:
        patch.hold(-1)
        tally.is_open = False
        _tallies.set(tuple(each for each in _tallies.get() if each.is_open))
        if not tally.calls:
            return "no kernel ran in the block; tinygrad is lazy, so call .realize() inside it"
        if not tally.is_whole or tally.seconds <= 0:
            return "the device gave no time for its kernels; run a TinyJit's first two calls inside the block too"
        return tally.seconds

    return stop
