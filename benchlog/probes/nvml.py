"""Asks NVIDIA's management library, NVML, about throttling, memory and other processes. It opens no GPU."""

import functools
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from benchlog.record import probe
from benchlog.record.clock import perf_counter

THROTTLED, SHARED = "throttled", "sharing its GPU"
SLOWED = 0x08 | 0x20 | 0x40 | 0x80
"""The reasons for throttling that are heat or the power brake. The power cap is normal under load."""
_DEVICES = ("CUDA", "NV")
_SECONDS_BETWEEN_READINGS = 2.0


class Gpu(NamedTuple):
    processes: set[int]
    is_throttled: bool
    free_memory: int


def read() -> list[Gpu]:
    """Return NVIDIA's GPUs, or none where there is no NVML. What a GPU does not tell counts as nothing."""
    if (nvml := _library()) is None:
        return []
    gpus = []
    with suppress(nvml.NVMLError):
        for handle in map(nvml.nvmlDeviceGetHandleByIndex, range(nvml.nvmlDeviceGetCount())):
            processes, reasons, free = set(), 0, 0
            with suppress(nvml.NVMLError):
                processes = {process.pid for process in nvml.nvmlDeviceGetComputeRunningProcesses(handle)}
            with suppress(nvml.NVMLError):
                reasons = nvml.nvmlDeviceGetCurrentClocksThrottleReasons(handle)
            with suppress(nvml.NVMLError):
                free = nvml.nvmlDeviceGetMemoryInfo(handle).free
            gpus.append(Gpu(processes, bool(reasons & SLOWED), free))
    return gpus


@functools.cache
def _library() -> Any:
    with suppress(ImportError):  # A side's own environment may lack the package.
        import pynvml

        with suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            return pynvml
    return None


def share_taken(before: Sequence[Gpu]) -> float:
    """Return the largest share of a GPU's free memory that has been taken since that reading."""
    both = zip(before, read(), strict=False)
    return max((1 - now.free_memory / then.free_memory for then, now in both if then.free_memory), default=0.0)


def conditions(gpus: Sequence[Gpu], is_own: Callable[[int], bool]) -> set[str]:
    """Say what is wrong with the GPUs on which one of our own processes runs."""
    found = set()
    for gpu in gpus:
        own = set(filter(is_own, gpu.processes))
        if own and gpu.is_throttled:
            found.add(THROTTLED)
        if own and gpu.processes - own:
            found.add(SHARED)
    return found


class NvmlProbe(probe.Probe):
    """Looks at the GPU of a program that has opened one of NVIDIA's."""

    def __init__(self) -> None:
        self._next_reading = 0.0
        self._found: set[str] = set()

    def conditions(self) -> set[str]:
        if perf_counter() >= self._next_reading and probe.current.device() in _DEVICES:
            gpus = read()
            if any(os.getpid() in gpu.processes for gpu in gpus):
                self._found = conditions(gpus, _is_in_our_group)
            else:  # In a container NVML gives the host's process ids, so one process on each GPU is taken for ours.
                self._found = conditions(gpus, {min(gpu.processes) for gpu in gpus if gpu.processes}.__contains__)
            if "BENCHLOG_TURNS" in os.environ:
                self._found.discard(SHARED)  # The other side is there, and frozen.
            self._next_reading = perf_counter() + _SECONDS_BETWEEN_READINGS
        return self._found


def _is_in_our_group(pid: int) -> bool:
    try:
        return os.getpgid(pid) == os.getpgid(0)
    except OSError:
        return False
