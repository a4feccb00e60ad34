"""Plans `check --confirm`: which command repeats each series in doubt, and against which base."""

import functools
from dataclasses import dataclass, field

from benchlog.errors import BenchlogError
from benchlog.judging.checks.commit_check import Examination
from benchlog.judging.evidence.series_cases import Case
from benchlog.judging.pairs import suspects
from benchlog.judging.pairs.paired_series import PairedTest
from benchlog.judging.sources import Sources
from benchlog.model.measurements.runs import Run
from benchlog.model.naming import asv_names
from benchlog.model.naming.pythons import hardware_of
from benchlog.sides import tasks
from benchlog.sides.tasks import Task
from benchlog.stages import suite_variants
from benchlog.stages.suite_variants import Variant
from benchlog.store.queries import run_reader
from benchlog.store.tables import launches, variants
from benchlog.workspace import Workspace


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
    settings: dict[PairedTest, dict[str, str]]
    """The knobs that make each one's variant. Pairs count only if they ran with these."""


def plan(workspace: Workspace, sources: Sources, examined: Examination) -> Plan:
    in_doubt, planner = suspects.in_doubt(examined), _Planner(workspace, sources, examined)
    for case, doubt in in_doubt:
        test = PairedTest(case.as_recorded(), examined.nominated[case.key], "", len(in_doubt))
        if suspects.is_optional(case, doubt):
            planner.plan.optional.add(test)
        planner.add(test)
    return planner.plan


class _Planner:
    def __init__(self, workspace: Workspace, sources: Sources, examined: Examination) -> None:
        self._workspace, self._sources, self._examined = workspace, sources, examined
        self._checkout = workspace.checkout()
        self._hardware = hardware_of(workspace.config.machine(self._checkout["machine"]))
        self._bases: dict[tuple[object, ...], str] = {}
        self.plan = Plan([], [], set(), {}, {})

    def add(self, test: PairedTest) -> None:
        """Put the test under its command, or among those that are impossible."""
        case = test.case
        try:
            task = self._task_of(case)
            if task is None:
                return
            test.base = self._base_of(case)
        except BenchlogError as error:
            test.give_up(str(error))
            self.plan.impossible.append(test)
            return
        if not test.base:
            test.mark_new("it is the first commit, and has no base")
            self.plan.impossible.append(test)
            return
        if case.history:
            for earlier in run_reader.with_ids(self._sources.store, [case.history[-1].run_id]):
                self.plan.recorded_bases[test] = earlier
        self.plan.settings[test] = variants.setting_of(self._sources.store, case.run)
        self._command(task, test.base).tests.append(test)

    def _task_of(self, case: Case) -> Task | None:
        """Return what repeats the case's run, or None if another machine has tried that already."""
        run = case.run
        launch = launches.of_run(self._sources.store, run.id)
        of_asv = None if launch else self._asv_variant_of(run)
        if launch is None and of_asv is None and hardware_of(run.machine) != self._hardware:
            if case.metric.proof:
                return None
            raise BenchlogError("it was recorded on another machine; confirm it there")
        if run.dirty and (run.commit, run.edits) != (self._checkout["commit"], self._checkout["edits"]):
            raise BenchlogError("the working tree has changed since it ran; run it again")
        if of_asv:
            return Task(of_asv)
        task = tasks.of_launch(launch, run.benchmark, lambda: self._variants).counted(case.is_count)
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
            self._bases[place] = suspects.base_of(self._sources, self._examined, case)
        return self._bases[place]

    def _command(self, task: Task, base: str) -> Command:
        for command in self.plan.commands:
            if command.task == task and command.base == base:
                return command
        self.plan.commands.append(Command(task, base))
        return self.plan.commands[-1]
