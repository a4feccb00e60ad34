"""Tests one commit's runs of one series against that series' history. docs/method.md walks through it.

A constant that is marked "tuned" was chosen with `benchmarks/verdicts.py` and `benchmarks/real_histories.py`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from statistics import median, median_low

from benchlog.analysis.baseline import ENOUGH_FOR_NOISE, Baseline, estimate, estimate_from_reruns
from benchlog.analysis.levels import SHORTEST_LEVEL, find_bumps, robust_noise
from benchlog.analysis.scale import Scale, medians, middle
from benchlog.model.runs import Better
from benchlog.model.series import relative
from benchlog.model.verdicts import CONFIDENCE, LARGE_CHANGE, MIN_HISTORY, TOLERANCE, Verdict

DEFAULT_MIN_CHANGE = 0.01
"""A choice and not a measurement: few teams act on less than 1%. The rule `min_change` replaces it."""
COUNT_MIN_CHANGE = 0.005
"""A choice: well above what addresses and paths move a count by. The rule `min_change` replaces it."""
MIN_CHANGE_OF_TOTAL, MIN_SECONDS_OF_TOTAL = 0.1, 0.05
"""Choices too. A compiler's phase is measured once in a run, with its imports and first calls, so it varies more."""
PROCESS_START_NOISE = {"s": 0.002, "B": 1 << 20}
"""By unit, how much the mere start of a process varies. Measured with `benchlog time -- true`."""
_TIMER_TICKS = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9)
_MEASURED_UNITS = ("s", "ms", "us", "µs", "ns", "B")
_ROUNDING = 1e-12  # 0.1 + 0.2 is not 0.3 in floating point.
SERIES_P_VALUE = 0.0012
"""How often noise alone may make one series regress. Tuned."""
CHECK_P_VALUE = 0.014
"""The same for a whole check. Each series gets an equal part of it, which is Bonferroni's correction. Tuned."""
UNUSUAL_P_VALUE = 0.01
"""A slowdown that noise alone would give less often than this is doubtful, and says how many runs would settle it."""
SUSPECT_P_VALUE = 0.003
"""A slowdown of any size is a suspect if noise alone would give it less often than this. Tuned."""
SUSPECT_SIZE, SUSPECT_SIZE_P_VALUE = 0.125, 0.1
"""A slowdown of this size costs more to miss, so it is a suspect on much weaker evidence. Tuned."""
PAST_SPIKES_FACTOR = 1.7
"""One run alone must be this many times as far out as the spikes that the series has had twice or more. Tuned."""
POWER_SIGMAS = 1.15
"""From the threshold to `detectable`. 0.84 would catch four in five if the noise were known exactly. Tuned."""
MOST_RUNS = 10
"""Past this, more runs of a commit gain almost nothing, since re-runs share a part of their noise."""


@dataclass(frozen=True)
class Criteria:
    """What a test needs to know besides the values."""

    better: Better = "lower"
    unit: str = "s"
    series: int = 1
    """How many are tested at once."""
    min_change: float | None = None
    """The team's own, if it has one."""
    is_command: bool = False
    """Whether the metric is of a whole process."""
    is_total: bool = False
    """Whether it is a run's time in a phase of a compiler."""
    tolerance: float = TOLERANCE
    """The slowdown that a pass must rule out."""

    @property
    def p_value(self) -> float:
        return min(SERIES_P_VALUE, CHECK_P_VALUE / self.series)

    def scale(self, values: Sequence[float]) -> Scale:
        """Return the scale for these values. A total of a few milliseconds can double for no reason at all."""
        return Scale.of(values, self.better, MIN_SECONDS_OF_TOTAL if self.is_total else 0.0)

    def smallest_change(self, values: Sequence[float], level: float, default: float = DEFAULT_MIN_CHANGE) -> float:
        """Return the share of `level` up to which nothing has happened."""
        least = max(_ROUNDING, _last_digit(values, level) if self.unit == "s" else 0)
        if self.min_change is not None:
            return max(least, self.min_change)
        if self.unit not in _MEASURED_UNITS and "/" not in self.unit and not any(value % 1 for value in values):
            return least  # For whole numbers of things, such as kernels, any move is a change.
        if self.is_total and level:
            default = max(MIN_CHANGE_OF_TOTAL, MIN_SECONDS_OF_TOTAL / abs(level))
        if self.is_command and level:
            default = max(default, PROCESS_START_NOISE.get(self.unit, 0) / abs(level))
        return max(least, default)


def _last_digit(values: Sequence[float], level: float) -> float:
    """Return the smallest step that the values' rounding lets one trust.

    A timer that reads 212 ms and then 213 ms may only have rounded the other way, so it takes two ticks.
    """
    for tick in _TIMER_TICKS:
        if all(abs(math.remainder(value, tick)) < tick * 1e-6 for value in values):
            # Below ten ticks, one tick is over 10%: too much to ignore, and 1 ms is more likely exact than rounded.
            return 1.5 * tick / abs(level) if round(abs(level) / tick, 0) >= 10 else 0
    return 0


