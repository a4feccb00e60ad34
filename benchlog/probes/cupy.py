"""Looks into a running CuPy for its GPUs, and waits for them. It never imports cupy, and never starts a GPU."""

import ctypes
import functools
from typing import Any

from benchlog.record import probe


def attach(cupy: Any) -> None:
    probe.current.add(CupyProbe(cupy))


class CupyProbe(probe.Probe):
    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy

    def device(self) -> str:
        return "CUDA" if self.has_queue() else ""

    def versions(self) -> dict[str, str]:
        return {"cupy": str(self._cupy.__version__)}

    def has_queue(self) -> bool:
        return bool(self._used())

    def is_tracing(self) -> bool:
        return self.has_queue() and bool(self._cupy.cuda.get_current_stream().is_capturing())

    def synchronize(self) -> None:
        if not self.is_tracing():
            for index in self._used():
                self._cupy.cuda.Device(index).synchronize()

    def _used(self) -> list[int]:
        """Return the GPUs on which this process has a context. CuPy's own calls would make one to answer."""
        count, flags, is_active = ctypes.c_int(), ctypes.c_uint(), ctypes.c_int()
        if self._driver is None:  # With ROCm, the memory pool is the only sign of use.
            return [self._cupy.cuda.Device().id] if self._cupy.get_default_memory_pool().total_bytes() else []
        if self._driver.cuDeviceGetCount(ctypes.byref(count)):  # It fails until the program has started CUDA.
            return []
        state = self._driver.cuDevicePrimaryCtxGetState
        return [
            index
            for index in range(count.value)
            if state(index, ctypes.byref(flags), ctypes.byref(is_active)) == 0 and is_active.value
        ]

    @functools.cached_property
    def _driver(self) -> ctypes.CDLL | None:
        try:
            return ctypes.CDLL("libcuda.so.1")
        except OSError:
            return None
