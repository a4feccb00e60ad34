"""Puts an explanation into words and JSON."""

from dataclasses import asdict
from typing import Any

from benchlog.analysis.kernel_changes import KernelChange
from benchlog.analysis.why import Cause, Explanation
from benchlog.model.figures import amount
from benchlog.report.kernels import GRAPH_ADVICE

_MOST_KERNELS = 5


def one_line(why: Explanation) -> str:
    if not why.causes:
        return f"{why.phase}: unexplained"
    first = why.causes[0]
    measured = next((cause for cause in why.causes if cause.seconds is not None), first)
    words = sentence(first) + (f", and so {sentence(measured)}" if measured is not first else "")
    lead = _leading(measured)[:1]
    return f"{why.phase}: {words}" + "".join(f"; most of all {each.name}{_at(each)}" for each in lead)


def in_full(why: Explanation) -> list[str]:
    split = ""
    if why.kernel_seconds is not None and why.python_seconds is not None:
        split = f" (kernels {_signed(why.kernel_seconds)}, Python {_signed(why.python_seconds)})"
    lines = [f"Why {why.benchmark} on {why.device} differs: {why.phase} {_signed(why.seconds)}{split}"]
    for number, cause in enumerate(why.causes, 1):
        lines.append(f"  {number}. {sentence(cause)}")
        kernels = _leading(cause)
        lines += [f"       {_kernel(change, why.seconds)}" for change in kernels[:_MOST_KERNELS]]
        if len(kernels) > _MOST_KERNELS:
            lines.append(f"       and {len(kernels) - _MOST_KERNELS} more")
    lines.append(f"  unexplained: {_size(why.unexplained, why.seconds)}")
    return lines + [f"  {GRAPH_ADVICE}"] * why.has_graphs


def sentence(cause: Cause) -> str:
    before, after = cause.before, cause.after
    if isinstance(before, str) or isinstance(after, str):
        words = (
            f"the JIT is {after}"
            if cause.kind == "jit"
            else f"{cause.name} changed from {before or 'unset'} to {after or 'unset'}"
        )
    elif cause.kind in ("more kernels", "fewer kernels"):
        hint = "a broken fusion or added work" if cause.kind == "more kernels" else "more fusion or less work"
        words = f"{cause.kind} in a step, {before:.0f} to {after:.0f}: {hint}"
    elif cause.kind in ("larger", "smaller"):
        words = f"{cause.kind} kernels, {amount(before / 1e6, '')} to {amount(after / 1e6, 'MFLOP')}"
    elif cause.kind == "recompiled":
        words = "other code for the same work"
    else:
        names = {
            "python": "Python overhead",
            "phase": cause.name,
            "slower": "the same kernels",
            "faster": "the same kernels",
        }
        words = f"{names.get(cause.kind, cause.kind)} went from {amount(before, 's')} to {amount(after, 's')}"
    share = "" if cause.share is None else f", {cause.share:.0%}"
    return words if cause.seconds is None else f"{words} ({_signed(cause.seconds)}{share})"


def as_json(why: Explanation) -> dict[str, Any]:
    found = asdict(why)
    found["summary"] = one_line(why)
    for entry, cause in zip(found["causes"], why.causes, strict=True):
        entry["text"] = sentence(cause)
        for row, change in zip(entry["kernels"], cause.kernels, strict=True):
            row["share"] = change.added / why.seconds if why.seconds else None
    return found


def _leading(cause: Cause) -> list[KernelChange]:
    return sorted(cause.kernels, key=lambda change: -change.added * (1 if (cause.seconds or 0) >= 0 else -1))


def _kernel(change: KernelChange, total: float) -> str:
    how = {"same": "slower" if change.added > 0 else "faster"}.get(change.how, change.how)
    was = f" (was {change.name_before})" if change.name_before not in ("", change.name) else ""
    calls = " from {:.3g} to {:.3g} times".format(*change.calls) if change.how.startswith("called") else ""
    return f"{change.name}{was}: {how}{calls}, {_size(change.added, total)}{_at(change)}"


def _at(change: KernelChange) -> str:
    return change.line and f", at {change.line}"


def _size(seconds: float, total: float) -> str:
    return _signed(seconds) + (f" ({seconds / total:.0%})" if total else "")


def _signed(seconds: float) -> str:
    return f"{'+' if seconds >= 0 else '-'}{amount(abs(seconds), 's')}"
