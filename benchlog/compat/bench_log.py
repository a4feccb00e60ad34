"""`extra.bench_log`: benchlog's events, plus the lists in `_events` that tinygrad's tests read."""

from __future__ import annotations

import math

import benchlog
from benchlog import BENCHMARK_LOG, BenchEvent, InstantBenchEvent, write_events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from enum import Enum
    from typing import Any, Literal

__all__ = [
    "BENCHMARK_LOG",
    "BenchEvent",
    "InstantBenchEvent",
    "KernelTimeEvent",
    "WallTimeEvent",
    "clear_events",
    "log_event_instant",
    "write_events",
]

_events: dict[object, Any] = {}


def _empty_lists() -> None:
    _events.clear()
    _events.update({event: {"wall": [], "kernel": []} for event in BenchEvent})
    _events.update({event: [] for event in InstantBenchEvent})


_empty_lists()


def clear_events() -> None:
    _empty_lists()
    benchlog.clear_events()


def _remember(event: object, kind: str, seconds: float, error_type: object) -> None:
    if error_type is None and isinstance(event, BenchEvent) and not math.isnan(seconds):
        _events[event][kind].append(seconds)


class WallTimeEvent(benchlog.WallTimeEvent):
    def __exit__(self, error_type: object, error: object, traceback: object) -> None:  # type: ignore[override]
        super().__exit__(error_type, error, traceback)
        _remember(self.event, "wall", self.time, error_type)


class KernelTimeEvent(benchlog.KernelTimeEvent):
    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        super().__exit__(error_type, error, traceback)
        _remember(self.event, "kernel", self.time, error_type)


def log_event_instant(
    event: Enum | str, value: object, unit: str | None = None, better: Literal["lower", "higher"] | None = None
) -> None:
    if isinstance(event, InstantBenchEvent):
        _events[event].append(value)
    benchlog.log_event_instant(event, value, unit, better)
