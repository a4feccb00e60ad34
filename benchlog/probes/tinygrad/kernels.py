"""Adds up the kernels that run within each open block."""

import functools
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from benchlog.probes.tinygrad import hooks
from benchlog.record.steps import Step

# By context, so that blocks in two threads or tasks do not count each other's kernels.
_steps: ContextVar[tuple[Step, ...]] = ContextVar("benchlog_steps", default=())


class _Patch:
    """Keeps our hooks in tinygrad's engine while any block is open, and puts the originals back after the last."""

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
    replacements = hooks.replacements(_steps.get)
    return None if replacements is None else _Patch(replacements)


def time_kernels(version: str, step: Step | None = None) -> Callable[[], Step | str]:
    """Start adding kernels to a step. Return a function that stops, and gives the step or why it has no time."""
    if (patch := _patch()) is None:
        return lambda: f"tinygrad {version} has hooks that benchlog does not know (it supports {hooks.SUPPORTED})"
    counted = step or Step()
    _steps.set((*_steps.get(), counted))
    patch.hold(+1)

    def stop() -> Step | str:
        patch.hold(-1)
        counted.close()
        _steps.set(tuple(other for other in _steps.get() if other.is_open))
        if counted.is_whole and not counted.rows:
            return "no kernel ran in the block; tinygrad is lazy, so call .realize() inside it"
        if not counted.is_whole or counted.seconds <= 0:
            return "the device gave no time for its kernels; run a TinyJit's first two calls inside the block too"
        return counted

    return stop
