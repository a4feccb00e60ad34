"""Shows kernel tables and annotated source in the terminal."""

from collections.abc import Mapping, Sequence

from benchlog.model.kernels import Inspection, Kernel, KernelTable, devices_of
from benchlog.model.text import amount, counted, listed, printable
from benchlog.report.terminal import table

GRAPH_ADVICE = "The JIT runs a graph of kernels as one call; JIT=2 opens it."
_HEADER = ("", "kernel", "on", ">calls", ">time", ">share", ">GFLOPS", ">GB/s", "from")
_MOST_LABELS = 8


def kernel_table(measured: KernelTable, most: int | None = None) -> str:
    shown = measured if most is None else measured.top(most)
    rows = sorted(shown.slowest_first(), key=lambda kernel: (kernel.kind == "rest", kernel.kind == "copy"))
    whole = sum(kernel.seconds for kernel in rows)
    copies = sum(kernel.seconds for kernel in measured.kernels if kernel.kind == "copy")
    title = f"  kernels of {printable(measured.event)}, the mean of {counted(measured.steps, 'step')}: "
    title += f"{amount((whole - copies) / measured.steps, 's')} compute, {amount(copies / measured.steps, 's')} copies"
    if measured.overlap:
        title += f", of which {amount(measured.overlap, 's')} overlap on {len(devices_of(measured.kernels))} devices"
    lines = [title, _table(rows, {}, measured.steps, whole, "    ")]
    if measured.warmup_kernels:
        calls = sum(kernel.calls for kernel in measured.warmup_kernels)
        seconds = sum(kernel.seconds for kernel in measured.warmup_kernels)
        steps = counted(measured.warmup_steps, "step")
        lines.append(f"    apart: {steps} of warm-up, {calls:,.0f} calls, {amount(seconds, 's')}")
    return "\n".join(lines + _graph_advice(measured.kernels))


def annotated_source(inspection: Inspection, *, with_code: bool = False) -> str:
    ids = dict.fromkeys(kernel.id for kernel in inspection.kernels)
    labels = {id: f"k{number}" for number, id in enumerate(ids, 1)}
    shared = {id for id in labels if sum(id in line.kernels for line in inspection.lines) > 1}
    whole, calls = sum(kernel.seconds for kernel in inspection.kernels), max(inspection.calls, 1)
    mean = f"the mean of {counted(inspection.calls, 'call')}: {amount(whole / calls, 's')} in kernels"
    unseen = f"{counted(inspection.calls, 'call')}: no kernel was seen"
    lines = [printable(f"{inspection.name} in {inspection.file}, {mean if inspection.kernels else unseen}")]
    indent = min((len(line.text) - len(line.text.lstrip()) for line in inspection.lines if line.text), default=0)
    for line in inspection.lines:
        time = amount(line.seconds / calls, "s") if line.kernels else ""
        lines.append(f"{line.number:>5} {time:>9} | {printable(line.text[indent:].expandtabs(4))}".rstrip())
        names = [labels[id] + ("*" if id in shared else "") for id in line.kernels if id in labels]
        if line.operations or names:
            operations = printable(", ".join(line.operations)) or "runs"
            kernels = listed(names, _MOST_LABELS).replace(", ", " ")
            lines.append(f"{'':15} |     ^ {operations}{kernels and ' -> '}{kernels}")
    if inspection.kernels:
        lines += ["", _table(inspection.kernels, labels, calls, whole, "  ")]
    if shared:
        lines.append("  * fused from several lines, which share its time evenly")
    lines += _graph_advice(inspection.kernels)
    for id, label in labels.items():
        if with_code and (code := inspection.code.get(id)):
            lines += ["", f"// {label}", *map(printable, code.strip().expandtabs(4).splitlines())]
    return "\n".join(lines)


def _table(kernels: Sequence[Kernel], labels: Mapping[str, str], steps: int, whole: float, indent: str) -> str:
    has_devices = len(devices_of(kernels)) > 1
    rows = []
    for kernel in kernels:
        names = [labels.get(kernel.id, ""), kernel.name, kernel.device if has_devices else ""]
        share = f"{kernel.seconds / whole:.1%}" if whole else ""
        costs = [amount(kernel.calls / steps, ""), amount(kernel.seconds / steps, "s"), share]
        rates = [_billions(kernel.flops, kernel.seconds), _billions(kernel.bytes, kernel.seconds)]
        rows.append([*names, *costs, *rates, kernel.line])
    return table(_HEADER, rows, indent)


def _billions(count: float, seconds: float) -> str:
    return amount(count / seconds / 1e9, "") if count and seconds else ""


def _graph_advice(kernels: tuple[Kernel, ...]) -> list[str]:
    return [f"    {GRAPH_ADVICE}"] * any(kernel.kind == "graph" for kernel in kernels)
