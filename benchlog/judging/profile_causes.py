"""Says which profiles would explain a regression, and reads the functions behind it from those that there are."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from benchlog.analysis.causes import function_causes, phase_causes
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
_PLAIN_RATIO, _PLAIN_SHARE = 1.25, 0.75
_SHARE_OF_ADDED_CALLS = 0.2  # A backward pass is one call of compiled code, and takes most of a layer's time.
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
            of_blocks |= {(own.benchmark, own.kind == "memory")} if own.event != COMMAND else set()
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
    """Say whether these profiles name the cause of a proven slowdown so plainly that more would add nothing.

    They do if the cause is a change in the number of calls, which has no noise. They also do if the change is large and
    most of it lies in a function that the diff touches. In both cases no worker may hide a part of the work.
    """
    if after.unit != "s" or is_import_time(before, after) or any(map(_waits_for_workers, (before, after))):
        return False
    if found := _first_cause(before, after, diff, before.total * (1 + slowdown)):
        by_calls = function_causes.by_calls_alone(before, after, diff, slowdown)
        if by_calls and _place(by_calls[0]) == _place(found) and by_calls[1] >= _SHARE_OF_ADDED_CALLS:
            return found.touched or by_calls[0].is_project
    low, high = sorted((before.total, after.total))
    if high < _PLAIN_RATIO * low or (after.total > before.total) != (slowdown > 0):
        return False
    found = _first_cause(before, after, diff, after.total)
    return found is not None and found.touched and found.share >= _PLAIN_SHARE


def _first_cause(before: Profile, after: Profile, diff: Diff, total: float) -> FunctionChange | None:
    """Return the function that an explanation would name first, if the block now took `total` seconds."""
    added = total - before.total
    start = Explanation("", "", after.event, added, None, None, (), added, {})
    found = function_causes.with_functions(start, (before.total, total), before, after, diff, True).functions
    return found[0] if found else None


def _waits_for_workers(profile: Profile) -> bool:
    calls = (call for call in profile.calls if _STARTS_WORKERS.search(profile.functions[call.callee].file))
    return max((call.total for call in calls), default=0) > _WAIT_FOR_WORKERS * profile.total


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
    seen = _places(traced.functions)
    unseen = sum(call.own for call in sampled.calls if _place(sampled.functions[call.callee]) not in seen)
    return unseen > _UNSEEN_SHARE * sampled.total


def with_profiles(
    sources: Sources,
    explanation: Explanation,
    wanted: Wanted,
    whole: tuple[float, float],
    sides: tuple[list[Run], list[Run]],
    has_moved: bool | None,
) -> Explanation:
    """Return the explanation with what both sides' profiles show. `whole` is the figure before and after."""
    found = {new.language: (base, old, new) for base, old, new in _profiles(sources, wanted.event, *sides)}

    def of(kind: ProfileKind, start: Explanation = explanation) -> Explanation:
        if kind not in found or not start.size:
            return start
        base, old, new = found[kind]
        diff = _changed_lines(sources, base, sides[1][-1])
        if kind in ("memory", "imports"):
            return (function_causes.with_lines if kind == "memory" else function_causes.with_modules)(
                start, old, new, diff
            )
        return function_causes.with_functions(start, whole, old, new, diff, has_moved)

    if wanted.kind != "python":
        return of(wanted.kind)
    traced, sampled = of("python"), of("sampled")
    if not traced.functions and "native" in found:  # Python's functions say more than the interpreter's own.
        return of("native", traced)
    if sampled.functions and "python" in found and _says_more(sampled.functions[0], traced, found["python"][2]):
        return sampled
    if sampled.frames and min(profile.steps for profile in found["sampled"][1:]) >= _SAMPLES_FOR_FLAMES:
        traced = replace(traced, frames=sampled.frames)
    return of("imports", traced) if has_moved and explanation.unit == "s" else traced


def with_service(
    sources: Sources,
    start: Explanation,
    of_client: Explanation,
    metric: str,
    whole: tuple[float, float],
    sides: tuple[list[Run], list[Run]],
    has_moved: bool | None,
) -> Explanation:
    """Return `start` with the functions of the benchmark's service, if they explain more than `of_client` does."""
    for base, old, new in _profiles(sources, metric, *sides):
        if new.language != "service" or not start.size:
            continue
        diff = _changed_lines(sources, base, sides[1][-1])
        served = function_causes.with_functions(start, whole, old, new, diff, has_moved)
        if not served.functions:
            continue
        # To the client's profiler, all that the service does is a longer wait in some function of the client's.
        evidence = served.functions[0].touched + (served.functions[0].share >= 0.5)
        if evidence > any(function.touched for function in of_client.functions[:1]):
            return served
    return of_client


def _changed_lines(sources: Sources, base: str, run: Run) -> Diff:
    """Return what changed in source files from a commit to a run's code. It is empty if git lacks either of them."""
    if not (base and run.commit):
        return Diff()
    is_working_tree = run.dirty and sources.working_tree() == (run.commit, run.edits)
    commits = (base,) if is_working_tree else (base, run.commit)
    return sources.once(("diff", commits), lambda: sources.git.changed_lines(*commits))


def _says_more(sampled: FunctionChange, traced: Explanation, profile: Profile) -> bool:
    """Say whether the samples name a function that the other profile could not see, and nothing speaks against it."""
    if _place(sampled) in _places(profile.functions):
        return False
    if not traced.functions or sampled.touched:
        return True
    return not traced.functions[0].touched and sampled.share >= 0.5


def _places(functions: Iterable[Function]) -> set[tuple[str, str]]:
    return set(map(_place, functions))


def _place(function: Function | FunctionChange) -> tuple[str, str]:
    return function.file, function.name


def _profiles(
    sources: Sources, event: str, before: list[Run], after: list[Run]
) -> Iterator[tuple[str, Profile, Profile]]:
    """Yield for each kind the earlier commit, its profile and the later side's. Those made in turns are preferred."""

    def newest_first(runs: list[Run]) -> list[tuple[Run, Profile]]:
        profiles = (
            (run, profile) for run in reversed(runs) for profile in run_reader.profiles_of(sources.store, run.id)
        )
        return [(run, profile) for run, profile in profiles if profile.event == event]

    if not (later := newest_first(after)):
        return
    after_ids = {run.id for run in after}
    earlier = [(profile.base, profile) for _, profile in later if profile.base and profile.base == before[-1].commit]
    earlier += [(run.commit, old) for run, old in newest_first(before) if not old.base and run.id not in after_ids]
    for new in {profile.language: profile for _, profile in reversed(later) if not profile.base}.values():
        for base, old in earlier:
            if (old.language, old.unit) == (new.language, new.unit):
                yield base, old, new
                break
