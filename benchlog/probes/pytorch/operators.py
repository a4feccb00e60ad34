"""Makes the rows of a kernel table from the events of torch.profiler."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from benchlog.probes.pytorch.line_marker import MARK, Places
from benchlog.record.kernel_steps import Launch, Program

COMPILING, COMPILED = f"{MARK}(compiling)", f"{MARK}(compiled)"
_BACKWARD = "autograd::engine::evaluate_function: "
_COMPILED_GRAPH = "## Call CompiledFxGraph"
_COPIES = ("aten::to", "aten::copy_", "aten::clone", "aten::contiguous", "Memcpy")
_TYPE_SIZES = {"double": 8, "long int": 8, "float": 4, "int": 4, "c10::Half": 2, "c10::BFloat16": 2, "bool": 1}
_MOST_PROGRAMS = 5000


@dataclass
class Profile:
    launches: list[Launch] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    overlap: float = 0.0
    added_memory: int = 0
    """The most bytes that the block had allocated and not freed, between two operators."""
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
        memory = "self_cpu_memory_usage" if device == "CPU" else "self_device_memory_usage"
        changes = (getattr(event, memory) for event in sorted(events, key=lambda event: event.time_range.end))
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
