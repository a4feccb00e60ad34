"""Chooses the blocks whose kernels are timed, where timing them slows a block. The others give the wall samples."""

from collections import defaultdict

from benchlog.record.clock import perf_counter

# After the first few, blocks 64, 256, 1,024 and so on are watched. The positions are fixed, so that ranks, and the
# two sides of a pair, watch the same steps.
_LATE_BLOCKS = frozenset(4**power for power in range(3, 20))
_MOST_OVERLAP = 0.1  # A block of which a smaller share was watched is slowed too little to matter.


class KernelWatch:
    def __init__(self) -> None:
        self._blocks: dict[tuple[str, str], int] = defaultdict(int)
        self._open = 0
        self._started = self._ended = 0.0
        """Of the latest stretch of time that was watched."""

    def begin(self, benchmark: str, event: str, first_blocks: tuple[int, ...]) -> int | None:
        """Begin a block. Return its position among its event's blocks if it is to be watched, and else None."""
        position = self._blocks[benchmark, event]
        self._blocks[benchmark, event] += 1
        if not (position in first_blocks or position in _LATE_BLOCKS):
            return None
        if not self._open:
            self._started = perf_counter()
        self._open += 1
        return position

    def end(self) -> None:
        """End a watched block. One that began before a fork or a new run was never counted here."""
        self._open, self._ended = max(self._open - 1, 0), perf_counter()

    def has_slowed(self, started: float, ended: float) -> bool:
        """Say whether a block of wall time was slowed by the timing of kernels."""
        overlap = (ended if self._open else min(ended, self._ended)) - max(started, self._started)
        return overlap > _MOST_OVERLAP * (ended - started)
