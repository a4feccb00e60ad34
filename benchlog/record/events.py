"""The blocks that a program wraps its steps in."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar

from benchlog.record import probe
from benchlog.record.clock import perf_counter
from benchlog.record.journal.channel import OFF, Channel, SampleBuffer
from benchlog.record.kernel_steps import KernelStep, Spans
from benchlog.record.names import name_of
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder, wall_buffers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from enum import Enum
    from typing import Any, ParamSpec, Self, TypeVar

    P = ParamSpec("P")
    R = TypeVar("R")

# One event object may time several blocks at once: in threads, in tasks, or nested in itself. The first block uses
# the object itself. Each other block uses a copy, its "twin", which this variable holds for each thread and task.
_twins: ContextVar[tuple[tuple[object, Any], ...]] = ContextVar("benchlog_twins", default=())


# The bits of `_mode`, which is zero for a block that needs no more than the clock.
_SYNC = 1  # The block waits for the devices at both ends.
_HOST_ONLY = 4  # The block never waits.
_SHARED = 2  # The object has had two blocks open at once, so a block may belong to a twin.
_SYNC_OF_MODE = {0: None, _SYNC: True, _HOST_ONLY: False}

# The usual path has the clock as a default argument, which is as quick as a global and out of freezegun's reach.
_CLOCK = perf_counter if perf_counter.args else perf_counter.func

_KERNEL_FIGURES = (("kernel_count", "", "lower"), ("peak_memory", "B", "lower"), ("gflops", "GFLOPS", "higher"))


class _Block:
    __slots__ = ("_mode", "event", "time")
    _mode: int
    event: Enum | str
    time: float

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        """Use the event as a decorator: each call is a block."""
        from benchlog.record.block_decorator import decorate

        return decorate(lambda: self._copy(type(self)), function)

    def start(self) -> Self:
        """Begin a block, for code that cannot use `with`, such as a pair of hooks."""
        return self.__enter__()

    def stop(self) -> float:
        """End the block that `start` began, and return its seconds. They are NaN if no block is open."""
        if not self._has_open_block():
            tell(f"{name_of(self.event)} was stopped with no start(), so that gives no sample.", once="not started")
            return float("nan")
        self.__exit__(None, None, None)
        return self.time

    def cancel(self) -> None:
        """End the block that `start` began, if one is open, and record nothing of it."""
        if self._has_open_block():
            self.__exit__(Exception, None, None)

    def _has_open_block(self) -> bool:
        return self._has_own_block() or any(owner is self for owner, _ in _twins.get())

    def _has_own_block(self) -> bool:
        raise NotImplementedError

    def __enter__(self) -> Self:
        raise NotImplementedError

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        raise NotImplementedError

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, error_type: object, error: object, traceback: object) -> None:
        self.__exit__(error_type, error, traceback)

    def _copy(self, kind: type[Any] | None = None) -> Any:
        """Return a new event like this one. A twin is of the base class, or a subclass would see its block twice."""
        raise NotImplementedError

    def _enter_twin(self) -> Self:
        self._mode |= _SHARED
        twin = self._copy()
        _twins.set((*_twins.get(), (self, twin)))
        entered: Self = twin.__enter__()
        return entered

    def _exit_twin(self, error_type: object) -> bool:
        """End the twin of this thread or task. Return False if there is none, and the block is the object's own."""
        twins = _twins.get()
        for index in reversed(range(len(twins))):
            owner, twin = twins[index]
            if owner is self:
                twin.__exit__(error_type, None, None)
                _twins.set(twins[:index] + twins[index + 1 :])
                self.time = twin.time
                return True
        return False


