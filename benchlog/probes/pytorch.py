"""Looks into a running PyTorch for its device and operators, and for the time that goes elsewhere.

That is the time of torch.compile, of a DataLoader, and of waiting for other ranks. It never imports torch itself.
"""

import functools
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from benchlog.model.metric_names import DATA_LOADING, TORCH_COMPILE, TORCH_RECOMPILATIONS
from benchlog.probes.registry import when_loaded
from benchlog.record import probe
from benchlog.record.clock import perf_counter
from benchlog.record.journal.process_tree import rank_of
from benchlog.record.kernel_steps import KernelStep
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder

if TYPE_CHECKING:
    from benchlog.probes.pytorch_operators import OperatorTimer

WITH_LOADER = "loader"
"""The value of BENCHLOG_PROFILE_OF that asks for Python's functions, with those that a DataLoader's workers run."""
# DistributedDataParallel broadcasts its buffers through the last one before each forward pass.
_COLLECTIVES = (
    "all_reduce all_gather all_gather_into_tensor reduce_scatter_tensor broadcast barrier _broadcast_coalesced"
)


def attach(torch: Any) -> None:
    probe.current.add(own := TorchProbe(torch))
    _look_at("its DataLoader", _time_data_loaders, torch)
    if os.environ.get("BENCHLOG_PROFILE_OF") == WITH_LOADER:
        _look_at("its DataLoader", _load_without_workers, torch)
    if rank_of(os.environ) and recorder.label:
        _look_at("its collectives", _note_arrivals, torch)
    when_loaded("torch._dynamo.callback", "callback_handler", lambda: _look_at("torch.compile", _watch_compiler, own))


def _look_at(what: str, install: Callable[[Any], None], argument: object) -> None:
    try:
        install(argument)
    except Exception as error:
        tell(f"in this PyTorch, benchlog cannot look at {what} ({error!r}). The rest is kept; upgrade benchlog.")


class TorchProbe(probe.Probe):
    """It never starts a device that the program has not started."""

    is_slow = True

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._timer: OperatorTimer | None = None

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
        elif name == "CUDA" and not self.is_tracing():  # In a capture nothing runs, and waiting would ruin the graph.
            # Waiting for a GPU that this process has not used would create a context on it. The allocator's figures
            # cannot tell which: they are zero without caching, and a pluggable allocator raises.
            for index in filter(self._torch._C._cuda_hasPrimaryContext, range(self._torch.cuda.device_count())):
                self._torch.cuda.synchronize(index)

    def is_tracing(self) -> bool:
        """Say whether this thread is recording a CUDA graph."""
        cuda = self._torch.cuda
        has_context = cuda.is_initialized() and self._torch._C._cuda_hasPrimaryContext(cuda.current_device())
        return bool(has_context and cuda.is_current_stream_capturing())

    def _allocated(self) -> int:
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
        if self._timer is None:
            from benchlog.probes.pytorch_operators import OperatorTimer

            self._timer = OperatorTimer(self._torch, self, self._allocated)
        return self._timer.start(event)

    def on_compiling(self, has_started: bool) -> None:
        if self._timer:
            self._timer.on_compiling(has_started)


def _watch_compiler(own: TorchProbe) -> None:
    """Start timing torch.compile.

    `torch.compiler.reset()` removes registered callbacks, so this wraps the two methods that run them.
    """
    handler = sys.modules["torch._dynamo.callback"].callback_handler
    run_at_start, run_at_end = handler.run_start_callbacks, handler.run_end_callbacks
    started, misses = 0.0, 0

    def at_start(*args: Any) -> None:
        nonlocal started, misses
        own.on_compiling(True)
        started, misses = perf_counter(), _cache_misses()
        run_at_start(*args)

    def at_end(*args: Any) -> None:
        run_at_end(*args)
        recorder.add_to_total(TORCH_COMPILE, perf_counter() - started, _cache_misses() > misses)
        if hasattr(about := next(iter(args), None), "compile_id"):
            recorder.add_to_total(TORCH_RECOMPILATIONS, _is_recompilation(about))
        own.on_compiling(False)

    handler.run_start_callbacks, handler.run_end_callbacks = at_start, at_end


def _is_recompilation(about: Any) -> bool:
    """Say whether a compilation is of a function that was compiled before.

    An id such as "3/1" is of the second compilation of the fourth function. A backward pass has its forward's id.
    """
    return about.callback_trigger.name == "DYNAMO" and str(about.compile_id).rpartition("/")[2] != "0"


def _cache_misses() -> int:
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    return int(counters.get("inductor", {}).get("fxgraph_cache_miss", 0))


def _time_data_loaders(torch: Any) -> None:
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


def _load_without_workers(torch: Any) -> None:
    """Make each DataLoader do its workers' work in this process, in a run that is only for a profile of that work."""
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


def _note_arrivals(torch: Any) -> None:
    """Note when this rank comes to each call in which ranks wait for each other. A backward pass is one."""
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
