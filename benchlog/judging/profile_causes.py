"""Says which profiles would explain a regression, and reads the functions behind it from those that there are."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from benchlog.analysis.causes import function_causes, phase_causes
from benchlog.analysis.causes.phase_causes import Figures, Sides
from benchlog.judging.series_cases import by_series
from benchlog.judging.sources import Sources
from benchlog.model import statistics
from benchlog.model.explanations import Diff, Explanation, FunctionChange
from benchlog.model.metric_names import DATA_LOADING, PHASES
from benchlog.model.profiles import Function, Profile, ProfileKind
from benchlog.model.runs import COMMAND, Metric, Run
from benchlog.model.series import SeriesKey
from benchlog.store import run_reader

_OF_SLOW_STEPS = ("p99", "p95", "max", "mean", "sum")
_UNSEEN_SHARE = 0.05
_SAMPLES_FOR_FLAMES = 100
_WAIT_FOR_LOADER, _WAIT_FOR_WORKERS = 0.05, 0.1
_STARTS_WORKERS = re.compile(r"(^|/)((threading|subprocess|queue|selectors)\.py$|(multiprocessing|concurrent)/)")


class Wanted(NamedTuple):
    benchmark: str
    event: str
    kind: ProfileKind


def wanted_for(metric: Metric, run: Run) -> Wanted | None:
    """Return the profile that would explain a metric by itself. A time that belongs to no block takes the command's."""
    name, statistic = statistics.split(metric.name)
    metric = next((other for other in run.metrics if other.name == name), metric)
    if metric.unit == "B":  # A device's memory is not Python's.
        is_of_device = metric.kind == "peak_memory" and metric.event != COMMAND
        return None if is_of_device else Wanted(run.benchmark, metric.event or COMMAND, "memory")
    if metric.kind in ("wall", "kernel", "instructions") and statistic != statistics.TIME_TO_TARGET:
        return Wanted(run.benchmark, metric.event, "tail" if statistic in _OF_SLOW_STEPS else "python")
    return Wanted(run.benchmark, COMMAND, "python") if metric.unit == "s" else None


def events_to_profile(regressed: Sequence[SeriesKey], runs: Sequence[Run]) -> list[Wanted]:
    """List the profiles that would explain these series of the runs."""
    latest = {key: measurements[-1] for key, measurements in by_series(runs).items()}
    wanted, of_blocks = [], set()
    for run, metric in (latest[key] for key in regressed if key in latest):
        is_own_figure = not metric.kind and metric.unit != "B" and not statistics.split(metric.name)[1]
        is_of_event = is_own_figure or metric.kind in ("gflops", "throughput")
        if is_of_event and (event := phase_causes.event_of(metric, run)) not in (None, COMMAND):
            wanted.append(Wanted(run.benchmark, event or "", "python"))
        if own := wanted_for(metric, run):
            wanted.append(own)
            if own.event != COMMAND:
                of_blocks.add((own.benchmark, own.kind == "memory"))
    # A command is slower whenever one of its blocks is, and that block's profile has less noise.
    has_totals = any(key.metric in PHASES for key in regressed)
    return [
        each
        for each in dict.fromkeys(wanted)
        if each.event != COMMAND or has_totals or (each.benchmark, each.kind == "memory") not in of_blocks
    ]


def waits_for_loader(run: Run) -> bool:
    """Say whether a run's blocks spent a notable share of their time waiting for PyTorch's DataLoader."""
    waited = sum(metric.value for metric in run.metrics if metric.name == DATA_LOADING)
    timed = (metric for metric in run.metrics if metric.kind == "wall" and metric.event != COMMAND)
    return waited > _WAIT_FOR_LOADER * max((metric.n * metric.value for metric in timed), default=0)


def is_enough(before: Profile, after: Profile, diff: Diff, slowdown: float) -> bool:
    """Say whether these profiles name the cause of a proven slowdown so plainly that more would add nothing."""
    if (before.unit, after.unit) != ("s", "s") or is_import_time(before, after):
        return False
    for side in (before, after):
        waits = (call.total for call in side.calls if _STARTS_WORKERS.search(side.functions[call.callee].file))
        if max(waits, default=0) > _WAIT_FOR_WORKERS * side.total:
            return False  # A worker may hide a part of the work.
    return function_causes.is_plain(before, after, diff, slowdown)


