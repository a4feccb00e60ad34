"""Takes turns with the other side of a pair, at the start of a block. Loaded only in such a side.

The runner's end is `pairs/turns.py`. Each process of a side that records connects to a Unix socket, and is sent the
descriptor of the side's log. The runner adds a line to that log before each turn: a `Turn`, in JSON. Whichever thread
or process first finds the turn over asks for the next, and the runner then freezes the whole side. The messages to the
runner are lines of JSON too:

- `["block", benchmark, block]` names a block the first time that it begins.
- `["overlap", benchmark]` says that its blocks run in several threads or async tasks.
- `["ask", ...]`, with the fields of an `Ask`, ends a turn. The answer is one byte.

If the runner goes away, the program goes on without turns.
"""

import atexit
import json
import os
import socket
import sys
import time
from _thread import RLock, get_ident, get_native_id
from collections import Counter
from types import BuiltinFunctionType
from typing import NamedTuple

from benchlog.record import probe
from benchlog.record.clock import perf_counter

_IS_REAL_CLOCK = isinstance(perf_counter.func, BuiltinFunctionType)


class Turn(NamedTuple):
    """One turn of a side. Its times are on the monotonic clock, which all processes share."""

    frozen: float
    """The side was frozen from this time until `began`."""
    began: float
    benchmark: str = ""
    block: str = ""
    number: int = 0
    """The turn is over when `block` is about to begin for this time in any process."""
    until: float = 0.0
    """From this time on, it is over at any block."""
    core: int | None = None
    without_delays: bool = False
    """Whether blocks leave out the time in which their thread waits for a core."""


class Ask(NamedTuple):
    """A thread's request for the next turn, made as a block is about to begin."""

    benchmark: str
    block: str
    counts: dict[str, int]
    """How often each block of the benchmark has begun in this process, with this one."""
    turn: int
    """The number of the turn that it found to be over."""
    thread: int
    ranks: int
    """Those of its host, or 1 if it is no rank."""
    has_device: bool


