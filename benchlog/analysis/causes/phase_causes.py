"""Explains the difference between two sides' runs of one benchmark: which phase, and what in it.

What a step is made of (its kernels, their calls and sizes, the JIT, the knobs) does not vary from run to run, so a
change in that is always named. Time does vary, so a cause that shows only in time is named only beyond doubt.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from benchlog.analysis.causes.kernel_changes import GRAPHS, kernel_changes
from benchlog.analysis.causes.run_differences import differences
from benchlog.model.explanations import Cause, CauseKind, Explanation, KernelChange
from benchlog.model.kernels import KernelTable
from benchlog.model.metric_names import BY_RANK, IN_EVERY_STEP, LATENESS, PHASES, RECOMPILATIONS, RECOMPILED
from benchlog.model.pytest_names import CALL, CALL_TIME
from benchlog.model.runs import TIMED_KINDS, Curve, Metric, MetricKind, Run

WARMUP = "warm-up"
_INNER_PHASES = {"load_weights": "load", "step": "step"}
# These change how long a run goes on, and not how long a step takes.
_IDLE_KNOBS = ("STEPS", "max_steps", "max_epochs", "num_train_epochs")
MIN_SHARE_OF_CHANGE = 0.2
"""A cause that shows only in time must make up this much of a clear change. So five at most are named."""
MIN_OWN_CHANGE = 0.1
"""It must itself have moved by this share too, since the parts of a step vary more than their sum."""
BUSY_MACHINE_FACTOR = 2.5
"""Where the noise is unknown, a part must move by this factor. Rival processes on every core gave about 2."""
BUSY_MACHINE_STALL = 0.02
"""Seconds for which a busy machine can keep one thread of a kernel waiting: a few of Linux's time slices."""
_TOTAL_FACTOR = 1.5  # A slower machine moves a total along with everything else, but seldom by this much.
_RESIZED_FACTOR = 1.1  # Optimisations alone shift the count of FLOPs a little.


Figures = tuple[float, float]
"""Before and after."""


class Sides(NamedTuple):
    """The runs of one benchmark on each side of a change, oldest first."""

    before: Sequence[Run]
    after: Sequence[Run]

    def values(self, event: str, kind: MetricKind) -> Figures | None:
        old, new = ([metric.value for metric in _metrics(event, kind, runs)] for runs in self)
        return (median(old), median(new)) if old and new else None

    def totals(self, name: str) -> Figures | None:
        old, new = ([metric.value for run in runs for metric in run.metrics if metric.name == name] for runs in self)
        return (median(old), median(new)) if old and new else None

    def whole(self, event: str) -> Figures | None:
        """Return the figure that a profile of the event breaks down."""
        return self.values(event, "instructions") or self.values(event, "wall")


def event_of(metric: Metric, run: Run) -> str | None:
    """Return the timed event behind a metric.

    A figure that the program logs itself, such as tokenize_rate, is taken to be of the event that it is named after,
    and else of the steps.
    """
    if metric.name in PHASES:
        return None
    timed = {other.event for other in run.metrics if other.kind in TIMED_KINDS}
    if metric.event in timed or metric.kind == "instructions":
        return metric.event
    namesakes = [event for event in timed if metric.name.startswith(f"{event}_")]
    return max(namesakes, key=len, default="step" if "step" in timed else None)


def begin(sides: Sides, phase: str, added: float, unit: str = "s", measured: Sequence[Cause] = ()) -> Explanation:
    """Return an explanation with the `measured` causes, and with what the two sides ran with. Profiles can add more.

    Another machine or knob is behind whatever was measured, so it comes first. A version may be, and often changes
    for nothing, so it comes last.
    """
    run, first, last = sides.after[-1], [], []
    for setting in differences(sides.before[-1], run):
        cause = Cause(setting.kind, name=setting.name, before=setting.before, after=setting.after)
        if cause.kind == "version":
            last.append(cause)
        elif cause.name not in _IDLE_KNOBS:
            first.append(cause)
    unexplained = added - sum(cause.seconds or 0 for cause in measured)
    why = Explanation(run.benchmark, run.device, phase, added, None, None, (*first, *measured, *last), unexplained, {})
    if unit == "B":
        return replace(why, seconds=None, bytes=added)
    return replace(why, seconds=None, instructions=added) if unit == "instructions" else why


