"""Shows kernel tables and annotated source in the terminal."""

from benchlog.model.figures import amount
from benchlog.model.kernels import Inspection, Kernel, KernelTable
from benchlog.model.text import counted, printable
from benchlog.report.table import table

GRAPH_ADVICE = "The JIT runs a graph of kernels as one call; JIT=2 opens it."
_HEADER = ("", "kernel", ">calls", ">time", ">share", ">GFLOPS", ">GB/s", "from")
_MOST_LABELS = 8


def kernel_table(measured: KernelTable, most: int | None = None) -> str:
    shown = measured if most is None else measured.top(most)
    rows = sorted(shown.slowest_first(), key=lambda kernel: (kernel.kind == "rest", kernel.kind == "copy"))
    whole = sum(kernel.seconds for kernel in rows)
    copies = sum(kernel.seconds for kernel in measured.kernels if kernel.kind == "copy")
    title = f"  kernels of {printable(measured.event)}, the mean of {counted(measured.steps, 'step')}: "
    title += f"{amount((whole - copies) / measured.steps, 's')} compute, {amount(copies / measured.steps, 's')} copies"
    lines = [title, table(_HEADER, [_row("", kernel, measured.steps, whole) for kernel in rows], "    ")]
    if measured.warmup_kernels:
        calls, seconds = (
            sum(getattr(kernel, key) for kernel in measured.warmup_kernels) for key in ("calls", "seconds")
        )
        steps = counted(measured.warmup_steps, "step")
        lines.append(f"    apart: {steps} of warm-up, {calls:,.0f} calls, {amount(seconds, 's')}")
    return "\n".join(lines + _graph_advice(measured.kernels))


def annotated_source(inspection: Inspection, *, with_code: bool = False) -> str:
    labels = {kernel.id: f"k{number}" for number, kernel in enumerate(inspection.kernels, 1)}
    shared = {id for id in labels if sum(id in line.kernels for line in inspection.lines) > 1}
    whole, calls = sum(kernel.seconds for kernel in inspection.kernels), max(inspection.calls, 1)
    mean = f"the mean of {counted(inspection.calls, 'call')}: {amount(whole / calls, 's')} in kernels"
    lines = [printable(f"{inspection.name} in {inspection.file}, {mean}")]
    indent = min((len(line.text) - len(line.text.lstrip()) for line in inspection.lines if line.text), default=0)
    for line in inspection.lines:
        time = amount(line.seconds / calls, "s") if line.kernels else ""
        lines.append(f"{line.number:>5} {time:>9} | {printable(line.text[indent:].expandtabs(4))}".rstrip())
        names = [labels[id] + ("*" if id in shared else "") for id in line.kernels if id in labels]
        if line.operations or names:
            kernels = " ".join(names[:_MOST_LABELS])
            if len(names) > _MOST_LABELS:
                kernels += f" and {len(names) - _MOST_LABELS} more"
            lines.append(
                f"{'':15} |     ^ {printable(', '.join(line.operations)) or 'runs'}{kernels and ' -> '}{kernels}"
            )
    if inspection.kernels:
        lines += [
            "",
            table(_HEADER, [_row(labels[kernel.id], kernel, calls, whole) for kernel in inspection.kernels], "  "),
        ]
    if shared:
        lines.append("  * fused from several lines, which share its time evenly")
    lines += _graph_advice(inspection.kernels)
    for kernel in inspection.kernels if with_code else ():
        if code := inspection.code.get(kernel.id):
            lines += ["", f"// {labels[kernel.id]}", *map(printable, code.strip().expandtabs(4).splitlines())]
    return "\n".join(lines)


def _row(label: str, kernel: Kernel, steps: int, whole: float) -> list[str]:
    def rate(count: float) -> str:
        return amount(count / kernel.seconds / 1e9, "") if count and kernel.seconds else ""

    time, share = amount(kernel.seconds / steps, "s"), f"{kernel.seconds / whole:.1%}" if whole else ""
    return [
        label,
        kernel.name,
        amount(kernel.calls / steps, ""),
        time,
        share,
        rate(kernel.flops),
        rate(kernel.bytes),
        kernel.line,
    ]


def _graph_advice(kernels: tuple[Kernel, ...]) -> list[str]:
    return [f"    {GRAPH_ADVICE}"] * any(kernel.kind == "graph" for kernel in kernels)
