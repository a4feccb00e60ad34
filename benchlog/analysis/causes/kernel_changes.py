"""Pairs the kernels of two tables, though their names shift with shapes and optimisations."""

import difflib
from collections.abc import Callable
from dataclasses import replace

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


def kernel_changes(before: KernelTable, after: KernelTable) -> list[KernelChange]:
    """List the kernels that differ between two tables, the one that added most time first."""
    # A table of an earlier release does not say what is in its graphs, and then neither side's are opened.
    can_open = all(table.graphed or not any(row.kind == "graph" for row in table.kernels) for table in (before, after))
    sides = _rows(before, can_open), _rows(after, can_open)
    has_devices = any(len(devices_of(rows)) > 1 for rows in sides)
    olds, news = ([kernel for kernel in rows if kernel.kind != "rest"] for rows in sides)
    changes = []
    for old, new in name_matches.pairs(olds, news, _LIKENESSES):  # Both tables are in the order of running.
        named = new or old
        assert named is not None
        if (not new and _may_be_unlisted(named, before, after)) or (not old and _may_be_unlisted(named, after, before)):
            continue
        calls, flops, seconds = zip(_of_one_step(old, before), _of_one_step(new, after), strict=True)
        change = KernelChange(
            name=named.name,
            name_before=old.name if old else "",
            how=_how(old, new, calls, flops),
            calls=calls,
            seconds=seconds,
            flops=flops,
            line=named.line or (old.line if old else ""),
            device=named.device if has_devices else "",
            is_graphed=any(row and not row.seconds and table.graphed for row, table in ((old, before), (new, after))),
        )
        if old and new and change.how == "recompiled":
            change = replace(change, source_diff=_diff(before.code.get(old.id), after.code.get(new.id)))
            if old.options and new.options and old.options != new.options:
                change = replace(change, options=(old.options, new.options))
        changes.append(change)
    return sorted(changes, key=lambda change: -change.added)


def _of_one_step(kernel: Kernel | None, table: KernelTable) -> tuple[float, float, float]:
    """Return a kernel's calls, FLOPs and seconds."""
    return (kernel.calls / table.steps, kernel.flops / table.steps, kernel.typical) if kernel else (0, 0, 0.0)


def _rows(table: KernelTable, open_graphs: bool) -> list[Kernel]:
    """Return the table's kernels, with times that allow for overlap."""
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


def _may_be_unlisted(kernel: Kernel, own: KernelTable, other: KernelTable) -> bool:
    """Say whether the other table may lack the kernel although it ran.

    A table from InfluxDB has only its costliest kernels, so a cheap one that it lacks may be among the rest.
    """
    rows, cost = (other.kernels, "seconds") if kernel.seconds else (other.graphed, "flops")
    if all(row.kind != "rest" for row in rows):
        return False
    cheapest = min((getattr(row, cost) for row in rows if row.kind != "rest"), default=float("inf"))
    return bool(getattr(kernel, cost) / own.steps <= 2 * cheapest / other.steps)
