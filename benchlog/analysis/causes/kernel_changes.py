"""Pairs the kernels of two tables, though their names shift with shapes and optimisations."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from benchlog.analysis.causes import name_matches
from benchlog.model.explanations import How, KernelChange
from benchlog.model.kernels import Kernel, KernelTable, devices_of

GRAPHS = "the JIT's graphs"
"""The name of the one change that has the time of all graphs. Their calls and FLOPs are their kernels'."""
_RESIZED = 1.02  # A kernel whose FLOPs differ by less has only been padded or unrolled.
_MOST_DIFF_LINES = 60
_LONGEST_DIFF_LINE = 200

# From the surest to the loosest. A kernel that moved its work to another has other buffers or other arithmetic.
_LIKENESSES: tuple[Callable[[Kernel], object], ...] = (
    lambda kernel: (kernel.id, kernel.device),
    lambda kernel: (kernel.kind, kernel.buffers, kernel.formula, kernel.device),
    lambda kernel: kernel.id,
    lambda kernel: (kernel.kind, kernel.buffers, kernel.formula),
    lambda kernel: (kernel.kind, kernel.buffers),
    lambda kernel: (kernel.kind, kernel.formula),
)


@dataclass(frozen=True)
class _Side:
    table: KernelTable
    rows: Sequence[Kernel]
    """With the graphs opened, and times that allow for overlap."""


def kernel_changes(before: KernelTable, after: KernelTable) -> list[KernelChange]:
    """List the kernels that differ between two tables, the one that added most time first."""
    # A table of an earlier release does not say what is in its graphs, and then neither side's are opened.
    can_open = all(table.graphed or not any(row.kind == "graph" for row in table.kernels) for table in (before, after))
    old_side, new_side = (_Side(table, _rows(table, can_open)) for table in (before, after))
    has_devices = any(len(devices_of(side.rows)) > 1 for side in (old_side, new_side))
    changes = []
    for old, new in _pairs(old_side, new_side):
        sides = ((old, before), (new, after))
        (old_calls, old_flops), (new_calls, new_flops) = (
            (kernel.calls / table.steps, kernel.flops / table.steps) if kernel else (0, 0) for kernel, table in sides
        )
        calls, flops = (old_calls, new_calls), (old_flops, new_flops)
        named = new or old
        assert named is not None
        change = KernelChange(
            name=named.name,
            name_before=old.name if old else "",
            how=_how(old, new, calls, flops),
            calls=calls,
            seconds=(old.typical if old else 0.0, new.typical if new else 0.0),
            flops=flops,
            line=named.line or (old.line if old else ""),
            device=named.device if has_devices else "",
            is_graphed=any(kernel and not kernel.seconds and table.graphed for kernel, table in sides),
        )
        if old and new and change.how == "recompiled":
            options = (old.options, new.options) if "" != old.options != new.options != "" else ("", "")
            change = replace(
                change, options=options, source_diff=_diff(before.code.get(old.id), after.code.get(new.id))
            )
        changes.append(change)
    return sorted(changes, key=lambda change: -change.added)


def _rows(table: KernelTable, open_graphs: bool) -> list[Kernel]:
    rows = list(table.kernels)
    if open_graphs and (graphs := [row for row in rows if row.kind == "graph"]):
        id = " ".join(sorted(graph.id for graph in graphs))
        seconds, typical = sum(graph.seconds for graph in graphs), sum(graph.typical for graph in graphs)
        all_graphs = Kernel(id, GRAPHS, "graph", 0, seconds, 0, 0, typical=typical, device=graphs[0].device)
        rows = [*(row for row in rows if row.kind != "graph"), *table.graphed, all_graphs]
    if table.overlap and table.typical:
        share = max(1 - table.overlap / table.typical, 0)
        rows = [replace(row, typical=row.typical * share) for row in rows]
    return rows


def _diff(before: str | None, after: str | None) -> tuple[str, ...]:
    if not before or not after:
        return ()
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=1))[2:]
    shown = [line[:_LONGEST_DIFF_LINE] for line in lines[:_MOST_DIFF_LINES]]
    return (*shown, f"... and {len(lines) - len(shown):,} more lines") if len(lines) > len(shown) else tuple(shown)


def _how(old: Kernel | None, new: Kernel | None, calls: tuple[float, float], flops: tuple[float, float]) -> How:
    if old is None or new is None:
        return "new" if old is None else "gone"
    if abs(calls[1] - calls[0]) >= 0.5:
        return "called more" if calls[1] > calls[0] else "called less"
    if old.id == new.id:
        return "same"
    sizes = flops if any(flops) else (old.bytes / (old.calls or 1), new.bytes / (new.calls or 1))
    if old.buffers != new.buffers and max(sizes) > _RESIZED * min(sizes):
        return "larger" if sizes[1] > sizes[0] else "smaller"
    return "recompiled"


def _pairs(before: _Side, after: _Side) -> Iterator[tuple[Kernel | None, Kernel | None]]:
    olds, news = ([kernel for kernel in side.rows if kernel.kind != "rest"] for side in (before, after))
    for old, new in name_matches.pairs(olds, news, _LIKENESSES):  # Both tables are in the order of running.
        if (
            (old and new)
            or (old and _would_be_listed(old, before.table, after.table))
            or (new and _would_be_listed(new, after.table, before.table))
        ):
            yield old, new


def _would_be_listed(kernel: Kernel, own: KernelTable, other: KernelTable) -> bool:
    """Say whether a table would list the kernel if it had run.

    A table from InfluxDB has only its costliest kernels, so a cheap one that it lacks may be among the rest.
    """
    rows, cost = (other.kernels, "seconds") if kernel.seconds else (other.graphed, "flops")
    if all(row.kind != "rest" for row in rows):
        return True
    cheapest = min((getattr(row, cost) for row in rows if row.kind != "rest"), default=float("inf"))
    return bool(getattr(kernel, cost) / own.steps > 2 * cheapest / other.steps)
