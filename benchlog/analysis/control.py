"""Finds what a series shares with the others in its job.

Much of the noise on a hosted runner is the runner, so a job's benchmarks move together. Each series is paired with
the few others that have followed it best, and their median move in a job is that job's effect on it. This is a
control variate with a weight of 1. The constants were chosen with `benchmarks/real_histories.py`.
"""

from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from statistics import fmean, median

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


def moves(track: Track) -> dict[tuple[Job, Job], float]:
    """From each recent job to the next. Unlike the costs themselves, these hardly feel a change of level."""
    return {(a, b): track[b] - track[a] for a, b in pairwise(list(track)[-RECENT_JOBS:])}


def mismatch(own: Mapping[tuple[Job, Job], float], other: Mapping[tuple[Job, Job], float]) -> float | None:
    """How far apart two series' moves are on average. None if they share too few jobs."""
    gaps = [abs(move - other[step]) for step, move in own.items() if step in other]
    return fmean(gaps) if len(gaps) >= max(MIN_JOBS - 1, len(own) / 2) else None


def job_effects(own: Track, partners: Sequence[Track]) -> dict[Job, float]:
    """For each job in which enough partners ran, how much worse than usual they were.

    `own` has only the series' history, and each partner also has the jobs that are being judged.
    """
    recent = list(own)[-RECENT_JOBS:]
    usual = median(own[job] for job in recent)
    by_job: dict[Job, list[float]] = {}
    for partner in partners:
        offset = usual + median(partner[job] - own[job] for job in recent if job in partner)
        for job, cost in partner.items():
            by_job.setdefault(job, []).append(cost - offset)
    return {job: median(costs) for job, costs in by_job.items() if len(costs) >= MIN_PARTNERS}


def is_quieter(own: Track, effects: Track) -> bool:
    """Whether the series moves less from job to job once the effects are taken out."""
    gap = mismatch(moves(own), moves({job: effects[job] for job in own if job in effects}))
    return gap is not None and gap < fmean(map(abs, moves(own).values()))
