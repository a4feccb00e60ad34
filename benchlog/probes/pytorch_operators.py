"""Runs torch.profiler while a block is open, and makes the rows of a kernel table from its events."""

import gc
import hashlib
import math
import os
import sys
import sysconfig
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from types import FrameType
from typing import Any

from benchlog.probes.places import PACKAGE
from benchlog.record.kernel_steps import KernelStep, Launch, Program
from benchlog.record.probe import NoKernel, Probe

MARK = "benchlog@"
"""Begins the name of each empty range that this puts into a profile. The place follows it."""
_MOST_PLACES = 3
COMPILING, COMPILED = f"{MARK}(compiling)", f"{MARK}(compiled)"
_BACKWARD = "autograd::engine::evaluate_function: "
_COMPILED_GRAPH = "## Call CompiledFxGraph"
_COPIES = ("aten::to", "aten::copy_", "aten::clone", "aten::contiguous", "Memcpy")
_TYPE_SIZES = {"double": 8, "long int": 8, "float": 4, "int": 4, "c10::Half": 2, "c10::BFloat16": 2, "bool": 1}
_MOST_PROGRAMS = 5000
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
        self._has_places: dict[str, bool] = {}
        """For each event, whether every operator of its last block had a line."""
        self._allocated, self._fault, self._device = 0, "", ""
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
        is_due = not self._has_places.get(event) and self._traced[event] < self._blocks[event].bit_length()
        if (is_due or not event) and sys.gettrace() is None:
            self._traced[event] += 1
            self._marker = LineMarker(self._torch)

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
        if device == "CPU":
            profile.added_memory = _peak_of_cpu(profiler.kineto_results.experimental_event_tree())
        for step in self._steps:
            step.add(profile.launches, profile.times, self._allocated + profile.added_memory)
            step.overlap += profile.overlap
        event = next(reversed(self._steps.values()))
        self._has_places[event] = not profile.has_unplaced

    def on_compiling(self, has_started: bool) -> None:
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


class Places:
    """Where one operator has been seen. As text, it is the kernel's `line`."""

    def __init__(self) -> None:
        self.seen: dict[str, None] = {}

    def __str__(self) -> str:
        places = list(self.seen)
        return "; ".join(places[:_MOST_PLACES]) + ("; …" if len(places) > _MOST_PLACES else "")


