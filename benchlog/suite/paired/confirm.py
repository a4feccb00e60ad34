"""`check --confirm`: measures the series in doubt at the base and at the commit, and stores what that proves."""

import functools
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from random import Random

from benchlog.errors import BenchlogError
from benchlog.judging import blind_spots, doubts
from benchlog.judging.checking import Examination
from benchlog.judging.doubts import Doubt
from benchlog.judging.pairing import PairedTest
from benchlog.judging.selecting import by_series
from benchlog.judging.sources import Sources
from benchlog.model import asv
from benchlog.model.pythons import hardware_of
from benchlog.model.runs import Run
from benchlog.model.text import short
from benchlog.store import launches, reading, writing
from benchlog.store.database import transaction
from benchlog.suite import counting
from benchlog.suite import plan as suite_plan
from benchlog.suite.paired import bases, package_search, profiles
from benchlog.suite.paired.bases import NotAtBaseError
from benchlog.suite.paired.engine import OUT_OF_TIME, Engine
from benchlog.suite.paired.methods import Look
from benchlog.suite.paired.pair import look_at
from benchlog.suite.paired.trial import Trial
from benchlog.suite.plan import Variant
from benchlog.suite.process.execution import Interruption
from benchlog.suite.sides import tasks
from benchlog.suite.sides.errors import CannotRunError, LeakError
from benchlog.suite.sides.import_audit import recorded_in_python
from benchlog.suite.sides.pool import Sides
from benchlog.suite.sides.rig import Rig, open_rig
from benchlog.suite.sides.side import Side
from benchlog.suite.sides.tasks import Task
from benchlog.workspace import Workspace

BUDGET = 600.0
"""Seconds."""
_MOST_PROFILED = 20


@dataclass
class Command:
    """One task, and the series that it is run again for."""

    task: Task
    base: str
    tests: list[PairedTest] = field(default_factory=list)

    @property
    def commits(self) -> list[str]:
        """The commits of its sides. A run of uncommitted work has the working tree for its side."""
        run = self.tests[0].case.run
        return [self.base] if run.dirty else [self.base, run.commit]


@dataclass(frozen=True)
class Plan:
    commands: list[Command]
    """The most urgent first."""
    impossible: list[PairedTest]
    """Each has its reason as a note."""
    optional: set[PairedTest]
    """Those that are not unproven if they cannot be settled, unless their pairs look slower."""
    recorded_bases: dict[PairedTest, Run]
    """The last run of each one's history."""


def plan(workspace: Workspace, sources: Sources, examined: Examination) -> Plan:
    in_doubt, checkout = doubts.in_doubt(examined), workspace.checkout()
    here, made = hardware_of(workspace.config.machine(checkout["machine"])), Plan([], [], set(), {})
    known_bases: dict[tuple[object, ...], str] = {}
    variants = functools.cache(lambda: suite_plan.variants(workspace) if suite_plan.has_suite(workspace) else [])
    for case, doubt in in_doubt:
        test, run = PairedTest(case, examined.nominated[case.key], "", len(in_doubt)), case.run
        # A first total was often made with a cold cache, and cannot be had again.
        if doubt is Doubt.SMALL_SLOWDOWN_COULD_HIDE or (case.is_total and doubt is Doubt.NO_HISTORY):
            made.optional.add(test)
        launch = launches.of_run(sources.store, run.id)
        of_asv = _asv_variant_of(run, variants(), workspace) if launch is None and asv.VERSION in run.versions else None
        is_elsewhere = launch is None and of_asv is None and hardware_of(run.machine) != here
        if is_elsewhere and case.metric.proof:
            continue  # Its own runner has tried, and said what it could.
        try:
            if is_elsewhere:
                raise BenchlogError("it was recorded on another machine; confirm it there")
            if run.dirty and (run.commit, run.edits) != (checkout["commit"], checkout["edits"]):
                raise BenchlogError("the working tree has changed since it ran; run it again")
            task = Task(of_asv) if of_asv else tasks.of_launch(launch, run.benchmark, variants).counted(case.is_count)
            place = (run.commit, run.ref, run.dirty, case.history[-1].commit if case.history else None)
            if place not in known_bases:
                known_bases[place] = doubts.base_of(sources, examined, case)
            test.base = known_bases[place]
        except BenchlogError as error:
            test.give_up(str(error))
        if test.is_open and not test.base:
            test.mark_new("it is the first commit, and has no base")
        if not test.is_open:
            made.impossible.append(test)
            continue
        for earlier in reading.with_ids(sources.store, [point.run_id for point in case.history[-1:]]):
            made.recorded_bases[test] = earlier
        command = next((each for each in made.commands if (each.task, each.base) == (task, test.base)), None)
        if command is None:
            made.commands.append(command := Command(task, test.base))
        command.tests.append(test)
    return made


