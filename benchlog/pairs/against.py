"""`run --against`: measures each benchmark of the suite at the working tree and at another commit."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from random import Random

from benchlog.errors import BenchlogError
from benchlog.judging import lineage, pair_evidence, series_cases, verdict
from benchlog.judging.paired_series import INTERRUPTED, PairedTest, Round, moved
from benchlog.judging.sources import Sources
from benchlog.judging.verdict import Unmeasured
from benchlog.model import progress
from benchlog.model.notes import Reason
from benchlog.model.runs import MOST_PAIRS
from benchlog.model.series import SeriesKey
from benchlog.model.verdicts import Base, Check, CheckInterrupted, Result
from benchlog.pairs import identical, package_search, pair, side_profiles
from benchlog.pairs.bases import Matching, NotAtBaseError
from benchlog.pairs.engine import OUT_OF_TIME, Engine
from benchlog.pairs.methods import Look
from benchlog.pairs.pair import look_at, one_after_the_other
from benchlog.pairs.plan import Command, Plan
from benchlog.pairs.trial import Trial
from benchlog.process.execution import Interruption
from benchlog.sides.pool import Sides
from benchlog.sides.side import SideContext
from benchlog.sides.suite_variants import Variant
from benchlog.sides.tasks import CannotBuildError, CannotRunError, LeakError, Task
from benchlog.store.suite_history import SuiteHistory, new_id
from benchlog.store.tables.variants import name_for
from benchlog.workspace import Workspace

ROUNDS = 80
FEWEST_ROUNDS, MOST_ROUNDS = 10, MOST_PAIRS
_PAIRS_OF_MUTED = 3
_IDENTITY = ("commit", "ref", "dirty", "edits", "head", "base", "base_ref")


def compare(
    workspace: Workspace,
    variants: Sequence[Variant],
    ref: str,
    rounds: int,
    seed: int,
    budget: float | None,
    interruption: Interruption,
) -> Check:
    if not (commit := workspace.git().commit(ref)):
        raise BenchlogError(f'git does not know "{ref}" here; check --against, and fetch it if the clone is shallow.')
    history, checkout, results = SuiteHistory(workspace.folder), workspace.checkout(), []
    builds = any(variant.about.setup for variant in variants)
    plan = Plan([Command(Task(variant), commit) for variant in variants], budget or math.inf)
    with (
        plan.open(workspace, history.folder_of(new_id()), interruption) as context,
        Sides(context, builds=builds) as sides,
    ):
        comparison = _Comparison(context, sides, Base(ref, commit), len(variants), rounds, Random(seed))
        for done, command in enumerate(plan.commands):
            progress.step(f"[{done + 1}/{len(variants)}] {command.task.variant.name} ...")
            # Each gets an equal share of the time that is left, so that a slow one does not starve the rest.
            share = (context.deadline - time.monotonic()) / (len(variants) - done)
            results += comparison.results_of(command.task, time.monotonic() + share)
    history.keep_last(workspace.config.suite.keep)
    is_counted = any(result.evidence == "count" for result in results)
    how = Reason.of("counts") if is_counted else Reason.of("in turns", seed=seed)
    reasons = (*pair_evidence.of_benchmarks(comparison.remarks), how)
    results.sort(key=Result.rank)
    check = Check(results, checkout["commit"], Base(ref, commit), reasons, checkout["dirty"])
    if interruption:
        raise CheckInterrupted(check)
    return check


class _Comparison:
    def __init__(
        self, context: SideContext, sides: Sides, base: Base, variants: int, most_pairs: int, random: Random
    ) -> None:
        self._context, self._sides, self._variants, self._most_pairs = context, sides, variants, most_pairs
        self._random, self._workspace = random, context.workspace
        self._ref, self._commit = base.ref, base.commit or ""
        checkout = context.workspace.checkout()
        self.remarks: list[str] = []
        self._identity = {name: checkout[name] for name in _IDENTITY}

    def results_of(self, task: Task, deadline: float) -> list[Result]:
        """Measure a benchmark on both sides, and return its results.

        A benchmark that the working tree cannot run is missing. One that the base does not have is new.
        """
        with suppress(KeyboardInterrupt):
            if not self._context.interruption:
                return self._results_of(task, deadline)
        return self._unmeasured(task, INTERRUPTED, "cannot be measured")

    def _unmeasured(self, task: Task, problem: object, state: verdict.Absence) -> list[Result]:
        if self._context.is_out_of_time:
            problem, state = OUT_OF_TIME, "cannot be measured"
        whole = SeriesKey(task.variant.name, "", "", "")
        evidence = Unmeasured(whole, Reason.of("cannot run", problem=str(problem)), state=state)
        return [verdict.decide(evidence, self._workspace.config.rule(*whole))]

    def _results_of(self, task: Task, deadline: float) -> list[Result]:
        variant, git, unmeasured = task.variant, self._workspace.git(), partial(self._unmeasured, task)
        task = identical.with_edits(task, self._context.environments.changes, self._commit, "")
        open_head = partial(self._sides.open, git.commit("HEAD"), task, with_edits=True)
        try:
            head = look_at(open_head("head"))
        except CannotBuildError as error:
            return unmeasured(error, "cannot be measured")
        except CannotRunError as error:
            return unmeasured(error, "absent")
        matching = Matching(self._sides, self._commit, task, head, open_head, git.stored_name(self._ref))
        try:
            base = matching.open_base(may_borrow=True)
        except LeakError as error:
            raise BenchlogError(f"nothing is proven of {variant.name}, since {error}.") from None
        except NotAtBaseError as error:
            return unmeasured(error, "not at the base")
        except CannotRunError as error:
            return unmeasured(f"the base cannot run it: {error}", "cannot be measured")
        self.remarks.append(matching.remark)
        try:
            return self._measure(matching, base, head, deadline)
        except CannotRunError as error:
            return unmeasured(error, "absent" if error.side is head.side else "cannot be measured")

    def _measure(self, matching: Matching, base: Look, head: Look, deadline: float) -> list[Result]:
        first = Round(base.runs, head.runs)
        if is_counted := head.side.task.variant.is_counted:  # Only a counted execution tells which counts there are.
            first = self._keep(one_after_the_other(base.side, head.side, {}, self._random))
        with self._workspace.reading() as store:
            tests, results = self._tests(self._workspace.sources(store), first.without_negligible())
        trials, same = [], []
        for own_base, own_head, served in matching.pairs_of_sides(base, tests, may_borrow=False):
            trials.append(trial := Trial(own_base, own_head, self._random, self._keep))
            for test in served:
                trial.add(test)
                if is_counted and own_base is base and first.metrics(test.key):
                    test.add(first)
            _shorten_muted(trial)
            found = identical.among(served, trial.base, trial.head)
            if found and not trial.changed_input:
                same += found
        for test in same:
            test.most_pairs = 1  # For its figures, which the store is to have.
        try:
            engine = Engine(_doubt_cleared, deadline)
            engine.settle(trials)
            if engine.failure and not engine.is_out_of_time and engine.failure.side is head.side:
                raise engine.failure
            for trial in trials:
                if proven := moved(trial.tests):
                    package_search.name_packages(trial.base, trial.head, proven)
                    side_profiles.profile_rounds(self._workspace, trial.base, trial.head, proven)
        except KeyboardInterrupt:
            for test in tests:
                test.interrupt()
        for test in same:
            if test.rounds:
                test.mark_identical()
        with self._workspace.reading() as store:
            sources = self._workspace.sources(store)
            return results + [test.result(sources) for test in tests]

    def _tests(self, sources: Sources, first: Round) -> tuple[list[PairedTest], list[Result]]:
        """Return a test of each series that the working tree reports, and a result for each that it lacks."""
        olds = series_cases.by_series(first.before)
        news = series_cases.by_series(replace(run, **self._identity) for run in first.after)
        # The base's history is for the rules that look at it. A name such as HEAD~1 is a place on the main ref.
        span = lineage.up_to(sources, sources.git.branch_name(self._ref) or lineage.main_ref(sources), self._commit)
        own_ids = {run.id for runs in first for run in runs}
        cases: list[series_cases.Case] = []
        for key, measurements in news.items():
            stored = key._replace(benchmark=name_for(sources.store, measurements[-1][0]))
            earlier = series_cases.history_of(sources, stored, span, own_ids) if span else []
            cases += series_cases.cases_of(sources, key, measurements, earlier, olds.get(key, ()))
        series = self._variants * max(sum(not case.rule.mute for case in cases), 1)
        tests = [PairedTest.without_history(case, self._commit, series, self._most_pairs) for case in cases]
        lacking = [
            Unmeasured(key, Reason.of("only at base"), series_cases.points_of(own))
            for key, own in olds.items()
            if key not in news
        ]
        at_base = {key.benchmark for key in olds}
        fails = Reason.of("cannot run", problem="it fails, and the base has no value either")
        lacking += [
            Unmeasured(SeriesKey(run.benchmark, "", run.device, run.machine), fails, state="cannot be measured")
            for run in first.after
            if run.status != "ok" and run.benchmark not in at_base
        ]
        return tests, [verdict.decide(evidence, sources.config.rule(*evidence.key)) for evidence in lacking]

    def _keep(self, round_: Round) -> Round:
        round_ = Round(round_.before, [replace(run, **self._identity) for run in round_.after])
        pair.keep(self._context, round_.without_negligible(), self._workspace)
        return round_


def _doubt_cleared(trial: Trial, tests: list[PairedTest]) -> None:
    for test in tests:
        if test.is_cleared and trial.changed_input:
            test.give_up(trial.changed_input)


def _shorten_muted(trial: Trial) -> None:
    """Give a muted series a few pairs for its figures, unless they would have to be run for it alone."""
    methods = {test.method for test in trial.open_tests if not test.case.rule.mute}
    for test in trial.open_tests:
        if test.case.rule.mute:
            test.most_pairs = _PAIRS_OF_MUTED
            if methods and test.method not in methods:
                test.give_up("it was not measured")
