"""Explains the difference between two sides' runs of one benchmark: which phase, and what in it.

What a step is made of (its kernels, their calls and sizes, the JIT, the knobs) does not vary from run to run, so a
change in that is always named. Time does vary, so a cause that shows only in time is named only beyond doubt.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import median

from benchlog.analysis.causes.kernel_changes import GRAPHS, kernel_changes
from benchlog.analysis.causes.run_differences import differences
from benchlog.model.explanations import Cause, Difference, Explanation, KernelChange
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


def explain(event: str, before: Sequence[Run], after: Sequence[Run], is_clear: bool | None) -> Explanation | None:
    """Explain the change in an event's time.

    `is_clear` says whether the event's change stands out of the noise between runs; None if that is unknown.
    """
    old, new = _table(event, before), _table(event, after)
    wall, kernel = _values(event, "wall", before, after), _kernel_time(event, before, after, old, new)
    if (whole := wall or kernel) is None:
        return None
    total = whole[1] - whole[0]
    python = (wall[0] - kernel[0], wall[1] - kernel[1]) if wall and kernel else None
    if python and min(python) < 0:  # The block did not wait for its kernels, so the rest of its time is not known.
        python = None
    changes = kernel_changes(old, new) if old and new else []
    phases = _phases(before, after)

    measured = list(_structural(changes))
    python_seconds = python[1] - python[0] if python else None
    if old and new and abs(old.jit_share - new.jit_share) > 0.5:
        if _has_graphs(old, new):
            measured = []  # Without the JIT, graphs fall apart into kernels; that is no cause of its own.
        measured.append(Cause("jit", python_seconds, before=_jit_state(old), after=_jit_state(new)))
    elif python and _stands_out(python, whole, is_clear) and (is_clear or _is_own_doing(event, before, after, python)):
        measured.append(Cause("python", python_seconds, before=python[0], after=python[1]))
    measured += _same_code(changes, whole, is_clear)
    if kernel and not changes and _stands_out(kernel, whole, is_clear):
        measured.append(Cause("kernel time", kernel[1] - kernel[0], before=kernel[0], after=kernel[1]))
    blocks, of_run = _blocks(event, after[-1]), list(_recompilations(before, after))
    has_inner_phases = event not in (*_INNER_PHASES, CALL) and (blocks == 1 or not _has_totals(after[-1]))
    outside_python = sum(cause.seconds or 0 for cause in measured if cause.kind != "python")
    if is_clear and not kernel and has_inner_phases:
        # These totals are a part of the load and the warm-up, so only one of the two views is given.
        of_totals = list(_total_causes(PHASES, before, after, total * blocks))
        measured += of_totals or _phase_causes(phases, after[-1], total)
    elif is_clear and outside_python / (total or 1) < 0.5:
        # They are totals of the run, with no telling how much fell in these blocks.
        names = PHASES if blocks == 1 else IN_EVERY_STEP
        of_run += [replace(cause, seconds=None) for cause in _total_causes(names, before, after, total * blocks)]
    measured.sort(key=lambda cause: -(cause.seconds or 0) * (1 if total >= 0 else -1))

    settings = differences(before[-1], after[-1]) if measured or is_clear else ()
    return Explanation(
        benchmark=after[-1].benchmark,
        device=after[-1].device,
        phase=_INNER_PHASES.get(event, event),
        seconds=total,
        kernel_seconds=kernel and kernel[1] - kernel[0],
        python_seconds=python_seconds,
        causes=_ranked([*of_run, *(_with_shares(cause, total) for cause in measured)], settings),
        unexplained=total - sum(cause.seconds or 0 for cause in measured),
        phases=phases,
        has_graphs=_has_graphs(old, new),
    )


def explain_total(metric: str, before: Sequence[Run], after: Sequence[Run]) -> Explanation | None:
    """Explain the change in a total, such as the time of compiling."""
    if (totals := _totals(metric, before, after)) is None:
        return None
    run, added = after[-1], totals[1] - totals[0]
    cause = Cause("phase", added, 1.0, PHASES[metric], *totals)
    causes = _ranked([cause], differences(before[-1], after[-1]))
    return Explanation(run.benchmark, run.device, PHASES[metric], added, None, None, causes, 0.0, {})


def of_metric(name: str, unit: str, added: float, before: Sequence[Run], after: Sequence[Run]) -> Explanation:
    """Begin the explanation of a time or a size that is not a block's usual time. Only profiles can say more."""
    run, causes = after[-1], _ranked([], differences(before[-1], after[-1]))
    seconds, size = (None, added) if unit == "B" else (added, None)
    return Explanation(run.benchmark, run.device, name, seconds, None, None, causes, added, {}, bytes=size)


