"""The plan of a measurement in pairs: which commands run against which base, and for how long at most.

`check`, `run --against` and `bisect` each make one. Only that of a check knows its series beforehand.
"""

import functools
import math
import os
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchlog.errors import BenchlogError
from benchlog.judging import commit_check
from benchlog.judging.commit_check import Examination
from benchlog.judging.paired_series import PairedTest
from benchlog.judging.series_cases import Case
from benchlog.judging.sources import Sources
from benchlog.model import asv_names, progress, secrets
from benchlog.model.machine_names import hardware_of
from benchlog.model.pytest_names import CALL
from benchlog.model.runs import TIMED_KINDS, Run
from benchlog.model.text import amount, counted, listed, short
from benchlog.pairs import first_steps
from benchlog.pairs.engine import as_budget
from benchlog.pairs.first_steps import FirstSteps
from benchlog.process import instruction_counts
from benchlog.process.execution import Interruption
from benchlog.sides import suite_variants, tasks
from benchlog.sides.side import SideContext, open_context
from benchlog.sides.suite_variants import Variant
from benchlog.sides.tasks import NoCommandError, Task
from benchlog.store import run_reader
from benchlog.store.tables import launches, variants
from benchlog.workspace import Workspace

BUDGET = 600.0
"""The seconds that a check may take. Counting stretches it."""
_FEWEST_EXECUTIONS = 8  # Each side runs once untimed, and three pairs are the fewest that clear a series.
# Tests whose call takes over this share of the budget run apart, after the others, so that they starve none of those.
_SLOW_CALL = 1 / 400
_LONGEST_SHOWN = 100


@dataclass
class Command:
    """One task, and the commits that it runs at."""

    task: Task
    base: str
    head: str = ""
    """It is "" for the working tree."""
    tests: list[PairedTest] = field(default_factory=list)
    slowness: int = 0
    """0 for the quick tests of a task. Each step up is for tests that take four times as long."""
    part: FirstSteps | None = None
    """Set if its tests need only the first steps of a long job. The task then ends after those."""
    recorded_at: float = math.inf
    """When the run that it repeats was started."""


@dataclass(frozen=True)
class Plan:
    commands: list[Command]
    """The most urgent first."""
    budget: float = math.inf
    """Seconds."""
    ranges: Sequence[str] = ()
    """Where its other commits lie, such as good..bad."""

    def open(self, workspace: Workspace, logs: Path, interruption: Interruption) -> AbstractContextManager[SideContext]:
        """Say what is about to run, start the budget's clock, and return what the sides share."""
        commits = sorted({commit for command in self.commands for commit in (command.base, command.head) if commit})
        texts = (secrets.hide(command.task.variant.about.run, os.environ) for command in self.commands)
        shown = list(dict.fromkeys(" ".join(text.split())[:_LONGEST_SHOWN] for text in texts))
        bases = listed(sorted({short(command.base) for command in self.commands}), 3)
        series = sum(len(command.tests) for command in self.commands)
        what = f" to judge {counted(series, 'series')}" if series else ""
        limit = f", for at most {self.budget:.0f} s" if math.isfinite(self.budget) else ""
        progress.say(f"about to measure against {bases}{what}{limit}: {listed(shown, 3)}")
        return open_context(workspace, logs, interruption, commits, self.ranges, time.monotonic() + self.budget)


@dataclass(frozen=True)
class Confirmation:
    """What a check has to measure."""

    timed: Plan
    counted: Plan
    """Counts come last, so that their slowness costs no other series its verdict."""
    impossible: list[PairedTest] = field(default_factory=list)
    """Each has its reason as a note, and is unproven."""
    recorded_bases: dict[PairedTest, Run] = field(default_factory=dict)
    """The last run of each one's history."""
    settings: dict[PairedTest, dict[str, str]] = field(default_factory=dict)
    """The knobs that make each one's variant. Pairs count only if they ran with these."""
    remarks: list[str] = field(default_factory=list)
    """How the commit has changed the benchmarks of each command. The measuring fills it."""


