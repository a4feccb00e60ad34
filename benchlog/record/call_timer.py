"""Times a function in rounds of calls, and records one call's share of each round.

The rounds are coroutines, so that one code serves async functions too. With a plain function they never suspend.
"""

import gc
import inspect
import keyword
import math
import os
import sys
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from benchlog.model.pytest_names import CALL, CALL_TIME, LOOP_FILE
from benchlog.record import probe
from benchlog.record.clock import perf_counter
from benchlog.record.journal.channel import Channel
from benchlog.record.recorder import recorder

TEST_TIME = "BENCHLOG_TEST_TIME"
"""In a side of a pair, the seconds of rounds that each function gets."""
_COUNTED_ROUNDS = 2
_COUNTED_INSTRUCTIONS = 10_000_000  # In a round of this many, those of benchlog's own are under 0.2%.
_MOST_SPELLED_ARGUMENTS = 16
_MOST_SINGLE_CALLS = 5000
_PROFILED_ROUNDS = 20
_ROUNDS_IN_PROFILE = 4  # A profile of one short call would be mostly the profiler's own first steps.


@dataclass(frozen=True)
class Settings:
    min_time: float = 250e-6
    """Of a round. Reading the clock then adds under 0.1% to it."""
    max_time: float = 0.5
    slow_first_call: float = 0.05
    """After a first call of this long, a round is one call, with no calibration."""
    min_rounds: int = 5
    max_rounds: int = 1000
    longest_time: float = math.inf
    """After this, no round begins, even if there have been fewer than `min_rounds`."""
    warmup_time: float = 0.0
    disable_gc: bool = False
    timer: Callable[[], float] = perf_counter
    group: str | None = None
    times_single_calls: bool = False


@dataclass(frozen=True)
class Call:
    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    is_async: bool


@dataclass(frozen=True)
class Pedantic:
    """The arguments of `benchmark.pedantic` that say how to run."""

    setup: Callable[..., Any] | None
    teardown: Callable[..., Any] | None
    rounds: int
    warmup_rounds: int
    iterations: int


