"""The figures that a rule can ask for beside a metric's value. Each is a metric of its own, such as step_wall.p99."""

from typing import Literal, get_args

Statistic = Literal["p99", "p95", "mean", "min", "max", "last", "sum"]
TIME_TO_TARGET = "time_to_target"
PERCENTILES = {"p99": 0.99, "p95": 0.95}
OF_SINGLE_CALLS = (*PERCENTILES, "min", "max")
"""Under pytest these are of single calls, since a round's average hides a slow call."""
_ALL = (*get_args(Statistic), TIME_TO_TARGET)


def split(name: str) -> tuple[str, str]:
    """Return the metric that a name is a statistic of, and that statistic. It is empty for any other name."""
    metric, _, statistic = name.rpartition(".")
    return (metric, statistic) if metric and statistic in _ALL else (name, "")


def samples_needed(statistic: str) -> int:
    """Return the fewest samples of which one lies past the percentile."""
    return round(1 / (1 - PERCENTILES[statistic])) if statistic in PERCENTILES else 1