@dataclass(frozen=True)
class Judgement:
    """What the numbers say, before any rule."""

    verdict: Verdict
    value: float
    baseline: float | None = None
    change: float | None = None
    """value / baseline - 1; absent where the baseline is 0."""
    detectable: float | None = None
    """The relative change for the worse that would be caught at least four times in five."""
    more_runs: int = 0
    """How many more runs of the commit would settle a doubtful case."""
    history: int = 0
    """The commits at the baseline's level."""
    suspect: bool = False
    """Whether it is worth measuring again."""
    is_unusual: bool = False
    """Whether noise alone would seldom give so slow a value."""
    unclear: bool = False
    """Whether a large slowdown could be hiding in the noise: the value is that far above the history's better runs."""
    threshold: float = 0.0
    """The relative distance from the baseline that it takes to be `regressed` or `improved`."""
    min_change: float = 0.0
    """The part of that which is no matter of noise."""
    interval: tuple[float, float] | None = None
    """The bounds on the slowdown."""
    tolerance: float = 0.0
    """The slowdown that a pass must rule out. It is never under `min_change`."""

    @property
    def at_least(self) -> float:
        return self.interval[0] if self.interval else -math.inf

    @property
    def at_most(self) -> float:
        return self.interval[1] if self.interval else math.inf

    @property
    def is_ruled_out(self) -> bool:
        """Whether a slowdown of the tolerance lies past the upper bound."""
        return self.verdict != "regressed" and self.at_most < self.tolerance


def judge(history: Sequence[Sequence[float]], runs: Sequence[float], criteria: Criteria) -> Judgement:
    """Test one commit's values against a series' history.

    `history` has the values of each earlier commit, oldest first.
    """
    middles = [middle(commit) for commit in history]
    if len(history) < MIN_HISTORY:
        return _without_verdict(middles, runs, len(history))
    scale = criteria.scale(middles)
    costs = scale.costs_by_commit(history)
    if reverted := _reverted(costs):
        history = [commit for at, commit in enumerate(history) if at not in reverted]
        costs = [commit for at, commit in enumerate(costs) if at not in reverted]
    baseline = _present_level(costs, median(scale.costs(runs)), criteria.p_value)
    at_level = list(chain.from_iterable(history[-baseline.commits :]))
    return _test(scale, baseline, at_level, runs, criteria)


def judge_sides(
    before: Sequence[float], after: Sequence[float], history: Sequence[Sequence[float]], criteria: Criteria
) -> Judgement:
    """Make the same test, for runs `before` that are at no known level. The history gives only the noise."""
    scale = criteria.scale(before)
    if (noise := _noise(scale, before, after, history)) is None:
        return _without_verdict(before, after, 1)
    return _test(scale, noise.moved_to_runs(scale.costs(before)), before, after, criteria)


def ratio_interval(
    before: Sequence[float], after: Sequence[float], history: Sequence[Sequence[float]]
) -> tuple[float, float] | None:
    """Return the confidence interval of after / before, or None if the noise between runs is unknown."""
    scale = Scale(middle(before), is_logarithmic=True, worse_sign=1)
    if min(*before, *after) <= 0 or (noise := _noise(scale, before, after, history)) is None:
        return None
    margin = noise.moved_to_runs(scale.costs(before)).margin(len(after), (1 - CONFIDENCE) / 2)
    ratios, cost = replace(scale, reference=1.0), scale.cost(middle(after))
    return ratios.value(cost - margin), ratios.value(cost + margin)


def _noise(
    scale: Scale, before: Sequence[float], after: Sequence[float], history: Sequence[Sequence[float]]
) -> Baseline | None:
    if len(history) >= MIN_HISTORY:
        # Logarithms have the same noise about any reference. With that of `judge`, one search for steps serves both.
        reference = median_low(map(middle, history))
        if scale.is_logarithmic and reference > 0:
            scale = replace(scale, reference=reference)
        costs = scale.costs_by_commit(history)
        reverted = _reverted(costs)
        return estimate([commit for at, commit in enumerate(costs) if at not in reverted])
    return estimate_from_reruns(scale.costs(before), scale.costs(after))


def _reverted(history: Sequence[Sequence[float]]) -> set[int]:
    """Return the indexes of the commits of a change that was soon reverted, which says nothing of the noise."""
    return {at for bump in find_bumps(medians(history)) for at in bump}


def _without_verdict(earlier: Sequence[float], runs: Sequence[float], commits: int) -> Judgement:
    if not earlier:
        return Judgement("new", middle(runs))
    return Judgement("new", middle(runs), middle(earlier), relative(middle(runs), middle(earlier)), history=commits)


