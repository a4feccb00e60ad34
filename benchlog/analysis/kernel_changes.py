"""Pairs the kernels of two tables, though their names shift with shapes and optimisations."""

from collections.abc import Callable, Iterator

from benchlog.analysis import matching
from benchlog.model.explanations import How, KernelChange
from benchlog.model.kernels import Kernel, KernelTable

_RESIZED = 1.02  # A kernel whose FLOPs differ by less has only been padded or unrolled.

# From the surest to the loosest. A kernel that moved its work to another has other buffers or other arithmetic.
_LIKENESSES: tuple[Callable[[Kernel], object], ...] = (
    lambda kernel: kernel.id,
    lambda kernel: (kernel.kind, kernel.buffers, kernel.formula),
    lambda kernel: (kernel.kind, kernel.buffers),
    lambda kernel: (kernel.kind, kernel.formula),
)


def kernel_changes(before: KernelTable, after: KernelTable) -> list[KernelChange]:
    """The one that added most time first."""
    changes = []
    for old, new in _pairs(before, after):
        sides = ((old, before), (new, after))
        (old_calls, old_flops), (new_calls, new_flops) = (
            (kernel.calls / table.steps, kernel.flops / table.steps) if kernel else (0, 0) for kernel, table in sides
        )
        calls, flops = (old_calls, new_calls), (old_flops, new_flops)
        seconds = (old.typical if old else 0.0, new.typical if new else 0.0)
        named = new or old
        assert named is not None
        line = named.line or (old.line if old else "")
        changes.append(
            KernelChange(named.name, old.name if old else "", _how(old, new, calls, flops), calls, seconds, flops, line)
        )
    return sorted(changes, key=lambda change: -change.added)


def _how(old: Kernel | None, new: Kernel | None, calls: tuple[float, float], flops: tuple[float, float]) -> How:
    if old is None or new is None:
        return "new" if old is None else "gone"
    if abs(calls[1] - calls[0]) >= 0.5:
        return "called more" if calls[1] > calls[0] else "called less"
    if old.id == new.id:
        return "same"
    if old.buffers != new.buffers and max(flops) > _RESIZED * min(flops):
        return "larger" if flops[1] > flops[0] else "smaller"
    return "recompiled"


def _pairs(before: KernelTable, after: KernelTable) -> Iterator[tuple[Kernel | None, Kernel | None]]:
    olds, news = ([kernel for kernel in table.kernels if kernel.kind != "rest"] for table in (before, after))
    for old, new in matching.pairs(olds, news, _LIKENESSES):  # Both tables are in the order of running.
        if (
            (old and new)
            or (old and _would_be_listed(old, before, after))
            or (new and _would_be_listed(new, after, before))
        ):
            yield old, new


def _would_be_listed(kernel: Kernel, own: KernelTable, other: KernelTable) -> bool:
    """A table from InfluxDB has only its slowest kernels, so a quick one that it lacks may be among the rest."""
    if all(kernel.kind != "rest" for kernel in other.kernels):
        return True
    quickest = min((kernel.seconds for kernel in other.kernels if kernel.kind != "rest"), default=float("inf"))
    return kernel.seconds / own.steps > 2 * quickest / other.steps
