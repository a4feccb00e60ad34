"""Runs pairs until each series is settled or the time is up. Every proof that benchlog gives comes from here.

`judging/paired_series.py` says when a series is settled, and at what rate of false alarms.
`trial.py` runs one pair.
"""

import math
import time
from collections.abc import Callable, Sequence

from benchlog.errors import BenchlogError
from benchlog.judging.paired_series import PairedTest
from benchlog.model import progress
from benchlog.model.text import counted, percent
from benchlog.pairs.trial import Trial
from benchlog.sides.tasks import CannotRunError

OUT_OF_TIME = "the time ran out; give a larger --budget"
_TESTS_FOR_FREE = 30  # Starting pytest takes as long as measuring so many tests, so a pair is filled up to them.
_MOST_ANNOUNCED = 3

OnSettled = Callable[[Trial, list[PairedTest]], None]


class OutOfTimeError(BenchlogError):
    def __init__(self) -> None:
        super().__init__(f"{OUT_OF_TIME}. The same command goes on from here.")


class Engine:
    """Hands out pairs to the series of one check, comparison or bisection."""

    def __init__(
        self, on_settled: OnSettled = lambda *_: None, deadline: float = math.inf, label: str | None = ""
    ) -> None:
        """Prepare to hand out pairs.

        `on_settled` gets each test once, when it has had its last pair. The deadline is on the monotonic clock.
        `label` goes before each estimate that is shown. With None, none is.
        """
        self._on_settled, self.deadline, self._label = on_settled, deadline, label
        self._seconds_of_pair: dict[Trial, float] = {}
        self.is_out_of_time = False
        self.failure: CannotRunError | None = None
        """The last reason for which a side did not run."""

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def seconds_needed(self, trials: Sequence[Trial]) -> float:
        """Estimate what it takes to prove those of the series so far that look slower."""
        return sum(
            self._seconds_of_pair.get(trial, 0) * max((test.pairs_to_prove for test in trial.open_tests), default=0)
            for trial in trials
        )

    def settle(self, trials: Sequence[Trial]) -> None:
        """Give each next pair to the series that is most in need of one, until none is open."""
        while waiting := [(test.urgency(), trial) for trial in trials for test in trial.open_tests]:
            self.step(min(waiting, key=lambda ranked: ranked[0])[1])

    def step(self, trial: Trial) -> None:
        """Run one pair of the trial, for its most urgent series."""
        before = sorted(trial.open_tests, key=PairedTest.urgency)
        if not before:
            return
        stage = before[0].urgency()[0]
        chosen = [test for place, test in enumerate(before) if place < _TESTS_FOR_FREE or test.urgency()[0] == stage]
        self._show(trial)
        if problem := self._measure(trial, chosen):
            self.is_out_of_time |= problem == OUT_OF_TIME
            for test in trial.open_tests:
                test.stop(self._out_of_time(trial, test) if problem == OUT_OF_TIME else problem)
        if settled := [test for test in before if not test.is_open]:
            self._report(trial, settled)
        self._show(trial)

    def _show(self, trial: Trial) -> None:
        """Show the estimate of the trial's open series that has moved most."""
        if self._label is None or not (tests := trial.open_tests):
            return
        lead = max(tests, key=lambda test: (bool(test.rounds), abs(test.slowdown)))
        others = f"; {len(tests) - 1:,} more in doubt" if tests[1:] else ""
        left = f"; {self.seconds_left:.0f} s left" if math.isfinite(self.deadline) else ""
        progress.show(f"{self._label}{estimate(lead)}{others}{left}")

    def _report(self, trial: Trial, settled: list[PairedTest]) -> None:
        """Pass on tests that have had their last pair. None is cleared by sides that could not have shown it."""
        for test in settled:
            test.notes.append(trial.reason_for_whole_processes(test))
            if test.is_cleared and trial.blind_spot:
                test.give_up(trial.blind_spot)
        proven = [test for test in settled if test.has_moved and self._label is not None]
        for test in proven[:_MOST_ANNOUNCED]:
            progress.say(f"proven {'slower' if test.is_regression else 'faster'}: {self._label}{estimate(test)}")
        if others := proven[_MOST_ANNOUNCED:]:
            progress.say(f"proven to have moved too: {counted(len(others), 'more series')}")
        self._on_settled(trial, settled)

    def _measure(self, trial: Trial, tests: list[PairedTest]) -> str:
        """Run one pair if there is time. Return why the trial can have no more, or ""."""
        started = time.monotonic()
        if self.seconds_left <= self._seconds_of_pair.get(trial, 0) / 2:
            return OUT_OF_TIME
        try:
            trial.measure(tests)
        except CannotRunError as error:
            self.failure = error
            return str(error) if self.seconds_left > 0 else OUT_OF_TIME
        self._seconds_of_pair[trial] = time.monotonic() - started
        return ""

    def _out_of_time(self, trial: Trial, test: PairedTest) -> str:
        """Say what budget, or what tolerance, would have settled a series."""
        if trial.head.task.variant.is_counted:
            return f"{OUT_OF_TIME}, since counting can take 40 times as long as the benchmark"
        words = OUT_OF_TIME
        if seconds := self._seconds_of_pair.get(trial):
            more = (test.pairs_to_settle - len(test.rounds)) * seconds
            words += f", such as {as_budget(time.monotonic() - trial.head.context.started + more)}"
        if test.ruled_out < 1 and not test.pairs_to_prove:
            words += f", or a rule with a tolerance of {math.ceil(100 * test.ruled_out)}%"
        if trial.share_of_starting > 0.5:
            words += f"; {trial.share_of_starting:.0%} of each run's time goes to starting, before the first block"
        return words


def estimate(test: PairedTest) -> str:
    """Say what a series' pairs show so far. The figures come first, since a narrow terminal cuts the line."""
    name = f"{test.key.benchmark} {test.case.key.metric}"
    if not test.rounds:
        return f"running the first pair of {name}"
    if bounds := test.bounds:
        about = " ({} to {})".format(*map(percent, bounds))
    elif middle_half := test.middle_half_of_turns:
        about = " (half of its turns: {} to {})".format(*map(percent, middle_half))
    else:
        about = "" if test.case.is_count else " (no interval yet)"
    return f"{percent(test.change) or 'away from 0'}{about} in {name}, by {counted(len(test.rounds), 'pair')}"


def as_budget(seconds: float) -> str:
    """Write a budget that covers so many seconds, with some to spare."""
    return f"{math.ceil(1.25 * seconds / 60)}min"