def _test(
    scale: Scale, baseline: Baseline, at_level: Sequence[float], runs: Sequence[float], criteria: Criteria
) -> Judgement:
    level, count = scale.value(baseline.level), len(runs)
    min_change = criteria.smallest_change([*at_level, *runs], level)
    floor = scale.distance(min_change, baseline.level)
    threshold = max(baseline.margin(count, criteria.p_value), floor)
    worse_threshold = max(threshold, PAST_SPIKES_FACTOR * baseline.recurring_spike) if count == 1 else threshold
    distances = sorted(cost - baseline.level for cost in scale.costs(runs))
    distance = median(distances)

    # Most of the runs must each be past the threshold, so that one spike among two runs decides nothing.
    verdict: Verdict = "unchanged"
    if distances[(count - 1) // 2] > worse_threshold:
        verdict = "regressed"
    elif distances[count // 2] < -threshold:
        verdict = "improved"

    large = max(baseline.margin(count, SUSPECT_SIZE_P_VALUE), scale.distance(SUSPECT_SIZE, baseline.level))
    suspect = distance > max(min(baseline.margin(count, SUSPECT_P_VALUE), large), floor)
    is_unusual = distance > max(baseline.margin(count, UNUSUAL_P_VALUE), floor)
    # The best decile, which one lucky run cannot set.
    best = scale.cost(sorted(at_level, reverse=scale.worse_sign < 0)[len(at_level) // 10])
    could_hide = baseline.level + distance - best > max(scale.distance(LARGE_CHANGE, baseline.level), floor)
    more_runs = 0
    if verdict == "regressed":
        more_runs = int(count == 1 and baseline.sigma > 0)  # One slow run can be a spike.
    elif is_unusual:
        enough = (n for n in range(count + 1, MOST_RUNS + 1) if baseline.margin(n, criteria.p_value) < distance)
        more_runs = next(enough, count) - count
    reach = baseline.margin(count, (1 - CONFIDENCE) / 2)
    at_least, at_most = (scale.slowdown(distance + sign * reach, baseline.level) for sign in (-1, 1))
    # The faster of two runs is on average 0.56 standard deviations below their mean.
    power = POWER_SIGMAS * baseline.error(count) + (0.56 * baseline.sigma if count == 2 else 0)
    return Judgement(
        verdict=verdict,
        value=middle(runs),
        baseline=level,
        change=relative(middle(runs), level),
        detectable=scale.share((worse_threshold + power) * 1.001, baseline.level),  # Past the threshold, not on it.
        more_runs=more_runs,
        history=baseline.commits,
        suspect=suspect or verdict == "regressed",
        unclear=verdict == "unchanged" and could_hide,
        is_unusual=is_unusual,
        threshold=scale.share(threshold, baseline.level) or 0.0,
        min_change=min_change,
        interval=(at_least, at_most),
        tolerance=max(criteria.tolerance, min_change),
    )


def _present_level(history: Sequence[Sequence[float]], cost: float, p_value: float) -> Baseline:
    """Return the baseline, allowing for a change of level that is too recent for `find_steps` to see.

    Say that the last three commits were slow. If this commit is slow too, they are the new baseline. If it is fast
    again, they were a spike.
    """
    for recent in range(SHORTEST_LEVEL - 1, 0, -1):
        if len(history) - recent < MIN_HISTORY:
            continue
        last, before = medians(history[-recent:]), medians(history[-recent - SHORTEST_LEVEL : -recent])
        # These two are much quicker to see than the test below.
        if min(last) <= max(before) and max(last) >= min(before):
            continue
        earlier, centre = medians(history[-recent - ENOUGH_FOR_NOISE : -recent]), median(before)
        nearest = min(abs(commit - centre) for commit in last)
        if len(earlier) == ENOUGH_FOR_NOISE and nearest < 2 * robust_noise(earlier):
            continue
        old = estimate(history[:-recent])
        if min(abs(commit - old.level) for commit in last) > old.margin(1, p_value):
            new = replace(old, level=median(last), commits=recent, weight=recent)
            past_new = cost - new.level if new.level > old.level else new.level - cost
            is_nearer = abs(cost - new.level) < abs(cost - old.level)
            return new if is_nearer and past_new >= -new.margin(1, p_value) else old
    return estimate(history)


def judge_count(before: Sequence[float], after: Sequence[float], min_change: float | None) -> Judgement:
    """Test one commit's instruction counts against another's. Each side has the values of one commit's runs.

    A count repeats almost exactly, so one earlier commit is baseline enough.
    """
    if not before:
        return Judgement("new", middle(after))
    baseline, value = middle(before), middle(after)
    change = relative(value, baseline)
    if min_change is None:
        min_change = COUNT_MIN_CHANGE
    # A program that does other work each time shows that in its re-runs, and a change must then be beyond them.
    threshold = max(min_change, *(relative(max(runs), min(runs)) or 0.0 for runs in (before, after)))
    verdict: Verdict = "unchanged"
    if change is None or abs(change) > threshold:
        verdict = "regressed" if value > baseline else "improved"
    return Judgement(
        verdict,
        value,
        baseline,
        change,
        detectable=threshold,
        history=1,
        suspect=verdict == "regressed",
        threshold=threshold,
        min_change=min_change,
    )
