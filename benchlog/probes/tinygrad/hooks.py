"""Wraps private functions of tinygrad's engine, to learn of each kernel that it executes and the time that it took.

A hook is used only if the function that it wraps has the arguments that it was written for. It passes them on as they
are, and guards its own work, so a hook that no longer fits cannot break the program.
"""

import inspect
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from benchlog.probes.tinygrad import programs
from benchlog.record.clock import perf_counter
from benchlog.record.kernel_steps import KernelStep, Launch

Replacement = tuple[Any, str, Any]
"""A module or class, a name in it, and what to put there while a block is open."""

open_steps: ContextVar[tuple[KernelStep, ...]] = ContextVar("benchlog_steps", default=())
"""By context, so that blocks in two threads or tasks do not count each other's kernels."""


@dataclass
class Watch:
    """What the hooks and the blocks tell each other."""

    blocks: int = 0
    """How many are open, in all threads and tasks."""
    shared_calls: int = 0
    """Calls that some open block did not count, since they were another thread's or task's."""
    fault: str = ""
    """Why the hooks can no longer be trusted."""


def replacements(watch: Watch) -> list[Replacement]:
    """List the patches that report each kernel.

    Raises AttributeError or LookupError if this tinygrad's hooks are of no known shape.
    """
    realize = programs.engine()
    if not hasattr(realize, "track_stats"):
        return _SHAPES[_parameters(realize.ExecItem.run)](realize, watch)
    return [*_SHAPES[_parameters(realize.track_stats)](realize, watch), *_waiting(realize)]


def with_executors(realize: Any, names: dict[str, Any]) -> list[Replacement]:
    """Replace names in the engine, and in its table of executors, which keeps its own copy of each name they use."""
    if hasattr(getattr(realize, "pm_exec", None), "patterns"):
        scope, copies = vars(realize) | names, []
        for pattern, executor in realize.pm_exec.patterns:
            if executor.__globals__ is vars(realize):
                copies.append((pattern, FunctionType(executor.__code__, scope, None, executor.__defaults__)))
            else:
                copies.append((pattern, executor))
        names = names | {"pm_exec": type(realize.pm_exec)(copies)}
    return [(realize, name, value) for name, value in names.items()]


def _parameters(function: Any) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)


def _waiting(realize: Any) -> Iterator[Replacement]:
    """Yield the replacements that make tinygrad wait for each kernel, without which it takes no time."""
    context = realize.ExecContext
    for field in ("wait", "update_stats"):
        context.__dataclass_fields__[field]

    def waiting_context(*args: Any, **kwargs: Any) -> Any:
        made = context(*args, **kwargs)
        if open_steps.get():
            object.__setattr__(made, "wait", True)
        return made

    yield realize, "ExecContext", waiting_context
    compile_queue: Any = getattr(realize, "hcq_compile", None)

    def timed_queue(*args: Any, **kwargs: Any) -> Any:
        """Compile a queue of HCQ2=1 so that it takes its kernels' times, which its third argument asks for."""
        if open_steps.get() and len(args) == 3 and args[2] is False:
            args = (*args[:2], True)
        return compile_queue(*args, **kwargs)

    # A decorator hides that function's own signature, so its caller's has to show that the argument is there.
    if compile_queue and "profile" in _parameters(realize.compile_linear):
        yield realize, "hcq_compile", timed_queue


class _Replayed:
    """The launches of each call that a JIT replays, by its `id`. It keeps no call alive: a call holds buffers."""

    def __init__(self) -> None:
        self.constant: dict[object, list[Launch]] = {}
        self._varying: dict[object, list[Launch]] = {}

    def get(self, key: object, variables: Mapping[Any, int]) -> list[Launch]:
        known = self.constant.get(key)
        return known or [programs.with_variables(launch, variables) for launch in self._varying.get(key, ())]

    def keep(self, key: object, call: Any, launches: list[Launch]) -> list[Launch]:
        if launches and launches[0].is_replayed:
            kept = self._varying if any(launch.estimates for launch in launches) else self.constant
            kept[key] = launches
            weakref.finalize(call, kept.pop, key, None).atexit = False
        return launches


