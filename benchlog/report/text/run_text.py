"""Shows runs in the terminal."""

from benchlog.model.figures import amount, scatter, when
from benchlog.model.measurements.metrics import Metric
from benchlog.model.measurements.runs import Run
from benchlog.model.text import printable, short
from benchlog.report.text.kernel_text import annotated_source, kernel_table
from benchlog.report.text.profile_text import function_table
from benchlog.report.text.table import table

_TOP_KERNELS = 5
_HEADER = ("metric", ">value", ">spread", ">samples", ">warm-up", ">its cost", "note")


def describe(run: Run, *, in_full: bool = False, with_kernels: bool = False, with_code: bool = False) -> str:
    commit = (run.commit if in_full else short(run.commit)) + " (dirty)" * run.dirty
    number = run.run and f"run {run.run}" + (f", attempt {run.attempt}" if run.attempt not in ("", "1") else "")
    lines = [
        f"{run.benchmark}  [{run.status}]  {when(run.time)}  id {run.id if in_full else run.id[:8]}",
        "  " + ", ".join(filter(None, [f"{run.device} on {run.machine}", f"{run.ref} {commit}".strip(), number])),
    ]
    if run.conditions:
        lines.append(f"  the machine was {run.conditions}")
    if in_full and run.head:
        lines.append(f"  pull request: head {run.head}, base {run.base_ref} {run.base}".rstrip())
    for title, values in (("knobs", run.knobs), ("versions", run.versions if in_full else {})):
        if values:
            lines.append(f"  {title}: {' '.join(f'{name}={value}' for name, value in sorted(values.items()))}")
    lines = [printable(line) for line in lines]
    lines.append(table(_HEADER, [_row(metric) for metric in run.metrics], "    ") if run.metrics else "    no metrics")
    lines += [
        kernel_table(kernels, None if in_full else _TOP_KERNELS)
        for kernels in run.kernel_tables
        if in_full or with_kernels
    ]
    if in_full:
        lines += map(function_table, run.profiles)
        lines += [f"\n{annotated_source(inspection, with_code=with_code)}" for inspection in run.inspections]
        lines += [
            printable(f"  curve {curve.title}/{curve.series}: {len(curve.values):,} points") for curve in run.curves
        ]
    return "\n".join(lines)


def _row(metric: Metric) -> list[str]:
    return [
        metric.name,
        amount(metric.value, metric.unit),
        scatter(metric),
        f"{metric.n:,}",
        f"{metric.warmup:,}" if metric.warmup else "",
        "" if metric.warmup_cost is None else amount(metric.warmup_cost, "s"),
        metric.shown_caveat,
    ]
