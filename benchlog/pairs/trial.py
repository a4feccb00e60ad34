"""A trial is one command on two sides. It runs their pairs, each by the method that its series allow."""

import functools
import math
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random

from benchlog.judging.paired_series import PairedTest, Round
from benchlog.judging.series_cases import by_series
from benchlog.model.metric_names import SUMMED
from benchlog.model.runs import COMMAND, Metric, PairMethod, Run
from benchlog.pairs import contention, first_steps, pair, shared_inputs
from benchlog.pairs.first_steps import FirstSteps
from benchlog.pairs.methods import OWN_FIGURE, Look, Methods
from benchlog.pairs.turns import Rules
from benchlog.process.execution import allowed_cpus

_MOST_ABSENCES = 3
_LARGE_RATIO = 1.25


class Trial:
    def __init__(
        self,
        base: Look,
        head: Look,
        random: Random,
        on_round: Callable[[Round], Round] = lambda round_: round_,
        unsafe: list[str] | None = None,
        part: FirstSteps | None = None,
        recorded_at: float = math.inf,
    ) -> None:
        """Prepare the pairs of two sides that have each run once.

        `on_round` gets each pair's runs, with only the metrics that its method measures rightly. Trials of one task
        can share `unsafe`, so that what one has learnt costs the others no pair. `part` is given if the task itself
        ends early. `recorded_at` is the start of the run that the pairs repeat.
        """
        self.base, self.head = base.side, head.side
        self.tests: list[PairedTest] = []
        self.alone = Round(base.runs, head.runs)
        self._methods = Methods(base, head, [] if unsafe is None else unsafe)
        self._random, self._on_round, self._recorded_at = random, on_round, recorded_at
        self._absences: Counter[PairedTest] = Counter()
        possible = (first_steps.of(run, starting=head.behaviour.starting) for run in head.runs)
        self._parts = [part] if part else list(filter(None, possible))
        self._latest = [head.behaviour]

    def add(self, test: PairedTest) -> None:
        self.tests.append(test)
        test.method = self._methods.of(test.key.benchmark, test.case.metric).method
        if part := self._part_for(test):
            test.notes.append(part.note)

    def _part_for(self, test: PairedTest) -> FirstSteps | None:
        return next((part for part in self._parts if part.serves(test)), None)

    @property
    def share_of_starting(self) -> float:
        """The share of a pair's time that passes before the sides' first blocks."""
        return sum(side.starting for side in self._latest) / (sum(side.running for side in self._latest) or 1)

    @property
    def open_tests(self) -> list[PairedTest]:
        return [test for test in self.tests if test.is_open]

    @functools.cached_property
    def blind_spot(self) -> str:
        """Why its pairs may not show a slowdown that is there, or ""."""
        return self.base.blind_spot(self.head)

    @functools.cached_property
    def changed_input(self) -> str:
        """What the commit has changed that both sides had to share, or ""."""
        return shared_inputs.change_in(self.base, self.head, self._recorded_at)

    def measure(self, tests: Sequence[PairedTest]) -> None:
        """Run one pair for as many of these tests as one method can serve. Raises CannotRunError if a side fails."""
        outputs = [test for test in self.open_tests if test.case.metric.output and not test.rounds]
        for test in outputs:  # The sides' first executions are an output's first pair.
            test.add(self.alone)
        if not (tests := [test for test in tests if test not in outputs]):
            return
        # The most urgent test decides, so that a noisy step does not keep the others from their whole jobs.
        if part := self._part_for(tests[0]):
            tests = list(filter(part.serves, tests))
        # Sides that run together go first, since their pair may also serve a figure that has nothing to do with time.
        together = [test for test in tests if test.method != PairMethod.WHOLE_PROCESSES]
        apart = [test for test in tests if test.method == PairMethod.WHOLE_PROCESSES]
        chosen = min(filter(None, (together, apart)), key=lambda group: min(len(test.rounds) for test in group))
        benchmarks = {test.key.benchmark for test in chosen}
        for side in (self.base, self.head):
            side.narrow_to(benchmarks)
        is_large = all(test.rounds and not 1 / _LARGE_RATIO < 1 + test.slowdown < _LARGE_RATIO for test in chosen)
        env = pair.test_time(len(benchmarks), is_large) | (part.env if part else {})
        if "PYTHONHASHSEED" not in os.environ:
            # A hash seed can make a dict much slower for a whole process. A pair shares one, and the next has another.
            env["PYTHONHASHSEED"] = str(self._random.randrange(1, 2**32))
        if chosen[0].method == PairMethod.WHOLE_PROCESSES:
            self._take(pair.one_after_the_other(self.base, self.head, env, self._random), chosen, part)
        else:
            self._measure_together(chosen, env, part)

    def reason_for_whole_processes(self, test: PairedTest) -> str:
        reason = self._methods.of(test.key.benchmark, test.case.metric).reason
        ran_apart = test.rounds and test.method == PairMethod.WHOLE_PROCESSES
        return f"it cannot take turns: {reason}" if reason and ran_apart else ""

    def _measure_together(self, tests: Sequence[PairedTest], env: dict[str, str], part: FirstSteps | None) -> None:
        shares_a_core = any(test.method == PairMethod.CPU_TIME for test in tests)
        cpus = self.head.task.variant.cpus or sorted(allowed_cpus())
        rules = Rules(
            cpus=cpus,
            core=self._random.choice(cpus),
            without_delays=self._methods.led_by_one_thread if len(cpus) > 1 else (),
            pinned=self._methods.pinned,
            spread=self._methods.spread,
            blocks_in_turn=self._methods.blocks_in_turn,
            starts_in_turn=any(map(_is_timed_outside_blocks, tests)),
            patience=self._methods.patience,
            watches=shares_a_core,
        )
        done = pair.together([self.base, self.head], env, rules, shares_a_core, self._random)
        self._methods.learn(done.behaviours, done.problem, shares_a_core)
        self._latest = done.behaviours
        unsafe = set()
        for test in self.open_tests:
            method = self._methods.of(test.key.benchmark, test.case.metric).method
            if method != test.method:
                test.start_again(method)
                unsafe.add(test)
        if done.round:
            served = [test for test in tests if test not in unsafe]
            untimed = [test for test in self.open_tests if not part and self._is_untimed(test, done.round)]
            round_ = contention.without_other_programs(done.round, done.behaviours, len(cpus))
            self._take(self._with_sound_metrics(round_, [*served, *untimed]), [*served, *untimed], part)

    def _is_untimed(self, test: PairedTest, round_: Round) -> bool:
        """Return whether it is a figure of the program's own, such as a loss, that came out as it did with no turns."""
        if self._methods.of(test.key.benchmark, test.case.metric).reason != OWN_FIGURE:
            return False
        now, alone = round_.metrics(test.key), self.alone.metrics(test.key)
        if now is None or alone is None:
            return False
        return [metric.value for metric in now] == [metric.value for metric in alone]

    def _with_sound_metrics(self, round_: Round, tests: Sequence[PairedTest]) -> Round:
        keys = {(test.key.benchmark, test.key.metric) for test in tests}

        def is_sound(run: Run, metric: Metric) -> bool:
            if (run.benchmark, metric.name) in keys:
                return True
            is_of_block = metric.event != COMMAND and metric.name not in SUMMED
            return is_of_block and self._methods.of(run.benchmark, metric).method != PairMethod.WHOLE_PROCESSES

        before, after = (
            [replace(run, metrics=tuple(metric for metric in run.metrics if is_sound(run, metric))) for run in runs]
            for runs in round_
        )
        return Round(before, after).with_matched_samples()

    def _take(self, round_: Round, tests: Sequence[PairedTest], part: FirstSteps | None) -> None:
        round_ = self._on_round(Round(*map(part.settled_in, round_)) if part else round_)
        reported = by_series(round_.before).keys() & by_series(round_.after).keys()
        for test in tests:
            if test.key in reported:
                test.add(round_)
                own = self._part_for(test)
                if own and test.is_cleared and (doubt := own.doubt(test)):
                    test.give_up(doubt)
            else:
                self._absences[test] += 1
                if self._absences[test] >= _MOST_ABSENCES:
                    test.stop("it is not reported by both sides each time")


def _is_timed_outside_blocks(test: PairedTest) -> bool:
    by_clock: tuple[PairMethod, ...] = (PairMethod.TURNS, PairMethod.TURNS_ON_ONE_CORE)
    return test.method in by_clock and (test.case.metric.event == COMMAND or test.case.metric.name in SUMMED)
