"""Reads PyTorch's device, and waits for it, without starting a device that the program has not started."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from benchlog.record.probe import Probe
from benchlog.record.steps import Step

if TYPE_CHECKING:
    from benchlog.probes.pytorch.profiling import OperatorTimer


class TorchProbe(Probe):
    is_slow = True

    def __init__(self, torch: Any) -> None:
        self._torch = torch

    def device(self) -> str:
        for name in ("cuda", "xpu"):
            if hasattr(self._torch, name) and getattr(self._torch, name).is_initialized():
                return name.upper()
        return (
            "MPS" if self._torch.backends.mps.is_available() and self._torch.mps.current_allocated_memory() else "CPU"
        )

    def synchronize(self) -> None:
        if (name := self.device()) == "MPS":
            self._torch.mps.synchronize()
        elif name != "CPU":
            backend = getattr(self._torch, name.lower())
            # Waiting for a GPU that this process has not used would create a context on it.
            for index in [index for index, stats in self._memory_stats() if stats["reserved_bytes"]["all"]["peak"]]:
                backend.synchronize(index)

    def allocated(self) -> int:
        """The bytes of the tensors that are on GPUs now."""
        return sum(stats["allocated_bytes"]["all"]["current"] for _, stats in self._memory_stats())

    def _memory_stats(self) -> list[tuple[int, Any]]:
        if (name := self.device()) in ("CPU", "MPS"):
            return []
        backend = getattr(self._torch, name.lower())
        return [(index, backend.memory_stats_as_nested_dict(index)) for index in range(backend.device_count())]

    def time_kernels(self, event: str = "", step: Step | None = None) -> Callable[[], Step | str]:
        if step is not None:
            return lambda: "inspect follows only tinygrad; a KernelTimeEvent's table has PyTorch's lines"
        return self._timer.start(event)

    @functools.cached_property
    def _timer(self) -> "OperatorTimer":
        from benchlog.probes.pytorch.profiling import OperatorTimer

        return OperatorTimer(self._torch, self)