def _asv_variant_of(run: Run, variants: Sequence[Variant], workspace: Workspace) -> Variant | None:
    """Return the environment in which this machine can repeat a run that was imported from asv."""
    for variant in variants:
        if variant.asv and (variant.asv.device, workspace.config.machine(variant.asv.machine)) == (
            run.device,
            run.machine,
        ):
            return variant
    return None


def confirm(
    workspace: Workspace,
    planned: Plan,
    budget: float | None,
    interruption: Interruption,
    progress: Callable[[str], None],
) -> None:
    """Measure as planned. Each series' proof, or the reason why there is none, is stored as soon as it is known."""
    logs, started = workspace.folder / "confirm", time.monotonic()
    shutil.rmtree(logs, ignore_errors=True)
    timed = [command for command in planned.commands if not command.task.variant.is_counted]
    counted = [command for command in planned.commands if command.task.variant.is_counted]
    _store(workspace, planned, planned.impossible)
    # Counts come last, so that their slowness costs no other series its verdict. They stretch the usual budget.
    for commands, usual in ((timed, BUDGET), (counted, BUDGET * counting.SLOWDOWN)):
        if commands:
            compared = sorted({commit for command in commands for commit in command.commits})
            deadline = started + (budget or usual)
            with open_rig(workspace, logs, interruption, compared, deadline=deadline) as rig, Sides(rig) as sides:
                _Confirmer(rig, sides, planned, progress).run(commands)


def _store(workspace: Workspace, planned: Plan, tests: Sequence[PairedTest]) -> None:
    tests = [test for test in tests if test not in planned.optional or test.is_judged or test.pairs_to_prove]
    if not tests:
        return
    with workspace.writing() as store, transaction(store):
        # A warm-up's cost shares its metric's proof, and the metric's own case knows whether that is cleared.
        for test in sorted(tests, key=lambda test: not test.case.is_warmup_cost):
            for run, metric in test.case.measurements[-test.history.runs :]:
                writing.put_proof(store, run.id, metric.name, test.proof())


