"""Kernel tables and inspections as frozen values, and their plain form, which every format carries."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields, is_dataclass, replace
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")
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


def plain(value: Any) -> Any:
    """As JSON can hold it. A dataclass gives its fields, and the properties that it lists in `DERIVED`."""
    if is_dataclass(value):
        names = [*(field.name for field in fields(value)), *getattr(value, "DERIVED", ())]
        return {name: plain(getattr(value, name)) for name in names}
    if hasattr(value, "_asdict"):
        return value._asdict()
    return [plain(item) for item in value] if isinstance(value, tuple | list) else value


def typed(kind: type[T], value: Any) -> T:
    """The reverse of `plain`. Raises ValueError for what does not fit."""
    made: T = _typed(kind, value)
    if isinstance(made, KernelTable) and made.steps < 1:
        raise ValueError("a kernel table needs at least one step")
    return made


def _typed(kind: Any, value: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is tuple and isinstance(value, list):
        return tuple(_typed(arguments[0], item) for item in value)
    if origin is Mapping and isinstance(value, dict):
        return {_typed(str, key): _typed(arguments[1], item) for key, item in value.items()}
    if (origin is Literal and value in arguments) or (kind is int and type(value) is int and 0 <= value < 2**53):
        return value
    if kind is str and isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if kind is float and type(value) in (int, float) and 0 <= value < 1e100:
        return float(value)
    if (
        kind in _HINTS
        and isinstance(value, dict)
        and all(f.name in value or f.default is not MISSING for f in fields(kind))
    ):
        return kind(**{key: _typed(hint, value[key]) for key, hint in _HINTS[kind].items() if key in value})
    raise ValueError("write it as benchlog export does, or leave the key out")


_HINTS = {kind: get_type_hints(kind) for kind in (Kernel, KernelTable, SourceLine, Inspection)}
