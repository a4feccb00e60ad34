"""Chooses the instruments and the counter that the environment asks for."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from benchlog.record.state.block_observer import InstructionCounter, Instrument, Observer


def observer() -> Observer | None:
    """Return an observer with the instruments that are asked for, or None if none is."""
    profile, memory, counter = (
        "" if (value := os.environ.get(name, "").strip()) == "0" else value
        for name in ("BENCHLOG_PROFILE", "BENCHLOG_MEMORY", "BENCHLOG_COUNTING")
    )
    if not (profile or memory or counter):
        return None
    from benchlog.record.state.block_observer import EVERY_EVENT, Instrument, Observer

    # Each is imported only if it is wanted, since under valgrind an import takes seconds.
    opened, instruments = None, []
    if counter:
        from benchlog.probes.instructions import open_counter

        opened = open_counter(counter)
    if profile and profile != "command":  # A whole command is profiled from its start, by `sides/startup`.
        instruments.append(_profiler(profile, opened))
    if profile == EVERY_EVENT and not counter:
        from benchlog.probes.instruments import watched_kernels

        instruments.append(Instrument("BENCHLOG_PROFILE", profile, watched_kernels.start, watched_kernels.wants))
    if memory and not counter:
        from benchlog.probes.python import peak_memory

        instruments.append(Instrument("BENCHLOG_MEMORY", memory, peak_memory.start))
    return Observer(instruments, opened)


def _profiler(wanted: str, counter: InstructionCounter | None) -> Instrument:
    """Return the profiler of time, unless the explanation of a proven regression has asked for another."""
    from benchlog.probes.python.functions import Profiler
    from benchlog.record.state.block_observer import Instrument

    if (kind := os.environ.get("BENCHLOG_PROFILE_OF")) == "memory":
        from benchlog.probes.python import allocations

        return Instrument("BENCHLOG_PROFILE", wanted, allocations.start, most_steps=5)
    if kind == "tail":
        return Instrument("BENCHLOG_PROFILE", wanted, Profiler(counter, of_tail=True).start, most_steps=5000)
    return Instrument("BENCHLOG_PROFILE", wanted, Profiler(counter).start)
