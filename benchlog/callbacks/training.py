"""Turns the hooks of a training loop into blocks, throughput and memory, whatever the framework.

One block is open at a time. A step begins where the last one ended, so it includes the wait for its data, and a slower
loader shows in it. An evaluation or a checkpoint suspends the step. Every time comes from a block or from the
DataLoader's own calls, so none includes the wait for a pair's turn.
"""

import functools
import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ParamSpec

import torch

from benchlog.model.metric_names import DATA_LOADING, DATA_WAIT, PEAK_MEMORY, SAMPLE_RATE, TOKEN_RATE
from benchlog.record.clock import perf_counter
from benchlog.record.events import WallTimeEvent
from benchlog.record.names import BenchEvent
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder
from benchlog.record.values import log_event_instant, log_graph

STEP = BenchEvent.STEP.value
_FEWEST_STEPS_OF_RATE = 4

P = ParamSpec("P")


def hook(method: Callable[P, None]) -> Callable[P, None]:
    """Make a callback's method do nothing while recording is off, and never raise into the training."""

    @functools.wraps(method)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> None:
        if not recorder.label:
            return
        try:
            method(*args, **kwargs)
        except Exception as error:
            tell(
                f"BenchlogCallback.{method.__name__} failed ({error!r}), so some figures are absent. Training goes "
                "on; upgrade benchlog.",
                once="callback",
            )

    return guarded


def draw(logged: Mapping[str, object], step: int) -> None:
    """Add a point to a chart of its own for each number that the framework has logged."""
    for name, value in logged.items():
        if isinstance(value, int | float) or math.prod(getattr(value, "shape", (0,))) == 1:
            log_graph(name, {name: value}, step)


@dataclass
class _Work:
    """What some steps, or a part of one, have done and taken."""

    steps: int = 0
    samples: float = 0
    tokens: float = 0
    seconds: float = 0.0
    data_wait: float = 0.0


class Training:
    """Records the training loop of one process."""

    def __init__(self) -> None:
        self._block: WallTimeEvent | None = None
        self._loading_at_start = 0.0
        self._step, self._window = _Work(), _Work()
        self._steps_of_rate, self._has_rate = _FEWEST_STEPS_OF_RATE, False
        self._device = torch.device("cpu")
        self.is_running = False

    def start(self, device: torch.device, loader_workers: int) -> None:
        """Prepare for a loop. An earlier one may have been ended by an exception."""
        self._cancel()
        self._device, self._has_rate, self.is_running = device, False, True
        self._step, self._window = _Work(), _Work()
        # Workers that cannot keep up deliver in bursts: one step in so many waits, and the median step does not.
        workers = max(loader_workers, 1)
        self._steps_of_rate = workers * math.ceil(_FEWEST_STEPS_OF_RATE / workers)

    def abandon(self) -> None:
        self._cancel()
        self.is_running = False

    def finish(self) -> None:
        self.abandon()
        if not self._has_rate and self._window.steps:
            self._record_rates()
        log_event_instant(PEAK_MEMORY, self._peak_memory(), "B", "lower")

    def begin(self, event: str) -> None:
        """Make this the open block. A step that is open is suspended, and goes on when a step next begins."""
        if self._block and self._block.event == event:
            return
        if (suspended := self._cancel()) and suspended.event == STEP:
            self._step.seconds = suspended.time
            self._step.data_wait += self._loading()
        self._block = WallTimeEvent(event).start()
        self._loading_at_start = recorder.total(DATA_LOADING)
        if event == STEP:
            self._block.started -= self._step.seconds

    def _cancel(self) -> WallTimeEvent | None:
        """End the open block with no sample, and return it."""
        block, self._block = self._block, None
        if block:
            block.cancel()
        return block

    def end(self, event: str, seconds: float | None = None) -> None:
        """End an evaluation or a checkpoint.

        A framework may tell of one only afterwards. It then gets the time of the block that is open, or else `seconds`.
        """
        if self._block and self._block.event == event:
            self._block.stop()
            self._block = None
            return
        if block := self._cancel():
            seconds = block.time - (self._step.seconds if block.event == STEP else 0.0)
        if seconds is not None and (channel := recorder.event_channel(event, "wall")):
            recorder.sample(channel, perf_counter(), seconds)

    def count(self, samples: float, tokens: float) -> None:
        """Add this rank's share of a batch to the step. Zero stands for a number that is not known."""
        self._step.samples += samples
        self._step.tokens += tokens

    def end_step(self) -> None:
        block, step, window = self._block, self._step, self._window
        if block is None or block.event != STEP:
            return
        self._block, self._step = None, _Work()
        is_profiled = recorder.is_profiling
        data_wait, seconds = step.data_wait + self._loading(), block.stop()
        if is_profiled:
            return
        if data_wait or self._loading_at_start:  # Otherwise the batches do not come from a DataLoader.
            log_event_instant(DATA_WAIT, data_wait, "s", "lower")
        window.steps += 1
        window.samples += step.samples
        window.tokens += step.tokens
        window.seconds += seconds
        if window.steps == self._steps_of_rate:
            self._record_rates()
            if recorder.early_end:  # A pair ends this job early, so `finish` is never called.
                log_event_instant(PEAK_MEMORY, self._peak_memory(), "B", "lower")

    def draw_memory(self, step: int) -> None:
        """Add to the chart of memory, which is all that a job has of it if it is killed."""
        log_graph("peak memory", {"MiB": self._peak_memory() / 2**20}, step)

    def _loading(self) -> float:
        return max(recorder.total(DATA_LOADING) - self._loading_at_start, 0.0)  # clear_events() resets the total.

    def _record_rates(self) -> None:
        window, self._window, self._has_rate = self._window, _Work(), True
        for name, unit, count in ((SAMPLE_RATE, "samples/s", window.samples), (TOKEN_RATE, "tok/s", window.tokens)):
            details = {"event": STEP, "measures": "throughput", "unit": unit, "better": "higher"}
            if count and (channel := recorder.channel("metric", name, **details)):
                recorder.sample(channel, perf_counter(), count / window.seconds)

    def _peak_memory(self) -> int:
        """Return the most bytes that tensors have held on the GPU, or else the most that the process has held."""
        if self._device.type in ("cuda", "xpu"):
            return int(getattr(torch, self._device.type).max_memory_allocated(self._device))
        import resource  # Windows has none, and must be able to import the callbacks.

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
