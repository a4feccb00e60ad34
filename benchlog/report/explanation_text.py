"""Puts an explanation, and the answer of a bisection, into lines for the terminal."""

from collections.abc import Callable, Iterator, Sequence

from benchlog.model.explanations import Explanation, KernelChange
from benchlog.model.metric_names import PHASES
from benchlog.model.notes import HOW_PAIRS_RAN
from benchlog.model.text import counted, listed, percent, short, signed
from benchlog.model.verdicts import Bisection
from benchlog.report.kernel_text import GRAPH_ADVICE

_MOST_KERNELS = 5
_MOST_COMMITS = 20
_MOST_DIFF_LINES = 16
_MOST_OTHER_FUNCTIONS = 3
_ROUNDING = 1e-9
_PROFILE_ADVICE = 'To name a Python function, run "benchlog check", or record both sides with BENCHLOG_PROFILE=1.'


def in_full(why: Explanation, is_confirmed: bool = False) -> list[str]:
    """Return the lines. Once a check `is_confirmed`, they no longer advise that."""
    split = ""
    if why.kernel_seconds is not None and why.python_seconds is not None:
        kernels, python = (_signed(part, why.size) for part in (why.kernel_seconds, why.python_seconds))
        split = f" (kernels {kernels}, Python {python})"
    size = f" {signed(why.size, why.unit)}" if why.size else ""
    lines = [f"Why {why.benchmark} on {why.device} differs: {why.phase}{size}{split}"]
    for number, cause in enumerate(why.causes, 1):
        lines.append(f"  {number}. {cause.text}")
        lines += _kernel_lines(cause.leading_kernels(), why.size)
    if why.size:
        is_explained = abs(why.unexplained) <= abs(why.size) * _ROUNDING
        rest = "nothing" if is_explained else _size(why.unexplained, why.size, why.unit)
        lines.append(f"  unexplained: {rest}")
    return [*lines, *_lesser_findings(why), *_advice(why, is_confirmed)]


def _kernel_lines(kernels: Sequence[KernelChange], whole: float) -> Iterator[str]:
    """Yield the lines on a cause's leading kernels, with the change in the source of the first."""
    for place, change in enumerate(kernels[:_MOST_KERNELS]):
        yield f"       {_kernel(change, whole)}"
        if any(change.options):
            yield "         optimisations: {} -> {}".format(*change.options)
        if place == 0:
            yield from (f"         | {line}" for line in change.source_diff[:_MOST_DIFF_LINES])
            if len(change.source_diff) > _MOST_DIFF_LINES:
                yield "         | ... --json and the board have more"
    if len(kernels) > _MOST_KERNELS:
        yield f"       and {len(kernels) - _MOST_KERNELS} more"


def _lesser_findings(why: Explanation) -> Iterator[str]:
    """Yield the lines on packages and functions that differ, and that no cause names."""
    in_causes = {cause.name for cause in why.causes}
    if packages := [package for package in why.packages if package.name not in in_causes]:
        moved = [f"{each.name} {each.before or 'absent'} to {each.after or 'absent'}" for each in packages]
        yield f"  Other versions that differ: {listed(moved)}"
    named = {(cause.function.file, cause.function.name) for cause in why.causes if cause.function}
    if others := [function for function in why.functions if (function.file, function.name) not in named]:
        yield "  Also on the way, or smaller:"
        yield from (f"       {function.text}" for function in others[:_MOST_OTHER_FUNCTIONS])
    if why.is_cut:
        yield "  A profile had only its costliest calls, so a smaller cause may be missing."


def _advice(why: Explanation, is_confirmed: bool) -> Iterator[str]:
    """Yield the lines that say how to get a finer explanation."""
    if why.bytes is not None:
        if not why.functions and not is_confirmed:
            yield '  To name the line that allocates it, run "benchlog check".'
        return
    is_in_python = any(function.line for function in why.functions)
    is_profilable = why.phase not in ("warm-up", *PHASES.values()) and not why.packages and not is_confirmed
    if is_profilable and why.kernel_seconds is None and not is_in_python and not (why.frames and why.seconds):
        yield f"  {_PROFILE_ADVICE}"
    if why.has_graphs:
        yield f"  {GRAPH_ADVICE}"


def _kernel(change: KernelChange, total: float) -> str:
    how = {"same": "slower" if change.added > 0 else "faster"}.get(change.how, change.how)
    was = f" (was {change.name_before})" if change.name_before not in ("", change.name) else ""
    calls = " from {:.3g} to {:.3g} times".format(*change.calls) if change.how.startswith("called") else ""
    size = "in a graph" if change.is_graphed else _size(change.added, total)
    return f"{change.name}{change.device and ' on '}{change.device}{was}: {how}{calls}, {size}{change.place}"


def _signed(part: float, total: float, unit: str = "s") -> str:
    return signed(part if abs(part) > abs(total) * _ROUNDING else 0, unit)


def _size(part: float, total: float, unit: str = "s") -> str:
    size = _signed(part, total, unit)
    return f"{size} ({part / total:z.0%})" if total else size


def of_bisection(answer: Bisection, subject_of: Callable[[str], str]) -> list[str]:
    """Return the lines that give a bisection's answer. `subject_of` gives the first line of a commit's message."""
    change = f"{answer.benchmark} {answer.metric} {percent(answer.change)}"
    pairs = counted(answer.pairs, "pair")
    if answer.commit:
        lines = [f"{short(answer.commit)} is the first slow commit: {subject_of(answer.commit)}"]
        how = f" {HOW_PAIRS_RAN[answer.method]}" if answer.method else ""
        lines.append(f"  {change} against its parent, proven by {pairs}{how}.")
    elif answer.candidates:
        lines = [f"The first slow commit is among these {len(answer.candidates):,} ({change} across them, by {pairs}):"]
        lines += [f"  {short(commit)} {subject_of(commit)}" for commit in answer.candidates[:_MOST_COMMITS]]
        if len(answer.candidates) > _MOST_COMMITS:
            lines.append(f"  and {len(answer.candidates) - _MOST_COMMITS:,} more")
    else:
        lines = [f"No commit is proven to have slowed {answer.benchmark} {answer.metric}."]
    if answer.merge:
        lines.append(f"  It came in with the merge {short(answer.merge)}: {subject_of(answer.merge)}")
    if answer.why:
        lines += ["", *in_full(answer.why, is_confirmed=True)]
    return [*lines, "", *answer.notes, f"It ran the benchmark {counted(answer.executions, 'time')}."]