def explain(event: str, sides: Sides, is_clear: bool | None) -> Explanation | None:
    """Explain the change in an event's time.

    `is_clear` says whether the event's change stands out of the noise between runs; None if that is unknown.
    """
    old, new = (_table(event, runs) for runs in sides)
    wall, kernel = sides.values(event, "wall"), _kernel_time(event, sides, old, new)
    if (whole := wall or kernel) is None:
        return None
    total = whole[1] - whole[0]
    python = (wall[0] - kernel[0], wall[1] - kernel[1]) if wall and kernel else None
    if python and min(python) < 0:  # The block did not wait for its kernels, so the rest of its time is not known.
        python = None
    changes = kernel_changes(old, new) if old and new else []
    has_graphs = any(row.kind == "graph" for table in (old, new) if table for row in table.kernels)
    phases, run = _phases(sides), sides.after[-1]

    measured = list(_structural(changes))
    python_seconds = python and python[1] - python[0]
    if old and new and abs(old.jit_share - new.jit_share) > 0.5:
        if has_graphs:
            measured = []  # Without the JIT, graphs fall apart into kernels; that is no cause of its own.
        measured.append(Cause("jit", python_seconds, before=_jit_state(old), after=_jit_state(new)))
    elif python and _stands_out(python, whole, is_clear) and (is_clear or _is_own_doing(event, sides, python)):
        measured.append(_moved("python", python))
    measured += _same_code(changes, whole, is_clear)
    if kernel and not changes and _stands_out(kernel, whole, is_clear):
        measured.append(_moved("kernel time", kernel))
    blocks, of_run = _blocks(event, run), list(_recompilations(sides))
    has_totals = any(metric.name in PHASES for metric in run.metrics)
    has_inner_phases = event not in (*_INNER_PHASES, CALL) and (blocks == 1 or not has_totals)
    outside_python = sum(cause.seconds or 0 for cause in measured if cause.kind != "python")
    if is_clear and not kernel and has_inner_phases:
        # These totals are a part of the load and the warm-up, so only one of the two views is given.
        measured += list(_total_causes(PHASES, sides, total * blocks)) or _phase_causes(phases, run, total)
    elif is_clear and outside_python / (total or 1) < 0.5:
        # They are totals of the run, with no telling how much fell in these blocks.
        names = PHASES if blocks == 1 else IN_EVERY_STEP
        of_run += [replace(cause, seconds=None) for cause in _total_causes(names, sides, total * blocks)]
    measured.sort(key=lambda cause: cause.seconds or 0, reverse=total >= 0)

    causes = [*of_run, *(_with_shares(cause, total) for cause in measured)]
    why = begin(sides, _INNER_PHASES.get(event, event), total, measured=causes)
    return replace(
        why,
        kernel_seconds=kernel and kernel[1] - kernel[0],
        python_seconds=python_seconds,
        causes=why.causes if measured or is_clear else tuple(of_run),
        phases=phases,
        has_graphs=has_graphs,
    )


def explain_total(metric: str, sides: Sides) -> Explanation | None:
    """Explain the change in a total, such as the time of compiling."""
    if (totals := sides.totals(metric)) is None:
        return None
    added = totals[1] - totals[0]
    return begin(sides, PHASES[metric], added, measured=[Cause("phase", added, 1.0, PHASES[metric], *totals)])


def explain_count(event: str, sides: Sides) -> Explanation | None:
    """Begin the explanation of a change in an event's instructions."""
    counts = sides.whole(event)
    return counts and begin(sides, _INNER_PHASES.get(event, event), counts[1] - counts[0], "instructions")


def explain_warmup(event: str, sides: Sides) -> Explanation:
    old, new = _warmup_costs(event, sides)
    return replace(begin(sides, WARMUP, new - old), phases=_phases(sides))


def _moved(kind: CauseKind, seconds: Figures, name: str = "") -> Cause:
    return Cause(kind, seconds[1] - seconds[0], name=name, before=seconds[0], after=seconds[1])


