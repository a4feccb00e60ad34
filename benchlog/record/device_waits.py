"""Waits for an asynchronous device at the ends of a block, so that its time includes the work that it queued.

Once a library's probe says `has_queue()`, the recorder makes a `DeviceBlock` for each WallTimeEvent. That decides
whether to wait, and waits through the probe's `synchronize()`.

Two kinds of block cannot simply wait. A *part*, such as "forward" inside "step", would stop the host from running ahead
of the device, and slow the step. So parts wait only in some steps. And a block of a thread that queues nothing, such
as a data loader's, would be charged for the work of the thread that does.

Three cases need no decision, and always wait: `sync=True`, in `events.py`; the rounds of a pytest benchmark,
in `call_timer.py`; and the block that itself opens the device, in the recorder's `_end_on_device`.
"""

from __future__ import annotations

import sys
import threading
from collections import defaultdict
from contextvars import ContextVar

from benchlog.record import probe
from benchlog.record.clock import perf_counter
from benchlog.record.machine import system_file
from benchlog.record.names import BenchEvent
from benchlog.record.problems import tell

_MOST_LOST = 0.005  # The share of an event's time that waiting for its parts may cost.
_MOST_ERROR = 0.02  # A step that those waits slowed by more gives no sample.
_ALWAYS_TIMED = (0, 3)  # The steps whose parts wait whatever it costs. A JIT has settled by the second of them.
_MOST_REPEATS_OF_PART = 32  # A block that comes more often inside another is a step of a loop.
_BUSY_FACTOR = 3  # A wait has found work if it takes this many times as long as one for an idle device.
_STEP = BenchEvent.STEP.value
_TRIALS = 8  # How many of an event's blocks show whether it leaves work on the device.


class _Event:
    """What an event's blocks have shown so far."""

    def __init__(self) -> None:
        self.blocks = 0
        self.seconds = 0.0
        self.lost = 0.0
        """The part of `seconds` in which the device was idle only because parts had waited."""
        self.is_loop = False
        self.waits = 0
        self.own_waits = self.busy_waits = 0
        """Of the waits at its end: those that can only be for its own work, and those of them that found any."""

    @property
    def leaves_work(self) -> bool:
        """Whether its blocks usually end while the device is still at their work."""
        return self.busy_waits > 0 and 2 * self.busy_waits >= self.own_waits


_events: dict[tuple[str, str], _Event] = defaultdict(_Event)
_innermost: ContextVar[DeviceBlock | None] = ContextVar("benchlog_innermost", default=None)


class DeviceBlock:
    """One open block. Making it waits for earlier work, if that is due."""

    _is_open: bool
    _around: DeviceBlock | None

    def __init__(self, benchmark: str, name: str, has_own_waits: bool) -> None:
        """`has_own_waits` is for an event with `sync=True`, which waits at both ends by itself."""
        self._name, self._event = name, _events[benchmark, name]
        self._around = _innermost.get()
        if self._around and not self._around._is_open:
            self._around = None
        self._step: DeviceBlock | None = self._find_step()
        self._is_open, self._has_own_waits = True, has_own_waits
        self._repeats: dict[str, int] = defaultdict(int)
        self._lost = self._ahead = self._last_wait = 0.0
        event = self._event
        self._times_parts = event.blocks in _ALWAYS_TIMED or event.lost <= _MOST_LOST * event.seconds
        self._is_traced = probe.current.is_tracing()
        is_known_to_queue = name == _STEP or (event.leaves_work and event.busy_waits > 2)
        self._is_on_trial = not is_known_to_queue and threading.get_ident() != threading.main_thread().ident
        self._waits = not (self._is_traced or has_own_waits) and (self._step is None or self._step._times_parts)
        if self._is_on_trial and event.waits >= _TRIALS:
            self._waits = False
        if self._waits:
            self._wait()
        self._others_time = _time_of_other_threads() if self._is_on_trial and self._waits else None
        _innermost.set(self)

    def _find_step(self) -> DeviceBlock | None:
        """Return the step that this block is a part of: the outermost block around it that repeats and is no loop."""
        around = self._around
        if around is None:
            return None
        around._repeats[self._name] += 1
        if self._name == _STEP or around._repeats[self._name] > _MOST_REPEATS_OF_PART:
            around._event.is_loop = around._name != _STEP
        if around._event.is_loop:
            return None
        if around._event.blocks > 0 or around._name == _STEP:
            return around._step or around
        return around._step

    def end(self, seconds: float, has_raised: bool) -> tuple[float, bool]:
        """End a block that took the host so long. Return the time then waited for it, and whether it is a sample."""
        self._is_open = False
        if _innermost.get() is self:
            _innermost.set(self._around)
        if self._is_traced:
            tell(
                f"{self._name} is inside code that is being traced or captured, where no work runs, so it gives no "
                "sample there. Put the block around the call of the compiled function.",
                once=f"traced {self._name}",
            )
        if self._is_traced or has_raised:
            return 0.0, False
        event = self._event
        self._count_lost_time()
        waited = self._wait_for_own_work() if self._waits else 0.0
        is_slowed = event.blocks > 0 and self._lost > _MOST_ERROR * seconds
        is_too_short = event.leaves_work and not (self._waits or self._has_own_waits)
        event.blocks += 1
        event.seconds += seconds + waited
        event.lost += self._lost
        return waited, not (is_slowed or is_too_short)

    def _wait_for_own_work(self) -> float:
        """Wait, and return the seconds of that which belong to this block."""
        event = self._event
        event.waits += 1
        is_own = not self._is_on_trial or (
            self._others_time is not None and self._others_time == _time_of_other_threads()
        )
        waited = self._wait()
        if not is_own:
            return 0.0  # Another thread ran during the block, and may have queued the work.
        if self._step or event.own_waits < _TRIALS:
            event.own_waits += 1
            event.busy_waits += waited > _BUSY_FACTOR * self._wait()
        return waited

    def _wait(self) -> float:
        if self._step:
            self._step._count_lost_time()
        started = perf_counter()
        probe.current.synchronize()
        ended = perf_counter()
        if self._step:
            self._step._ahead += ended - started
            self._step._last_wait = ended
        return ended - started

    def _count_lost_time(self) -> None:
        """Count the host's time since the last wait as lost, as far as the device would have had work to do in it."""
        lost = min(self._ahead, perf_counter() - self._last_wait)
        self._lost += lost
        self._ahead -= lost


def _time_of_other_threads() -> list[int] | None:
    """Return the CPU time of each other Python thread, or None where the system does not tell it."""
    others = [thread for thread in threading.enumerate() if thread is not threading.current_thread()]
    statistics = [system_file(f"/proc/self/task/{thread.native_id}/schedstat") for thread in others]
    if sys.platform != "linux" or not all(statistics):
        return None
    return [int(each.split()[0]) for each in statistics]
