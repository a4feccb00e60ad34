"""Follows the memory of all of a command's processes together, from the runner."""

import contextlib
import time

import psutil

_SHORTEST_INTERVAL = 0.05
_REST_FACTOR = 50  # After a look it rests for this many times as long, so it takes 2% of a core.
_GROWTH = 1.05


class MemoryWatch:
    """Call `look` at any time. It does nothing until its next look is due."""

    def __init__(self, parent: int) -> None:
        """Prepare to follow a command's memory. The command's processes are the descendants of `parent`."""
        self.peak = 0
        self._parent = parent
        self._resident_at_last_sum = 0
        self._next_look = self._next_sum = time.monotonic() + _SHORTEST_INTERVAL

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
