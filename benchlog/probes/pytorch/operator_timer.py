"""Runs torch.profiler while a block is open, and gives each block its operators."""

import gc
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchlog.probes.pytorch import phase_times
from benchlog.probes.pytorch.line_marker import LineMarker
from benchlog.probes.pytorch.operators import COMPILED, COMPILING, Operators
from benchlog.record.kernel_steps import KernelStep
from benchlog.record.probe import NoKernel, Probe

_SILENT = "6"  # Above each level of Kineto, which otherwise prints a line at every start and stop.


class OperatorTimer:
    """Times the operators of the open blocks.

    Only one profiler can run at a time. So it is started anew at each edge of a block, and open blocks share it.
    """

    def __init__(self, torch: Any, devices: Probe, allocated: Callable[[], int]) -> None:
        """`allocated` gives the bytes of the tensors that are on GPUs now."""
        self._allocated_now = allocated
        self._torch, self._devices, self._operators = torch, devices, Operators()
        self._steps: dict[KernelStep, str] = {}
        self._thread = threading.get_ident()
        self._profiler: Any = None
        self._marker: LineMarker | None = None
        self._traced: Counter[str] = Counter()
        self._blocks: Counter[str] = Counter()
        self._has_places: set[str] = set()
        """The events in whose last block every operator had a line."""
        self._allocated, self._fault, self._device = 0, "", ""
        phase_times.listeners.append(self._on_compiling)
        os.environ.setdefault("KINETO_LOG_LEVEL", _SILENT)

    def start(self, event: str) -> Callable[[], KernelStep | str]:
        if self._steps and self._thread != threading.get_ident():
            return lambda: "torch.profiler can follow only one thread's blocks at a time"
        if not self._steps and getattr(self._torch.autograd.profiler, "_is_profiler_enabled", False):
            return lambda: "the program is running torch.profiler itself"
        step, self._thread = KernelStep(), threading.get_ident()
        self._restart(lambda: self._steps.update({step: event}))

        def stop() -> KernelStep | str:
            self._restart(lambda: self._steps.pop(step))
            step.close()
            if not step.is_whole:
                return self._fault
            return step if step.seconds > 0 else NoKernel(f"no kernel ran in the block on {self._devices.device()}")

        return stop

    def _restart(self, change_steps: Callable[[], object]) -> None:
        collects = gc.isenabled()
        gc.disable()  # A profile's many objects would set off a full collection, which takes a tenth of a second.
        for action in (self._stop_profiler, change_steps, self._start_profiler):
            try:
                action()
            except Exception as error:
                self._give_up(f"torch.profiler failed ({error!r})")
        if collects:
            gc.collect(0)
            gc.enable()

    def _give_up(self, fault: str) -> None:
        """Leave the open blocks without a kernel time."""
        self._fault = fault
        for step in self._steps:
            step.is_whole = False

    def _start_profiler(self) -> None:
        if not self._steps:
            return
        self._devices.synchronize()
        self._allocated = self._allocated_now()
        # By default it also watches a GPU that the program has not used, which starts that GPU.
        self._device = self._devices.device()
        # torch.profiler.profile wraps this class, and would first import Inductor, which takes over a second.
        started = self._torch.autograd.profiler.profile(
            use_device=self._device.lower() if self._device in ("CUDA", "XPU") else None,
            use_kineto=True,
            record_shapes=True,
            with_flops=True,
            profile_memory=True,
        )
        if (inductor := sys.modules.get("torch._inductor.config")) and inductor.triton.cudagraphs:
            # As that wrapper does: before CUDA 12.6, starting CUPTI again crashes a program with CUDA graphs.
            os.environ.update(DISABLE_CUPTI_LAZY_REINIT="1", TEARDOWN_CUPTI="0")
        started.__enter__()
        self._profiler = started
        event = next(reversed(self._steps.values()))
        self._blocks[event] += 1
        # One more may be traced each time that the blocks have doubled. A step that gives no sample has no event.
        is_due = not event or (event not in self._has_places and self._traced[event] < self._blocks[event].bit_length())
        if is_due and sys.gettrace() is None:
            self._traced[event] += 1
            self._marker = LineMarker(self._torch)
            self._marker.start()

    def _stop_profiler(self) -> None:
        profiler, marker, self._profiler, self._marker = self._profiler, self._marker, None, None
        if marker:
            marker.stop()
        if profiler is None:
            return
        self._devices.synchronize()
        if self._torch.distributed.is_available() and self._torch.distributed.is_initialized():
            _let_gloo_finish()
        profiler.__exit__(None, None, None)
        if (device := self._devices.device()) == "MPS":
            raise NotImplementedError("it has no times for MPS")
        if device != self._device:
            self._give_up(f"the block itself began to use {device}, too late for torch.profiler")
            return
        profile = self._operators.read(profiler.function_events, device)
        for step in self._steps:
            step.add(profile.launches, profile.times, self._allocated + profile.added_memory)
            step.overlap += profile.overlap
        event = next(reversed(self._steps.values()))
        (self._has_places.discard if profile.has_unplaced else self._has_places.add)(event)

    def _on_compiling(self, has_started: bool) -> None:
        if self._profiler is not None and self._thread == threading.get_ident():
            if self._marker:
                self._marker.hold(has_started)
            with self._torch.profiler.record_function(COMPILING if has_started else COMPILED):
                pass


def _let_gloo_finish() -> None:
    """Wait up to a second until no thread of Gloo is running.

    Such a thread notes the end of a collective just after the program has got the result. If the profiler has stopped
    by then, as it can on a busy machine, that writes into freed memory.
    """
    for _ in range(1000):
        time.sleep(0.001)
        states = []
        for path in Path("/proc/self/task").glob("*/stat"):
            with suppress(OSError):
                states.append(path.read_bytes())
        if not any(b"gloo" in state and b") R " in state for state in states):
            return
