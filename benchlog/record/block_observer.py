"""Takes over a process's blocks while the user has asked for profiles, memory or instruction counts.

An instrument, such as the profiler, slows the block that it watches. So it watches only a few, and no sample may
carry its cost: neither that block's, nor that of a block inside it, beside it or around it.
"""

import atexit
import gc
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Protocol

from benchlog.record.clock import perf_counter
from benchlog.record.journal.channel import Channel, SampleBuffer
from benchlog.record.problems import tell

EVERY_EVENT = "1"
# After how many samples a step is watched. Where warm-up ends is known only later, so they reach far into a long run.
# They are fixed, so that two commits watch the same steps.
_SAMPLES_BEFORE = (4, 5, 6, 9, 12, 27, 58, 121)

Stop = Callable[[bool], None]
"""Stops watching a block. It records what it saw only if it is given True."""


@dataclass(frozen=True)
class Step:
    """Which block is being watched."""

    event: str
    benchmark: str
    position: int
    """How many samples of its event came before it."""
    calls: int = 1
    """How many calls of a test's function it makes if it is watched."""


@dataclass(frozen=True, eq=False)
class Instrument:
    variable: str
    """The environment variable that asks for it."""
    wanted: str
    """That variable's value: EVERY_EVENT for a few settled steps of each, or the name of one event for all of its."""
    start: Callable[[Step], Stop | None]
    """Gives None if it cannot start."""
    wants: Callable[[Step], bool] = lambda _: True
    """Whether it has anything to see in a block."""
    most_steps: int = 20
    """Of an event that it is asked for by name."""


class InstructionCounter(Protocol):
    name: str
    """Tells apart counts that cannot be compared."""

    def pause(self) -> int | None:
        """Stop counting if it is, and give the total so far. None if it cannot be read, which it has said."""

    def resume(self) -> None: ...

    def note_block(self, step: Step, start: int) -> None:
        """Note that a block, which began when the total was `start`, has just given a sample."""


class ObservedBlock(SampleBuffer):
    """One open block. As a buffer it has no rows, so the block's end always comes to the observer."""

    def __init__(self, channel: Channel, step: Step, count_at_start: int | None) -> None:
        super().__init__(channel)
        self.step, self.count_at_start = step, count_at_start
        self.began = self.opened = perf_counter()
        self.stop: Stop | None = None
        self.is_disturbed = False
        self.calls = 1
        """Its sample is for one of this many calls. With 0, it gives none."""
        self.instructions: int | None = None
        self.excess = 0.0
        """What instruments added to steps inside it."""


@dataclass
class _Event:
    samples: int = 0
    latest: deque[float] = field(default_factory=lambda: deque(maxlen=3))
    watched: Counter[Instrument] = field(default_factory=Counter)
    """How many steps each instrument has had."""
    last_watched: dict[Instrument, int] = field(default_factory=dict)


# By context, which tells the blocks around a step from those that other threads and tasks have open beside it.
_enclosing: ContextVar[tuple[ObservedBlock, ...]] = ContextVar("benchlog_enclosing", default=())