def for_check(workspace: Workspace, sources: Sources, examined: Examination, budget: float | None) -> Confirmation:
    planned = Confirmation(Plan([], budget or BUDGET), Plan([], budget or BUDGET * instruction_counts.SLOWDOWN))
    in_doubt, planner = commit_check.in_doubt(examined), _Planner(workspace, sources, examined, planned)
    for case in in_doubt:
        planner.add(PairedTest(case.as_recorded(), examined.nominated[case.key], "", len(in_doubt)))
    planned.timed.commands.sort(key=lambda command: (command.slowness, command.part is None))
    return planned


class _Planner:
    def __init__(self, workspace: Workspace, sources: Sources, examined: Examination, planned: Confirmation) -> None:
        self._workspace, self._sources, self._examined, self._planned = workspace, sources, examined, planned
        self._checkout = workspace.checkout()
        self._hardware = hardware_of(workspace.config.machine(self._checkout["machine"]))
        self._bases: dict[tuple[object, ...], str] = {}
        self._parts: dict[str, FirstSteps | None] = {}
        self._in_git = functools.cache(sources.git.commit)

    def add(self, test: PairedTest) -> None:
        """Put the test under its command, or among those that cannot be measured."""
        case, planned = test.case, self._planned
        plan = planned.counted if case.is_count else planned.timed
        try:
            task = self._task_of(test)
            test.base = self._base_of(case)
            if part := self._part_for(test, plan.budget):
                task = replace(task, env={**task.env, **part.env})
            if test.base:
                seconds = part.seconds if part else self._seconds_of(case.run, plan.budget / _FEWEST_EXECUTIONS)
                # A program may have a clock of its own, by which it took longer than has passed since it began.
                require_fit(min(seconds, 2 * abs(time.time() - case.run.time)), plan.budget)
        except NoCommandError:
            return  # Its history judges it.
        except BenchlogError as error:
            test.give_up(str(error))
            planned.impossible.append(test)
            return
        if not test.base:
            test.mark_new("it is the first commit, and has no base")
            planned.impossible.append(test)
            return
        if earlier_nights := case.measurements[: -test.history.runs]:
            planned.recorded_bases[test] = earlier_nights[-1][0]  # Its latest runs were judged against these.
        elif case.history:
            for earlier in run_reader.with_ids(self._sources.store, [case.history[-1].run_id]):
                planned.recorded_bases[test] = earlier
        planned.settings[test] = variants.setting_of(self._sources.store, case.run)
        slowness = math.ceil(math.log(max(_seconds_of_call(case.run) / (_SLOW_CALL * plan.budget), 1), 4))
        wanted = (task, test.base, slowness)
        command = next((each for each in plan.commands if (each.task, each.base, each.slowness) == wanted), None)
        if command is None:
            head = "" if case.run.dirty else case.run.commit
            command = Command(task, test.base, head, [], slowness, part, self._start_of(case.run))
            plan.commands.append(command)
        command.tests.append(test)

    def _part_for(self, test: PairedTest, budget: float) -> FirstSteps | None:
        """Return the first steps of the test's run, if they are enough for it. A larger budget buys more of them."""
        run, seconds = test.case.run, first_steps.SECONDS * max(budget / BUDGET, 0.2)
        if run.id not in self._parts:
            self._parts[run.id] = None
            if any(metric.kind in TIMED_KINDS and metric.n * metric.value > seconds for metric in run.metrics):
                (whole,) = run_reader.with_ids(self._sources.store, [run.id], with_samples=True)
                starting, longest = max(run.time - self._start_of(run), 0.0), budget / _FEWEST_EXECUTIONS
                self._parts[run.id] = first_steps.of(whole.as_recorded(), seconds, starting, longest)
        part = self._parts[run.id]
        return part if part and part.serves(test) else None

    def _start_of(self, run: Run) -> float:
        """Return when the run's process was started, or else its first block."""
        launch = launches.of_run(self._sources.store, run.id)
        return (launch and launch.started) or run.time

    def _seconds_of(self, run: Run, enough: float) -> float:
        """Return the least time that repeating a run takes. It is worked out only if it may be over `enough`."""
        if call := _seconds_of_call(run):
            return 2 * call  # In a pair, a test gets a first call and at least one round.
        blocks = [metric for metric in run.metrics if metric.kind == "wall" and metric.unit == "s"]
        if all(metric.n * metric.value <= enough for metric in blocks):
            return 0.0
        # Blocks may have run side by side, so their sum can be far more than the run took.
        (whole,) = run_reader.with_ids(self._sources.store, [run.id], with_samples=True)
        spans = [(metric.times_ns[-1] - metric.times_ns[0]) / 1e9 for metric in whole.metrics if metric.times_ns]
        return max([*spans, *(metric.value for metric in blocks)])

    def _task_of(self, test: PairedTest) -> Task:
        """Return what repeats the case's run. Raises NoCommandError if nothing may, here."""
        case, run = test.case, test.case.run
        launch = launches.of_run(self._sources.store, run.id)
        of_asv = None if launch else self._asv_variant_of(run)
        if launch is None and of_asv is None and hardware_of(run.machine) != self._hardware:
            raise NoCommandError("it was recorded on another machine")
        if not self._in_git(run.commit):
            raise NoCommandError("git does not have its commit here")
        try:
            task = Task(of_asv) if of_asv else tasks.of_launch(launch, run.benchmark, lambda: self._variants)
        except NoCommandError as error:
            if launch and test.history.judgement.verdict == "new":
                raise BenchlogError(str(error)) from None  # It ran here, and there is no history to judge it either.
            raise
        if run.dirty and (run.commit, run.edits) != (self._checkout["commit"], self._checkout["edits"]):
            raise BenchlogError("the working tree has changed since it ran; run it again")
        if of_asv:
            return task
        task = task.counted(case.is_count)
        # The knobs of a run that was imported or pulled never reach a command.
        return task.with_knobs(variants.setting_of(self._sources.store, run)) if launch else task

    def _asv_variant_of(self, run: Run) -> Variant | None:
        """Return the environment in which this machine can repeat a run that was imported from asv."""
        if asv_names.VERSION not in run.versions:
            return None
        for variant in self._variants:
            suite = variant.asv
            if suite and suite.device == run.device and self._workspace.config.machine(suite.machine) == run.machine:
                return variant
        return None

    @functools.cached_property
    def _variants(self) -> list[Variant]:
        return suite_variants.variants(self._workspace) if suite_variants.has_suite(self._workspace) else []

    def _base_of(self, case: Case) -> str:
        last_measured = case.history[-1].commit if case.history else None
        place = (case.run.commit, case.run.ref, case.run.dirty, last_measured)
        if place not in self._bases:
            self._bases[place] = commit_check.base_of(self._sources, self._examined, case)
        return self._bases[place]


def require_fit(seconds: float, budget: float, shares: int = 1) -> None:
    """Raise BenchlogError if runs of so many seconds cannot give a verdict in this one of the budget's `shares`."""
    if seconds * _FEWEST_EXECUTIONS > budget:
        raise BenchlogError(
            f"it was not started, since one run takes {amount(seconds, 's')} and a verdict at least "
            f"{_FEWEST_EXECUTIONS} runs; give a --budget of {as_budget(shares * seconds * _FEWEST_EXECUTIONS)} or more"
        )


def _seconds_of_call(run: Run) -> float:
    """Return the time of one call, if the run is of a test or of an asv benchmark, and else 0."""
    return next((metric.value for metric in run.metrics if metric.event == CALL and metric.kind == "wall"), 0.0)
