"""`check --confirm`: runs the suspects at the base and at the commit, in turns, and stores what that proves."""

import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from random import Random

from benchlog.errors import BenchlogError
from benchlog.judging import lineage, proving
from benchlog.judging.checking import Examination
from benchlog.judging.pairing import Round
from benchlog.judging.selecting import Case, by_series
from benchlog.judging.sources import Sources
from benchlog.judging.testing import Tested
from benchlog.model.pythons import hardware_of
from benchlog.model.runs import Run
from benchlog.model.series import SeriesKey
from benchlog.model.text import counted, short
from benchlog.model.verdicts import Result
from benchlog.store import launches, writing
from benchlog.store.database import transaction
from benchlog.suite.paired import pair, profiles
from benchlog.suite.process.execution import Interruption
from benchlog.suite.sides import tasks
from benchlog.suite.sides.checkout import Checkout, checked_out
from benchlog.suite.sides.side import CannotRunError, Rig, Side, scratch
from benchlog.suite.sides.tasks import Task
from benchlog.workspace import Workspace

BUDGET = 600.0
"""Seconds."""
_OUT_OF_TIME = "the time ran out; give a larger --budget"
_OTHER_WORKLOAD = 1.5  # A base that is this many times off its history is not doing the same work.


@dataclass
class Trial:
    """One command, and the series that it is run again for."""

    task: Task
    base: str
    cases: list[Case] = field(default_factory=list)


@dataclass(frozen=True)
class Plan:
    trials: list[Trial]
    """The worst suspects first."""
    impossible: list[tuple[Case, str]]
    """Each with the reason."""


def plan(workspace: Workspace, sources: Sources, examined: Examination) -> Plan:
    """Suspects come first, then series with no history, and then those whose history is too noisy to clear them."""

    def urgency(result: Result) -> int | None:
        case = examined.cases.get(result.key)
        if case is None or case.rule.mute or (result.evidence == "paired" and not result.inconclusive):
            return None
        if case.is_total and not result.suspect and (case.history or case.unlike):
            return None  # Its verdict is `new` after each cold cache, and running it again would find a warm one.
        if case.is_count and case.metric.proof and case.metric.proof.pairs:
            return None
        return 0 if result.suspect else 1 if result.verdict == "new" else 2 if result.unclear else None

    wanted = [(rank, result) for result in examined.check.results if (rank := urgency(result)) is not None]
    checkout, made = workspace.checkout(), Plan([], [])
    for _, result in sorted(wanted, key=lambda ranked: ranked[0]):
        case = examined.cases[result.key]
        launch = launches.of_run(sources.store, case.run.id)
        if launch is None and hardware_of(case.run.machine) != hardware_of(
            workspace.config.machine(checkout["machine"])
        ):
            if not case.metric.proof:  # Else its own runner has tried, and said what it could.
                made.impossible.append((case, "it was recorded on another machine; confirm it there"))
            continue
        try:
            if case.run.dirty and (case.run.commit, case.run.edits) != (checkout["commit"], checkout["edits"]):
                raise BenchlogError("the working tree has changed since it ran; run it again")
            task, base = tasks.of_launch(launch, case.run.benchmark, workspace.config), _base(sources, examined, case)
        except BenchlogError as error:
            made.impossible.append((case, str(error)))
            continue
        task = task.counted(case.is_count)
        trial = next((trial for trial in made.trials if (trial.task, trial.base) == (task, base)), None)
        if trial is None:
            made.trials.append(trial := Trial(task, base))
        trial.cases.append(case)
    return made


def _base(sources: Sources, examined: Examination, case: Case) -> str:
    """Where the commit's branch left the base. On the base's own ref, the last commit that was measured before it."""
    git, run, span = sources.git, case.run, examined.span
    if not lineage.git_commit(git, run.commit):
        raise BenchlogError("git does not have its commit here")
    if span.last not in ("", run.commit):
        base = span.last
    elif run.ref != span.ref and not span.last:
        raise BenchlogError(f"git has no merge base with {span.ref}; fetch more history")
    elif case.history:
        base = case.history[-1].commit
    else:
        # With nothing stored, the base ref is only a guess, so a branch's fork point is better than its parent.
        base = lineage.fork_from_default(git, run.commit) or (run.commit if run.dirty else "")
        base = base or next(iter(lineage.git_parents(git, run.commit)), "")
    if not base:
        raise BenchlogError("it is the first commit, and has no base")
    if not lineage.git_commit(git, base):
        raise BenchlogError(f"git does not have the base {short(base)}; fetch more history")
    return base


