"""Looks into a running PyTorch for its device, operators and compiler. It never imports torch itself."""

import functools
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from benchlog.model.metric_names import DATA_LOADING, TORCH_COMPILE, TORCH_RECOMPILATIONS
from benchlog.probes.import_hook import when_loaded
from benchlog.record import probe
from benchlog.record.clock import perf_counter
from benchlog.record.journal import rank_launch
from benchlog.record.kernel_steps import KernelStep
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder

WITH_LOADER = "loader"
"""The value of BENCHLOG_PROFILE_OF that asks for Python's functions, with those that a DataLoader's workers run."""
# DistributedDataParallel broadcasts its buffers through the last one before each forward pass.
_COLLECTIVES = (
    "all_reduce all_gather all_gather_into_tensor reduce_scatter_tensor broadcast barrier _broadcast_coalesced"
)
listeners: list[Callable[[bool], None]] = []
"""Each is told True when a compilation starts, and False when it has ended."""


def watch_compiler() -> None:
    """Start timing torch.compile.

    `torch.compiler.reset()` removes registered callbacks, so this wraps the two methods that run them.
    """
    handler = sys.modules["torch._dynamo.callback"].callback_handler
    run_at_start, run_at_end = handler.run_start_callbacks, handler.run_end_callbacks
    started, misses = 0.0, 0

    def at_start(*args: Any) -> None:
        nonlocal started, misses
        for listener in listeners:
            listener(True)
        started, misses = perf_counter(), _cache_misses()
        run_at_start(*args)

    def at_end(*args: Any) -> None:
        run_at_end(*args)
        recorder.add_to_total(TORCH_COMPILE, perf_counter() - started, _cache_misses() > misses)
        if hasattr(about := next(iter(args), None), "compile_id"):
            recorder.add_to_total(TORCH_RECOMPILATIONS, _is_recompilation(about))
        for listener in listeners:
            listener(False)

    handler.run_start_callbacks, handler.run_end_callbacks = at_start, at_end


def _is_recompilation(about: Any) -> bool:
    """Say whether a compilation is of a function that was compiled before.

    An id such as "3/1" is of the second compilation of the fourth function. A backward pass has its forward's id.
    """
    return about.callback_trigger.name == "DYNAMO" and str(about.compile_id).rpartition("/")[2] != "0"


def _cache_misses() -> int:
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    return int(counters.get("inductor", {}).get("fxgraph_cache_miss", 0))


def time_data_loaders(torch: Any) -> None:
    iterator = torch.utils.data.dataloader._BaseDataLoaderIter
    next_batch = iterator.__next__

    @functools.wraps(next_batch)
    def timed(self: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return next_batch(self)
        started = perf_counter()
        try:
            return next_batch(self)
        finally:
            recorder.add_to_total(DATA_LOADING, perf_counter() - started)

    iterator.__next__ = timed


def load_without_workers(torch: Any) -> None:
    """Make each DataLoader do its workers' work in this process, in a run that is only for a profile of that work."""
    if os.environ.get("BENCHLOG_PROFILE_OF") != WITH_LOADER:
        return
    loader = torch.utils.data.DataLoader
    iterate = loader.__iter__

    @functools.wraps(iterate)
    def without_workers(self: Any) -> Any:
        workers, timeout = self.num_workers, self.timeout
        self.num_workers = self.timeout = 0
        try:
            return iterate(self)
        finally:
            self.num_workers, self.timeout = workers, timeout

    loader.__iter__ = without_workers


def note_arrivals(torch: Any) -> None:
    """Note when this rank comes to each call in which ranks wait for each other. A backward pass is one."""
    if not rank_launch.of(os.environ) or not recorder.label:
        return
    places = [(torch.distributed, name) for name in _COLLECTIVES.split() if hasattr(torch.distributed, name)]
    for module, name in [*places, (torch.autograd, "backward")]:
        setattr(module, name, _noting(torch, getattr(module, name)))


def _noting(torch: Any, function: Any) -> Any:
    @functools.wraps(function)
    def noted(*args: Any, **kwargs: Any) -> Any:
        if not torch.compiler.is_dynamo_compiling() and (channel := recorder.channel("arrivals", "collectives")):
            recorder.sample(channel, perf_counter(), 0.0)
        return function(*args, **kwargs)

    return noted


if TYPE_CHECKING:
    from benchlog.probes.pytorch_operators import OperatorTimer


def attach(torch: Any) -> None:
    probe.current.add(TorchProbe(torch))
    _guarded("its DataLoader", lambda: time_data_loaders(torch))()
    _guarded("its DataLoader", lambda: load_without_workers(torch))()
    _guarded("its collectives", lambda: note_arrivals(torch))()
    when_loaded("torch._dynamo.callback", "callback_handler", _guarded("torch.compile", watch_compiler))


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
        from benchlog.probes.pytorch_operators import OperatorTimer

        timer = OperatorTimer(self._torch, self, self.allocated)
        listeners.append(timer.on_compiling)
        return timer


def _guarded(what: str, attach: Callable[[], None]) -> Callable[[], None]:
    def guarded() -> None:
        try:
            attach()
        except Exception as error:
            tell(f"in this PyTorch, benchlog cannot look at {what} ({error!r}). The rest is kept; upgrade benchlog.")

    return guarded
