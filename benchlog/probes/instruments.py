"""Chooses the instruments and the counter that the environment asks for."""

from __future__ import annotations

import os
from collections.abc import Callable

from benchlog.record import probe
from benchlog.record.kernel_steps import Spans
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from benchlog.record.block_observer import InstructionCounter, Instrument, Observer
    from benchlog.record.observed_block import Keep, Step


_without_kernels: set[tuple[str, str]] = set()


def observer() -> Observer | None:
    """Return an observer with the instruments that are asked for, or None if none is."""
    profile, memory, counter = map(_setting, ("BENCHLOG_PROFILE", "BENCHLOG_MEMORY", "BENCHLOG_COUNTING"))
    if not (profile or memory or counter):
        return None
    from benchlog.record.block_observer import EVERY_EVENT, Instrument, Observer

    # Each is imported only if it is wanted, since under valgrind an import takes seconds.
    opened, instruments = None, []
    if counter:
        from benchlog.probes.instructions import open_counter

        opened = open_counter(counter)
    if profile and profile != "command":  # A whole command is profiled from its start, by `sides/startup`.
        instruments.append(_profiler(profile, opened))
    if profile == EVERY_EVENT and not counter:
        instruments.append(Instrument("BENCHLOG_PROFILE", profile, _watch_kernels, _may_have_kernels))
    if memory and not counter:
        from benchlog.probes import peak_memory

        instruments.append(Instrument("BENCHLOG_MEMORY", memory, peak_memory.start))
    return Observer(instruments, opened)


def _setting(name: str) -> str:
    value = os.environ.get(name, "").strip()
    return "" if value == "0" else value


def _profiler(wanted: str, counter: InstructionCounter | None) -> Instrument:
    """Return the profiler of time, unless the explanation of a proven regression has asked for another."""
    from benchlog.probes.python_functions import Profiler
    from benchlog.record.block_observer import Instrument

    if (kind := os.environ.get("BENCHLOG_PROFILE_OF")) == "memory":
        from benchlog.probes import python_memory

        return Instrument("BENCHLOG_PROFILE", wanted, python_memory.start, most_steps=5)
    if kind == "tail":
        return Instrument("BENCHLOG_PROFILE", wanted, Profiler(counter, of_tail=True).start, most_steps=5000)
    return Instrument("BENCHLOG_PROFILE", wanted, Profiler(counter).start)


def _may_have_kernels(step: Step) -> bool:
    """Say whether to watch a step: not if a KernelTimeEvent has made the table, or an earlier step had no kernels."""
    has_table = recorder.has_attachment(step.benchmark, "kernels", step.event)
    return bool(probe.current.device()) and not has_table and (step.benchmark, step.event) not in _without_kernels


def _watch_kernels(step: Step) -> Callable[[], Keep]:
    """Give a plain WallTimeEvent a kernel table, from a step that is left out of its wall time."""
    stop_timing = probe.current.time_kernels()

    def stop() -> Keep:
        seen = stop_timing()

        def keep() -> None:
            if not isinstance(seen, str) and seen.reported:
                recorder.attach(
                    step.benchmark, "watched kernels", step.event, Spans, lambda spans: spans.add(seen, step.position)
                )
                return
            _without_kernels.add((step.benchmark, step.event))
            if isinstance(seen, str) and not isinstance(seen, probe.NoKernel):
                tell(f"{step.event} has no kernel table: {seen}. Other figures are kept.", once=seen)

        return keep

    return stop
