"""Finds what a series shares with the others in its job.

Much of the noise on a hosted runner is the runner, so a job's benchmarks move together. Each series is paired with
the few others that have followed it best, and their median move in a job is that job's effect on it. This is a
control variate with a weight of 1. The constants were chosen with `benchmarks/real_histories.py`.
"""

import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import sub
from statistics import fmean, median

from benchlog.analysis.levels import SHORTEST_LEVEL, robust_noise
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


@dataclass(frozen=True)
class Moves:
    """How a series' cost moved from each recent job to the next. That hardly feels a change of level."""

    steps: tuple[tuple[Job, Job], ...]
    sizes: list[float]


def moves(track: Track) -> Moves:
    jobs, costs = list(track)[-RECENT_JOBS:], list(track.values())[-RECENT_JOBS:]
    return Moves(_shared(tuple(pairwise(jobs))), list(map(sub, costs[1:], costs)))


@functools.lru_cache(maxsize=64)
def _shared(steps: tuple[tuple[Job, Job], ...]) -> tuple[tuple[Job, Job], ...]:
    """Return one object for equal steps. Most series of a suite have the same, which is then seen at once."""
    return steps


def mismatch(own: Moves, other: Moves) -> float | None:
    """Return how far apart two series' moves are on average, or None if they share too few jobs."""
    if own.steps is other.steps:
        gaps = list(map(sub, own.sizes, other.sizes))
    else:
        others = dict(zip(other.steps, other.sizes, strict=True))
        gaps = [size - others[step] for step, size in zip(own.steps, own.sizes, strict=True) if step in others]
    return sum(map(abs, gaps)) / len(gaps) if len(gaps) >= max(MIN_JOBS - 1, len(own.steps) / 2) else None


def job_effects(own: Track, partners: Sequence[Track], jobs: Iterable[Job]) -> dict[Job, float]:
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


def is_plainly_usual(own: Track, present: Track, effects: Track) -> bool:
    """Say whether the present jobs are well within the noise once the effects are out. A test would only agree."""
    past = [own[job] - effects[job] for job in list(own)[-RECENT_JOBS:] if job in effects]
    if len(past) < RECENT_JOBS // 2:
        return False
    level = min(median(past), median(past[-SHORTEST_LEVEL:]), past[-1] + (noise := robust_noise(past)))
    return max(cost - effects[job] for job, cost in present.items()) - level < min(2 * noise, LARGE_CHANGE)


def is_quieter(own: Track, effects: Track) -> bool:
    """Say whether the series moves less from job to job once the effects are taken out."""
    gap = mismatch(moves(own), moves({job: effects[job] for job in own if job in effects}))
    return gap is not None and gap < fmean(map(abs, moves(own).sizes))
