"""Runs a command under the supervisor, and says how it ended."""

import contextlib
import math
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from benchlog.model.suites import State
from benchlog.process.confinement import SUPERVISOR

_CHUNK = 1 << 16
_SHORTEST_INTERVAL = 0.05  # Seconds between two looks at the memory.
_REST_FACTOR = 50  # After a look it rests for this many times as long, so it takes 2% of a core.
_GROWTH = 1.05


class Interruption:
    """Notes Ctrl-C, a cancelled job or a closed terminal, so that work stops at a point where nothing is lost."""

    def __init__(self, outer: "Interruption | None" = None, file: Path | None = None) -> None:
        """Make an interruption that is not yet set.

        One with an `outer` stops a part of the work: when that one does, when it is set, or once `file` exists.
        """
        self.signal, self._outer, self._file = 0, outer, file

    def __bool__(self) -> bool:
        return bool(self.signal or self._outer or (self._file and self._file.exists()))

    def set(self, number: int = signal.SIGTERM, _frame: object = None) -> None:
        self.signal = number


@contextmanager
def interruptible() -> Iterator[Interruption]:
    interruption, old = Interruption(), {}
    if threading.current_thread() is threading.main_thread():  # Signals are not another thread's to catch.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                old[number] = signal.signal(number, interruption.set)
    try:
        yield interruption
    finally:
        for number, handler in old.items():
            signal.signal(number, handler)


@dataclass(frozen=True)
class Ending:
    state: State
    status: int
    """As a shell gives it: 128 and more for a signal."""
    note: str
    seconds: float
    cpu: float | None = None
    """Absent, as is the peak, if the command never ran."""
    peak_memory: float | None = None
    all_cpu: float = 0.0
    """With its orphans' and the supervisor's."""
    total_memory: float = 0.0
    """The most that several of its processes were seen to hold at once, if that was watched."""

    @property
    def was_killed(self) -> bool:
        """Whether it was killed from outside, as by Ctrl-C or for lack of memory.

        A crash is a failure of the program's own.
        """
        return self.status - 128 in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def allowed_cpus() -> set[int]:
    """Return the CPUs that this process may use, or none where a process cannot be pinned."""
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()


def execute(
    command: Sequence[str],
    env: Mapping[str, str],
    interruption: Interruption,
    *,
    folder: Path | None = None,
    timeout: float = float("inf"),
    cpus: Sequence[int] = (),
    output: Callable[[bytes], None] | int | None = None,
    on_start: Callable[[int], None] | None = None,
    watches_memory: bool = False,
    confinement: str = "",
) -> Ending:
    """Run a command, and return how it ended.

    With a function for `output`, the command is contained: it has no terminal, and its whole tree ends with it.

    Otherwise it runs as if from the shell, with its standard output on that descriptor, if one is given. `on_start`
    gets the supervisor's pid. `confinement` is from `confinement.option`.
    """
    contains = callable(output)
    orders, give_order = os.pipe()
    hear, report = os.pipe()
    options = [str(orders), str(report), "1" * contains, ",".join(map(str, cpus)), confinement]
    began = time.monotonic()
    stopped_as: State | None = None
    with open(give_order, "wb") as order, open(hear, "rb"):
        try:
            supervisor = subprocess.Popen(
                [*SUPERVISOR, *options, *command],
                env=env,
                cwd=folder,
                pass_fds=(orders, report),
                start_new_session=contains,
                stdin=subprocess.DEVNULL if contains else None,
                stdout=subprocess.PIPE if callable(output) else output,
                stderr=subprocess.STDOUT if contains else None,
            )
        except (OSError, ValueError) as error:
            return Ending("failed", 126, f"it could not be started ({getattr(error, 'strerror', error)})", 0)
        finally:
            os.close(orders)
            os.close(report)
        with supervisor:
            if on_start:
                on_start(supervisor.pid)
            reported, memory = bytearray(), _MemoryWatch(supervisor.pid, watches_memory)
            readers: dict[int, Callable[[bytes], None]] = {hear: reported.extend}
            if supervisor.stdout and callable(output):
                readers[supervisor.stdout.fileno()] = output
            # The supervisor's report ends when it does. Until then this wakes only to look at the clock or the memory.
            while hear in readers:
                if stopped_as is None and (interruption or time.monotonic() - began > timeout):
                    stopped_as = "interrupted" if interruption else "timed out"
                    if contains or not _got_ctrl_c_too(interruption):
                        order.close()
                memory.look()
                _read_ready(readers, min(0.25, memory.seconds_to_next_look()))
            while _read_ready(readers, 0):
                pass
    if interruption:
        stopped_as = "interrupted"
    facts = {name: float(value) for name, value in (fact.split("=") for fact in reported.decode().split())}
    return replace(_ending(facts, stopped_as, timeout, time.monotonic() - began), total_memory=memory.peak)