def _stats_with_times(realize: Any, watch: Watch) -> list[Replacement]:
    """Hook tinygrad 0.14, where `track_stats` is called after each call, with a time for each device."""
    track_stats, kernels_of, counters = realize.track_stats, realize.get_call_kernels, realize.GlobalCounters
    replayed, listeners = _Replayed(), open_steps.get

    def described(call: Any, ctx: Any) -> list[Launch]:
        made = (programs.launch_of_call(kernel, device, ctx.var_vals, ctx.jit) for device, kernel in kernels_of(call))
        return replayed.get(id(call), ctx.var_vals) or replayed.keep(id(call), call, list(made))

    def completed(call: Any, launches: list[Launch], started: Any, times: list[Any]) -> list[Any]:
        if not times and all(launch.program.kind == "copy" for launch in launches):
            for device, _ in kernels_of(call):
                realize.Device[device].synchronize()
            times = [float(realize.perf_counter_us() - started) * 1e-6 / len(launches) for _ in launches]
        if len(times) != len(launches) or None in times:
            _report(listeners(), launches, None, 0)
            return times
        overlap = 0.0
        if len({launch.program.device for launch in launches}) > 1:
            overlap = _overlap(launches, times, float(realize.perf_counter_us() - started) * 1e-6)
        for step in listeners():
            step.add(launches, times, counters.mem_used)
            step.overlap += overlap
        return times

    def tracker(ctx: Any, call: Any, st: Any, ets: Any) -> Any:
        steps = listeners()
        if len(steps) != watch.blocks:
            watch.shared_calls += 1
        try:
            if steps and ctx.update_stats:
                launches = replayed.constant.get(id(call)) or described(call, ctx)
                if len(launches) == len(ets) == 1 and ets[0] is not None:
                    for step in steps:
                        step.add(launches, ets, counters.mem_used)
                else:
                    ets = completed(call, launches, st, ets)
        except Exception as error:
            watch.fault = repr(error)
        return track_stats(ctx, call, st, ets)

    queues = [(realize, "pm_exec", _QuickExecutors(realize, listeners))] if hasattr(realize, "hcq_compile") else []
    return [(realize, "track_stats", tracker), *queues]


def _stats_around_calls(realize: Any, watch: Watch) -> list[Replacement]:
    """Hook tinygrad 0.13, where `track_stats` is around the call on each device, and yields a list for the time."""
    track_stats, counters, replayed = realize.track_stats, realize.GlobalCounters, _Replayed()

    @contextmanager
    def tracker(ctx: Any, call: Any, device: Any, bufs: Any, var_vals: Any) -> Iterator[Any]:
        with track_stats(ctx, call, device, bufs, var_vals) as time:
            started = perf_counter()
            yield time
            if len(steps := open_steps.get()) != watch.blocks:
                watch.shared_calls += 1
            try:
                if steps and ctx.update_stats:
                    ended, key = perf_counter(), (id(call), device)
                    launches = replayed.get(key, var_vals) or replayed.keep(
                        key, call, [programs.launch_of_call(call, device, var_vals, ctx.jit)]
                    )
                    if time[0] is None and launches[0].program.kind != "compute":
                        started += perf_counter() - ended
                        realize.Device[device].synchronize()
                        time[0] = perf_counter() - started
                    _report(steps, launches, time[0], counters.mem_used)
            except Exception as error:
                watch.fault = repr(error)

    return with_executors(realize, {"track_stats": tracker})


