"""Judges one commit's runs of one series against that series' history. docs/checking.md gives the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median, median_low
from typing import Literal

from benchlog.analysis.baseline import Baseline, estimate
from benchlog.analysis.levels import SHORTEST_LEVEL
from benchlog.model.metrics import COMMAND, Better

Verdict = Literal["regressed", "improved", "unchanged", "new", "missing"]

LEAST_HISTORY = 5
MIN_CHANGE = 0.01
_RISK_OF_A_SERIES = 0.0008
_RISK_OF_A_CHECK = 0.008
_SUPPORT = 0.9  # The share of the margin that most of several runs must each pass, so that a spike decides nothing.
_POWER_SIGMAS = 1.15  # 0.84 would catch four in five if the noise were known exactly.
_DOUBT = 0.01
_MOST_RUNS = 10
_TIMER_TICKS = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9)
_DOUBT_OF_A_PROCESS = {"s": 0.002, "B": 1 << 20}
_LARGEST = 1e150  # Its square is still a float.


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    value: float | None
    baseline: float | None = None
    change: float | None = None
    """value / baseline - 1; absent where the baseline is 0."""
    detectable: float | None = None
    """The relative change for the worse that would be caught at least four times in five."""
    more_runs: int = 0
    """How many more runs of the commit would settle a doubtful case."""
    history: int = 0
    """The commits at the baseline's level."""


def relative(value: float, baseline: float) -> float | None:
    change = (value - baseline) / abs(baseline) if baseline else math.inf if value else 0.0
    return change if math.isfinite(change) else None


def judge(
    history: Sequence[Sequence[float]],
    runs: Sequence[float],
    *,
    better: Better = "lower",
    unit: str = "s",
    series: int = 1,
    min_change: float | None = None,
) -> Judgement:
    """`history` has the values of each earlier commit, oldest first. `series` is how many are checked at once."""
    if max(abs(each) for commit in (*history, runs) for each in commit) > _LARGEST:
        return Judgement("new", median_low(runs))
    value = median(runs)
    if len(history) < LEAST_HISTORY:
        level = median(median(commit) for commit in history) if history else None
        return Judgement("new", value, level, None if level is None else relative(value, level), history=len(history))
    risk = min(_RISK_OF_A_SERIES, _RISK_OF_A_CHECK / series)
    baseline = _present(history, value, risk)
    floor = smallest_change(
        [each for commit in history[-baseline.commits :] for each in commit], runs, unit, min_change
    )

    distance = abs(value - baseline.level)
    toward = 1 if value > baseline.level else -1
    weakest_of_most = sorted(toward * (run - baseline.level) for run in runs)[(len(runs) - 1) // 2]
    margin = baseline.margin(len(runs), risk)
    has_moved = distance > max(margin, floor) and weakest_of_most > _SUPPORT * max(margin, floor)
    is_worse = (toward > 0) == (better == "lower")

    more_runs = 0
    if is_worse and has_moved:
        more_runs = int(len(runs) == 1 and baseline.sigma > 0)  # One slow run can be a spike.
    elif is_worse and distance > max(baseline.margin(len(runs), _DOUBT), floor):
        enough = (n for n in range(len(runs) + 1, _MOST_RUNS + 1) if baseline.margin(n, risk) < distance)
        more_runs = max(next(enough, 0) - len(runs), 0)
    return Judgement(
        verdict="unchanged" if not has_moved else "regressed" if is_worse else "improved",
        value=value,
        baseline=baseline.level,
        change=relative(value, baseline.level),
        detectable=_detectable(baseline, max(margin, floor), len(runs), better),
        more_runs=more_runs,
        history=baseline.commits,
    )


def smallest_change(before: Sequence[float], after: Sequence[float], unit: str, min_change: float | None) -> float:
    """The distance up to which nothing has happened, however quiet the series."""
    everything = [*before, *after]
    if min_change is None:
        min_change = 0 if is_count(everything, unit) else MIN_CHANGE
    floor = abs(median(before)) * max(min_change, 1e-12)
    if unit == "s":
        tick = next((t for t in _TIMER_TICKS if all(abs(math.remainder(v, t)) < t * 1e-6 for v in everything)), 0)
        if abs(median(before)) > 9.5 * tick:  # With one digit in all, the last is also the first.
            floor = max(floor, 1.5 * tick)
    return floor


def effective_min_change(
    metric: str, unit: str, value: float, chosen: float | None, usual: float = MIN_CHANGE
) -> float | None:
    """The `min_change` for a series: the team's, or for a small command what starting a process leaves in doubt."""
    if chosen is not None or not metric.startswith(f"{COMMAND}_") or not value:
        return chosen
    return max(_DOUBT_OF_A_PROCESS.get(unit, 0) / abs(value), usual)


def is_count(values: Sequence[float], unit: str) -> bool:
    """Whole numbers of things, such as kernels, for which any move is a change."""
    return unit not in ("s", "ms", "us", "µs", "ns", "B") and "/" not in unit and not any(v % 1 for v in values)


def _present(history: Sequence[Sequence[float]], value: float, risk: float) -> Baseline:
    """The baseline, allowing for a change of level in the last commits that is too young to be told from a spike."""
    for young in range(SHORTEST_LEVEL - 1, 0, -1):
        if len(history) - young < LEAST_HISTORY:
            continue
        tail = [median(commit) for commit in history[-young:]]
        if not _stands_apart(tail, [median(commit) for commit in history[-young - SHORTEST_LEVEL : -young]]):
            continue
        old = estimate(history[:-young])
        if min(abs(each - old.level) for each in tail) > old.margin(1, risk):
            new = old.moved_to(tail)
            # A commit that is at that level too, or beyond it, did not bring it. Any other says it was a spike.
            beyond = (value - new.level) * (1 if new.level > old.level else -1)
            is_nearer = abs(value - new.level) < abs(value - old.level)
            return new if is_nearer and beyond >= -new.margin(1, risk) else old
    return estimate(history)


def _stands_apart(tail: Sequence[float], before: Sequence[float]) -> bool:
    return min(tail) > max(before) or max(tail) < min(before)


def _detectable(baseline: Baseline, margin: float, runs: int, better: Better) -> float | None:
    if not baseline.level:
        return None
    edge, noise = margin / abs(baseline.level), _POWER_SIGMAS * baseline.error(runs) / abs(baseline.level)
    noise *= 1.25 if runs == 2 else 1  # The faster of two runs must pass too.
    # A time's noise grows with the time.
    found = (edge + noise * (1 + edge + noise if better == "lower" else 1)) * 1.001
    return found if math.isfinite(found) else None
