"""`check --confirm`: measures the series in doubt at the base and at the commit, and stores what that proves."""

import functools
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from random import Random

from benchlog.errors import BenchlogError
from benchlog.judging.evidence.series_cases import by_series
from benchlog.judging.pairs import blind_spots
from benchlog.judging.pairs.paired_series import PairedTest
from benchlog.model.naming import variant_names
from benchlog.model.words.text import short
from benchlog.pairs import bases, package_search, shared_inputs, side_profiles
from benchlog.pairs.bases import NotAtBaseError
from benchlog.pairs.engine import OUT_OF_TIME, Engine
from benchlog.pairs.methods import Look
from benchlog.pairs.pair import look_at
from benchlog.pairs.plan import Command, Plan
from benchlog.pairs.trial import Trial
from benchlog.process.execution import Interruption
from benchlog.sides.import_audit.loaded_files import recorded_in_python
from benchlog.sides.pool import Sides
from benchlog.sides.side import Side
from benchlog.sides.side_context import SideContext, open_context
from benchlog.sides.side_errors import CannotRunError, LeakError
from benchlog.sides.tasks import Task
from benchlog.stages import instruction_counts
from benchlog.store.database import transaction
from benchlog.store.tables import launches, run_writer
from benchlog.workspace import Workspace

BUDGET = 600.0
"""Seconds."""
_MOST_PROFILED = 20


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
    for commands, usual in ((timed, BUDGET), (counted, BUDGET * instruction_counts.SLOWDOWN)):
        if commands:
            compared = sorted({commit for command in commands for commit in command.commits})
            deadline = started + (budget or usual)
            with (
                open_context(workspace, logs, interruption, compared, deadline=deadline) as context,
                Sides(context) as sides,
            ):
                _Confirmer(context, sides, planned, progress).run(commands)


def _store(workspace: Workspace, planned: Plan, tests: Sequence[PairedTest]) -> None:
    tests = [test for test in tests if test not in planned.optional or test.is_judged or test.pairs_to_prove]
    if not tests:
        return
    with workspace.writing() as store, transaction(store):
        # A warm-up's cost shares its metric's proof, and the metric's own case knows whether that is cleared.
        for test in sorted(tests, key=lambda test: not test.case.is_warmup_cost):
            for run, metric in test.case.measurements[-test.history.runs :]:
                run_writer.put_proof(store, run.id, metric.name, test.proof())


class _Confirmer:
    def __init__(self, context: SideContext, sides: Sides, planned: Plan, progress: Callable[[str], None]) -> None:
        self._context, self._sides, self._planned, self._progress = context, sides, planned, progress
        self._engine = Engine(progress, self._on_settled, context.deadline)
        self._random = Random()
        self._changed_input = functools.cache(self._find_changed_input)

    def run(self, commands: Sequence[Command]) -> None:
        """Look once at each command, and then spend the rest on what is still in doubt."""
        trials: list[Trial] = []
        for number, command in enumerate(commands, 1):
            if self._engine.seconds_left < self._engine.seconds_needed(trials):
                self._engine.settle(trials)  # One more look would leave no time to prove what looks slower.
            setting = {knob: value for knob, value in self._planned.settings[command.tests[0]].items() if value}
            name = command.task.variant.name + variant_names.suffix(setting)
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
        _store(self._context.workspace, self._planned, [test for test in command.tests if not test.is_open])
        return trials

    def _open_trials(self, command: Command, trials: list[Trial]) -> None:
        """Add a trial for the tests that both sides report, and end the others."""
        run = command.tests[0].case.run
        task = command.task.only({test.key.benchmark for test in command.tests})
        if recorded_in_python([run]):
            task = replace(task, loaded_packages=run.versions)
        side = self._sides.open(run.commit, task, "head", with_edits=run.dirty)
        head = side, look_at(side)
        for test in set(command.tests) - set(_reported(head[1], command.tests)):
            test.give_up("running its command again does not give it")
        for test in self._left_over(command, trials):
            if other := _other_setting(task, head[1], test, self._planned.settings[test]):
                test.give_up(f"running its command again gives {other}")

        def add_trial(base: tuple[Side, Look]) -> None:
            base_side, base_look = base
            trial = Trial(base, head, self._random)
            for test in _reported(base_look, self._left_over(command, trials)):
                test.notes += [bases.borrowed_note(base_side), _lost(task)]
                trial.add(test)
            trials.append(trial)

        def may_borrow() -> bool:
            """Say whether the base may run this commit's scripts.

            Only a benchmark with no history may borrow this commit's script, which could else be the cause.
            """
            return not any(test.case.history for test in self._left_over(command, trials))

        if not self._left_over(command, trials):
            return
        base = bases.open_base(self._sides, command.base, task, may_borrow())
        add_trial(base)
        if self._left_over(command, trials) and not base[0].borrowed and may_borrow():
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

    def _find_changed_input(self, trial: Trial) -> str:
        run = trial.tests[0].case.run
        with self._context.workspace.reading() as store:
            launch = launches.of_run(store, run.id)
        return shared_inputs.change_in(trial.base, trial.head, (launch and launch.started) or run.time)

    def _on_settled(self, trial: Trial, tests: list[PairedTest]) -> None:
        changed, has_lost = self._context.environments.changes.files, bool(trial.head.task.lost_variables)
        if cleared := [test for test in tests if test.is_judged and not test.is_regression]:
            changed_input = self._changed_input(trial)
            for test in cleared:
                shared = blind_spots.shared_difference(test, self._planned.recorded_bases.get(test), changed)
                if doubt := shared or changed_input or blind_spots.unlike_its_run(test, has_lost):
                    test.give_up(doubt)
        _store(self._context.workspace, self._planned, tests)
        if proven := sorted((test for test in tests if test.is_regression), key=lambda test: -test.slowdown):
            package_search.name_packages(trial.base, trial.head, proven, self._progress)
            _store(self._context.workspace, self._planned, [test for test in proven if test.packages])
            self._progress("profiling both sides")
            cases = [test.case for test in proven[:_MOST_PROFILED]]
            keys, runs = [case.key for case in cases], [case.run for case in cases]
            side_profiles.profile_with_base(self._context.workspace, trial.base, trial.head, keys, runs)


def _reported(look: Look, tests: Sequence[PairedTest]) -> list[PairedTest]:
    """List the tests whose series the execution gave. It counted nothing, so for a count its benchmark will do."""
    series = by_series(look.runs)
    benchmarks = {key.benchmark for key in series}
    return [test for test in tests if test.key in series or (test.case.is_count and test.key.benchmark in benchmarks)]


def _other_setting(task: Task, look: Look, test: PairedTest, setting: Mapping[str, str]) -> str:
    """Name a knob in which the execution is of another variant than the test, or return ""."""
    knobs = next(run.knobs for run in look.runs if run.benchmark == test.key.benchmark)
    for name, value in setting.items():
        # The run also notes the variables that it was given, which can hide a value that the program set itself.
        if knobs.get(name, "") not in (value, task.env.get(name)):
            return f"{name}={knobs[name]}" if name in knobs else f"no {name}"
    return ""


def _lost(task: Task) -> str:
    if not task.lost_variables:
        return ""
    return f"it ran again without {', '.join(task.lost_variables[:5])}; name in BENCHLOG_KNOBS any that it needs"
