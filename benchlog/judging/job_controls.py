"""Uses the rest of each job as a control: takes out of a series what it shares with the other benchmarks.

Much of the noise on a hosted runner is the runner, so a job's benchmarks move together. Each series is paired with
the few others that have followed it best, and their median move in a job is that job's effect on it. This is a
control variate with a weight of 1. The constants were chosen with `benchmarks/real_histories.py`.
"""

import functools
import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import sub
from statistics import fmean, median

from benchlog.analysis.levels import SHORTEST_LEVEL, robust_noise
from benchlog.judging.series_cases import Case, points_of
from benchlog.model.notes import Reason
from benchlog.model.series import Point, SeriesKey
from benchlog.model.verdicts import LARGE_CHANGE

Job = Hashable
Track = Mapping[Job, float]
"""A series' cost in each job, oldest job first."""

PARTNERS = 5
"""Three follow a series a little better, but raise more false alarms. Eight catch fewer slowdowns."""
MIN_PARTNERS = 3
"""With three, one that really changed cannot move their median."""
RECENT_JOBS = 40
"""How far back it looks to choose them. Twenty were too few to tell a partner from a coincidence."""
MIN_JOBS = 10
"""With fewer, some series would follow by chance."""
MOST_CANDIDATES = 60
"""Of other series, for each series. It only bounds the time that a large suite takes."""
NEARLY_ALL = 0.75
"""The share of a job's benchmarks that must be slower, by a third of the median or more, for all to have moved."""
ALWAYS_SUSPECT = 0.2
"""A slowdown of everything by this much makes everything suspect, however often the runners have done the same."""


@dataclass(frozen=True)
class _Moves:
    """How a series' cost moved from each recent job to the next. That hardly feels a change of level."""

    steps: tuple[tuple[Job, Job], ...]
    sizes: list[float]


@dataclass(frozen=True)
class Control:
    case: Case
    """The series' own, as it would have been had every job been a usual one."""
    effect: float
    """By what share the jobs that are being judged raised its values."""
    is_slower_than_ever: bool
    """Than any recent job. Then the commit itself may have slowed the partners, and they excuse nothing."""
    is_faster_than_ever: bool
    """Then the commit may have sped up the partners, and a series that stayed behind has not regressed."""


@dataclass(frozen=True)
class _Tracks:
    case: Case
    past: dict[Job, float]
    whole: dict[Job, float]
    """With the jobs that are being judged."""
    moves: _Moves


class Controls:
    """Finds a series' control among all the cases of its commit. That is slow, so it is done only when asked."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases = cases

    @functools.cached_property
    def _by_machine(self) -> dict[str, list[_Tracks]]:
        by_machine: dict[str, list[_Tracks]] = {}
        for tracks in filter(None, map(_tracks, sorted(self._cases, key=lambda case: case.key))):
            by_machine.setdefault(tracks.case.key.machine, []).append(tracks)
        return by_machine

    def of(self, key: SeriesKey, *, only_to_convict: bool = False) -> Control | None:
        """Return None if the series is no quieter with one, or if it is `only_to_convict` and plainly would not."""
        series = self._by_machine.get(key.machine, [])
        place = bisect_left(series, key, key=lambda tracks: tracks.case.key)
        if place == len(series) or series[place].case.key != key:
            return None
        # Neighbours by name are the likeliest to be alike.
        start = max(min(place - MOST_CANDIDATES // 2, len(series) - MOST_CANDIDATES), 0)
        return _control(series[place], series[start : start + MOST_CANDIDATES], only_to_convict)


def _jobs(points: Iterable[Point]) -> list[Job]:
    """Return the job of each of a series' points.

    A job is one attempt of one CI run, or one suite run, at one commit. Imported runs may have only the commit, or
    only a time. Where a job ran its benchmarks twice, the second runs count as a job of their own.
    """
    jobs: list[Job] = [f"{point.commit} {point.job}" if point.commit or point.job else point.time for point in points]
    if len(set(jobs)) < len(jobs):
        repeats: Counter[Job] = Counter()
        for place, job in enumerate(jobs):
            jobs[place] = (job, repeats[job]) if repeats[job] else job
            repeats[job] += 1
    return jobs


def _tracks(case: Case) -> _Tracks | None:
    points = [*case.history, *points_of(case.measurements)]
    values = [point.value for point in points]
    is_apart = case.is_warmup_cost or case.is_total or case.metric.output
    if is_apart or len(case.history) < MIN_JOBS or min(values) <= 0:
        return None
    sign = 1 if case.metric.better == "lower" else -1
    costs = list(zip(_jobs(points), [sign * cost for cost in map(math.log, values)], strict=True))
    past = dict(costs[: len(case.history)])
    own = _moves(past)
    # A count that never moves has no noise to take out, and says nothing of the machine.
    return _Tracks(case, past, dict(costs), own) if any(own.sizes) else None


def _control(own: _Tracks, candidates: Sequence[_Tracks], only_to_convict: bool) -> Control | None:
    partners, case, jobs = _partners(own, candidates), own.case, list(own.whole)
    past, present = jobs[: len(case.history)], jobs[len(case.history) :]
    effects = _job_effects(own.past, partners, [*past[-RECENT_JOBS:], *present])
    if not all(job in effects for job in present):
        return None
    recent = [own.past[job] - effects[job] for job in past[-RECENT_JOBS:] if job in effects]
    if only_to_convict and len(recent) >= RECENT_JOBS // 2:
        noise = robust_noise(recent)
        level = min(median(recent), median(recent[-SHORTEST_LEVEL:]), recent[-1] + noise)
        if max(own.whole[job] - effects[job] for job in present) - level < min(2 * noise, LARGE_CHANGE):
            return None  # With the effects out it is well within the noise, and a test would only agree.
    effects |= _job_effects(own.past, partners, past[:-RECENT_JOBS])
    before = {job: effects[job] for job in past if job in effects}
    if (gap := _mismatch(own.moves, _moves(before))) is None or gap >= fmean(map(abs, own.moves.sizes)):
        return None  # With the effects out it would move no less from job to job.

    sign = 1 if case.metric.better == "lower" else -1
    factors = {job: math.exp(min(sign * effect, 700)) for job, effect in effects.items()}
    points, runs = zip(past, case.history, strict=True), zip(present, case.measurements, strict=True)
    history = [point.with_value(point.value / factors[job]) for job, point in points if job in factors]
    measurements = [(run, replace(metric, value=metric.value / factors[job])) for job, (run, metric) in runs]
    now = median(effects[job] for job in present)
    return Control(
        replace(case, history=history, measurements=measurements),
        effect=median(factors[job] for job in present) - 1,
        is_slower_than_ever=now > max(before.values()),
        is_faster_than_ever=now < min(before.values()),
    )


def _partners(own: _Tracks, candidates: Sequence[_Tracks]) -> list[Track]:
    """Choose the controls. Each is of another benchmark, since a slowdown moves all of a benchmark's metrics."""
    scored = []
    for place, other in enumerate(candidates):
        if other.case.key.benchmark == own.case.key.benchmark:
            continue
        if (gap := _mismatch(own.moves, other.moves)) is not None:
            scored.append((gap, place))
    best: dict[str, Track] = {}
    for _, place in sorted(scored):
        best.setdefault(candidates[place].case.key.benchmark, candidates[place].whole)
    return list(best.values())[:PARTNERS]