class Observer:
    """The caller must hold the recorder's lock. `channel_of` and `sample` are its `event_channel` and `sample`."""

    def __init__(
        self,
        instruments: Sequence[Instrument],
        counter: InstructionCounter | None,
        channel_of: Callable[..., Channel | None],
        sample: Callable[[Channel, float, float], None],
    ) -> None:
        self._instruments, self._counter = instruments, counter
        self._channel_of, self._sample = channel_of, sample
        self.is_counting = counter is not None
        self._events: dict[tuple[str, str], _Event] = defaultdict(_Event)
        self._open: set[ObservedBlock] = set()
        self.watched: ObservedBlock | None = None
        """The block that an instrument is slowing now."""
        atexit.register(self._tell_of_idle_instruments)

    def begin(self, event: str, channel: Channel | None = None, calls: int = 1) -> ObservedBlock | None:
        """Open a block, and start an instrument if one is due. `channel` replaces the usual one for its time."""
        count = None
        if self._counter:
            count = self._counter.pause()
            channel = channel or self._channel_of(event, "instructions", unit="instructions")
        if not (channel := channel or self._channel_of(event, "wall")):
            return None
        if self._counter:
            channel.run.note_counter(self._counter.name)
            if (channel.run.id, event) not in self._events:
                gc.collect()  # Or what the program did before would decide in which block the next collection falls.
        state = self._events[channel.run.id, event]
        block = ObservedBlock(channel, Step(event, channel.run.benchmark, state.samples, calls), count)
        block.is_disturbed = self.watched is not None
        enclosing = tuple(other for other in _enclosing.get() if other in self._open)
        instrument = None if self.watched or len(enclosing) < len(self._open) else self._due(block.step, state)
        _enclosing.set((*enclosing, block))
        self._open.add(block)
        if self._counter:
            self._counter.resume()
        if instrument:
            state.watched[instrument] += 1
            state.last_watched[instrument] = state.samples
            block.stop = instrument.start(block.step)
            if block.stop:
                self.watched = block
        return block

    def end(self, block: SampleBuffer, now: float, seconds: float, is_sound: bool) -> None:
        """Close a block, and add its sample if it is sound and no instrument has slowed it."""
        assert isinstance(block, ObservedBlock)
        if block not in self._open:  # It began before a fork or a new run.
            return
        if block.stop:
            block.stop(is_sound)
            self.watched, seconds = None, perf_counter() - block.began
        cost: float | None = seconds
        if self._counter:
            count = self._counter.pause()
            if count is not None and block.count_at_start is not None:
                block.instructions = count - block.count_at_start
            cost = block.instructions
        self._open.remove(block)
        state = self._events[block.channel.run.id, block.step.event]
        if block.stop:
            self._spare_others(cost, state)
        elif is_sound and block.calls and cost is not None and not block.is_disturbed and cost > block.excess:
            self._sample(block.channel, now, (cost - block.excess) / block.calls)
            state.samples += 1
            state.latest.append(cost - block.excess)
            if self._counter and block.count_at_start is not None and not block.excess and block.calls == 1:
                self._counter.note_block(block.step, block.count_at_start)
        if self._counter and self._open:
            self._counter.resume()

    def abandon(self) -> None:
        """Stop whatever is being watched, and keep nothing of the open blocks."""
        if self.watched and self.watched.stop:
            self.watched.stop(False)
        self.watched = None
        self._open.clear()
        self._events.clear()

    def _due(self, step: Step, state: _Event) -> Instrument | None:
        for instrument in (instrument for instrument in self._instruments if instrument.wants(step)):
            watched = state.watched[instrument]
            if instrument.wanted == EVERY_EVENT:
                is_due = watched < len(_SAMPLES_BEFORE) and state.samples >= _SAMPLES_BEFORE[watched]
                if is_due and state.samples > state.last_watched.get(instrument, 0):
                    return instrument
            elif instrument.wanted == step.event and watched < instrument.most_steps:
                return instrument
        return None

    def _spare_others(self, cost: float | None, state: _Event) -> None:
        """Take an instrument's cost out of the other open blocks.

        A block around the watched step counts that step at its usual cost, if that is known.
        """
        for other in self._open:
            if cost is None or not state.latest:
                other.is_disturbed = True
            else:
                other.excess += cost - sorted(state.latest)[len(state.latest) // 2]

    def _tell_of_idle_instruments(self) -> None:
        used = {instrument.variable for state in self._events.values() for instrument in +state.watched}
        for instrument in {instrument.variable: instrument for instrument in self._instruments}.values():
            if self._events and instrument.variable not in used:
                names = ", ".join(sorted({event for _, event in self._events})[:5])
                tell(
                    f"{instrument.variable}={instrument.wanted} found no step to watch. With 1, an event needs "
                    f"{_SAMPLES_BEFORE[0] + 1} blocks, one after the other; or set it to an event's name ({names})."
                )