class Measurement:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._observer = settings, recorder.observing()
        self._is_counting = bool(self._observer and self._observer.is_counting)
        self._channel = call_channel()
        self._is_calibrated = False
        self._loops: dict[str, Any] = {}
        self.samples: list[float] = []
        self.iterations = 1
        self.result: Any = None
        """Of the last round's last call."""

    async def calibrated(self, call: Call, first_seconds: float) -> None:
        """Find how many calls fill a round, and then time rounds.

        `first_seconds` is the time of one call that has been made already.
        """
        if self._is_counting:
            while (count := await self._round(call, self.iterations, is_kept=False)) and count < _COUNTED_INSTRUCTIONS:
                self.iterations *= 2 ** math.ceil(math.log2(_COUNTED_INSTRUCTIONS / count))
            for _ in range(_COUNTED_ROUNDS):
                await self._round(call, self.iterations)
            return
        settings = self._settings
        # A first call can be a thousand times as slow as the next, so only a very long one settles the matter.
        while first_seconds < settings.slow_first_call:
            tries = []
            for _ in range(2):  # One stall must not end the search.
                started = perf_counter()
                await self._timed(call, self.iterations)
                tries.append(perf_counter() - started)
            if (seconds := min(tries)) >= settings.min_time:
                break
            self.iterations = math.ceil(self.iterations * min(1.2 * settings.min_time / seconds, 10))
        self._is_calibrated = True
        until = perf_counter() + settings.warmup_time
        while perf_counter() < until:
            await self._timed(call, self.iterations)
        started = own_time()
        for done in range(1, settings.max_rounds + 1):
            await self._round(call, self.iterations)
            limit = settings.max_time if done >= settings.min_rounds else settings.longest_time
            if own_time() - started > limit and not (self._is_short_of_profiles(done) and own_time() - started < 1):
                break
        if settings.times_single_calls and not self._observer:
            await self._single_calls(call)

    def _is_short_of_profiles(self, rounds: int) -> bool:
        return bool(self._observer) and rounds < (500 if _wants_single_calls() else _PROFILED_ROUNDS)

    async def _single_calls(self, call: Call) -> None:
        """Time calls one by one, for the statistics of the tail: enough for a 99th percentile, unless they are slow."""
        if not (channel := recorder.channel("calls", CALL_TIME)):
            return
        started, limit = own_time(), 20.0
        later_limits = {100: 2.0, 500: self._settings.max_time}  # The seconds at which to stop, from that call on.
        for done in range(1, _MOST_SINGLE_CALLS + 1):
            if done % 10 == 1:
                take_turn()
            seconds = self._without_delay(await self._timed(call, 1))
            recorder.sample(channel, perf_counter(), seconds)
            limit = later_limits.get(done, limit)
            if own_time() - started > limit:
                break

    def _without_delay(self, seconds: float) -> float:
        """Return the seconds, in a side of a pair less those for which another program had the core."""
        if not (recorder.turns and self._settings.timer is perf_counter):
            return seconds
        delay, seconds = recorder.turns.delay(), recorder.turns.less_frozen(seconds)
        return seconds - delay if delay < seconds else seconds

    async def pedantic(self, call: Call, plan: Pedantic) -> None:
        self.iterations = plan.iterations
        rounds = min(plan.rounds, _COUNTED_ROUNDS + 1) if self._is_counting else plan.rounds
        keeps_calls = self._settings.times_single_calls and plan.iterations == 1 and not self._observer
        for done in range(-plan.warmup_rounds, rounds):
            own = await _set_up(call, plan)
            if done < 0:
                await self._timed(own, plan.iterations)
            else:
                await self._round(own, plan.iterations)
                if keeps_calls and (calls := recorder.channel("calls", CALL_TIME)):
                    recorder.sample(calls, perf_counter(), self.samples[-1])
            if plan.teardown:
                await _awaited(plan.teardown(*own.args, **own.kwargs))

    async def _round(self, call: Call, calls: int, is_kept: bool = True) -> float | None:
        """Time one round. Return its instructions, if they were counted."""
        take_turn()
        if self._observer is None:
            started, seconds = perf_counter(), self._without_delay(await self._timed(call, calls))
            self.samples.append(seconds / calls)
            if self._channel and recorder.takes(self._channel, started):
                recorder.sample(self._channel, perf_counter(), seconds / calls)
            return None
        loop, arguments = self._loop(call)
        watched_calls = 1
        if calls > 1 and self._is_calibrated and not _wants_single_calls():
            watched_calls = _ROUNDS_IN_PROFILE * calls
        collects = gc.isenabled()
        if self._settings.disable_gc:
            gc.disable()
        block = self._observer.begin(CALL, self._channel, watched_calls)
        if block and block.stop:
            calls = block.step.calls
        seconds, has_raised = 0.0, True
        try:
            outcome = loop(repeat(None, calls), self._settings.timer, *arguments)
            seconds, self.result = await outcome if call.is_async else outcome
            has_raised = False
        finally:
            if block:
                block.calls = calls if is_kept else 0
                recorder.end_block(CALL, block, perf_counter(), seconds, has_raised)
            if collects:
                gc.enable()
        self.samples.append(seconds / calls)
        return block.instructions if block else None

    async def _timed(self, call: Call, calls: int) -> float:
        loop, arguments = self._loop(call)
        tracer, collects = sys.gettrace(), gc.isenabled()
        sys.settrace(None)  # Such as coverage's.
        if self._settings.disable_gc:
            gc.disable()
        try:
            outcome = loop(repeat(None, calls), self._settings.timer, *arguments)
            seconds, self.result = await outcome if call.is_async else outcome
        finally:
            if collects:
                gc.enable()
            sys.settrace(tracer)
        return float(seconds)

    def _loop(self, call: Call) -> tuple[Any, Sequence[Any]]:
        """Make a loop with the call spelled out, as timeit does: `function(*args, **kwargs)` would add about 40 ns.

        It waits for a device at both ends, so its time includes the work that the calls queued.
        """
        is_plain = all(name.isidentifier() and not keyword.iskeyword(name) for name in call.kwargs)
        if is_plain and len(call.args) + len(call.kwargs) <= _MOST_SPELLED_ARGUMENTS:
            values = [*call.args, *call.kwargs.values()]
            prefixes = [*repeat("", len(call.args)), *(f"{name}=" for name in call.kwargs)]
        else:
            values, prefixes = [call.args, call.kwargs], ["*", "**"]
        names = [f"argument{number}" for number in range(len(values))]
        spelled = ", ".join(prefix + name for prefix, name in zip(prefixes, names, strict=True))
        define, wait = ("async def", "await ") if call.is_async else ("def", "")
        source = (
            f"{define} benchmarked_call(repeats, timer, waited, {', '.join(['function', *names])}):\n"
            "    next(repeats)\n"
            "    waited()\n"
            "    started = timer()\n"
            f"    for _ in repeats: {wait}function({spelled})\n"
            f"    result = {wait}function({spelled})\n"
            "    ended = timer()\n"
            "    return (timer() if waited() else ended) - started, result\n"
        )
        if source not in self._loops:
            scope: dict[str, Any] = {}
            exec(compile(source, LOOP_FILE, "exec"), scope)
            self._loops[source] = scope["benchmarked_call"]
        # With no library loaded, `bool` stands in: it returns False, and is no Python function for a profile to show.
        waits = probe.current.waited_for_queue if probe.current.libraries and not self._is_counting else bool
        return self._loops[source], [waits, call.function, *values]


def call_channel() -> Channel | None:
    """Return the channel for the time of one call. The caller warms up by itself."""
    return recorder.channel("metric", CALL_TIME, unit="s", better="lower", event=CALL, measures="wall", warmup="0")


def _wants_single_calls() -> bool:
    """Say whether the profile that is being taken is of the slowest calls, or of one call's memory."""
    return os.environ.get("BENCHLOG_PROFILE_OF") in ("tail", "memory")


def take_turn() -> None:
    """Let the other side of a pair run, if it is its turn."""
    if recorder.turns_address:
        recorder.take_turn(f"{CALL}_wall")


def finish(measuring: Coroutine[Any, Any, Any]) -> Any:
    """Run a measurement of a plain function, which never suspends, and return its result."""
    try:
        measuring.send(None)
    except StopIteration as end:
        return end.value
    raise TypeError("setup and teardown can wait for something only if the target is an async function")


def own_time() -> float:
    """Return a clock that stands still while the other side of a pair runs."""
    return perf_counter() - (recorder.turns.waited if recorder.turns else 0)


async def _set_up(call: Call, plan: Pedantic) -> Call:
    if not plan.setup:
        return call
    # pytest-codspeed passes the arguments to `setup`, and pytest-benchmark passes none.
    if (call.args or call.kwargs) and inspect.signature(plan.setup).parameters:
        made = await _awaited(plan.setup(*call.args, **call.kwargs))
    else:
        made = await _awaited(plan.setup())
    if made and (call.args or call.kwargs):
        raise TypeError("give the arguments either to pedantic or as the result of setup, and not both")
    return Call(call.function, made[0], made[1], call.is_async) if made else call


async def _awaited(result: Any) -> Any:
    return await result if inspect.iscoroutine(result) else result