def _structural(changes: list[KernelChange]) -> Iterator[Cause]:
    """Yield the one cause that sums up the kernels whose code or calls have changed, if any have."""
    moved = [change for change in changes if change.how != "same"]
    # A kernel of the first step alone is in a table whose run showed no warm-up. It costs a usual step nothing.
    moved = [change for change in moved if change.added or not 0 < max(change.calls) < 0.5]
    if all(change.name == GRAPHS for change in moved):
        return
    calls = [sum(change.calls[side] for change in changes) for side in (0, 1)]
    flops = [sum(change.flops[side] for change in moved) for side in (0, 1)]
    kernels = tuple(change for change in moved if change.name != GRAPHS)
    added_calls = sum(change.calls[1] - change.calls[0] for change in moved)
    cause = Cause("recompiled", sum(change.added for change in moved), before=calls[0], after=calls[1], kernels=kernels)
    if abs(added_calls) >= 0.5:
        yield replace(cause, kind="more kernels" if added_calls > 0 else "fewer kernels")
    elif any(change.how != "recompiled" for change in kernels) and max(flops) > _RESIZED_FACTOR * min(flops):
        yield replace(cause, kind="larger" if flops[1] > flops[0] else "smaller", before=flops[0], after=flops[1])
    else:
        yield cause


def _same_code(changes: list[KernelChange], whole: Figures, is_clear: bool | None) -> list[Cause]:
    same = [change for change in changes if change.how == "same" and not change.is_graphed]
    if not is_clear:
        # One kernel against the others, which a busy machine would slow alike.
        usual = median([change.seconds[1] / change.seconds[0] for change in same if change.seconds[0]] or [1])
        same = [each for each in same if abs(each.added) > BUSY_MACHINE_STALL * max(1, *each.calls)]
        same = [each for each in same if _stands_out((each.seconds[0] * usual, each.seconds[1]), whole, is_clear)]
    seconds = (sum(change.seconds[0] for change in same), sum(change.seconds[1] for change in same))
    if not same or not _stands_out(seconds, whole, is_clear):
        return []
    if seconds[1] > seconds[0]:
        return [replace(_moved("slower", seconds), kernels=tuple(same))]
    return [replace(_moved("faster", seconds), kernels=tuple(reversed(same)))]


def _stands_out(part: Figures, whole: Figures, is_clear: bool | None) -> bool:
    """Say whether a part of a phase moved by enough to be named."""
    added, total = part[1] - part[0], whole[1] - whole[0]
    if max(part) > BUSY_MACHINE_FACTOR * min(part) and abs(added) > MIN_OWN_CHANGE / 2 * whole[0]:
        return True
    if not is_clear or not total:
        return False
    return added / total >= MIN_SHARE_OF_CHANGE and abs(added) > MIN_OWN_CHANGE * abs(part[0])


def _is_own_doing(event: str, sides: Sides, python: Figures) -> bool:
    """Say whether the program, and not a busy machine, added Python time.

    A busy machine either stalls the kernels along with Python, or lets some steps through untouched.
    """
    kernels = sides.values(event, "kernel") or (0, 0)
    if max(kernels) > 2 * min(kernels) and abs(python[1] - python[0]) < BUSY_MACHINE_STALL:
        return False

    def quickest(runs: Sequence[Run], kind: MetricKind) -> float:
        metrics = _metrics(event, kind, runs)
        if not metrics:
            return min(table.typical for run in runs for table in run.kernel_tables if table.event == event)
        return min(metric.spread.min if metric.spread else metric.value for metric in metrics)

    old, new = (quickest(runs, "wall") - quickest(runs, "kernel") for runs in sides)
    return (new - old) / (python[1] - python[0]) > 0.5


def _kernel_time(event: str, sides: Sides, old: KernelTable | None, new: KernelTable | None) -> Figures | None:
    """Return for how long any device was running a kernel. With no KernelTimeEvent, the tables' few steps say so."""
    summed = sides.values(event, "kernel") or (old and new and (old.typical, new.typical))
    if not summed:
        return None
    return max(summed[0] - (old.overlap if old else 0), 0), max(summed[1] - (new.overlap if new else 0), 0)


def _recompilations(sides: Sides) -> Iterator[Cause]:
    for metric, compiler in RECOMPILATIONS.items():
        if (counts := sides.totals(metric)) and counts[0] != counts[1]:
            with_more = sides.after if counts[1] > counts[0] else sides.before
            function = with_more[-1].knobs.get(RECOMPILED)
            name = f"{compiler}'s recompilations" + (f", most of them of {function}," if function else "")
            yield Cause("recompilations", name=name, before=counts[0], after=counts[1])


def _total_causes(metrics: Iterable[str], sides: Sides, total: float) -> Iterator[Cause]:
    for metric in metrics:
        if (totals := sides.totals(metric)) and total:
            added = totals[1] - totals[0]
            if added / total >= MIN_SHARE_OF_CHANGE and max(totals) > _TOTAL_FACTOR * min(totals):
                yield _moved("phase", totals, f"{PHASES[metric]} in the whole run")


