"""Judges the steps of a bisection."""

from collections.abc import Sequence

from benchlog.analysis import sequential
from benchlog.analysis.paired import RULED_OUT_CHANGE
from benchlog.judging.pairing import Round, metrics_in_pairs
from benchlog.model.metrics import COMMAND
from benchlog.model.series import SeriesKey, slowdown
from benchlog.model.verdicts import Result

ENDS_P_VALUE = 0.01
"""How often noise alone may show a difference between two commits. A commit is blamed only after two such tests."""
LOOKS = (10, 14, 20, 28, 40, 56, 80, 120, 170, 240)
"""After how many pairs two commits are judged."""
_USUAL_PAIRS = 80  # More are spent only on a slowdown that already shows.


def is_worth_more_pairs(result: Result) -> bool:
    if result.history < _USUAL_PAIRS:
        return result.verdict == "new" or result.suspect
    return result.suspect and (slowdown(result.change, result.better) or 0) > RULED_OUT_CHANGE


def pairs_of(rounds: Sequence[Round], key: SeriesKey) -> list[tuple[float, float]]:
    return [(old.value, new.value) for old, new in metrics_in_pairs(rounds, key)]


def is_slow(rounds: Sequence[Round], ends: Sequence[Round], result: Result, attempt: int) -> bool | None:
    """Whether a commit is like the bad end, or None while that takes more rounds. `result` is that of the ends."""
    if result.evidence == "count":
        counts = pairs_of(rounds, result.key)
        return counts[0][1] / counts[0][0] - 1 > (result.change or 0) / 2 if counts else None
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