def _items(realize: Any, watch: Watch) -> list[Replacement]:
    """Hook tinygrad 0.12 and earlier, where `ExecItem.run` returns its time if it is told to wait."""
    run, counters, replayed = realize.ExecItem.run, realize.GlobalCounters, _Replayed()

    def tracker(
        self: Any, _var_vals: Any = None, wait: Any = False, jit: Any = False, do_update_stats: Any = True
    ) -> Any:
        if len(steps := open_steps.get()) != watch.blocks:
            watch.shared_calls += 1
        seconds = run(self, _var_vals, wait or bool(steps), jit, do_update_stats)
        try:
            if steps and do_update_stats:
                in_force = {**(_var_vals or {}), **self.fixedvars}
                launches = replayed.get(id(self), in_force) or replayed.keep(
                    id(self), self, [programs.launch_of_item(self, in_force, jit)]
                )
                is_view = seconds is None and launches[0].program.kind == "copy"
                _report(steps, launches, 0.0 if is_view else seconds, counters.mem_used)
        except Exception as error:
            watch.fault = repr(error)
        return seconds

    return [(realize.ExecItem, "run", tracker)]


def _report(steps: Sequence[KernelStep], launches: list[Launch], seconds: float | None, memory: int) -> None:
    for step in steps:
        if seconds is None:
            step.is_whole = False
        else:
            step.add(launches, (seconds,), memory)


def _overlap(launches: Sequence[Launch], times: Sequence[float], elapsed: float) -> float:
    """Return for how long several devices were running kernels at once.

    Kernels on several devices took no longer than the call did, and no less than the busiest device's did.
    """
    by_device: Counter[str] = Counter()
    for launch, seconds in zip(launches, times, strict=True):
        by_device[launch.program.device] += seconds  # type: ignore[assignment]
    return max(sum(times) - max(elapsed, *by_device.values()), 0.0)


_SHAPES: dict[tuple[str, ...], Callable[[Any, Watch], list[Replacement]]] = {
    ("ctx", "call", "st", "ets"): _stats_with_times,
    ("ctx", "call", "device", "bufs", "var_vals"): _stats_around_calls,
    ("self", "_var_vals", "wait", "jit", "do_update_stats"): _items,
}


class _QuickExecutors:
    """Stands in for tinygrad 0.14's table of executors, to read a replayed HCQ2 queue's times after one wait.

    tinygrad would wait again for each kernel.
    A queue first runs tinygrad's own way. It is read the quick way from then on only if both ways gave the same times.
    """

    def __init__(self, realize: Any, is_wanted: Callable[[], object]) -> None:
        self._realize, self._executors, self._is_wanted = realize, realize.pm_exec, is_wanted
        self._readers: dict[int, Callable[[], list[float]] | None] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._executors, name)

    def rewrite(self, call: Any, ctx: Any) -> Any:
        if not (ctx.jit and ctx.wait and self._is_wanted()) or self._realize.PROFILE:
            return self._executors.rewrite(call, ctx)
        if read := self._readers.get(id(call)):
            ctx.wait = False
            try:
                self._executors.rewrite(call, ctx)
            finally:
                ctx.wait = True
            return read()
        times = self._executors.rewrite(call, ctx)
        if id(call) not in self._readers:
            self._readers[id(call)] = self._reader(call, times)
            weakref.finalize(call, self._readers.pop, id(call), None).atexit = False
        return times

    def _reader(self, call: Any, expected: Sequence[float]) -> Callable[[], list[float]] | None:
        try:
            timed = [(self._realize.Device[name], ids) for names, _, ids in call.arg.aux.kernels for name in names]
            devices = list(dict.fromkeys(device for device, _ in timed))
            clocks = [
                (*(device.signal(id)._buf.cpu_view().view(fmt="Q").mv for id in ids), device.timestamp_divider)
                for device, ids in timed
            ]

            def read() -> list[float]:
                for device in devices:
                    device.synchronize()
                return [(end[0] - start[0]) / divider / 1e6 for start, end, divider in clocks]

            return read if clocks and read() == expected else None
        except Exception:  # It is no queue, or not one that is laid out like this.
            return None
