"""Looks into a running PyTorch for its device, operators and compiler. It never imports torch itself."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from benchlog.probes.import_hook import when_loaded
from benchlog.probes.pytorch import phase_times
from benchlog.record import probe
from benchlog.record.kernel_steps import KernelStep
from benchlog.record.problems import tell

if TYPE_CHECKING:
    from benchlog.probes.pytorch.operator_timer import OperatorTimer


def attach(torch: Any) -> None:
    probe.current.add(TorchProbe(torch))
    _guarded("its DataLoader", lambda: phase_times.time_data_loaders(torch))()
    _guarded("its DataLoader", lambda: phase_times.load_without_workers(torch))()
    _guarded("its collectives", lambda: phase_times.note_arrivals(torch))()
    when_loaded("torch._dynamo.callback", "callback_handler", _guarded("torch.compile", phase_times.watch_compiler))


class TorchProbe(probe.Probe):
    """It never starts a device that the program has not started."""

    is_slow = True

    def __init__(self, torch: Any) -> None:
        self._torch = torch

    def device(self) -> str:
        for name in ("cuda", "xpu"):
            if hasattr(self._torch, name) and getattr(self._torch, name).is_initialized():
                return name.upper()
        uses_mps = self._torch.backends.mps.is_available() and self._torch.mps.current_allocated_memory()
        return "MPS" if uses_mps else "CPU"

    def has_queue(self) -> bool:
        return self.device() != "CPU"

    def synchronize(self) -> None:
        if (name := self.device()) == "MPS":
            self._torch.mps.synchronize()
        elif name == "XPU":
            used = {index for index, stats in self._memory_stats() if stats["reserved_bytes"]["all"]["peak"]}
            for index in used | {self._torch.xpu.current_device()}:
                self._torch.xpu.synchronize(index)
        elif name == "CUDA":
            self._wait_for_cuda()

    def _wait_for_cuda(self) -> None:
        """Wait for each GPU that this process has used. Waiting for another would create a context on it.

        The allocator's figures cannot tell which: they are zero without caching, and a pluggable allocator raises.
        """
        cuda = self._torch.cuda
        if self.is_tracing():
            return  # Nothing runs, and waiting would ruin the graph.
        for index in filter(self._torch._C._cuda_hasPrimaryContext, range(cuda.device_count())):
            cuda.synchronize(index)

    def is_tracing(self) -> bool:
        """Say whether this thread is recording a CUDA graph."""
        cuda = self._torch.cuda
        has_context = cuda.is_initialized() and self._torch._C._cuda_hasPrimaryContext(cuda.current_device())
        return bool(has_context and cuda.is_current_stream_capturing())

    def allocated(self) -> int:
        """Return the bytes of the tensors that are on GPUs now."""
        return sum(stats["allocated_bytes"]["all"]["current"] for _, stats in self._memory_stats())

    def _memory_stats(self) -> list[tuple[int, Any]]:
        if (name := self.device()) in ("CPU", "MPS"):
            return []
        backend = getattr(self._torch, name.lower())
        return [(index, backend.memory_stats_as_nested_dict(index)) for index in range(backend.device_count())]

    def first_watched_blocks(self) -> tuple[int, ...]:
        return (0, 3, 5)

    def time_kernels(self, event: str = "", step: KernelStep | None = None) -> Callable[[], KernelStep | str]:
        if step is not None:
            return lambda: "inspect follows only tinygrad; a KernelTimeEvent's table has PyTorch's lines"
        return self._timer.start(event)

    @functools.cached_property
    def _timer(self) -> "OperatorTimer":
        from benchlog.probes.pytorch.operator_timer import OperatorTimer

        return OperatorTimer(self._torch, self, self.allocated)


def _guarded(what: str, attach: Callable[[], None]) -> Callable[[], None]:
    def guarded() -> None:
        try:
            attach()
        except Exception as error:
            tell(f"in this PyTorch, benchlog cannot look at {what} ({error!r}). The rest is kept; upgrade benchlog.")

    return guarded