class LineMarker:
    """Marks in a profile which line and module are running, until `stop`. It makes Python about twice as slow.

    The profiler's own `with_stack` knows only where a function begins, and on Python 3.11 it can return corrupt names.
    """

    def __init__(self, torch: Any) -> None:
        self._torch, self._last = torch, ""
        self._modules: list[tuple[FrameType, Any, str]] = []
        self._libraries = (os.path.dirname(torch.__file__) + os.sep, PACKAGE, "<")
        self._standard = sysconfig.get_path("stdlib")
        self._open_frames: list[FrameType] = []
        frame: FrameType | None = sys._getframe()
        while frame:
            if self._is_users(frame):
                frame.f_trace = self._on_event
                self._open_frames.append(frame)
            frame = frame.f_back
        sys.settrace(self._on_call)

    def stop(self) -> None:
        sys.settrace(None)
        for frame in self._open_frames:
            frame.f_trace = None

    def hold(self, is_held: bool) -> None:
        """Pause or resume tracing, which would slow torch.compile."""
        sys.settrace(None if is_held else self._on_call)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        module = frame.f_code.co_name == "forward" and frame.f_locals.get("self")
        if isinstance(module, self._torch.nn.Module):
            self._modules.append((frame, module, self._name_of(module)))
            return self._on_event
        return self._on_event if self._is_users(frame) else None

    def _on_event(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "return" and self._modules and self._modules[-1][0] is frame:
            self._modules.pop()
        running = frame.f_back if event == "return" else frame
        while running and not self._is_users(running):
            running = running.f_back
        place = f"{os.path.basename(running.f_code.co_filename)}:{running.f_lineno}" if running else ""
        if self._modules:
            place += f" in {self._modules[-1][2]}"
        if place != self._last:
            self._last = place
            with self._torch.profiler.record_function(MARK + place):
                pass
        return self._on_event

    def _name_of(self, module: Any) -> str:
        """Name a module, as in "Net.layers.0 (Linear)"."""
        kind = type(module).__name__
        if not self._modules:
            return kind
        _, parent, parent_name = self._modules[-1]
        path = next((name for name, child in parent.named_modules() if child is module), "")
        return f"{parent_name.partition(' ')[0]}.{path} ({kind})" if path else kind

    def _is_users(self, frame: FrameType) -> bool:
        file = frame.f_code.co_filename
        is_standard = file.startswith(self._standard) and "-packages" not in file
        return not is_standard and (file == "<string>" or not file.startswith(self._libraries))


@dataclass
class Profile:
    launches: list[Launch] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    overlap: float = 0.0
    added_memory: int = 0
    """The most bytes that the block had allocated and not freed. On a GPU it is read between two operators."""
    has_unplaced: bool = False


class Operators:
    """A row is an operator that the program called, with its shapes. On a GPU it is each kernel of that operator."""

    def __init__(self) -> None:
        self._programs: dict[tuple[str, str, str], Program] = {}

    def read(self, events: Sequence[Any], device: str) -> Profile:
        """Make a block's kernels of the profiler's events. The events are in the order in which they began."""
        profile, on_gpu = Profile(), [event for event in events if _is_on_gpu(event)]
        unclaimed = Counter((event.name, event.device_index, event.time_range.elapsed_us()) for event in on_gpu)
        for operator, name, place in _operators(events):
            family = list(_with_children(operator))
            flops, moved, shapes = sum(event.flops or 0 for event in family), _bytes(operator), _shapes(operator)
            if device == "CPU":
                rows = [(name, device, operator.cpu_time_total)]
            else:
                kernels = [kernel for event in family for kernel in event.kernels]
                unclaimed -= Counter(map(tuple, kernels))
                rows = [(f"{name}: {kernel.name}", f"{device}:{kernel.device}", kernel.duration) for kernel in kernels]
            for row_name, where, microseconds in rows:
                # The operator's work goes to its kernels by their shares of its time.
                share = microseconds / (sum(row[2] for row in rows) or 1)
                program = self._program(row_name, shapes, where)
                if place:
                    program.line.seen[place] = None
                profile.has_unplaced |= not program.line.seen
                profile.launches.append(Launch(program, flops * share, moved * share))
                profile.times.append(microseconds / 1e6)
        for name, index, microseconds in unclaimed.elements():  # Such as those that a CUDA graph replayed.
            profile.launches.append(Launch(self._program(name, "", f"{device}:{index}"), 0, 0))
            profile.times.append(microseconds / 1e6)
        profile.overlap = _overlap(on_gpu)
        changes = (event.self_device_memory_usage for event in sorted(events, key=lambda event: event.time_range.end))
        profile.added_memory = max(accumulate(changes, initial=0))
        return profile

    def _program(self, name: str, shapes: str, device: str) -> Program:
        if (name, shapes, device) not in self._programs and len(self._programs) >= _MOST_PROGRAMS:
            shapes = "other shapes"  # Texts of every length would else make rows without end.
        if (key := (name, shapes, device)) not in self._programs:
            id = hashlib.sha256(f"{name} {shapes}".encode(errors="replace")).hexdigest()[:12]
            kind = "copy" if name.partition(" ")[0].removesuffix(":") in _COPIES else "compute"
            title = f"{name[:120]} {shapes}".strip()
            self._programs[key] = Program(id, title, kind, title, name, device, line=Places())
        return self._programs[key]


def _peak_of_cpu(roots: Sequence[Any]) -> int:
    """Return the most bytes that a block had allocated on the CPU and not freed.

    Only the profiler's tree of events has addresses. They are needed since it also reports the freeing of an older
    tensor, with a wrong size, if that lies where one of an earlier profile did.
    """
    events = list(roots)
    for event in events:
        events += event.children
    sizes: dict[int, int] = {}
    total = peak = 0
    for event in sorted(events, key=lambda event: event.start_time_ns):
        if event.name == "[memory]" and (change := event.extra_fields).device.type == "cpu":
            total -= sizes.pop(change.ptr, 0)
            if change.alloc_size > 0:
                sizes[change.ptr] = change.alloc_size
                total += change.alloc_size
            peak = max(peak, total)
    return peak


def _operators(events: Sequence[Any]) -> Iterator[tuple[Any, str, str]]:
    """Yield each outermost operator, with its name and its place.

    Those that torch.compile ran while tracing are left out.
    """
    place, is_compiling = "", False
    forward_places: dict[int, str] = {}
    for event in events:
        if event.name in (COMPILING, COMPILED):
            is_compiling = event.name == COMPILING
        elif event.name.startswith(MARK):
            place = event.name.removeprefix(MARK)
        elif _is_operator(event) and not is_compiling and not _is_on_gpu(event):
            parents = list(_parents(event))
            node = next((parent for parent in parents if parent.name.startswith(_BACKWARD)), None)
            if not node and event.sequence_nr >= 0:
                forward_places[event.sequence_nr] = place
            if any(map(_is_operator, parents)):
                continue
            name = "compiled graph" if event.name.startswith(_COMPILED_GRAPH) else event.name
            if node:
                origin = forward_places.get(node.sequence_nr) or place
                yield event, f"{name} in {node.name.removeprefix(_BACKWARD)}", origin
            else:
                yield event, name, place


def _is_operator(event: Any) -> bool:
    is_bookkeeping = event.name.startswith(("autograd::", "torch::", "profiler::")) or event.is_user_annotation
    return event.name.startswith(_COMPILED_GRAPH) or ("::" in event.name and not is_bookkeeping)


def _is_on_gpu(event: Any) -> bool:
    """Say whether the event is a kernel or a copy on a GPU.

    A range that the program named shows on the GPU's timeline too, and is no kernel.
    """
    return event.device_type.name != "CPU" and not event.is_user_annotation


def _parents(event: Any) -> Iterator[Any]:
    while event := event.cpu_parent:
        yield event


def _with_children(event: Any) -> Iterator[Any]:
    yield event
    for child in event.cpu_children:
        yield from _with_children(child)


def _shapes(operator: Any) -> str:
    return " ".join("x".join(map(str, shape)) for shape in operator.input_shapes or () if shape)[:80]


def _bytes(operator: Any) -> int:
    """Return the bytes of an operator's inputs."""
    typed = zip(operator.input_shapes or (), getattr(operator, "input_dtypes", None) or (), strict=False)
    return sum(math.prod(shape) * _TYPE_SIZES.get(kind, 0) for shape, kind in typed if shape)


def _overlap(kernels: Sequence[Any]) -> float:
    """Return the seconds by which the kernels' sum exceeds the time in which any ran, with several streams or GPUs."""
    overlap, busy_until = 0.0, -math.inf
    for start, end in sorted((kernel.time_range.start, kernel.time_range.end) for kernel in kernels):
        overlap += max(min(end, busy_until) - start, 0)
        busy_until = max(busy_until, end)
    return overlap / 1e6
