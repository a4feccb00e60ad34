"""A block that an instrument or a counter may watch, and what the recorder asks of the observer that owns it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from benchlog.record.clock import perf_counter
from benchlog.record.journal.channel import Channel
from benchlog.record.journal.sample_buffer import SampleBuffer

Keep = Callable[[], None]


@dataclass(frozen=True)
class Step:
    """Which block is being watched."""

    event: str
    benchmark: str
    position: int
    """How many samples of its event came before it."""
    calls: int = 1
    """How many calls of a test's function it makes if it is watched."""


class ObservedBlock(SampleBuffer):
    """One open block. As a buffer it has no rows, so the block's end always comes to the observer."""

    def __init__(self, channel: Channel, step: Step) -> None:
        super().__init__(channel, memoryview(b""))
        self.step = step
        self.began = perf_counter()
        self.count_at_start: int | None = None
        self.stop: Callable[[], Keep] | None = None
        self.is_disturbed = False
        self.calls = 1
        """Its sample is for one of this many calls. With 0, it gives none."""
        self.instructions: float | None = None
        self.excess = 0.0
        """What instruments added to steps inside it."""


class BlockObserver(Protocol):
    is_counting: bool

    @property
    def is_watching(self) -> bool: ...

    def begin(self, event: str, timed: Channel | None = None, calls: int = 1) -> ObservedBlock | None: ...

    def end(self, block: SampleBuffer, now: float, seconds: float, has_raised: bool) -> None: ...

    def abandon(self) -> None: ...
