"""Kernel tables and inspections as frozen values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

KernelKind = Literal["compute", "copy", "graph", "rest"]


@dataclass(frozen=True, slots=True)
class Kernel:
    """A row of a table. Calls, seconds, FLOPs and bytes are totals over the table's steps, or an inspection's calls."""

    id: str
    """A digest of its code."""
    name: str
    kind: KernelKind
    calls: float
    seconds: float
    flops: float
    bytes: float
    buffers: str = ""
    """Its buffers' types and sizes, which outlast a change of optimisation."""
    formula: str = ""
    """The kinds of arithmetic that it does, which outlast a change of shape."""
    typical: float = 0.0
    """Its seconds in a typical step: a median, which a spike does not move."""
    line: str = ""
    """The lines of Python that it came from, if the run was inspected."""


@dataclass(frozen=True, slots=True)
class KernelTable:
    """The kernels of one KernelTimeEvent, in the order in which they first ran."""

    event: str
    steps: int
    kernels: tuple[Kernel, ...]
    jit_share: float = 0.0
    """The share of the calls that a TinyJit replayed."""
    warmup_steps: int = 0
    warmup_kernels: tuple[Kernel, ...] = ()

    def __post_init__(self) -> None:
        if self.steps < 1:
            raise ValueError("a kernel table needs at least one step")

    def slowest_first(self) -> list[Kernel]:
        return sorted(self.kernels, key=lambda kernel: -kernel.seconds)

    def top(self, count: int) -> "KernelTable":
        """The slowest kernels, then one row for the rest, and no warm-up."""
        rest = self.slowest_first()[count:]
        sums: dict[str, Any] = {
            key: sum(getattr(kernel, key) for kernel in rest)
            for key in ("calls", "seconds", "flops", "bytes", "typical")
        }
        kept = tuple(kernel for kernel in self.kernels if kernel not in rest)
        others = (Kernel("", f"{len(rest)} others", "rest", **sums),) if rest else ()
        return replace(self, kernels=kept + others, warmup_kernels=())


@dataclass(frozen=True, slots=True)
class SourceLine:
    number: int
    text: str
    operations: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    """The ids of the kernels that its operations ended in."""
    seconds: float = 0.0
    """Each kernel's time is split evenly among its lines, so the lines add up to the whole."""


@dataclass(frozen=True, slots=True)
class Inspection:
    name: str
    file: str
    calls: int
    lines: tuple[SourceLine, ...]
    kernels: tuple[Kernel, ...]
    code: Mapping[str, str]
    """Each kernel's generated source, by its id."""