class WallTimeEvent(_Block):
    """Records the time that a block or a function takes, as the metric `<event>_wall`.

    A block that raises is not a sample. `time` holds the seconds afterwards, whether recording is on or not.
    While recording is on, the time includes the work that the block queued on a device of tinygrad, PyTorch, JAX or
    CuPy. `sync=False` asks for the host's time alone. `sync=True` waits in every block, with recording off too.
    """

    __slots__ = ("_buffer", "started")
    _buffer: SampleBuffer | None  # None while no block is open.

    # With a device, no buffer is kept in `wall_buffers` and none has rows. So each block goes through the recorder at
    # both ends, which has `record/device_waits.py` wait.
    #
    # Each attribute and call on the usual path adds to the cost that benchmarks/overhead.py measures. `__enter__`
    # makes no call between testing `_buffer` and setting it, so Python cannot switch threads between the two.
    def __init__(self, event: Enum | str, sync: bool | None = None) -> None:
        self.event = event
        if sync is None:
            self._mode = 0
        else:
            self._mode = _SYNC if sync else _HOST_ONLY
        self._buffer = None

    def __enter__(self, _clock: Callable[[], float] = _CLOCK) -> Self:
        if self._mode or self._buffer is not None:
            if self._mode & _SHARED or self._buffer is not None:
                return self._enter_twin()
            self._buffer = OFF
            if self._mode & _SYNC:
                probe.current.synchronize()
        try:
            self._buffer = wall_buffers[self.event]
        except KeyError:
            self._buffer = OFF
            self._buffer = recorder.wall_buffer(self.event, self._sync)
        self.started = _clock()
        return self

    def __exit__(
        self, error_type: object, error: object, traceback: object, _clock: Callable[[], float] = _CLOCK
    ) -> None:
        if self._mode:
            if self._mode & _SHARED and self._exit_twin(error_type):
                return
            if self._mode & _SYNC and error_type is None:
                probe.current.synchronize()
        now = _clock()
        self.time = seconds = now - self.started
        buffer: SampleBuffer = self._buffer  # type: ignore[assignment]
        self._buffer = None
        if error_type is None:
            for row in buffer.rows:
                buffer.values[row] = seconds
                buffer.times[row] = now
                return
        if buffer is not OFF:
            self.time = recorder.end_block(self.event, buffer, now, seconds, error_type is not None, self._sync)

    def _has_own_block(self) -> bool:
        return self._buffer is not None

    @property
    def _sync(self) -> bool | None:
        return _SYNC_OF_MODE[self._mode & ~_SHARED]

    def _copy(self, kind: type[Any] | None = None) -> Any:
        return (kind or WallTimeEvent)(self.event, sync=self._sync)


class KernelTimeEvent(_Block):
    """Records the time of tinygrad's or PyTorch's kernels within a block or a function, as `<event>_kernel`.

    The run also gets a table of the kernels, and `<event>_gflops`, `<event>_kernel_count` and `<event>_peak_memory`.

    `time` holds the seconds afterwards, or NaN if they could not be measured, which is said once. Timing kernels slows
    PyTorch, and tinygrad on a GPU. So in a run that also records wall times, only some of their blocks are timed. Those
    give no wall sample, and the others have the `time` NaN.
    """

    __slots__ = ("_channel", "_is_open", "_position", "_probe", "_started", "_stop")
    _stop: Callable[[], KernelStep | str] | None  # None if the block's kernels are not timed.
    _position: int | None  # Among its event's blocks, if only some of them are timed.

    def __init__(self, event: Enum | str) -> None:
        self.event = event
        self._mode = 0
        self._is_open = False

    def __enter__(self) -> Self:
        if self._mode or self._is_open:
            return self._enter_twin()
        self._is_open = True
        name, self._probe = name_of(self.event), probe.current.of_kernels()
        self._channel = recorder.event_channel(name, "kernel")
        if recorder.turns_address:
            recorder.take_turn(f"{name}_kernel")
        self._started, self._stop, self._position = perf_counter(), None, None
        if self._channel and (first := self._probe.first_watched_blocks()) and recorder.wall_channels():
            self._position = recorder.kernel_watch.begin(self._channel.run.benchmark, name, first)
            if self._position is None:
                recorder.note_pause(perf_counter() - self._started)
                return self
        self._stop = self._probe.time_kernels(name)
        if self._probe.is_slow:
            recorder.note_pause(perf_counter() - self._started)
        return self

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        if self._mode and self._exit_twin(error_type):
            return
        self.time = float("nan")
        if self._stop:
            if self._probe.is_slow:
                probe.current.synchronize()  # The device's own work belongs to the blocks around this one.
            stopping, measured = perf_counter(), self._stop()
            if not isinstance(measured, str):
                self.time = measured.seconds
            if self._channel and error_type is None:
                self._record(self._channel, measured)
            if self._probe.is_slow:
                recorder.note_pause(perf_counter() - stopping)
            if self._position is not None:
                recorder.kernel_watch.end()
        self._is_open = False

    def _record(self, channel: Channel, step: KernelStep | str) -> None:
        """Record the block's kernels in the run in which it began, which `channel` belongs to."""
        event, label = name_of(self.event), channel.run.benchmark
        if isinstance(step, str):
            tell(f"{event}_kernel is absent: {step}. Other metrics are kept.", once=step)
            return
        if not recorder.takes(channel, self._started):
            return
        recorder.sample(channel, now := perf_counter(), step.seconds)
        figures = (step.calls, step.peak_memory, step.flops / step.seconds / 1e9)
        for (kind, unit, better), value in zip(_KERNEL_FIGURES, figures, strict=True):
            # A block that only copies has no rate, some devices' memory is not counted, and a count may be NaN.
            if value > 0:
                if (beside := channel.companions.get(kind)) is None:
                    beside = channel.companions[kind] = recorder.event_channel(event, kind, label, unit, better)
                if beside:
                    recorder.sample(beside, now, value)
        if step.reported:
            recorder.attach(label, "kernels", event, Spans, step, self._position)

    def _has_own_block(self) -> bool:
        return self._is_open

    def _copy(self, kind: type[Any] | None = None) -> Any:
        return (kind or KernelTimeEvent)(self.event)
