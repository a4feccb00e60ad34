"""Measures two commands against each other in the working tree: for `ab`, and for the speed-ups of a suite."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from benchlog.errors import BenchlogError
from benchlog.git import Git
from benchlog.judging import series_cases
from benchlog.judging.paired_series import PairedTest, Round, moved
from benchlog.model import progress
from benchlog.model.notes import Reason
from benchlog.model.pytest_names import is_test
from benchlog.model.runs import Run
from benchlog.model.series import SeriesKey
from benchlog.model.verdicts import Base, Check, CheckInterrupted, Result
from benchlog.pairs import side_profiles
from benchlog.pairs.engine import OUT_OF_TIME, Engine
from benchlog.pairs.pair import look_at
from benchlog.pairs.trial import Trial
from benchlog.process import confinement
from benchlog.process.execution import Interruption
from benchlog.sides.commit_checkout import Checkout
from benchlog.sides.side import Side, SideContext, open_context
from benchlog.sides.tasks import CannotRunError, Task
from benchlog.workspace import Workspace

A, B = "A", "B"
"""They stand where a check has its base and its commit."""


def compare(workspace: Workspace, a: Task, b: Task, deadline: float, interruption: Interruption) -> Check:
    """Judge each series that both tasks report, with `a` as the base, and explain what differs. No run is stored."""
    logs = workspace.folder / "ab"
    with trial_of(workspace, a, b, logs, deadline, interruption) as trial:
        try:
            settle(trial)
            if proven := moved(trial.tests):
                side_profiles.profile_rounds(trial.head.context.scratch, trial.base, trial.head, proven)
        except KeyboardInterrupt:
            for test in trial.open_tests:
                test.interrupt()
            raise CheckInterrupted(_check(trial, a, b)) from None
        return _check(trial, a, b)


@contextmanager
def trial_of(
    workspace: Workspace,
    a: Task,
    b: Task,
    logs: Path,
    deadline: float,
    interruption: Interruption,
    is_wanted: Callable[[SeriesKey], bool] = bool,
) -> Iterator[Trial]:
    """Run each task once, and give a trial of the wanted series that both report. The tasks must have one name."""
    with open_context(workspace, logs, interruption, [], deadline=deadline) as context:
        sides, looks = [_InPlace(context, a, A), _InPlace(context, b, B)], []
        for side in sides:
            progress.show(f"running {side.label} once")
            try:
                looks.append(look_at(side))
            except CannotRunError as error:
                raise BenchlogError(f"{OUT_OF_TIME if context.is_out_of_time else error}.") from None
        # With one working tree, a file that one side writes is also in use on the other side if that reads it.
        for look, side, other in zip(looks, sides, reversed(sides), strict=True):
            look.behaviour.held |= {name for name in other.audit.claimed if Path(name) in side.audit.loaded}
        places = _common_places(Round(looks[0].runs, looks[1].runs))
        for side in sides:
            side.places = places
        base, head = (replace(look, runs=side.as_side(look.runs)) for side, look in zip(sides, looks, strict=True))
        trial = Trial(base, head, Random())
        for test in _tests(context, trial.alone, is_wanted):
            trial.add(test)
        yield trial


def settle(trial: Trial, label: str = "") -> None:
    """Run pairs until each series is settled or the time is up. Raises BenchlogError if a command fails."""
    engine = Engine(deadline=trial.head.context.deadline, label=label)
    engine.settle([trial])
    if engine.failure and not engine.is_out_of_time:
        raise BenchlogError(f"{engine.failure}.")


@dataclass(frozen=True, kw_only=True)
class _WorkingTree(Checkout):
    own_rules: Path

    @property
    def rules(self) -> Path:
        return self.own_rules


class _InPlace(Side):
    """A side that runs in the user's own working tree and environment, as it would from the shell."""

    def __init__(self, context: SideContext, task: Task, label: str) -> None:
        tree = _WorkingTree(context.workspace.root, label, own_rules=context.folder / f"{label}.rules")
        confinement.write_rules(tree.rules, context.folder, {}, [])  # It is watched, and may write anywhere.
        super().__init__(context, tree, task, label, None, ())
        self.places: dict[str, tuple[str, str]] = {}
        """The device and the machine that each benchmark's runs are given, so that both sides' are one series."""

    def as_side(self, runs: list[Run]) -> list[Run]:
        """Return the runs as this side's. They are of no commit, so no diff explains them."""
        places = (self.places.get(run.benchmark, (run.device, run.machine)) for run in runs)
        return [
            replace(run, device=device, machine=machine, commit=self.label, dirty=False, edits="")
            for run, (device, machine) in zip(runs, places, strict=True)
        ]

    def _runs(self, is_good: bool, stored_in: Workspace, with_samples: bool = False) -> list[Run]:
        return self.as_side(super()._runs(is_good, stored_in, with_samples))

    def _import_roots(self) -> list[str]:
        return []


def _common_places(first: Round) -> dict[str, tuple[str, str]]:
    """Name the device and the machine of each benchmark on both sides, as in "CPU and CUDA"."""

    def both(*names: str) -> str:
        return " and ".join(dict.fromkeys(names))

    olds = {run.benchmark: run for run in first.before}
    pairs = ((olds[new.benchmark], new) for new in first.after if new.benchmark in olds)
    return {new.benchmark: (both(old.device, new.device), both(old.machine, new.machine)) for old, new in pairs}


def _tests(context: SideContext, first: Round, is_wanted: Callable[[SeriesKey], bool]) -> list[PairedTest]:
    olds, news = (series_cases.by_series(runs) for runs in first.without_negligible())
    keys = [key for key in news if key in olds and is_wanted(key)]
    if any(is_test(key.benchmark) for key in (*olds, *news)):  # A test runs for a fixed time, however fast it is.
        keys = [key for key in keys if is_test(key.benchmark)]
    with context.scratch.reading() as store:
        sources = context.scratch.sources(store)
        cases = [case for key in keys for case in series_cases.cases_of(sources, key, news[key], [], olds[key])]
    if not (cases := [case for case in cases if not case.rule.mute]):
        raise BenchlogError("the two have nothing to compare; let both run the same tests, and mute fewer metrics.")
    return [PairedTest.without_history(case, A, len(cases), is_two_sided=True) for case in cases]


def _check(trial: Trial, a: Task, b: Task) -> Check:
    scratch = trial.head.context.scratch
    with scratch.reading() as store:
        sources = replace(scratch.sources(store), git=Git(None))
        results = sorted((_with_interval(test.result(sources)) for test in trial.tests), key=Result.rank)
    reasons = (Reason.of("two commands", a=a.variant.about.run, b=b.variant.about.run),)
    return Check(results, B, Base(A, None), reasons)


def _with_interval(result: Result) -> Result:
    if result.bounds is None:
        return result
    reasons = (Reason.of("interval", low=result.bounds[0], high=result.bounds[1]), *result.reasons)
    return replace(result, reasons=reasons)
