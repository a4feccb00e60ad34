"""Benchmark telemetry: time your steps, and benchlog keeps, delivers and judges the samples."""

from benchlog.api.history import History
from benchlog.inspecting import inspect
from benchlog.probes.registry import attach as _attach_probes
from benchlog.record import __version__ as __version__
from benchlog.record.events import KernelTimeEvent, WallTimeEvent
from benchlog.record.names import BenchEvent, InstantBenchEvent
from benchlog.record.recorder import clear_events, new_run, write_events
from benchlog.record.values import BENCHMARK_LOG, log_event_instant, log_graph, log_output, set_knob

__all__ = [
    "BENCHMARK_LOG",
    "BenchEvent",
    "History",
    "InstantBenchEvent",
    "KernelTimeEvent",
    "WallTimeEvent",
    "clear_events",
    "inspect",
    "log_event_instant",
    "log_graph",
    "log_output",
    "new_run",
    "set_knob",
    "write_events",
]

_attach_probes()