class Turns:
    """Its methods return seconds that the program did not spend, to be taken out of the blocks that are open."""

    def __init__(self, address: str, ranks: int) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None)
        self._ranks = ranks
        self._asking, self._reading = RLock(), RLock()
        self._log: int | None = None
        self._bytes_read = 0
        self._turns = [Turn(0, 0)]
        self._turn_taken = self._turns[0]
        """The last one in which the first thread began a block."""
        self._own_cores: set[int] = set()
        self._core: int | None = None
        self._benchmark, self._thread = "", 0
        self._counts: Counter[str] = Counter()
        self._has_overlap = False
        self._statistics: int | None = None
        """This thread's open `schedstat`, while its delays are left out."""
        self._delay = 0.0
        self.waited = 0.0
        atexit.register(self.leave)  # Or a program that shows warnings would get one of an open socket.
        try:
            self._socket.connect(f"\0{address}")
            (self._log,) = socket.recv_fds(self._socket, 1, 1)[1]
            os.set_inheritable(self._log, False)
        except (OSError, ValueError):
            self.leave()

    def leave(self) -> None:
        self._socket.close()
        self._stop_reading_delays()
        self._log = None  # It stays open, since the program may have closed it and given its number to another file.

    def begin(self, benchmark: str, block: str) -> float:
        """Wait for the next turn, if this one is over. Return the time that this took, with the `delay` before it.

        Waiting for the device is not in that time, and neither is the time that `frozen` gives.
        """
        if self._log is None:
            return 0.0
        lost, started, own = self.delay(), perf_counter(), 0.0
        try:
            with self._asking:
                if self._is_over(benchmark, block) and not probe.current.is_tracing():
                    turn, before = len(self._turns) - 1, perf_counter()
                    # A device is not frozen with its process, and would work on in the other side's turn.
                    has_device = probe.current.waited_for_queue()
                    own = self.less_frozen(perf_counter() - before) if has_device else 0.0
                    self._ask(benchmark, block, turn, has_device)
                if get_ident() == self._thread and self._turn_taken is not self._turns[-1]:
                    self._turn_taken = self._turns[-1]
                    self._hold_to(self._turn_taken.core)
                    if self._turn_taken.without_delays:
                        self._read_delays()
        except (OSError, ValueError):
            self.leave()
        self.delay()
        return lost + self.less_frozen(perf_counter() - started) - own

    def frozen(self, start: float, end: float) -> float:
        """Return for how long the side was frozen between these times."""
        if not _IS_REAL_CLOCK:
            return 0.0
        self._read_log()
        seconds = 0.0
        for turn in reversed(self._turns):
            if turn.began <= start:
                break
            seconds += max(min(turn.began, end) - max(turn.frozen, start), 0)
        return seconds

    def less_frozen(self, seconds: float) -> float:
        """Return the part of the seconds that have just passed in which the side was not frozen."""
        now = perf_counter()
        return seconds - self.frozen(now - seconds, now)

    def delay(self) -> float:
        """Return how long this thread has waited for a core since the last call, if that is to be left out."""
        if not (delays := self.all_delays()):
            return 0.0
        earlier, self._delay = self._delay, delays
        return delays - earlier

    def all_delays(self) -> float:
        """Return how long this thread has waited for a core since it began, or 0 unless that is to be left out."""
        if self._statistics is None or get_ident() != self._thread:
            return 0.0
        try:
            return int(os.pread(self._statistics, 64, 0).split()[1]) / 1e9
        except (OSError, ValueError, IndexError):  # The program has closed the file.
            self._statistics = None
            return 0.0

    def release_core(self) -> None:
        """Give the thread its cores back, so that those which the next benchmark starts do not inherit a single one."""
        if get_ident() == self._thread:
            self._stop_reading_delays()
            self._hold_to(None)
            self._turn_taken = self._turns[0]

    def _read_log(self) -> None:
        with self._reading:
            try:
                while self._log is not None and (data := os.pread(self._log, 1 << 16, self._bytes_read)):
                    *lines, rest = data.split(b"\n")
                    self._bytes_read += len(data) - len(rest)
                    self._turns += [Turn(*json.loads(line)) for line in lines]
                    if not lines:
                        break
            except (OSError, ValueError, TypeError):  # The program has closed the file.
                self.leave()

    def _is_over(self, benchmark: str, block: str) -> bool:
        """Count a block that is about to begin, and say whether it belongs to a later turn."""
        if benchmark != self._benchmark:
            self._stop_reading_delays()
            self._benchmark, self._thread, self._has_overlap = benchmark, get_ident(), False
            self._counts.clear()
        self._counts[block] += 1
        count = self._counts[block]
        if count == 1:
            self._send("block", benchmark, block)
        if not self._has_overlap and (get_ident() != self._thread or (count <= 2 and _has_other_tasks())):
            self._has_overlap = True
            self._send("overlap", benchmark)
        self._read_log()
        turn = self._turns[-1]
        if turn.benchmark != benchmark or time.clock_gettime(time.CLOCK_MONOTONIC) >= turn.until:
            return True
        return block == turn.block and count >= turn.number

    def _ask(self, benchmark: str, block: str, turn: int, has_device: bool) -> None:
        asked = time.clock_gettime(time.CLOCK_MONOTONIC)
        self._send("ask", *Ask(benchmark, block, self._counts, turn, get_native_id(), self._ranks, has_device))
        if not self._socket.recv(1):
            raise ConnectionError
        self._read_log()
        self.waited += time.clock_gettime(time.CLOCK_MONOTONIC) - asked

    def _hold_to(self, core: int | None) -> None:
        if core != self._core:
            if self._core is None:
                self._own_cores = os.sched_getaffinity(0)
            os.sched_setaffinity(0, self._own_cores if core is None else [core])
            self._core = core

    def _read_delays(self) -> None:
        if self._statistics is None and _IS_REAL_CLOCK:
            try:
                self._statistics = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
            except OSError:
                return  # Not every kernel counts it.

    def _stop_reading_delays(self) -> None:
        statistics, self._statistics = self._statistics, None
        if statistics is not None:
            os.close(statistics)

    def _send(self, *message: object) -> None:
        # Without the flag, a program that has restored SIGPIPE would die with the runner.
        self._socket.sendall(f"{json.dumps(message)}\n".encode(), socket.MSG_NOSIGNAL)


def _has_other_tasks() -> bool:
    asyncio = sys.modules.get("asyncio")
    try:
        return asyncio is not None and len(asyncio.all_tasks()) > 1
    except RuntimeError:  # No event loop is running.
        return False