def _moves(track: Track) -> _Moves:
    jobs, costs = list(track)[-RECENT_JOBS:], list(track.values())[-RECENT_JOBS:]
    return _Moves(_shared(tuple(pairwise(jobs))), list(map(sub, costs[1:], costs)))


@functools.lru_cache(maxsize=64)
def _shared(steps: tuple[tuple[Job, Job], ...]) -> tuple[tuple[Job, Job], ...]:
    """Return one object for equal steps. Most series of a suite have the same, which is then seen at once."""
    return steps


def _mismatch(own: _Moves, other: _Moves) -> float | None:
    """Return how far apart two series' moves are on average, or None if they share too few jobs."""
    if own.steps is other.steps:
        gaps = list(map(sub, own.sizes, other.sizes))
    else:
        others = dict(zip(other.steps, other.sizes, strict=True))
        gaps = [size - others[step] for step, size in zip(own.steps, own.sizes, strict=True) if step in others]
    return sum(map(abs, gaps)) / len(gaps) if len(gaps) >= max(MIN_JOBS - 1, len(own.steps) / 2) else None


def _job_effects(own: Track, partners: Sequence[Track], jobs: Iterable[Job]) -> dict[Job, float]:
    """Return, for each of the jobs in which enough partners ran, how much worse than usual they were.

    `own` has only the series' history, and each partner also has the jobs that are being judged.
    """
    recent = list(own)[-RECENT_JOBS:]
    usual = median([own[job] for job in recent])
    offsets = [usual + median([partner[job] - own[job] for job in recent if job in partner]) for partner in partners]
    shifted, effects = list(zip(partners, offsets, strict=True)), {}
    for job in jobs:
        costs = [partner[job] - offset for partner, offset in shifted if job in partner]
        if len(costs) >= MIN_PARTNERS:
            effects[job] = median(costs)
    return effects


def slow_jobs(slowdowns: Mapping[SeriesKey, float], unusual: Set[SeriesKey]) -> tuple[list[Reason], set[SeriesKey]]:
    """Name each machine on which nearly every benchmark got slower, and return the series that this makes suspects.

    A slow runner looks just like a slow commit there.
    """
    reasons, suspects = [], set[SeriesKey]()
    for machine in sorted({key.machine for key in slowdowns}):
        own = {key: size for key, size in slowdowns.items() if key.machine == machine}
        worst: dict[str, SeriesKey] = {}  # Of each benchmark's metrics.
        for key in sorted(own, key=own.__getitem__):
            worst[key.benchmark] = key
        sizes = [own[key] for key in worst.values()]
        size, is_unusual = median(sizes), 2 * sum(key in unusual for key in worst.values()) > len(worst)
        moved = sum(other > size / 3 for other in sizes)
        is_everything = len(worst) >= MIN_PARTNERS and moved >= NEARLY_ALL * len(worst)
        if is_everything and (is_unusual or size >= LARGE_CHANGE):
            slower = {key for key in own if own[key] > size / 3 and (is_unusual or size >= ALWAYS_SUSPECT)}
            facts = {"benchmarks": len(worst), "machine": machine, "size": size}
            reasons.append(Reason.of("all moved", is_usual=not slower, **facts))
            suspects |= slower
    return reasons, suspects
