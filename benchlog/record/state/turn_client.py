"""Takes turns with the other side of a pair, at the start of a block. Loaded only in such a side.

The runner's end is `pairs/turns.py`. Each message is a line of JSON on a Unix socket:

- `["block", benchmark, block]` names a block the first time that it begins.
- `["unsafe", benchmark, reason]` says that waiting would change what the benchmark measures.
- `["ask", benchmark, block, count, thread, all threads]` ends a turn, before that block begins for the count-th time.
- The answer, `[core, block, count, seconds]`, gives the next turn. It lasts until that block's count, or that long.

If the runner goes away, the program goes on without turns.
"""

import atexit
import json
import os
import socket
import sys
import threading
import time
from _thread import get_ident, get_native_id
from collections import Counter
from types import BuiltinFunctionType

from benchlog.record.clock import perf_counter

_IS_REAL_CLOCK = isinstance(perf_counter.func, BuiltinFunctionType)


class Turns:
    """Its methods return seconds that the program did not spend, to be taken out of the blocks that are open."""

    def __init__(self, address: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None)
        self._is_connected = True
        self._own_cores: set[int] = set()
        self._core: int | None = None
        self._benchmark, self._thread = "", 0
        self._counts: Counter[str] = Counter()
        self._unsafe: set[str] = set()
        self._until, self._last_block = 0.0, ("", 0)
        self._statistics: int | None = None
        """This thread's open `schedstat`, while it is held to one core."""
        self._delay = 0
        self.waited = 0.0
        atexit.register(self.leave)  # Or a program that shows warnings would get one of an open socket.
        try:
            self._socket.connect(f"\0{address}")
        except OSError:
            self.leave()

    def leave(self) -> None:
        self._is_connected = False
        self._socket.close()
        self._stop_reading_delays()

    def begin(self, benchmark: str, block: str) -> float:
        """Wait for the next turn, if this one is over. Return the time that this took."""
        if not self._is_connected or benchmark in self._unsafe:
            return 0.0
        lost, started = self.delay(), perf_counter()
        try:
            self._begin(benchmark, block)
        except (OSError, ValueError):
            self.leave()
        self.delay()
        return lost + perf_counter() - started

    def delay(self) -> float:
        """Return how long other programs have had this thread's core since the last call, if it is held to one."""
        if self._statistics is None or get_ident() != self._thread:
            return 0.0
        try:
            earlier, self._delay = self._delay, int(os.pread(self._statistics, 64, 0).split()[1])
        except (OSError, ValueError, IndexError):  # The program has closed the file.
            self._statistics = None
            return 0.0
        return (self._delay - earlier) / 1e9

    def release_core(self) -> None:
        """Give the thread its cores back, so that those which the next benchmark starts do not inherit a single one."""
        if get_ident() == self._thread:
            self._stop_reading_delays()
            self._hold_to(None)
            self._until = 0.0

    def _begin(self, benchmark: str, block: str) -> None:
        if benchmark != self._benchmark:
            self._stop_reading_delays()
            self._benchmark, self._thread, self._until = benchmark, get_ident(), 0.0
            self._counts.clear()
        if get_ident() != self._thread:
            self._refuse(benchmark, "its blocks run in several threads")
            return
        self._counts[block] += 1
        count = self._counts[block]
        if count == 1:
            self._send("block", benchmark, block)
        if time.clock_gettime(time.CLOCK_MONOTONIC) < self._until and (
            block != self._last_block[0] or count < self._last_block[1]
        ):
            return
        if _has_other_tasks():
            self._refuse(benchmark, "other async tasks would go on while it waits")
            return
        asked = time.clock_gettime(time.CLOCK_MONOTONIC)
        threads = [thread.native_id for thread in threading.enumerate()]
        self._send("ask", benchmark, block, count, get_native_id(), threads)
        core, last_block, last_count, seconds = json.loads(self._receive())
        self._hold_to(core)
        self._until, self._last_block = time.clock_gettime(time.CLOCK_MONOTONIC) + seconds, (last_block, last_count)
        self.waited += time.clock_gettime(time.CLOCK_MONOTONIC) - asked

    def _hold_to(self, core: int | None) -> None:
        if core != self._core:
            if self._core is None:
                self._own_cores = os.sched_getaffinity(0)
            os.sched_setaffinity(0, self._own_cores if core is None else [core])
            self._core = core
        if core is not None and self._statistics is None and _IS_REAL_CLOCK:
            try:
                self._statistics = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
            except OSError:
                return  # Not every kernel counts it.

    def _stop_reading_delays(self) -> None:
        statistics, self._statistics = self._statistics, None
        if statistics is not None:
            os.close(statistics)

    def _refuse(self, benchmark: str, reason: str) -> None:
        self._unsafe.add(benchmark)
        self._send("unsafe", benchmark, reason)

    def _send(self, *message: object) -> None:
        # Without the flag, a program that has restored SIGPIPE would die with the runner.
        self._socket.sendall(f"{json.dumps(message)}\n".encode(), socket.MSG_NOSIGNAL)

    def _receive(self) -> bytes:
        line = b""
        while not line.endswith(b"\n") and (data := self._socket.recv(4096)):
            line += data
        return line


def _has_other_tasks() -> bool:
    asyncio = sys.modules.get("asyncio")
    try:
        return asyncio is not None and len(asyncio.all_tasks()) > 1
    except RuntimeError:  # No event loop is running.
        return False