class _Confirmer:
    def __init__(self, rig: Rig, sides: Sides, planned: Plan, progress: Callable[[str], None]) -> None:
        self._rig, self._sides, self._planned, self._progress = rig, sides, planned, progress
        self._engine = Engine(progress, self._on_settled, rig.deadline)
        self._random = Random()

    def run(self, commands: Sequence[Command]) -> None:
        """Look once at each command, and then spend the rest on what is still in doubt."""
        trials: list[Trial] = []
        for number, command in enumerate(commands, 1):
            if self._engine.seconds_left < self._engine.seconds_needed(trials):
                self._engine.settle(trials)  # One more look would leave no time to prove what looks slower.
            name = command.task.variant.name
            self._progress(f"confirming [{number}/{len(commands)}] {name} against {short(command.base)}")
            for trial in self._trials_of(command):
                trials.append(trial)
                self._engine.step(trial)
        self._engine.settle(trials)

    def _trials_of(self, command: Command) -> list[Trial]:
        """Run each side once. A test that no trial can measure is stored with the reason."""
        trials: list[Trial] = []
        try:
            if self._engine.seconds_left <= 0:
                raise BenchlogError(OUT_OF_TIME)
            self._open_trials(command, trials)
        except BenchlogError as error:
            reason = str(error).removesuffix(".") if self._engine.seconds_left > 0 else OUT_OF_TIME
            for test in self._left_over(command, trials):
                if isinstance(error, NotAtBaseError):
                    test.mark_new(reason)
                else:
                    test.give_up(reason)
        _store(self._rig.workspace, self._planned, [test for test in command.tests if not test.is_open])
        return trials

    def _open_trials(self, command: Command, trials: list[Trial]) -> None:
        run, task, benchmarks = command.tests[0].case.run, command.task, {test.key.benchmark for test in command.tests}
        task = replace(task.only(benchmarks), loaded_packages=run.versions if recorded_in_python([run]) else ())
        side = self._sides.open(run.commit, task, "head", with_edits=run.dirty)
        head = side, look_at(side)
        for test in set(command.tests) - set(_reported(head[1], command.tests)):
            test.give_up("running its command again does not give it")

        def add_trial(base: tuple[Side, Look]) -> None:
            trials.append(trial := Trial(base, head, self._random))
            for test in _reported(base[1], self._left_over(command, trials)):
                test.notes += [bases.borrowed_note(base[0]), _lost(task)]
                trial.add(test)

        # Only a benchmark with no history may borrow this commit's script, which could else be the cause.
        if not (waiting := self._left_over(command, trials)):
            return
        base = bases.open_base(self._sides, command.base, task, not any(test.case.history for test in waiting))
        add_trial(base)
        lacking = self._left_over(command, trials)
        if lacking and not base[0].borrowed and not any(test.case.history for test in lacking):
            try:
                if borrowing := bases.with_our_scripts(self._sides, command.base, task):
                    add_trial(borrowing)
            except CannotRunError as error:
                if isinstance(error, LeakError) or error.state != "failed":
                    raise
        for test in self._left_over(command, trials):
            if bases.fails_by_itself(base, test.key.benchmark):
                test.give_up(bases.FAILS)
            elif test.case.history:
                test.give_up("the base does not report it")
            else:
                test.mark_new("the base does not have it")

    def _left_over(self, command: Command, trials: Sequence[Trial]) -> list[PairedTest]:
        taken = {test for trial in trials for test in trial.tests}
        return [test for test in command.tests if test.is_open and test not in taken]

    def _on_settled(self, trial: Trial, tests: list[PairedTest]) -> None:
        changed, has_lost = self._rig.environments.changes.files, bool(trial.head.task.lost_variables)
        for test in tests:
            if test.is_judged and not test.is_regression:
                shared = blind_spots.shared_difference(test, self._planned.recorded_bases.get(test), changed)
                if doubt := shared or blind_spots.unlike_its_run(test, has_lost):
                    test.give_up(doubt)
        _store(self._rig.workspace, self._planned, tests)
        if proven := sorted((test for test in tests if test.is_regression), key=lambda test: -test.slowdown):
            package_search.name_packages(trial.base, trial.head, proven, self._progress)
            _store(self._rig.workspace, self._planned, [test for test in proven if test.packages])
            self._progress("profiling both sides")
            cases = [test.case for test in proven[:_MOST_PROFILED]]
            keys, runs = [case.key for case in cases], [case.run for case in cases]
            profiles.profile_with_base(self._rig.workspace, trial.base, trial.head, keys, runs)


def _reported(look: Look, tests: Sequence[PairedTest]) -> list[PairedTest]:
    """List the tests whose series the execution gave. It counted nothing, so for a count its benchmark will do."""
    series = by_series(look.runs)
    benchmarks = {key.benchmark for key in series}
    return [test for test in tests if test.key in series or (test.case.is_count and test.key.benchmark in benchmarks)]


def _lost(task: Task) -> str:
    if not task.lost_variables:
        return ""
    return f"it ran again without {', '.join(task.lost_variables[:5])}; name in BENCHLOG_KNOBS any that it needs"
