"""The `benchmark` fixture, with the interface that pytest-benchmark and pytest-codspeed give it."""

import contextlib
import inspect
import os
import re
from collections.abc import Callable, Coroutine, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from benchlog.model.pytest_names import CALL, PEAK_MEMORY
from benchlog.pytest_plugin import import_costs, round_settings
from benchlog.pytest_plugin.stats import Metadata, Stats
from benchlog.record.call_timer import TEST_TIME, Call, Measurement, Pedantic, finish, take_turn
from benchlog.record.clock import perf_counter


class BenchmarkFixture:
    """An async function is awaited. Inside a running event loop, the result is a coroutine for the test to await."""

    enabled, disabled, skipped, has_error = True, False, False, False

    def __init__(self, item: pytest.Item) -> None:
        self._settings = round_settings.of_test(item)
        self._measurement: Measurement | None = None
        self._is_used = False
        parameters = getattr(item, "callspec", None)
        self.name, self.fullname, self.group = item.name, item.nodeid, self._settings.group
        self.param = parameters.id if parameters else None
        self.params = parameters.params if parameters else None
        self.extra_info: dict[str, Any] = {}

    @property
    def stats(self) -> Metadata | None:
        if not (measurement := self._measurement) or not measurement.samples:
            return None
        names = ("disable_gc", "min_rounds", "max_time", "min_time")
        options = {name: getattr(self._settings, name) for name in names}
        timer = getattr(self._settings.timer, "__name__", "perf_counter")
        options |= {"timer": timer, "warmup": bool(self._settings.warmup_time), "precision": None, "confidence": None}
        return Metadata(self, Stats(measurement.samples), measurement.iterations, options)

    @property
    def was_not_awaited(self) -> bool:
        return self._is_used and self._measurement is None

    def __call__(self, function_to_benchmark: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Time the function. Return the result of the first call, which is not timed."""
        self._use()
        take_turn()
        memory = _Memory()
        started = perf_counter()
        first = function_to_benchmark(*args, **kwargs)
        call = Call(function_to_benchmark, args, kwargs, inspect.iscoroutine(first))

        async def measure() -> Any:
            result = await first if call.is_async else first
            seconds, self._measurement = perf_counter() - started, Measurement(self._settings)
            memory.record()
            await self._measurement.calibrated(call, seconds)
            return result

        return _run(measure(), call.is_async)

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[..., Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """Time the function in the rounds that are asked for. Return the result of the last call."""
        if min(rounds, iterations, warmup_rounds + 1) < 1 or (setup and iterations > 1):
            raise ValueError("pedantic needs at least one round and one iteration, and only one iteration with a setup")
        self._use()
        call = Call(target, args, kwargs or {}, inspect.iscoroutinefunction(target))

        async def measure() -> Any:
            self._measurement, memory = Measurement(self._settings), _Memory()
            await self._measurement.pedantic(call, Pedantic(setup, teardown, rounds, warmup_rounds, iterations))
            memory.record()
            if inspect.iscoroutine(result := self._measurement.result) and not call.is_async:
                result.close()
                raise TypeError("the target returns a coroutine that nothing awaits; give pedantic an async function")
            return result

        return _run(measure(), call.is_async)

    def _use(self) -> None:
        if self._is_used:
            raise RuntimeError("the benchmark fixture can be used only once in a test")
        self._is_used = True


class _Memory:
    """Records by how much the process's peak of resident memory exceeds what it held when this was made."""

    def __init__(self) -> None:
        self._held, self._peak = _held_and_peak()
        if self._peak > self._held + 2**20 and "BENCHLOG_COUNTING" not in os.environ:
            with contextlib.suppress(OSError):
                # `benchlog time` reads the peak of a process and its children at the exit. A spawned child takes over
                # its parent's peak, so this one keeps it for that reading.
                os.waitpid(os.posix_spawn("/bin/sh", ["sh", "-c", ":"], {}), 0)
                Path("/proc/self/clear_refs").write_text("5")  # The earlier peak would hide this test's.
            self._held, self._peak = _held_and_peak()

    def record(self) -> None:
        peak = _held_and_peak()[1]
        size = max(peak - self._held, 4096)
        # If the peak could not be reset, a side still records an upper bound for the other side to be compared with.
        if peak and (peak > self._peak or TEST_TIME in os.environ) and import_costs.is_wanted(PEAK_MEMORY, size):
            import_costs.add_sample(PEAK_MEMORY, CALL, size)


def _held_and_peak() -> tuple[int, int]:
    """Return the bytes that the process holds and the most that it has held, or zeros if this is not Linux."""
    try:
        sizes = dict(re.findall(rb"Vm(RSS|HWM):\s*(\d+)", Path("/proc/self/status").read_bytes()))
        return 1024 * int(sizes[b"RSS"]), 1024 * int(sizes[b"HWM"])
    except (OSError, KeyError):
        return 0, 0


def _run(measuring: Coroutine[Any, Any, Any], is_async: bool) -> Any:
    if is_async:
        import asyncio  # It takes 20 ms to load, in every process of every pair.

        try:
            asyncio.get_running_loop()
        except RuntimeError:
            # `asyncio.run` would leave the thread with no event loop for later tests.
            with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
                return runner.run(measuring)
        return measuring
    return finish(measuring)
