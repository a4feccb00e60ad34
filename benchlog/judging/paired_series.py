"""Follows one series while its pairs come in, and says whether they have settled it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import quantiles
from typing import NamedTuple

from benchlog.analysis import pair_ratios
from benchlog.judging import pair_evidence, series_cases, significance, verdict
from benchlog.judging.series_cases import Case
from benchlog.judging.significance import Tested
from benchlog.judging.sources import Sources
from benchlog.model.pytest_names import is_negligible
from benchlog.model.runs import COMMAND, Metric, PackageChange, PairMethod, Proof, Run, mean_the_same
from benchlog.model.series import SeriesKey, slowdown
from benchlog.model.verdicts import Result

ERROR_RATE = 0.01
"""How often noise alone may fail one check, comparison or proof of a commit, over all its series and all its looks."""
MOST_PAIRS = 240
INTERRUPTED = "it was interrupted"
_MOST_MATCHED, _FEWEST_TURNS = 1000, 4
_ENOUGH_TO_CLEAR = 5  # A series that is unchanged and quiet is settled by then.


class Round(NamedTuple):
    """The runs that one execution of each side made. Only a metric that was measured in turns has samples."""

    before: list[Run]
    after: list[Run]

    def metrics(self, key: SeriesKey) -> tuple[Metric, Metric] | None:
        """Return the series' metric on both sides, or None unless both reported it."""
        old, new = (_metric(runs, key) for runs in self)
        return (old, new) if old and new else None

    def without_negligible(self) -> "Round":
        """Return it without the figures of imports and memory that are too small to judge on either side."""
        every = ((run.benchmark, metric) for runs in self for run in runs for metric in run.metrics)
        large = {(name, metric.name) for name, metric in every if not is_negligible(name, metric.name, metric.value)}

        def with_large(run: Run) -> Run:
            metrics = (metric for metric in run.metrics if (run.benchmark, metric.name) in large)
            return replace(run, metrics=tuple(metrics))

        return Round(*([with_large(run) for run in runs] for runs in self))

    def with_matched_samples(self) -> "Round":
        """Return it with only the samples that the two sides took in neighbouring turns, after both had warmed up."""
        olds, news = (series_cases.by_series(runs) for runs in self)
        cuts = {}
        for key in olds.keys() & news.keys():
            old, new = olds[key][0][1], news[key][0][1]
            start, end = max(old.warmup, new.warmup), min(len(old.samples), len(new.samples))
            if old.kind and old.event != COMMAND and end > start:
                cuts[key.benchmark, key.metric] = slice(start, end, (end - start) // _MOST_MATCHED | 1)

        def matched(run: Run) -> Run:
            metrics = (
                replace(metric, samples=metric.samples[cuts.get((run.benchmark, metric.name), slice(0))], times_ns=())
                for metric in run.metrics
            )
            return replace(run, metrics=tuple(metrics), curves=(), inspections=())

        return Round(*([matched(run) for run in runs] for runs in self))


def _metric(runs: Sequence[Run], key: SeriesKey) -> Metric | None:
    own = series_cases.by_series(run for run in runs if run.benchmark == key.benchmark)
    return own[key][0][1] if key in own else None


@dataclass(eq=False)
class PairedTest:
    """The question whether one series is slower on one side than on the other."""

    case: Case
    history: Tested
    """What its history says, which stands if the pairs settle nothing."""
    base: str
    series: int
    """How many share the rate of false alarms."""
    most_pairs: int = MOST_PAIRS
    is_two_sided: bool = False
    """Whether its pairs must also rule out a speed-up of the tolerance."""
    rounds: list[Round] = field(default_factory=list)
    method: PairMethod = PairMethod.WHOLE_PROCESSES
    notes: list[str] = field(default_factory=list)
    packages: list[PackageChange] = field(default_factory=list)
    culprit: str = ""
    """As in `Proof`."""
    is_open: bool = True
    """Whether it wants another pair."""

    def __post_init__(self) -> None:
        self.tested = self.history
        self._metrics: list[tuple[Metric, Metric]] = []
        self._ratios: list[float | None] = []
        self._p_value, self._is_new = pair_ratios.NO_LOOK, False
        self._estimate, self._is_identical = self.history.judgement, False

    @classmethod
    def without_history(
        cls, case: Case, base: str, series: int, most_pairs: int = MOST_PAIRS, is_two_sided: bool = False
    ) -> "PairedTest":
        """Return a test that only its pairs can settle. With two sides, each way gets half of the false alarms."""
        shares = 2 * series if is_two_sided else series
        return cls(case, pair_evidence.without_history(case), base, shares, most_pairs, is_two_sided)

    @property
    def key(self) -> SeriesKey:
        """The series of the metric that is measured. The case may be of that metric's warm-up."""
        return self.case.key._replace(metric=self.case.metric.name)

    @property
    def change(self) -> float | None:
        """The best estimate so far, settled or not."""
        return self._estimate.change

    @property
    def slowdown(self) -> float:
        """The same, as the share by which the cost grew."""
        if self._estimate.baseline is None:
            return 0.0
        if (size := slowdown(self.change, self.case.metric.better)) is not None:
            return size
        has_left_zero_for_the_worse = (self._estimate.value > 0) == (self.case.metric.better == "lower")
        return math.inf if has_left_zero_for_the_worse else -1.0

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The interval around `change`, once the pairs are enough to give one."""
        return pair_evidence.bounds_of(self._estimate, self.case) if self.rounds else None

    @property
    def bounds_of_slowdown(self) -> tuple[float, float] | None:
        return self._estimate.interval if self.bounds else None

    @property
    def middle_half_of_turns(self) -> tuple[float, float] | None:
        """The quartiles of the change from turn to turn. They leave out a process's bias, and prove nothing."""
        turns = (turn for old, new in self._metrics for turn in zip(old.samples, new.samples, strict=False))
        changes = [new / old - 1 for old, new in turns if old > 0]
        if len(changes) < _FEWEST_TURNS or self.case.is_warmup_cost:
            return None
        low, _, high = quantiles(changes)
        return low, high

    @property
    def pairs_to_prove(self) -> int:
        """How many more it takes at the least, if its pairs so far look slower. Else 0."""
        if not self.rounds or self.slowdown <= self.case.tolerance:
            return 0
        return max(pair_ratios.first_look(self._error_rate) - len(self.rounds), 1)

    @property
    def pairs_to_settle(self) -> int:
        """How many pairs it may take in all, if the rest are like those so far."""
        pairs, estimate = len(self.rounds), self._estimate
        if self.pairs_to_prove or not pairs or not math.isfinite(estimate.at_most):
            return max(pairs + self.pairs_to_prove, pair_ratios.FEWEST_PAIRS, pairs + 1)
        # The bound's distance from the estimate shrinks with the root of the pairs.
        room = max(estimate.tolerance - self.slowdown, estimate.tolerance / 2)
        return min(max(math.ceil(pairs * ((estimate.at_most - self.slowdown) / room) ** 2), pairs + 1), MOST_PAIRS)

    @property
    def ruled_out(self) -> float:
        """The slowdown that its pairs so far rule out, which is infinite while they are few."""
        return self._estimate.at_most if self.rounds else math.inf

    @property
    def is_judged(self) -> bool:
        return pair_evidence.is_measured(self.tested)

    @property
    def is_regression(self) -> bool:
        return self.is_judged and self.tested.judgement.verdict == "regressed"

    @property
    def is_cleared(self) -> bool:
        return self.is_judged and not self.is_regression

    @property
    def has_moved(self) -> bool:
        """Whether it is proven to be slower or faster."""
        is_figure = bool(self.rounds) and not self.case.metric.output
        return is_figure and self.is_judged and self.tested.judgement.verdict in ("regressed", "improved")

    def add(self, round_: Round) -> None:
        """Take in a pair in which both sides reported the series."""
        metrics = round_.metrics(self.key)
        assert metrics
        if any(metric.unit != self.case.metric.unit for metric in metrics):
            self.give_up("the sides report it in different units")
        elif not mean_the_same(metrics[0].method, metrics[1].method):
            is_output = any(metric.output for metric in metrics)
            self.give_up("only one side logs it as an output" if is_output else "only one side waits for its device")
        elif self.case.is_total and metrics[1].method != self.case.metric.method and self.history.judgement.suspect:
            self.give_up("run again, it compiled another number of kernels")
        else:
            self.rounds.append(round_)
            self._metrics.append(metrics)
            self._ratios.append(pair_ratios.turn_by_turn(metrics[0].samples, metrics[1].samples))
            self._weigh()
            self.is_open = len(self.rounds) < self.most_pairs and self._wants_more()

    def start_again(self, method: PairMethod) -> None:
        """Drop the pairs so far, which were run in a way that has turned out to be unsafe."""
        self.method, self.rounds, self._metrics, self._ratios, self.tested = method, [], [], [], self.history

    def stop(self, reason: str) -> None:
        """Judge the pairs that there are. The reason is noted if they do not settle it."""
        self.is_open = False
        if not (self.rounds and self.is_judged):
            self.notes.insert(0, reason)
        self._weigh()

    def interrupt(self) -> None:
        """End it at Ctrl-C, if it is open. It is never cleared, since its blind spots have not been looked for."""
        if self.is_open and self.is_judged:
            self.give_up(INTERRUPTED)
        elif self.is_open:
            self.stop(INTERRUPTED)

    def give_up(self, reason: str) -> None:
        """Leave the series unproven, whatever its pairs show."""
        self.start_again(self.method)
        self.stop(reason)

    def mark_new(self, note: str) -> None:
        """End the test of a benchmark that the base does not have."""
        self._is_new = True
        self.give_up(note)

    def mark_identical(self) -> None:
        """End the test of a benchmark that runs and reads nothing that differs between the sides."""
        self._is_identical, self.is_open = True, False
        self._weigh()

    def urgency(self) -> tuple[int, bool, float]:
        """Return a key that sorts first what a person would measure next. Its first part is the stage.

        At stage 0, a series that looks slower has too few pairs to be proven, or any other too few to be cleared.
        Each later stage has twice the pairs, so that no noisy series takes the whole budget.
        """
        first = pair_ratios.first_look(self._error_rate)
        enough = math.ceil(1.4 * first) if self.slowdown > self.case.tolerance else _ENOUGH_TO_CLEAR
        return (len(self.rounds) // enough).bit_length(), self.is_judged, -self.slowdown

    def proof(self) -> Proof:
        costs = ((old.warmup_cost or 0.0, new.warmup_cost or 0.0) for old, new in self._metrics)
        has_costs = self.case.is_warmup_cost or bool(self.case.rule.check_warmup_cost)
        is_refuted = self.tested.evidence == "paired" and self.tested.judgement.verdict != "regressed"
        outputs = tuple((old.output, new.output) for old, new in self._metrics if old.output and new.output)
        pairs = pair_ratios.steadiest([(old.value, new.value) for old, new in self._metrics], self._ratios)
        return Proof(
            self.base,
            () if outputs else tuple(pairs),
            self._p_value,
            is_cleared=is_refuted and self.history.judgement.suspect and not self.case.is_warmup_cost,
            note="; ".join(filter(None, self.notes)),
            warmup_cost_pairs=tuple(costs) if has_costs else (),
            method=self.method,
            is_new=self._is_new,
            is_identical=self._is_identical,
            packages=tuple(self.packages),
            culprit=self.culprit,
            outputs=outputs,
        )

    def result(self, sources: Sources) -> Result:
        """Apply the rules and explain a regression, for a series that has no run but those of its pairs."""
        case = self.case
        if self.rounds:
            befores, afters = (
                series_cases.by_series(run for runs in side for run in runs if run.benchmark == self.key.benchmark)
                for side in zip(*self.rounds, strict=True)
            )
            cases = series_cases.cases_of(sources, self.key, afters[self.key], [], befores[self.key])
            case = replace(next(own for own in cases if own.key == case.key), history=case.history)
        *earlier, (run, metric) = case.measurements
        case = replace(case, measurements=[*earlier, (run, replace(metric, proof=self.proof()))])
        return verdict.judge(sources, verdict.Measured(case, self.history, self.proof()))

    @property
    def _error_rate(self) -> float:
        return ERROR_RATE / self.series

    def _weigh(self) -> None:
        """Test the pairs so far, with this look's share of the error rate."""
        self._p_value = pair_ratios.alarm_risk(len(self.rounds), self._error_rate)
        proof = self.proof()
        self.tested = verdict.by_pairs(self.case, self.history, proof)
        by_pairs = self.tested if self.is_judged else pair_evidence.by_pairs(self.case, proof)
        self._estimate = (by_pairs or self.history).judgement

    def _wants_more(self) -> bool:
        """Say whether to run one more pair. A series ends when it is slower or is cleared.

        A cleared one goes on for a few pairs if a change shows already, which takes more pairs to prove than to see.
        """
        if not self.is_judged:
            return True
        judgement, rule = self.tested.judgement, self.case.rule
        if self.case.metric.output:
            return judgement.verdict == "regressed" and len(self.rounds) < significance.OUTPUT_RUNS
        if self.case.is_count or judgement.verdict != "unchanged":
            return False
        if self.is_two_sided and 1 + judgement.at_least < 1 / (1 + judgement.tolerance):
            return True
        is_tolerated = rule.tolerance is not None and rule.min_change is None
        is_slower = judgement.at_least > judgement.min_change / 2 and self.slowdown > judgement.min_change
        is_faster = judgement.at_most < 0 and self.slowdown < -judgement.tolerance
        is_early = len(self.rounds) < 2 * pair_ratios.first_look(self._error_rate)
        return is_early and (is_faster or (is_slower and not is_tolerated))


def moved(tests: Sequence[PairedTest]) -> list[PairedTest]:
    """List those that are proven to be slower or faster: the regressions first, and the largest change first."""
    proven = [test for test in tests if test.has_moved]
    return sorted(proven, key=lambda test: (not test.is_regression, -abs(test.slowdown)))
