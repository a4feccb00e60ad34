"""Judges the steps of a bisection."""

from collections.abc import Sequence

from benchlog.analysis import sequential
from benchlog.judging import selecting
from benchlog.judging.pairing import Round
from benchlog.model.metrics import COMMAND
from benchlog.model.series import SeriesKey
from benchlog.model.verdicts import Result

ENDS_P_VALUE = 0.01
"""How often noise alone may show a difference between two commits. A commit is blamed only after two such tests."""
LOOKS = (10, 14, 20, 28, 40, 56, 80, 120)
"""After how many pairs two commits are judged."""


def pairs_of(rounds: Sequence[Round], key: SeriesKey) -> list[tuple[float, float]]:
    sides = ((selecting.by_series(before), selecting.by_series(after)) for before, after in rounds)
    return [(old[key][0][1].value, new[key][0][1].value) for old, new in sides if key in old and key in new]


def is_slow(rounds: Sequence[Round], ends: Sequence[Round], result: Result, attempt: int) -> bool | None:
    """Whether a commit is like the bad end, or None while that takes more rounds. `result` is that of the ends."""
    return sequential.is_slow(pairs_of(rounds, result.key), pairs_of(ends, result.key), result.better, attempt)


def clearest(regressed: Sequence[Result], rounds: Sequence[Round]) -> Result:
    """The series to follow: one of the program's own before one of the whole command, and then the least noisy."""
    of_commands = {metric.name for run in rounds[0].after for metric in run.metrics if metric.event == COMMAND}
    return max(
        regressed,
        key=lambda result: (
            result.metric not in of_commands,
            sequential.clarity(pairs_of(rounds, result.key), result.better),
            abs(result.change or 0),
        ),
    )
