"""`check`: measures the series in doubt at the base and at the commit, and stores what that proves."""

import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from random import Random

from benchlog.errors import BenchlogError
from benchlog.judging import blind_spots
from benchlog.judging.paired_series import PairedTest, moved
from benchlog.judging.profile_causes import Wanted
from benchlog.model import benchmark_names, progress
from benchlog.model.text import short
from benchlog.pairs import bases, identical, package_search, side_profiles
from benchlog.pairs.bases import NotAtBaseError
from benchlog.pairs.engine import OUT_OF_TIME, Engine
from benchlog.pairs.methods import Look
from benchlog.pairs.pair import look_at
from benchlog.pairs.plan import Command, Confirmation
from benchlog.pairs.trial import Trial
from benchlog.process.execution import Interruption
from benchlog.sides.loaded_files import recorded_in_python
from benchlog.sides.pool import Sides
from benchlog.sides.side import Side, SideContext
from benchlog.sides.tasks import Task
from benchlog.store.database import transaction
from benchlog.store.tables import run_writer
from benchlog.workspace import Workspace

_MOST_PROFILED = 20


def confirm(workspace: Workspace, planned: Confirmation, interruption: Interruption) -> None:
    """Measure as planned. Each series' proof, or the reason why there is none, is stored as soon as it is known."""
    logs, started = workspace.folder / "confirm", time.monotonic()
    shutil.rmtree(logs, ignore_errors=True)
    _store(workspace, planned.impossible)
    for plan in (planned.timed, planned.counted):
        if plan.commands:
            rest = replace(plan, budget=plan.budget - (time.monotonic() - started))
            with (
                suppress(KeyboardInterrupt),
                rest.open(workspace, logs, interruption) as context,
                Sides(context) as sides,
            ):
                _Confirmer(context, sides, planned).run(plan.commands)
        if interruption:
            tests = [test for command in (*planned.timed.commands, *planned.counted.commands) for test in command.tests]
            for test in tests:
                test.interrupt()
            _store(workspace, tests)
            return


def _store(workspace: Workspace, tests: Sequence[PairedTest]) -> None:
    if not tests:
        return
    with workspace.writing() as store, transaction(store):
        # A warm-up's cost shares its metric's proof, and the metric's own case knows whether that is cleared.
        for test in sorted(tests, key=lambda test: not test.case.is_warmup_cost):
            for run, metric in test.case.measurements[-test.history.runs :]:
                run_writer.put_proof(store, run.id, metric.name, test.proof())


class _Confirmer:
    def __init__(self, context: SideContext, sides: Sides, planned: Confirmation) -> None:
        self._context, self._sides, self._planned = context, sides, planned
        self._engine = Engine(self._on_settled, context.deadline)
        self._random = Random()
        self._profiled: set[tuple[Side, Wanted]] = set()

    def run(self, commands: Sequence[Command]) -> None:
        """Look once at each command, and then spend the rest on what is still in doubt."""
        trials: list[Trial] = []
        for number, command in enumerate(commands, 1):
            follows_first_steps = command.part is None and any(earlier.part for earlier in commands[:number])
            is_time_short = self._engine.seconds_left < self._engine.seconds_needed(trials)
            if command.slowness or follows_first_steps or is_time_short:
                self._engine.settle(trials)  # One more look could leave no time to prove what looks slower.
            setting = {knob: value for knob, value in self._planned.settings[command.tests[0]].items() if value}
            name = command.task.variant.name + benchmark_names.suffix(setting)
            progress.step(f"confirming [{number}/{len(commands)}] {name} against {short(command.base)}")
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
        _store(self._context.workspace, [test for test in command.tests if not test.is_open])
        return trials

    def _open_trials(self, command: Command, trials: list[Trial]) -> None:
        """Add a trial for the tests that both sides report, and end the others."""
        run = command.tests[0].case.run
        task = command.task.only({test.key.benchmark for test in command.tests})
        if recorded_in_python([run]):
            task = replace(task, loaded_packages=run.versions)
        # A job that ends early does not show all the code that it runs.
        if command.part is None:
            task = identical.with_edits(task, self._context.environments.changes, command.base, command.head)
        open_head = partial(self._sides.open, run.commit, task, with_edits=run.dirty)
        head = look_at(open_head("head"))
        for test in set(command.tests) - set(bases.reported(head, command.tests)):
            test.give_up("running its command again does not give it")
        for test in self._left_over(command, trials):
            if other := _other_setting(task, head, test, self._planned.settings[test]):
                test.give_up(f"running its command again gives {other}")
        if not (tests := self._left_over(command, trials)):
            return
        # Only a benchmark with no history may borrow this commit's script, which could else be the cause.
        may_borrow = not any(test.case.history for test in tests)
        matching = bases.Matching(self._sides, command.base, task, head, open_head, None)
        first_base = matching.open_base(may_borrow)
        self._planned.remarks.append(matching.remark)
        for base, own_head, served in matching.pairs_of_sides(first_base, tests, may_borrow):
            trial = Trial(base, own_head, self._random, part=command.part, recorded_at=command.recorded_at)
            trials.append(trial)
            for test in served:
                if lost := ", ".join(task.lost_variables[:5]):
                    test.notes.append(f"it ran again without {lost}; name in BENCHLOG_KNOBS any that it needs")
                trial.add(test)
            changed = self._context.environments.changes.files
            for test in identical.among(served, trial.base, trial.head):
                recorded = self._planned.recorded_bases.get(test)
                shared = blind_spots.shared_difference(replace(test, rounds=[trial.alone]), recorded, changed)
                if not (shared or trial.changed_input):
                    test.mark_identical()

    def _left_over(self, command: Command, trials: Sequence[Trial]) -> list[PairedTest]:
        taken = {test for trial in trials for test in trial.tests}
        return [test for test in command.tests if test.is_open and test not in taken]

    def _on_settled(self, trial: Trial, tests: list[PairedTest]) -> None:
        changed, has_lost = self._context.environments.changes.files, bool(trial.head.task.lost_variables)
        is_edited = bool(trial.base.borrowed)
        for test in tests:
            if test.is_cleared:
                shared = blind_spots.shared_difference(test, self._planned.recorded_bases.get(test), changed)
                if doubt := shared or trial.changed_input or blind_spots.unlike_its_run(test, has_lost, is_edited):
                    test.give_up(doubt)
        _store(self._context.workspace, tests)
        if proven := moved(tests):
            package_search.name_packages(trial.base, trial.head, proven)
            _store(self._context.workspace, [test for test in proven if test.packages])
            side_profiles.profile_with_base(trial.base, trial.head, proven[:_MOST_PROFILED], self._profiled)


def _other_setting(task: Task, look: Look, test: PairedTest, setting: Mapping[str, str]) -> str:
    """Name a knob in which the execution is of another variant than the test, or return ""."""
    knobs = next(run.knobs for run in look.runs if run.benchmark == test.key.benchmark)
    for name, value in setting.items():
        # The run also notes the variables that it was given, which can hide a value that the program set itself.
        if knobs.get(name, "") not in (value, task.env.get(name)):
            return f"{name}={knobs[name]}" if name in knobs else f"no {name}"
    return ""
