"""Kernel tables and inspections as frozen values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from benchlog.model.plain import Amount, Count

KernelKind = Literal["compute", "copy", "graph", "rest"]


@dataclass(frozen=True, slots=True)
class Kernel:
    """A row of a table. Calls, seconds, FLOPs and bytes are totals over the table's steps, or an inspection's calls."""

    id: str
    """A digest of its code."""
    name: str
    kind: KernelKind
    calls: Amount
    seconds: Amount
    flops: Amount
    bytes: Amount
    buffers: str = ""
    """Its buffers' types and sizes, which outlast a change of optimisation."""
    formula: str = ""
    """The kinds of arithmetic that it does, which outlast a change of shape."""
    typical: Amount = 0.0
    """Its seconds in a typical step: a median, which a spike does not move."""
    line: str = ""
    """The lines of Python that it came from, if the run was inspected."""
    device: str = ""
    """A kernel that ran on several has a row for each."""
    options: str = ""
    """The optimisations that the compiler applied, or "none". It is empty where they are unknown."""


@dataclass(frozen=True, slots=True)
class KernelTable:
    """The kernels of one event, in the order in which they first ran."""

    event: str
    steps: Count
    kernels: tuple[Kernel, ...]
    jit_share: Amount = 0.0
    """The share of the calls that a TinyJit replayed."""
    warmup_steps: Count = 0
    warmup_kernels: tuple[Kernel, ...] = ()
    graphed: tuple[Kernel, ...] = ()
    """The kernels inside the rows that are graphs. They have no times of their own."""
    overlap: Amount = 0.0
    """The seconds of a typical step's kernel time in which another device was running a kernel too."""
    code: Mapping[str, str] = field(default_factory=dict)
    """The generated source of the costliest kernels, by id."""
    is_sampled: bool = False
    """Whether its steps are a few blocks of a WallTimeEvent, and not all of a KernelTimeEvent."""

    def __post_init__(self) -> None:
        if self.steps < 1:
            raise ValueError("a kernel table needs at least one step")

    @property
    def typical(self) -> float:
        """The kernel time of a typical step."""
        return sum(kernel.typical for kernel in self.kernels)

    def slowest_first(self) -> list[Kernel]:
        return _costliest_first(self.kernels)

    def top(self, count: int) -> "KernelTable":
        """Return the slowest kernels, then one row for the rest, and no warm-up or source."""
        kernels, graphed = _top(self.kernels, count), _top(self.graphed, count)
        return replace(self, kernels=kernels, graphed=graphed, warmup_kernels=(), code={})


def _costliest_first(kernels: Sequence[Kernel]) -> list[Kernel]:
    return sorted(kernels, key=lambda kernel: (-kernel.seconds, -kernel.flops))


def _top(kernels: Sequence[Kernel], count: int) -> tuple[Kernel, ...]:
    rest = set(_costliest_first(kernels)[count:])
    sums: dict[str, Any] = {
        key: sum(getattr(kernel, key) for kernel in kernels if kernel in rest)
        for key in ("calls", "seconds", "flops", "bytes", "typical")
    }
    others = (Kernel("", f"{len(rest)} others", "rest", **sums),) if rest else ()
    return (*(kernel for kernel in kernels if kernel not in rest), *others)


def devices_of(kernels: Sequence[Kernel]) -> set[str]:
    """Return the devices that computed, and not those that were only copied to."""
    return {kernel.device for kernel in kernels if kernel.kind in ("compute", "graph")}


@dataclass(frozen=True, slots=True)
class SourceLine:
    number: Count
    text: str
    operations: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    """The ids of the kernels that its operations ended in."""
    seconds: Amount = 0.0
    """Each kernel's time is split evenly among its lines, so the lines add up to the whole."""


@dataclass(frozen=True, slots=True)
class Operation:
    """A call of the tensor library on one of the inspected lines."""

    line: Count
    name: str


@dataclass(frozen=True, slots=True)
class Inspection:
    name: str
    file: str
    calls: Count
    lines: tuple[SourceLine, ...]
    kernels: tuple[Kernel, ...]
    code: Mapping[str, str]
    """Each kernel's generated source, by its id."""
    operations: Mapping[str, tuple[Operation, ...]] = field(default_factory=dict)
    """Those that were fused into each kernel, in the order of their first calls, by its id."""


def with_lines(table: KernelTable, inspections: Sequence[Inspection]) -> KernelTable:
    """Give the table's kernels their lines of Python, from the inspections of what ran in its event.

    Two functions can compile to a kernel with the same code. It then gets the lines of the one whose kernels are most
    like the table's. Of several functions, only one with most of its kernels in the table gives lines.
    """
    in_table = {kernel.id for kernel in (*table.kernels, *table.warmup_kernels, *table.graphed)}
    is_alone = len({(inspection.name, inspection.file) for inspection in inspections}) == 1
    best: dict[str, tuple[tuple[float, int], dict[str, str]]] = {}
    for inspection in inspections:
        own = {kernel.id for kernel in inspection.kernels if kernel.kind != "copy"}
        likeness = (len(own & in_table) / max(len(own), 1), len(own & in_table))
        if not is_alone and likeness[0] <= 0.5:
            continue
        for kernel in inspection.kernels:
            if kernel.id not in best or likeness > best[kernel.id][0]:
                best[kernel.id] = (likeness, {})
            if likeness == best[kernel.id][0] and kernel.line:
                best[kernel.id][1][f"{inspection.file} {inspection.name}"] = kernel.line
    lines = {id: " or ".join(dict.fromkeys(by_function.values())) for id, (_, by_function) in best.items()}

    def placed(kernels: tuple[Kernel, ...]) -> tuple[Kernel, ...]:
        return tuple(replace(kernel, line=kernel.line or lines.get(kernel.id, "")) for kernel in kernels)

    return replace(
        table, kernels=placed(table.kernels), warmup_kernels=placed(table.warmup_kernels), graphed=placed(table.graphed)
    )
