"""Puts an explanation into lines for the terminal."""

from benchlog.model.explanations import Explanation, KernelChange
from benchlog.model.figures import signed_time
from benchlog.report.kernels import GRAPH_ADVICE

_MOST_KERNELS = 5


def in_full(why: Explanation) -> list[str]:
    split = ""
    if why.kernel_seconds is not None and why.python_seconds is not None:
        split = f" (kernels {signed_time(why.kernel_seconds)}, Python {signed_time(why.python_seconds)})"
    lines = [f"Why {why.benchmark} on {why.device} differs: {why.phase} {signed_time(why.seconds)}{split}"]
    for number, cause in enumerate(why.causes, 1):
        lines.append(f"  {number}. {cause.text}")
        kernels = cause.leading_kernels()
        lines += [f"       {_kernel(change, why.seconds)}" for change in kernels[:_MOST_KERNELS]]
        if len(kernels) > _MOST_KERNELS:
            lines.append(f"       and {len(kernels) - _MOST_KERNELS} more")
    lines.append(f"  unexplained: {_size(why.unexplained, why.seconds)}")
    return lines + [f"  {GRAPH_ADVICE}"] * why.has_graphs


def _kernel(change: KernelChange, total: float) -> str:
    how = {"same": "slower" if change.added > 0 else "faster"}.get(change.how, change.how)
    was = f" (was {change.name_before})" if change.name_before not in ("", change.name) else ""
    calls = " from {:.3g} to {:.3g} times".format(*change.calls) if change.how.startswith("called") else ""
    return f"{change.name}{was}: {how}{calls}, {_size(change.added, total)}{change.place}"


def _size(seconds: float, total: float) -> str:
    return signed_time(seconds) + (f" ({seconds / total:.0%})" if total else "")
