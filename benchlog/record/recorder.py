"""Routes samples to the run that the current label names, from a process's first sample to its exit."""

from __future__ import annotations

import atexit
import functools
import os
import sys
from _thread import RLock, _local
from collections.abc import Callable, Container

from benchlog.model.metric_names import PHASES
from benchlog.record import exit_status, probe
from benchlog.record.clock import perf_counter
from benchlog.record.journal.channel import OFF, Channel, SampleBuffer
from benchlog.record.journal.process_tree import ProcessTree, rank_of
from benchlog.record.kernel_steps import KernelWatch
from benchlog.record.names import benchmark_name, name_of, watch_benchmark_name
from benchlog.record.problems import tell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal, ParamSpec, TypeVar

    from benchlog.model.runs import Status
    from benchlog.record.block_observer import Observer
    from benchlog.record.early_end import EarlyEnd
    from benchlog.record.journal.open_run import OpenRun
    from benchlog.record.journal.writer import Writer
    from benchlog.record.turn_client import Turns

    P = ParamSpec("P")
    R = TypeVar("R")
    ChannelKind = Literal["metric", "curve", "not finite", "calls", "arrivals"]

_MAX_CACHED_EVENTS_WHILE_OFF = 64

wall_buffers: dict[object, SampleBuffer] = {}
"""The open buffers of the current label by event: the one look-up that a WallTimeEvent makes."""


def _never_raises(method: Callable[P, R]) -> Callable[P, R | None]:
    """Make a method tell the user of an exception, and return None."""

    @functools.wraps(method)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            return method(*args, **kwargs)
        except Exception as error:
            _tell_broken(error)
            return None

    return guarded


class _Pauses(_local):
    """How long each thread has spent in benchlog's own work, or waiting for a turn."""

    seconds = 0.0