def _read_ready(readers: dict[int, Callable[[bytes], None]], seconds: float) -> bool:
    """Give each descriptor's function what has arrived, and forget one that has ended. Return whether any was ready."""
    ready = select.select(list(readers), [], [], seconds)[0]
    for descriptor in ready:
        if chunk := os.read(descriptor, _CHUNK):
            readers[descriptor](chunk)
        else:
            del readers[descriptor]
    return bool(ready)


def _got_ctrl_c_too(interruption: Interruption) -> bool:
    """Say whether the command has had the Ctrl-C too.

    A terminal sends it to the command as well, which may then take its time to end.
    """
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return interruption.signal == signal.SIGINT and os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _ending(facts: dict[str, float], stopped_as: State | None, timeout: float, waited: float) -> Ending:
    if "errno" in facts:
        number = int(facts["errno"])
        return Ending("failed", 127 if number == 2 else 126, f"it could not be started ({os.strerror(number)})", 0)
    if "end" not in facts or "start" not in facts:
        return Ending(stopped_as or "failed", 128 + signal.SIGKILL, "it was killed", waited)
    status, notes = int(facts["status"]), []
    if stopped_as == "timed out":
        notes.append(f"after {timeout:g} s")
    elif not stopped_as:
        if status < 0:
            notes.append(f"killed: {signal.strsignal(-status)}")
        elif 128 < status < 160:
            notes.append(f"exit status {status}, {signal.strsignal(status - 128)}")
        elif status:
            notes.append(f"exit status {status}")
        if orphans := int(facts["orphans"]):
            notes.append(f"ended {orphans} process{'es' * (orphans > 1)} that it left behind")
    state = stopped_as or ("failed" if status else "ok")
    if status < 0:
        status = 128 - status
    seconds = facts["end"] - facts["start"]
    return Ending(state, status, "; ".join(notes), seconds, facts["cpu"], facts["peak"], facts["all_cpu"])


class _MemoryWatch:
    """Follows the memory of all the descendants of a process together. `look` does nothing until a look is due."""

    def __init__(self, parent: int, is_wanted: bool) -> None:
        self.peak = 0
        self._parent = parent
        self._resident_at_last_sum = 0
        self._next_look = self._next_sum = time.monotonic() + _SHORTEST_INTERVAL if is_wanted else math.inf

    def seconds_to_next_look(self) -> float:
        return max(self._next_look - time.monotonic(), 0)

    def look(self) -> None:
        if self.seconds_to_next_look():
            return
        started = time.thread_time()
        processes: list[psutil.Process] = []
        with contextlib.suppress(psutil.Error):
            processes = psutil.Process(self._parent).children(recursive=True)
        # The peak of a single process is known exactly when it ends.
        resident = _sum(processes, is_shared_out=False) if len(processes) > 1 else 0
        self._next_look = time.monotonic() + max(_REST_FACTOR * (time.thread_time() - started), _SHORTEST_INTERVAL)
        # Forked workers each count their shared pages as resident. Sharing those out is slow, so it waits for a reason.
        has_grown = resident > _GROWTH * self._resident_at_last_sum
        if resident > self.peak and (has_grown or time.monotonic() > self._next_sum):
            started = time.thread_time()
            self.peak = max(self.peak, _sum(processes, is_shared_out=True))
            self._resident_at_last_sum = resident
            self._next_sum = time.monotonic() + _REST_FACTOR * (time.thread_time() - started)


def _sum(processes: list[psutil.Process], is_shared_out: bool) -> int:
    """Add up the processes' memory.

    Only Linux can share pages out among the processes that hold them, as the proportional set size.
    """
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):  # It has just ended, or belongs to another user.
            total += process.memory_full_info().pss if is_shared_out and psutil.LINUX else process.memory_info().rss
    return total