def confirm(
    workspace: Workspace,
    examined: Examination,
    planned: Plan,
    budget: float,
    interruption: Interruption,
    progress: Callable[[str], None],
) -> None:
    """Each series' proof, or the reason why there is none, goes into the store as soon as it is known."""
    logs = workspace.folder / "confirm"
    shutil.rmtree(logs, ignore_errors=True)
    with ExitStack() as stack:
        rig = Rig(workspace, stack.enter_context(scratch(workspace)), logs, interruption, time.monotonic() + budget)
        series = sum(len(trial.cases) for trial in planned.trials)
        confirmer = _Confirmer(rig, examined, proving.p_value_of_a_look(max(series, 1)), stack)
        for case, reason in planned.impossible:
            confirmer.store([case], "", note=reason)
        for number, trial in enumerate(planned.trials, 1):
            place = f"confirming [{number}/{len(planned.trials)}] {trial.task.variant.name} against {short(trial.base)}"
            confirmer.run(trial, lambda words, place=place: progress(f"{place}: {words}"))  # type: ignore[misc]


class _Confirmer:
    """Owns the checkouts, which the trials share."""

    def __init__(self, rig: Rig, examined: Examination, p_value: float, stack: ExitStack) -> None:
        self._rig, self._examined, self._p_value, self._stack = rig, examined, p_value, stack
        self._checkouts: dict[tuple[str, bool, bool], Checkout] = {}
        self._random = Random()

    def run(self, trial: Trial, progress: Callable[[str], None]) -> None:
        if self._seconds_left() <= 0:
            self.store(trial.cases, trial.base, note=_OUT_OF_TIME)
            return
        progress("a first run of each side, to see whose code it loads")
        run, waiting = trial.cases[0].run, list(trial.cases)
        base, task = None, trial.task.only({case.run.benchmark for case in trial.cases})
        try:
            head = Side(self._rig, self._checkout(run.commit, run.dirty, task), task, "head")
            base = Side(self._rig, self._checkout(trial.base, False, task), task)
            waiting = self._set_aside(waiting, head.prepare(), trial, "running its command again does not give it")
            # Only a benchmark with no history may borrow this commit's script, which could else be the cause.
            is_new = not any(case.history for case in waiting)
            at_base = by_series(pair.prepare_base(base) if is_new else base.prepare())
            lacking = [case for case in waiting if _key(case) not in at_base]
            self._measure(trial, [case for case in waiting if _key(case) in at_base], base, head, progress)
            waiting = lacking
            if (
                lacking
                and not any(case.history for case in lacking)
                and not base.borrowed
                and base.borrow_scripts(False)
            ):
                waiting = self._set_aside(lacking, base.prepare(), trial, "the base does not report it")
                self._measure(trial, waiting, base, head, progress)
            else:
                self.store(lacking, trial.base, note="the base does not report it")
        except BenchlogError as error:
            self.store(
                waiting, trial.base, note=str(error).removesuffix(".") if self._seconds_left() > 0 else _OUT_OF_TIME
            )
        finally:
            if base:
                base.return_scripts()

    def store(self, cases: Sequence[Case], base: str, rounds: Sequence[Round] = (), note: str = "") -> None:
        with self._rig.workspace.writing() as store, transaction(store):
            # A warm-up's cost shares its metric's proof, and the metric's own case knows whether that is cleared.
            for case in sorted(cases, key=lambda case: not case.is_warmup_cost):
                nominated = self._examined.nominated[case.key]
                proof = proving.proof_of(case, nominated, rounds, base, self._p_value, note)
                for run, metric in case.measurements[-nominated.runs :]:
                    writing.put_proof(store, run.id, metric.name, proof)

    def _measure(
        self, trial: Trial, cases: list[Case], base: Side, head: Side, progress: Callable[[str], None]
    ) -> None:
        rounds: list[Round] = []
        stopped = ""
        looks = (1,) if trial.task.variant.is_counted else proving.LOOKS
        for look in looks if cases else ():
            progress(f"pairs {len(rounds) + 1} to {look}, {self._seconds_left():.0f} s left")
            try:
                while len(rounds) < look:
                    rounds.append(pair.one_round(base, head, self._random))
            except CannotRunError as error:
                stopped = (
                    str(error) if self._seconds_left() > 0 else f"after {counted(len(rounds), 'pair')} {_OUT_OF_TIME}"
                )
            weighed = [self._weigh(case, rounds) for case in cases]
            unsettled = [case for case, test in zip(cases, weighed, strict=True) if not proving.is_settled(test)]
            # Once the check is sure to fail, only suspects are worth more time.
            if any(map(_is_proven, weighed)):
                unsettled = [case for case in unsettled if self._examined.nominated[case.key].judgement.suspect]
            if stopped or not unsettled:
                break
        for case in cases:
            test = self._weigh(case, rounds)
            doubt = self._doubt(trial, case, base, test)
            if doubt:
                self.store([case], trial.base, note=doubt)
            else:
                notes = ["" if proving.is_settled(test) else stopped, pair.borrowed_note(base), _lost(trial.task)]
                self.store([case], trial.base, rounds, "; ".join(filter(None, notes)))
        if proven := [case for case in cases if _is_proven(self._weigh(case, rounds))]:
            progress("profiling both sides")
            keys, runs = [case.key for case in proven], [case.run for case in proven]
            profiles.profile_with_base(self._rig.workspace, base, head, keys, runs)

    def _weigh(self, case: Case, rounds: Sequence[Round]) -> Tested:
        nominated = self._examined.nominated[case.key]
        return proving.weigh(case, nominated, proving.proof_of(case, nominated, rounds, "", self._p_value))

    def _doubt(self, trial: Trial, case: Case, base: Side, test: Tested) -> str:
        """Why pairs that show no regression may not have measured the right thing."""
        if not proving.is_measured(test) or test.judgement.verdict == "regressed":
            return ""
        if base.may_be_prebuilt():
            return f"{base.checkout.compiled_sources[0]} differs and was not built; give the benchmark a setup"
        usual, now = self._examined.nominated[case.key].judgement.baseline or case.metric.value, test.judgement.baseline
        if trial.task.lost_variables and usual and now and not 1 / _OTHER_WORKLOAD < now / usual < _OTHER_WORKLOAD:
            return f"the base did not take its usual time, and {_lost(trial.task)}"
        return ""

    def _set_aside(self, cases: list[Case], runs: list[Run], trial: Trial, reason: str) -> list[Case]:
        """Gives the cases that the runs have, and stores the reason for the others."""
        reported = by_series(runs)
        self.store([case for case in cases if _key(case) not in reported], trial.base, note=reason)
        return [case for case in cases if _key(case) in reported]

    def _checkout(self, commit: str, with_edits: bool, task: Task) -> Checkout:
        key = (commit, with_edits, bool(task.variant.about.setup))
        if key not in self._checkouts:
            checkout = checked_out(self._rig.workspace, commit, with_edits=with_edits, builds=key[2])
            self._checkouts[key] = self._stack.enter_context(checkout)
        return self._checkouts[key]

    def _seconds_left(self) -> float:
        return self._rig.deadline - time.monotonic() - 0.1  # A command's timeout is rounded to tenths.


def _is_proven(test: Tested) -> bool:
    return test.judgement.verdict == "regressed" and proving.is_settled(test)


def _key(case: Case) -> SeriesKey:
    """Of the metric that the case is of, or whose warm-up it is of."""
    return case.key._replace(metric=case.metric.name)


def _lost(task: Task) -> str:
    if not task.lost_variables:
        return ""
    return f"it ran again without {', '.join(task.lost_variables[:5])}; name in BENCHLOG_KNOBS any that it needs"