class Recorder:
    """The state of recording in this process. None of its methods raises."""

    def __init__(self) -> None:
        self._label = ""
        self._name_in_environment = ""
        self._is_environment_stale = False
        self.tree: ProcessTree | None = None
        self._inspections = 0
        self._disturbed_until = 0.0
        self._last_new_run = 0.0
        self._lock = RLock()
        self.make_observer: Callable[[], Observer | None] = lambda: None
        """Asked at the first block of each run. `probes` replaces it."""
        self.observer: Observer | None = None
        self.on_new_run: Callable[[OpenRun], None] = lambda _: None
        self._pauses: _Pauses | None = None
        self.turns_address = os.environ.get("BENCHLOG_TURNS", "")
        """Where to ask for turns. It is set only in a side of a pair."""
        self.turns: Turns | None = None
        self.early_end: EarlyEnd | None = None
        """Set in a side of a pair that is to run only its first steps."""
        if flag := os.environ.get("BENCHLOG_ENOUGH_FILE"):
            from benchlog.record.early_end import EarlyEnd

            self.early_end = EarlyEnd(os.environ["BENCHLOG_ENOUGH"], flag)
            self._pauses = _Pauses()  # So that each sample comes to `sample`, and is counted.
        self._reset()

    def _reset(self) -> None:
        if self.observer:
            self.observer.abandon()
        self.observer, self._has_asked_for_observer = None, False
        self._writer: Writer | None = None
        self._runs: dict[str, OpenRun] = {}
        self._channels: dict[tuple[str, ...], Channel] = {}
        self._attachments: dict[tuple[str, str, str], Any] = {}
        self._totals: dict[tuple[str, str], dict[object, float]] = {}
        """Seconds that probes add up, by label and metric. Each part of one becomes a sample when its run ends."""
        self.kernel_watch = KernelWatch()
        wall_buffers.clear()

    def start(self) -> None:
        """Begin under the environment's name, unless a parent process has passed on its own label."""
        label = self._name_in_environment = benchmark_name()
        watch_benchmark_name(self._on_environment_write)
        if inherited := ProcessTree.inherited():
            self.tree, label = inherited
            self._watch_process()
        self.relabel(label)

    @property
    def label(self) -> str:
        """The name of the benchmark that is being recorded, or "" while recording is off."""
        if self._is_environment_stale:
            with self._lock:
                if self._reread_environment():
                    self.relabel(self._name_in_environment)
        return self._label

    def _on_environment_write(self) -> None:
        # The variable is compared at the next use and not now: `mock.patch.dict` deletes it and puts it back,
        # and that must not replace a label that the program has set.
        with self._lock:
            self._is_environment_stale = True
            wall_buffers.clear()

    def _reread_environment(self) -> bool:
        """Return whether the environment names another benchmark than when it was last read."""
        if not self._is_environment_stale:
            return False
        self._is_environment_stale = False
        previous_name, self._name_in_environment = self._name_in_environment, benchmark_name()
        return self._name_in_environment != previous_name

    def relabel(self, label: str) -> None:
        # Bytes from the environment that are not UTF-8 could be neither stored nor sent.
        label = label.encode(errors="backslashreplace").decode()
        if label and not label.endswith(variant := os.environ.get("BENCHLOG_VARIANT", "")):
            # Without the suffix, a label that the program sets would put all of a suite's variants in one series.
            label += variant
        if label and os.name != "posix":
            tell("recording needs Linux or macOS, so nothing is kept; run under WSL.", once="platform")
            return
        with self._lock:
            self._reread_environment()  # This label outranks any earlier change to the environment.
            if self.turns and label != self._label:
                self.turns.release_core()
            self._label = label
            wall_buffers.clear()
            if label and self.tree is None:
                self.tree = ProcessTree.for_working_directory()
                self._watch_process()
            if label and self.tree and self.tree.rank and self.tree.is_root_process():
                # Its journal tells the other ranks that it is running, before it has a sample.
                _never_raises(self._open)(self.tree)
            if self.tree is not None:
                self.tree.pass_on(label)

    def channel(self, kind: ChannelKind, name: str, label: str = "", **details: str) -> Channel | None:
        """Return the channel of a metric or curve under `label` or the current one, or None while recording is off."""
        if not (label := label or self.label):
            return None
        key = (label, kind, name, details.get("series", ""))
        if (known := self._channels.get(key)) is not None:
            return known
        if self.observer and self.observer.is_counting and details.get("measures") != "instructions":
            return None  # Writing another figure would add instructions to the blocks around it.
        with self._lock:
            if key not in self._channels and (run := self.run(label, create=True)):
                self._channels[key] = Channel(run, {"kind": kind, "name": name, **details})
            return self._channels.get(key)

    def event_channel(
        self, event: str, kind: str, label: str = "", unit: str = "s", better: str = "lower"
    ) -> Channel | None:
        """Return the channel of one thing that an event measures, such as the wall time of "step"."""
        return self.channel("metric", f"{event}_{kind}", label, event=event, measures=kind, unit=unit, better=better)

    @_never_raises
    def run(self, label: str, *, create: bool = False) -> OpenRun | None:
        """Return the label's run, if it has begun or is to begin now."""
        with self._lock:
            if create and self.tree and label not in self._runs:
                from benchlog.record.journal.open_run import OpenRun

                self._runs[label] = OpenRun(self._open(self.tree), self.tree, label)
                self.on_new_run(self._runs[label])
            return self._runs.get(label)

    def observing(self) -> Observer | None:
        """Return the observer, if the user has asked for profiles, memory or counts."""
        if not self.label:
            return None
        if not self._has_asked_for_observer:
            self._has_asked_for_observer = True
            self.observer = self.make_observer()
        return self.observer

    @property
    def is_profiling(self) -> bool:
        """Whether an instrument, such as the profiler, is slowing a block now."""
        return bool(self.observer and self.observer.watched)

    def wall_buffer(self, event: object, sync: bool | None) -> SampleBuffer:
        """Begin a WallTimeEvent whose buffer is not in `wall_buffers`, and return the buffer."""
        if self.turns_address:
            self.take_turn(f"{name_of(event)}_wall")
        try:
            device_block = None
            if sync is not False and self._has_queue():
                from benchlog.record.device_waits import DeviceBlock

                device_block = DeviceBlock(self.label, name_of(event), has_own_waits=bool(sync))
            with self._lock:
                buffer = self._find_buffer(event)
        except Exception as error:
            _tell_broken(error)
            return OFF
        if buffer is not OFF:
            buffer.channel.waits &= sync is not False
            buffer.device_block = device_block
            buffer.paused_before = self._pauses.seconds if self._pauses else 0.0
            buffer.opened = perf_counter()
        return buffer

    def _has_queue(self) -> bool:
        """Say whether blocks must wait for a device. Counted instructions are the host's alone."""
        observer = self.observing()
        return bool(self.label) and not (observer and observer.is_counting) and probe.current.has_queue()

    def _find_buffer(self, event: object) -> SampleBuffer:
        """Return an event's buffer. If its blocks need only the clock, put it where the next one finds it quickly."""
        if observer := self.observing():
            return observer.begin(name_of(event)) or OFF
        channel = self.event_channel(name_of(event), "wall")
        if channel and (self._pauses or probe.current.has_queue()):
            wall_buffers.clear()
            return SampleBuffer(channel)
        if channel:
            wall_buffers[event] = channel.buffer
            return channel.buffer
        if len(wall_buffers) < _MAX_CACHED_EVENTS_WHILE_OFF:
            wall_buffers[event] = OFF
        return OFF

    def has_wall_sample(self) -> bool:
        """Say whether a timed block or call of the current benchmark has ended."""
        return any(channel.has_samples for channel in self.wall_channels())

    def wall_channels(self) -> list[Channel]:
        with self._lock:
            label = self.label
            return [channel for key, channel in self._channels.items() if key[0] == label and channel.is_wall_time]

    @_never_raises
    def take_turn(self, block: str) -> None:
        """Let the other side of the pair run, if it is its turn. The wait counts in no block that is open."""
        # Beginning the run asks git, which is no part of a turn.
        if (label := self.label) and not self.is_profiling and self.run(label, create=True):
            self._add_pause(self._join_pair().begin(label, block))

    def _join_pair(self) -> Turns:
        with self._lock:
            if self.turns is None:
                from benchlog.record.turn_client import Turns

                rank = rank_of(os.environ)
                self.turns = Turns(self.turns_address, rank.local_size if rank else 1)
            return self.turns

    def delays(self) -> float:
        """Return how long this thread has waited for a core so far, in a pair that leaves that out. Else 0."""
        return self.turns.all_delays() if self.turns else 0.0

    def note_pause(self, seconds: float) -> None:
        """Take time that benchlog itself has just spent out of this thread's open blocks."""
        self._add_pause(self.turns.less_frozen(seconds) if self.turns else seconds)

    def _add_pause(self, seconds: float) -> None:
        with self._lock:
            if self._pauses is None:
                self._pauses = _Pauses()
                wall_buffers.clear()
                self._close_buffers()
            self._pauses.seconds += seconds

    def _close_buffers(self) -> None:
        """Make each open block end in `end_block`, and later samples follow in the journal what is written next."""
        for channel in self._channels.values():
            channel.close_buffer()

    def end_block(
        self,
        event: object,
        buffer: SampleBuffer,
        now: float,
        seconds: float,
        has_raised: bool,
        sync: bool | None = False,
    ) -> float:
        """End a block that could not write its own sample: it is on a device, or its buffer has no row left.

        Returns its seconds, with the wait for its device and less benchlog's own.
        """
        started, channel = now - seconds, buffer.channel
        if self.turns:
            self._add_pause(self.turns.delay())
            seconds -= self.turns.frozen(max(started, buffer.opened), now)
        if self._pauses and 0 < (paused := self._pauses.seconds - buffer.paused_before) < seconds:
            seconds -= paused
        try:
            waited, is_sample = self._end_on_device(buffer, seconds, has_raised, sync)
            now, seconds = now + waited, seconds + waited
            if self.turns and waited:
                seconds -= self.turns.frozen(now - waited, now)
            # The first block is kept, since it may be the only one. If more follow, it is warm-up.
            if channel.has_samples and self.kernel_watch.has_slowed(started, now):
                is_sample = False
            with self._lock:
                if self.observer and type(buffer) is not SampleBuffer:
                    self.observer.end(buffer, now, seconds, is_sample and self.takes(channel, buffer.opened))
                elif is_sample and self.takes(channel, started):
                    self.sample(channel, now, seconds)
                    if not (self.observer or self._pauses or buffer.device_block):
                        self._find_buffer(event)
        except Exception as error:
            _tell_broken(error)
        if self.turns:  # All of this is far slower than an ordinary block's end.
            self.turns.delay()
            self.note_pause(perf_counter() - now)
        return seconds

    def _end_on_device(
        self, buffer: SampleBuffer, seconds: float, has_raised: bool, sync: bool | None
    ) -> tuple[float, bool]:
        """Wait for a block's queued work. Return how long that took, and whether the block is a sample."""
        if buffer.device_block:
            return buffer.device_block.end(seconds, has_raised)
        if sync is None and not has_raised and self._has_queue():  # The block itself has opened the device.
            started = perf_counter()
            probe.current.synchronize()
            return perf_counter() - started, True
        return 0.0, not has_raised

    def takes(self, channel: Channel, started: float) -> bool:
        """Say whether a block that began at `started` gives a sample.

        It does not if an inspection slowed it, if its run has ended, or if it began in the parent before a fork.
        """
        if channel.run.writer is not self._writer:
            if started < self._last_new_run:
                tell("a block that was open during new_run() gives no sample; call it between blocks.", once="new_run")
            return False
        return not self._inspections and started > self._disturbed_until

    def sample(self, channel: Channel, now: float, value: float, step: float = 0.0) -> None:
        try:
            with self._lock:
                if channel.run.writer is self._writer:  # Otherwise the channel's run has ended.
                    channel.add(now, value, step)
                    if self.early_end and self.early_end.is_reached(channel.run.benchmark, channel.metric):
                        self.hand_off("ok")
                        self.early_end.end()
        except Exception as error:
            _tell_broken(error)

    def add_to_total(self, metric: str, seconds: float, is_own_sample: bool = False) -> None:
        """Add to a metric of `model/metric_names.py`. What an instrument has slowed is kept apart."""
        with self._lock:
            if label := self.label:
                if not self._totals and self._writer is None:
                    self._finish_with_multiprocessing_child()
                if self.turns_address and metric in PHASES:  # Another thread or rank may have ended a turn meanwhile.
                    now = perf_counter()
                    seconds -= self._join_pair().frozen(now - seconds, now)
                part: object = None
                if is_own_sample:
                    part = object()
                elif metric in PHASES and (self._inspections or self.is_profiling):
                    part = "slowed"
                parts = self._totals.setdefault((label, metric), {None: 0.0})
                parts[part] = parts.get(part, 0.0) + seconds

    def total(self, metric: str) -> float:
        """Return what this process has added to a total of the current run so far."""
        with self._lock:
            return sum(self._totals.get((self.label, metric), {}).values())

    def drop_totals(self, metrics: Container[str]) -> None:
        with self._lock:
            self._totals = {key: parts for key, parts in self._totals.items() if key[1] not in metrics}

    def _write_totals(self) -> None:
        with self._lock:
            totals, self._totals = self._totals, {}
            for run in self._runs.values():
                run.is_over = True
            measured = {label for label, kind, *_ in self._channels if kind == "metric"}
            only_inspected = {label for label, what, _ in self._attachments if what == "inspection"} - measured
            for (label, metric), parts in totals.items():
                if label in only_inspected:
                    continue
                unit = "s" if metric in PHASES else ""
                if channel := self.channel("metric", metric, label, unit=unit, better="lower"):
                    for seconds in parts.values():
                        self.sample(channel, perf_counter(), seconds)

    def disturb(self, change: int) -> None:
        """Note that an inspection begins (+1) or ends (-1)."""
        with self._lock:
            self._inspections += change
            self._disturbed_until = perf_counter()
            self._close_buffers()

    @_never_raises
    def attach(self, label: str, what: str, name: str, make: Callable[[], Any], *added: object) -> None:
        """Add to a kernel table, a profile, an output or an inspection of the run, which `make` creates on first use.

        Its `snapshot()` goes into the journal at each hand-off, and whenever its `add(*added)` returns true.
        """
        with self._lock:
            if (key := (label, what, name)) not in self._attachments:
                if not (label and self.run(label, create=True)):
                    return
                self._attachments[key] = make()
            if self._attachments[key].add(*added):
                self._save(key)

    def has_attachment(self, label: str, what: str, name: str) -> bool:
        return (label, what, name) in self._attachments

    def _save(self, key: tuple[str, str, str]) -> None:
        label, what, name = key
        run, data = self._runs[label], self._attachments[key].snapshot()
        run.writer.note({"kind": "attachment", "id": run.id, "what": what, "name": name, "data": data})

    @_never_raises
    def clear(self) -> None:
        with self._lock:
            self._totals = {}
            if self._writer is not None:
                self._attachments.clear()
                self._close_buffers()
                self._writer.note({"kind": "clear"})

    @_never_raises
    def new_run(self, name: str | None) -> None:
        """End this process's runs. Run ids derive from the process tree's id, so a new tree gives new runs."""
        # Other threads wait meanwhile, so that none records into a run that has ended.
        with self._lock:
            label = self.label if name is None else str(name)
            try:
                self.hand_off("ok", is_exit=False)
            finally:
                if self.tree is not None:
                    from benchlog.record.run_identity import identify

                    identify.cache_clear()
                    self.tree = self.tree.following()
                self._last_new_run = perf_counter()
                self.relabel(label)

    @_never_raises
    def hand_off(self, status: Status | None, *, is_exit: bool = True) -> None:
        """Have the process tree's journals stored and delivered. A `status` ends this process's recording first."""
        tree = self.tree
        try:
            if status is not None and self._totals:
                self._write_totals()
            if tree is None or (self._writer is None and not tree.journals()):
                return
            from benchlog.record import dependencies
            from benchlog.record.journal import delivery

            if status is not None and is_exit and tree.is_root_process():
                dependencies.warn_of_stale_bytecode(tree.root)
            with self._lock:
                writer = self._open(tree)
                for key in self._attachments:
                    self._save(key)
                loaded = dependencies.loaded(tree.root) if self._runs else {}
                for run in self._runs.values():
                    run.note_dependencies(loaded)
                self._close_buffers()
                if status is not None and tree.is_root_process():
                    writer.note({"kind": "end", "status": status})
                else:
                    writer.note({"kind": "checkpoint"})
                unsaved = delivery.unsaved(writer)
                if status is not None:
                    writer.close()
                    self._reset()
            if status is None or unsaved or tree.delivers():
                delivery.send(tree, unsaved)
        except KeyboardInterrupt:
            if not is_exit:
                raise  # The program is still running, and the interrupt is meant for it.
            tell('delivery was interrupted. Samples are kept; run "benchlog push".')

    def _open(self, tree: ProcessTree) -> Writer:
        if self._writer is None:
            from benchlog.record.journal.writer import Writer

            self._writer = Writer(tree)
            if os.environ.get("BENCHLOG_LIVE"):
                from benchlog.record.journal import delivery

                delivery.start_live_sender(tree, os.environ)
            self._finish_with_multiprocessing_child()
        return self._writer

    def _watch_process(self) -> None:
        exit_status.watch()
        atexit.register(self._at_exit)
        os.register_at_fork(after_in_child=self._after_fork)

    def _after_fork(self) -> None:
        self._lock = RLock()  # Another thread of the parent may have held the old one.
        self._last_new_run = 0.0
        probe.current.after_fork()
        if self.turns:
            self.turns.leave()
            self.turns = None
        for channel in self._channels.values():
            channel.abandon_buffer()
        if self._writer is not None:
            self._writer.close()
        self._reset()

    def _finish_with_multiprocessing_child(self) -> None:
        """Have a child of `multiprocessing` end its recording. It may leave through os._exit, past `atexit`."""
        multiprocessing = sys.modules.get("multiprocessing")
        if multiprocessing is not None and multiprocessing.parent_process() is not None:
            _after_multiprocessing(lambda: self.hand_off(exit_status.of_error(sys.exc_info()[1])))

    def _at_exit(self) -> None:
        status = exit_status.of_program()
        multiprocessing = sys.modules.get("multiprocessing")
        if multiprocessing and multiprocessing.active_children() and not multiprocessing.util.is_exiting():
            # Its own exit handler is still to come, and waits for children that may be recording.
            _after_multiprocessing(lambda: self.hand_off(status))
        else:
            self.hand_off(status)


def _after_multiprocessing(callback: Callable[[], None]) -> None:
    sys.modules["multiprocessing.util"].Finalize(None, callback, exitpriority=-1000)


def _tell_broken(error: Exception) -> None:
    tell(f'recording failed ({error!r}). Earlier samples are kept; run "benchlog doctor".', once="broken")


recorder = Recorder()


def clear_events() -> None:
    """Discard what this process has recorded since it began, or since the last `write_events()`."""
    recorder.clear()


def write_events() -> None:
    """Store and deliver what was recorded so far. The exit does the same, and nothing is sent twice."""
    recorder.hand_off(None, is_exit=False)


def new_run(name: str | None = None) -> None:
    """End the current runs as `ok`, and store and deliver them. The next sample begins a new run.

    The new run is of the benchmark `name`, or of the current one. Its commit and edits are read from git again.
    A child process cannot end its parent's run, so it leaves that run and begins one of its own.
    """
    recorder.new_run(name)
