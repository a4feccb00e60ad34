"""Drives the engine with generated pairs: how often it clears a slowdown of the tolerance, or fails a harmless commit.

The argument is how many checks each cell of one series gets. A cell of 100 series gets a tenth of that.
"""

import math
import sys
from collections.abc import Callable, Sequence
from itertools import product
from random import Random
from statistics import median
from types import SimpleNamespace
from typing import Any

from benchlog.config.settings import Rule
from benchlog.judging import pair_evidence
from benchlog.judging.paired_series import PairedTest, Round
from benchlog.judging.series_cases import Case
from benchlog.model.runs import Metric, Run
from benchlog.model.series import SeriesKey
from benchlog.pairs.engine import Engine
from benchmarks.harness import Targets

# Each gives a pair's log ratio, with a standard deviation of 1.
NOISES: dict[str, Callable[[Random], float]] = {
    "normal": lambda random: random.gauss(),
    "heavy-tailed": lambda random: random.gauss() / math.sqrt(random.gammavariate(1.5, 2)),
    "two states": lambda random: 1.3 * (random.getrandbits(1) - random.getrandbits(1)) + 0.4 * random.gauss(),
}
# The noise of a pair, and the pairs that the budget allows. All but the quietest often end early.
SIZES = ((0.01, 40), (0.05, 8), (0.05, 30), (0.2, 30))


def _run(value: float) -> Run:
    return Run("id", "b", 0, 0, metrics=(Metric("step_wall", value),))


class _GeneratedTrial:
    """Stands in for the two sides."""

    blind_spot = ""
    head = SimpleNamespace(task=SimpleNamespace(variant=SimpleNamespace(name="b", is_counted=False)))

    def __init__(self, series: int, draw: Callable[[], float], most_pairs: int) -> None:
        case = Case(SeriesKey("b", "step_wall", "unknown", "unknown"), Rule(), [(_run(1), _run(1).metrics[0])], [])
        self.tests = [PairedTest(case, pair_evidence.without_history(case), "base", series) for _ in range(series)]
        self._draw, self._pairs_left = draw, most_pairs
        self.engine = Engine(label=None)

    @property
    def open_tests(self) -> list[PairedTest]:
        return [test for test in self.tests if test.is_open]

    def measure(self, tests: Sequence[PairedTest]) -> None:
        for test in tests:
            test.add(Round([_run(1)], [_run(self._draw())]))
        self._pairs_left -= 1
        if not self._pairs_left:
            self.engine.deadline = 0

    def reason_for_whole_processes(self, test: PairedTest) -> str:
        return ""


def _checks(count: int, series: int, slowdown: float, kind: str, size: float, pairs: int) -> list[list[PairedTest]]:
    random, checks = Random(repr((series, slowdown, kind, size, pairs))), []
    for _ in range(count):
        trial: Any = _GeneratedTrial(series, lambda: (1 + slowdown) * math.exp(size * NOISES[kind](random)), pairs)
        trial.engine.settle([trial])
        checks.append(trial.tests)
    return checks


def main() -> None:
    targets, trials = Targets("The sequential test, on generated pairs"), int(sys.argv[1]) if sys.argv[1:] else 1000
    for series, kind, (size, pairs) in product((1, 100), NOISES, SIZES):
        count = trials if series == 1 else trials // 10
        same, little = (_checks(count, series, slowdown, kind, size, pairs) for slowdown in (0, 0.01))
        slow = [test for tests in _checks(trials // series, series, 0.05, kind, size, pairs) for test in tests]
        cell = f"{series} series, {kind} noise of {size:.0%}, at most {pairs} pairs"
        print(f"  {cell}: a median of {median(len(test.rounds) for tests in same for test in tests):g} pairs")
        cleared = sum(test.is_judged and not test.is_regression for test in slow)
        targets.at_most("% of series 5% slower that are cleared", 100 * cleared / len(slow), 6)
        for name, checks, most in (("unchanged", same, 1), ("1% slower", little, 5)):
            failed = sum(any(test.is_regression for test in tests) for tests in checks)
            targets.at_most(f"% of checks that fail, every series {name}", 100 * failed / count, most)
    targets.finish()


if __name__ == "__main__":
    main()
