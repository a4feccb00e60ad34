"""The figures that a rule can ask for beside a metric's value. Each is a metric of its own, such as step_wall.p99."""

from collections.abc import Sequence
from typing import Literal, get_args

from benchlog.model.runs import Better

Statistic = Literal["p99", "p95", "p5", "p1", "mean", "min", "max", "last", "sum"]
TIME_TO_TARGET = "time_to_target"
PERCENTILES = {"p99": 0.99, "p95": 0.95, "p5": 0.05, "p1": 0.01}
OF_SINGLE_CALLS = (*PERCENTILES, "min", "max")
"""Under pytest these are of single calls, since a round's average hides a slow call."""
GOOD_END: dict[Better, dict[str, Statistic]] = {
    "lower": {"p1": "p99", "p5": "p95"},
    "higher": {"p99": "p1", "p95": "p5"},
    "unknown": {},
}
"""The percentiles that show a metric's best samples, each with the one that shows as many of its worst."""
_ALL = (*get_args(Statistic), TIME_TO_TARGET)


def split(name: str) -> tuple[str, str]:
    """Return the metric that a name is a statistic of, and that statistic. It is empty for any other name."""
    metric, _, statistic = name.rpartition(".")
    return (metric, statistic) if metric and statistic in _ALL else (name, "")


def samples_needed(statistic: str) -> int:
    """Return the fewest samples of which one lies past the percentile."""
    if statistic not in PERCENTILES:
        return 1
    return round(1 / min(PERCENTILES[statistic], 1 - PERCENTILES[statistic]))


def at_bad_end(asked: Sequence[Statistic], better: Better) -> tuple[Statistic, ...]:
    """Return the statistics to take of a metric. Percentiles that are all at its good end give way to their opposites.

    So `statistics: [p99]` in a rule for every metric gives the p1 of a throughput.
    """
    good_end = GOOD_END[better]
    if any(statistic in PERCENTILES and statistic not in good_end for statistic in asked):
        return tuple(asked)
    return tuple(good_end.get(statistic, statistic) for statistic in asked)