def explain_count(event: str, before: Sequence[Run], after: Sequence[Run]) -> Explanation | None:
    """Explain the change in an event's instructions.

    Only profiles can say more of a count than what the two sides ran with.
    """
    if (counts := whole_of(event, before, after)) is None:
        return None
    run, added = after[-1], counts[1] - counts[0]
    causes = _ranked([], differences(before[-1], after[-1]))
    phase = _INNER_PHASES.get(event, event)
    return Explanation(run.benchmark, run.device, phase, None, None, None, causes, added, {}, instructions=added)


def whole_of(event: str, before: Sequence[Run], after: Sequence[Run]) -> tuple[float, float] | None:
    """Return the figure that a profile of the event breaks down, before and after."""
    return _values(event, "instructions", before, after) or _values(event, "wall", before, after)


def explain_warmup(event: str, before: Sequence[Run], after: Sequence[Run]) -> Explanation:
    old, new = _warmup_cost(event, before), _warmup_cost(event, after)
    causes = _ranked([], differences(before[-1], after[-1]))
    return Explanation(
        after[-1].benchmark, after[-1].device, WARMUP, new - old, None, None, causes, new - old, _phases(before, after)
    )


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


def _same_code(changes: list[KernelChange], whole: tuple[float, float], is_clear: bool | None) -> list[Cause]:
    same = [change for change in changes if change.how == "same" and not change.is_graphed]
    if not is_clear:
        # One kernel against the others, which a busy machine would slow alike.
        usual = median([change.seconds[1] / change.seconds[0] for change in same if change.seconds[0]] or [1])
        same = [change for change in same if abs(change.added) > BUSY_MACHINE_STALL * max(1, *change.calls)]
        same = [
            change for change in same if _stands_out((change.seconds[0] * usual, change.seconds[1]), whole, is_clear)
        ]
    seconds = (sum(change.seconds[0] for change in same), sum(change.seconds[1] for change in same))
    if not same or not _stands_out(seconds, whole, is_clear):
        return []
    cause = Cause("slower", seconds[1] - seconds[0], before=seconds[0], after=seconds[1], kernels=tuple(same))
    return [cause if seconds[1] > seconds[0] else replace(cause, kind="faster", kernels=cause.kernels[::-1])]


def _stands_out(part: tuple[float, float], whole: tuple[float, float], is_clear: bool | None) -> bool:
    """Say whether a part of a phase moved by enough to be named. Each pair is before and after."""
    added, total = part[1] - part[0], whole[1] - whole[0]
    if max(part) > BUSY_MACHINE_FACTOR * min(part) and abs(added) > MIN_OWN_CHANGE / 2 * whole[0]:
        return True
    if not is_clear or not total:
        return False
    return added / total >= MIN_SHARE_OF_CHANGE and abs(added) > MIN_OWN_CHANGE * abs(part[0])


def _is_own_doing(event: str, before: Sequence[Run], after: Sequence[Run], python: tuple[float, float]) -> bool:
    """Say whether the program, and not a busy machine, added Python time.

    A busy machine either stalls the kernels along with Python, or lets some steps through untouched.
    """
    kernels = _values(event, "kernel", before, after) or (0, 0)
    if max(kernels) > 2 * min(kernels) and abs(python[1] - python[0]) < BUSY_MACHINE_STALL:
        return False

    def quickest(runs: Sequence[Run], kind: MetricKind) -> float:
        metrics = _metrics(event, kind, runs)
        if not metrics:
            return min(table.typical for run in runs for table in run.kernel_tables if table.event == event)
        return min(metric.spread.min if metric.spread else metric.value for metric in metrics)

    old, new = (quickest(runs, "wall") - quickest(runs, "kernel") for runs in (before, after))
    return (new - old) / (python[1] - python[0]) > 0.5


def _kernel_time(
    event: str, before: Sequence[Run], after: Sequence[Run], old: KernelTable | None, new: KernelTable | None
) -> tuple[float, float] | None:
    """Return for how long any device was running a kernel, before and after.

    Without a KernelTimeEvent, it is from the tables' few steps.
    """
    summed = _values(event, "kernel", before, after) or (old and new and (old.typical, new.typical))
    if not summed:
        return None
    return max(summed[0] - (old.overlap if old else 0), 0), max(summed[1] - (new.overlap if new else 0), 0)