def is_import_time(before: Profile, after: Profile) -> bool:
    """Say whether much of the difference between two profiles lies in imports."""
    old, new = (
        max((call.total for call in side.calls if side.functions[call.callee].name == "_find_and_load"), default=0)
        for side in (before, after)
    )
    if after.total < before.total:
        return old > 0.1 * before.total and old - new > 0.3 * (before.total - after.total)
    return new > 0.1 * after.total and new - old > 0.3 * (after.total - before.total)


def has_unseen_work(sampled: Profile, traced: Profile) -> bool:
    """Say whether some of the samples end in compiled code, or in a thread or a process that `traced` lacks."""
    seen = set(map(_place, traced.functions))
    unseen = sum(call.own for call in sampled.calls if _place(sampled.functions[call.callee]) not in seen)
    return unseen > _UNSEEN_SHARE * sampled.total


def with_profiles(
    sources: Sources, why: Explanation, wanted: Wanted, metric: str, whole: Figures, sides: Sides, is_clear: bool | None
) -> Explanation:
    """Return the explanation with what both sides' profiles show. `whole` is the metric's figures."""
    found = _profiles(sources, wanted.event, metric, sides) if why.size else {}

    def of(kind: ProfileKind, start: Explanation = why) -> Explanation:
        if kind not in found:
            return start
        base, old, new = found[kind]
        diff = sources.changed_lines(base, sides.after[-1])
        if kind == "memory":
            return function_causes.with_lines(start, old, new, diff)
        if kind == "imports":
            return function_causes.with_modules(start, old, new, diff)
        return function_causes.with_functions(start, whole, old, new, diff, is_clear)

    own = of(wanted.kind)
    if wanted.kind == "python":
        sampled = of("sampled")
        if not own.functions and "native" in found:  # Python's functions say more than the interpreter's own.
            own = of("native", own)
        elif sampled.functions and "python" in found and _says_more(sampled.functions[0], own, found["python"][2]):
            own = sampled
        else:
            if sampled.frames and min(profile.steps for profile in found["sampled"][1:]) >= _SAMPLES_FOR_FLAMES:
                own = replace(own, frames=sampled.frames)
            if is_clear and why.unit == "s":
                own = of("imports", own)
    served = of("service")
    if not served.functions:
        return own
    # To the client's profiler, all that the service does is a longer wait in some function of the client's.
    evidence = served.functions[0].touched + (served.functions[0].share >= 0.5)
    return served if evidence > any(function.touched for function in own.functions[:1]) else own


def _says_more(sampled: FunctionChange, traced: Explanation, profile: Profile) -> bool:
    """Say whether the samples name a function that the other profile could not see, and nothing speaks against it."""
    if _place(sampled) in map(_place, profile.functions):
        return False
    if not traced.functions or sampled.touched:
        return True
    return not traced.functions[0].touched and sampled.share >= 0.5


def _place(function: Function | FunctionChange) -> tuple[str, str]:
    return function.file, function.name


def _profiles(sources: Sources, event: str, metric: str, sides: Sides) -> dict[str, tuple[str, Profile, Profile]]:
    """Return for each kind the earlier commit, its profile and the later side's. Those made in turns are preferred."""

    def newest_first(runs: Sequence[Run]) -> Iterator[tuple[Run, Profile]]:
        for run in reversed(runs):
            for profile in run_reader.profiles_of(sources.store, run.id):
                if profile.event == (metric if profile.language == "service" else event):
                    yield run, profile

    if not (later := [profile for _, profile in newest_first(sides.after)]):
        return {}
    after_ids = {run.id for run in sides.after}
    earlier = [(old.base, old) for old in later if old.base and old.base == sides.before[-1].commit]
    earlier += [(run.commit, old) for run, old in newest_first(sides.before) if not (old.base or run.id in after_ids)]
    found: dict[str, tuple[str, Profile, Profile]] = {}
    for kind, new in {new.language: new for new in reversed(later) if not new.base}.items():
        for base, old in earlier:
            if (old.language, old.unit) == (kind, new.unit):
                found.setdefault(kind, (base, old, new))
    return found
