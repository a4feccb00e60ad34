"""Shows runs in the terminal."""

from collections import Counter, defaultdict

from benchlog.model.profiles import Profile
from benchlog.model.runs import Metric, Run
from benchlog.model.text import amount, counted, printable, scatter, short, when
from benchlog.report.kernel_text import annotated_source, kernel_table
from benchlog.report.terminal import table

_MOST_FUNCTIONS = 10
_TOP_KERNELS = 5
_HEADER = ("metric", ">value", ">spread", ">samples", ">warm-up", ">its cost", "note")
_TITLES = {
    "python": "functions",
    "native": "compiled functions",
    "sampled": "sampled stacks",
    "tail": "functions in the slowest steps",
    "imports": "imports",
    "memory": "allocations",
    "service": "the service's stacks",
}


def _function_table(profile: Profile) -> str:
    """Return the functions whose own code costs most."""
    own: dict[int, float] = defaultdict(float)
    calls: Counter[int] = Counter()
    for call in profile.calls:
        own[call.callee] += call.own
        calls[call.callee] += call.count
    rows = []
    for index in sorted(own, key=lambda index: -own[index])[:_MOST_FUNCTIONS]:
        count = f"{calls[index]:,}" if profile.language in ("python", "tail") else ""
        cost = "" if profile.unit == "share" else amount(own[index], profile.unit)
        function = profile.functions[index]
        rows.append([function.name, count, cost, f"{own[index] / (profile.total or 1):.1%}", function.place])
    taken = counted(profile.steps, "sample" if profile.language in ("sampled", "service") else "profiled block")
    heading = f"  {title(profile)}, from {taken}"
    return f"{printable(heading)}\n{table(('function', '>calls', '>own cost', '>share', 'where'), rows, '    ')}"


def title(profile: Profile) -> str:
    side = f" at the base {short(profile.base)}" if profile.base else ""
    return f"{_TITLES[profile.language]} of {profile.event}{side}"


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
    if in_full:
        lines += map(kernel_table, run.kernel_tables)
        lines += map(_function_table, run.profiles)
        lines += [f"\n{annotated_source(inspection, with_code=with_code)}" for inspection in run.inspections]
        for curve in run.curves:
            lines.append(printable(f"  curve {curve.title}/{curve.series}: {len(curve.values):,} points"))
    elif with_kernels:
        lines += [kernel_table(kernels, _TOP_KERNELS) for kernels in run.kernel_tables]
    return "\n".join(lines)


def _row(metric: Metric) -> list[str]:
    figures = [amount(metric.value, metric.unit), scatter(metric), f"{metric.n:,}"]
    warmup = f"{metric.warmup:,}" if metric.warmup else ""
    cost = "" if metric.warmup_cost is None else amount(metric.warmup_cost, "s")
    return [metric.name, *figures, warmup, cost, metric.shown_caveat]