def _recompilations(before: Sequence[Run], after: Sequence[Run]) -> Iterator[Cause]:
    for metric, compiler in RECOMPILATIONS.items():
        if (counts := _totals(metric, before, after)) and counts[0] != counts[1]:
            function = (after if counts[1] > counts[0] else before)[-1].knobs.get(RECOMPILED)
            name = f"{compiler}'s recompilations" + (f", most of them of {function}," if function else "")
            yield Cause("recompilations", name=name, before=counts[0], after=counts[1])


def _total_causes(metrics: Iterable[str], before: Sequence[Run], after: Sequence[Run], total: float) -> Iterator[Cause]:
    for metric in metrics:
        if (totals := _totals(metric, before, after)) and total:
            added = totals[1] - totals[0]
            if added / total >= MIN_SHARE_OF_CHANGE and max(totals) > _TOTAL_FACTOR * min(totals):
                yield Cause(
                    "phase", added, name=f"{PHASES[metric]} in the whole run", before=totals[0], after=totals[1]
                )


def _totals(name: str, before: Sequence[Run], after: Sequence[Run]) -> tuple[float, float] | None:
    old, new = (
        [metric.value for run in runs for metric in run.metrics if metric.name == name] for runs in (before, after)
    )
    return (median(old), median(new)) if old and new else None


def _has_totals(run: Run) -> bool:
    return any(metric.name in PHASES for metric in run.metrics)


def _blocks(event: str, run: Run) -> int:
    return next((metric.n for metric in _metrics(event, "wall", [run])), 1)


def _phase_causes(phases: dict[str, tuple[float, float]], run: Run, total: float) -> Iterator[Cause]:
    steps = _blocks("step", run)
    for name, (old, new) in phases.items():
        added = (new - old) * (steps if name == "step" else 1)
        if total and added / total >= MIN_SHARE_OF_CHANGE:
            yield Cause("phase", added, name=name, before=old, after=new)


def _ranked(measured: list[Cause], settings: Iterable[Difference]) -> tuple[Cause, ...]:
    """Put the causes in order, the likeliest first.

    Another machine or knob is behind whatever was measured. A version may be, and often changes for nothing.
    """
    named = [Cause(setting.kind, name=setting.name, before=setting.before, after=setting.after) for setting in settings]
    first = [cause for cause in named if cause.kind != "version" and cause.name not in _IDLE_KNOBS]
    return (*first, *measured, *(cause for cause in named if cause.kind == "version"))


def _phases(before: Sequence[Run], after: Sequence[Run]) -> dict[str, tuple[float, float]]:
    step = _values("step", "wall", before, after)
    warmup = step and (_warmup_cost("step", before), _warmup_cost("step", after))
    phases = {"load": _values("load_weights", "wall", before, after), WARMUP: warmup, "step": step}
    return {name: values for name, values in phases.items() if values}


def _metrics(event: str, kind: MetricKind, runs: Sequence[Run]) -> list[Metric]:
    alias = CALL_TIME if (event, kind) == (CALL, "wall") else None  # Imported or pulled, it does not name its event.
    return [m for run in runs for m in run.metrics if (m.event, m.kind) == (event, kind) or m.name == alias]


def _values(event: str, kind: MetricKind, before: Sequence[Run], after: Sequence[Run]) -> tuple[float, float] | None:
    old, new = ([metric.value for metric in _metrics(event, kind, runs)] for runs in (before, after))
    return (median(old), median(new)) if old and new else None


def _warmup_cost(event: str, runs: Sequence[Run]) -> float:
    return median([metric.warmup_cost or 0 for metric in _metrics(event, "wall", runs)] or [0])


def _table(event: str, runs: Sequence[Run]) -> KernelTable | None:
    """Return the event's kernel table of the middle run."""
    tables = [table for run in runs for table in run.kernel_tables if table.event == event]
    tables.sort(key=lambda table: table.typical)
    return tables[(len(tables) - 1) // 2] if tables else None


def _jit_state(table: KernelTable) -> str:
    return "on" if table.jit_share > 0.5 else "off"


def _has_graphs(*tables: KernelTable | None) -> bool:
    return any(kernel.kind == "graph" for table in tables if table for kernel in table.kernels)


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
