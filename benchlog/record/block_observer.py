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
from benchlog.record.journal.channel import Channel
from benchlog.record.journal.sample_buffer import SampleBuffer
from benchlog.record.observed_block import Keep, ObservedBlock, Step
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder

EVERY_EVENT = "1"
# After how many samples a step is watched. Where warm-up ends is known only later, so they reach far into a long run.
# They are fixed, so that two commits watch the same steps.
_SAMPLES_BEFORE = (4, 5, 6, 9, 12, 27, 58, 121)


@dataclass(frozen=True, eq=False)
class Instrument:
    variable: str
    """The environment variable that asks for it."""
    wanted: str
    """That variable's value: EVERY_EVENT for a few settled steps of each, or the name of one event for all of its."""
    start: Callable[[Step], Callable[[], Keep] | None]
    """Gives a function that stops watching, which gives one that records what was seen. None if it cannot start."""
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
    """The caller must hold the recorder's lock."""

    def __init__(self, instruments: Sequence[Instrument], counter: InstructionCounter | None) -> None:
        self._instruments, self._counter = instruments, counter
        self.is_counting = counter is not None
        self._events: dict[tuple[str, str], _Event] = defaultdict(_Event)
        self._open: set[ObservedBlock] = set()
        self._watched: ObservedBlock | None = None
        atexit.register(self._tell_of_idle_instruments)

    @property
    def is_watching(self) -> bool:
        return self._watched is not None

    def begin(self, event: str, timed: Channel | None = None, calls: int = 1) -> ObservedBlock | None:
        """Open a block, and start an instrument if one is due.

        `timed` is the channel for its time, if that is not the event's usual one.
        """
        count = self._counter.pause() if self._counter else None
        kind, unit = ("instructions", "instructions") if self._counter else ("wall", "s")
        if (channel := timed or recorder.event_channel(event, kind, unit=unit)) is None:
            return None
        if self._counter:
            channel.run.note_counter(self._counter.name)
            if (channel.run.id, event) not in self._events:
                gc.collect()  # Or what the program did before would decide in which block the next collection falls.
        state = self._events[channel.run.id, event]
        block = ObservedBlock(channel, Step(event, channel.run.benchmark, state.samples, calls))
        block.count_at_start, block.is_disturbed = count, self._watched is not None
        enclosing = tuple(other for other in _enclosing.get() if other in self._open)
        instrument = None if self._watched or len(enclosing) < len(self._open) else self._due(block.step, state)
        _enclosing.set((*enclosing, block))
        self._open.add(block)
        if self._counter:
            self._counter.resume()
        if instrument:
            state.watched[instrument] += 1
            state.last_watched[instrument] = state.samples
            block.stop = instrument.start(block.step)
            self._watched = block if block.stop else None
        return block

    def end(self, block: SampleBuffer, now: float, seconds: float, has_raised: bool) -> None:
        assert isinstance(block, ObservedBlock) and block.channel
        if block not in self._open:  # It began before a fork or a new run.
            recorder.takes(block.channel, block.began)
            return
        keep = block.stop() if block.stop else None
        value = self._instructions_in(block) if self._counter else seconds
        block.instructions = value if self._counter else None
        self._open.remove(block)
        state = self._events[block.channel.run.id, block.step.event]
        is_sound = not has_raised and recorder.takes(block.channel, block.began)
        if keep:
            self._watched = None
            if is_sound:
                keep()
            self._spare_others(block, value if self._counter else perf_counter() - block.began, state)
        elif is_sound and block.calls and value is not None and not block.is_disturbed and value > block.excess:
            recorder.sample(block.channel, now, (value - block.excess) / block.calls)
            state.samples += 1
            state.latest.append(value - block.excess)
            if self._counter and block.count_at_start is not None and not block.excess and block.calls == 1:
                self._counter.note_block(block.step, block.count_at_start)
        if self._counter and self._open:
            self._counter.resume()

    def abandon(self) -> None:
        """Stop whatever is being watched, and keep nothing of the open blocks."""
        if self._watched and self._watched.stop:
            self._watched.stop()
        self._watched = None
        self._open.clear()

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

    def _instructions_in(self, block: ObservedBlock) -> int | None:
        count = self._counter.pause() if self._counter else None
        return None if count is None or block.count_at_start is None else count - block.count_at_start

    def _spare_others(self, watched: ObservedBlock, cost: float | None, state: _Event) -> None:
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
            if recorder.observer is self and self._events and instrument.variable not in used:
                names = ", ".join(sorted({event for _, event in self._events})[:5])
                tell(
                    f"{instrument.variable}={instrument.wanted} found no step to watch. With 1, an event needs "
                    f"{_SAMPLES_BEFORE[0] + 1} blocks, one after the other; or set it to an event's name ({names})."
                )
