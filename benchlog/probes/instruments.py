"""Chooses the instruments and the counter that the environment asks for."""

import atexit
import os

from benchlog.record import probe
from benchlog.record.block_observer import EVERY_EVENT, InstructionCounter, Instrument, Observer, Step, Stop
from benchlog.record.kernel_steps import Spans
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder

_without_kernels: set[tuple[str, str]] = set()


def observer(profile: str, memory: str, counter: str) -> Observer:
    """Return an observer for these values of BENCHLOG_PROFILE, BENCHLOG_MEMORY and BENCHLOG_COUNTING."""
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
        from benchlog.probes import python_memory

        instruments.append(Instrument("BENCHLOG_MEMORY", memory, python_memory.measure_peak))
    return Observer(instruments, opened, recorder.event_channel, recorder.sample)


def profile_whole_process() -> None:
    """Profile this process from now until its exit, as the event of the whole command."""
    from benchlog.model.runs import COMMAND

    if recorder.label and (stop := _profiler(COMMAND, None).start(Step(COMMAND, recorder.label, 0))):
        atexit.register(stop, True)


def _profiler(wanted: str, counter: InstructionCounter | None) -> Instrument:
    """Return the profiler of time, unless the explanation of a proven regression has asked for another."""
    from benchlog.probes.python_functions import Profiler

    if (kind := os.environ.get("BENCHLOG_PROFILE_OF")) == "memory":
        from benchlog.probes import python_memory

        return Instrument("BENCHLOG_PROFILE", wanted, python_memory.profile, most_steps=5)
    if kind == "tail" and wanted != "command":  # A whole command is one step, and has no tail.
        return Instrument("BENCHLOG_PROFILE", wanted, Profiler(counter, of_tail=True).start, most_steps=5000)
    return Instrument("BENCHLOG_PROFILE", wanted, Profiler(counter).start)


def _may_have_kernels(step: Step) -> bool:
    """Say whether to watch a step: not if a KernelTimeEvent has made the table, or an earlier step had no kernels."""
    has_table = recorder.has_attachment(step.benchmark, "kernels", step.event)
    return bool(probe.current.device()) and not has_table and (step.benchmark, step.event) not in _without_kernels


def _watch_kernels(step: Step) -> Stop:
    """Give a plain WallTimeEvent a kernel table, from a step that is left out of its wall time."""
    stop_timing = probe.current.of_kernels().time_kernels()

    def stop(is_kept: bool) -> None:
        seen = stop_timing()
        if is_kept and not isinstance(seen, str) and seen.reported:
            recorder.attach(step.benchmark, "watched kernels", step.event, Spans, seen, step.position)
        elif is_kept:
            _without_kernels.add((step.benchmark, step.event))
            if isinstance(seen, str) and not isinstance(seen, probe.NoKernel):
                tell(f"{step.event} has no kernel table: {seen}. Other figures are kept.", once=seen)

    return stop
