"""Reads PyTorch's device, and waits for it, without starting a device that the program has not started."""

from typing import Any


class Devices:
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
        if self.is_capturing():
            return  # Nothing runs, and waiting would ruin the graph.
        for index in filter(self._torch._C._cuda_hasPrimaryContext, range(cuda.device_count())):
            cuda.synchronize(index)

    def is_capturing(self) -> bool:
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