def _blocks(event: str, run: Run) -> int:
    return next((metric.n for metric in _metrics(event, "wall", [run])), 1)


def _phase_causes(phases: dict[str, Figures], run: Run, total: float) -> Iterator[Cause]:
    steps = _blocks("step", run)
    for name, (old, new) in phases.items():
        added = (new - old) * (steps if name == "step" else 1)
        if total and added / total >= MIN_SHARE_OF_CHANGE:
            yield Cause("phase", added, name=name, before=old, after=new)


def _phases(sides: Sides) -> dict[str, Figures]:
    step = sides.values("step", "wall")
    phases = {"load": sides.values("load_weights", "wall"), WARMUP: step and _warmup_costs("step", sides), "step": step}
    return {name: values for name, values in phases.items() if values}


def _metrics(event: str, kind: MetricKind, runs: Sequence[Run]) -> list[Metric]:
    alias = CALL_TIME if (event, kind) == (CALL, "wall") else None  # Imported or pulled, it does not name its event.
    return [m for run in runs for m in run.metrics if (m.event, m.kind) == (event, kind) or m.name == alias]


def _warmup_costs(event: str, sides: Sides) -> Figures:
    old, new = (median([metric.warmup_cost or 0 for metric in _metrics(event, "wall", runs)] or [0]) for runs in sides)
    return old, new


def _table(event: str, runs: Sequence[Run]) -> KernelTable | None:
    """Return the event's kernel table of the middle run."""
    tables = [table for run in runs for table in run.kernel_tables if table.event == event]
    tables.sort(key=lambda table: table.typical)
    return tables[(len(tables) - 1) // 2] if tables else None


def _jit_state(table: KernelTable) -> str:
    return "on" if table.jit_share > 0.5 else "off"


def _with_shares(cause: Cause, total: float) -> Cause:
    kernels = tuple(
        replace(kernel, share=None if kernel.is_graphed else _share(kernel.added, total)) for kernel in cause.kernels
    )
    return replace(cause, share=_share(cause.seconds, total), kernels=kernels)


def _share(seconds: float | None, total: float) -> float | None:
    return seconds / total if seconds is not None and total else None


def with_straggler(why: Explanation, event: str, before: Sequence[Curve], after: Sequence[Curve]) -> Explanation:
    """Return the explanation with the rank that the others wait for, if there is one.

    The curves are those by rank of one run of each side. A side that was pulled from InfluxDB has none.
    """
    if not why.seconds or why.seconds < 0:
        return why
    old, new = _behind(event, before), _behind(event, after)
    rank = max(new, key=lambda rank: new[rank] - old.get(rank, 0), default=None)
    if rank is None or new[rank] - max(old.get(rank, 0), 0) < MIN_SHARE_OF_CHANGE * why.seconds:
        return why
    added = min(new[rank] - max(old.get(rank, 0), 0), why.seconds)
    cause = Cause("straggler", added, added / why.seconds, rank, old.get(rank, 0.0), new[rank])
    # The other causes say what became slower on that rank, so they count the same time.
    return replace(why, causes=(cause, *why.causes), unexplained=min(why.unexplained, why.seconds - added, key=abs))


def _behind(event: str, curves: Sequence[Curve]) -> dict[str, float]:
    """Return by how much each rank's step is longer than the others', or it comes later to the step's collectives."""
    steps = [curve for curve in curves if curve.title == f"{BY_RANK}{event}_wall"]
    arrivals = [curve for curve in curves if curve.title == LATENESS]
    longer = _excess(steps, median)
    if not steps or not arrivals:
        return longer
    # A rank may be late for only one of a step's collectives, and then on time for the rest.
    share = min(len(steps[0].values) / len(arrivals[0].values), 1) / 2
    later = _excess(arrivals, lambda values: sorted(values, reverse=True)[int(share * len(values))])
    # A rank that waits for a late one takes longer itself, so lateness decides where there is any.
    return later if max(later.values()) > max(longer.values()) / 2 else longer


def _excess(curves: Sequence[Curve], typical: Callable[[Sequence[float]], float]) -> dict[str, float]:
    settled = {curve.series: typical(curve.values[len(curve.values) // 2 :]) for curve in curves if curve.values}
    return {
        rank: value - median([other for name, other in settled.items() if name != rank] or [value])
        for rank, value in settled.items()
    }
