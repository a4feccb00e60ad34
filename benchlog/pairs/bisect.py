"""`benchlog bisect`: finds the first slow commit between two, and proves it against its parent."""

import hashlib
import math
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace

from benchlog.errors import BenchlogError
from benchlog.git import Git
from benchlog.judging import bisection_steps
from benchlog.judging.bisection_steps import Slowdown
from benchlog.judging.paired_series import PairedTest
from benchlog.model import progress
from benchlog.model.series import SeriesKey
from benchlog.model.text import counted, matches, percent, sentence, short
from benchlog.model.verdicts import Bisection
from benchlog.pairs import package_search, search
from benchlog.pairs.plan import Command, Plan
from benchlog.pairs.search import Found, Session
from benchlog.process.execution import Interruption
from benchlog.sides.tasks import CannotRunError, Task
from benchlog.store.run_reader import Selection
from benchlog.workspace import Workspace

_MOST_OF_THE_CHANGE = 0.75  # A commit that accounts for less may not be the first slow one.


@dataclass(frozen=True)
class Question:
    good: str
    bad: str
    task: Task
    benchmark: str = ""
    """Of those that the task records, the one that is meant."""
    metric: str = ""


def bisect(
    workspace: Workspace,
    question: Question,
    budget: float | None,
    interruption: Interruption,
) -> Bisection:
    git, notes = workspace.git(), []
    good, bad = (_commit(workspace, name) for name in (question.good, question.bad))
    fork = git.merge_base(good, bad)
    if fork in ("", bad):
        cure = "give the older commit first" if fork else "fetch more history"
        raise BenchlogError(f'"{question.good}" is not an ancestor of "{question.bad}"; {cure}.')
    if fork != good:
        notes.append(f"{short(good)} is on another branch, so the search began at {short(fork)}, where the two parted.")
    # The same question gets the same folder, which is how it resumes. A digest hides any secret in the command.
    digest = hashlib.sha256(repr((fork, bad, question.task)).encode(errors="backslashreplace")).hexdigest()[:16]
    folder = workspace.folder / "bisect" / digest
    plan = Plan([Command(question.task, fork, bad)], budget or math.inf, [f"{fork}..{bad}"])
    with (
        plan.open(workspace, folder / "logs", interruption) as context,
        Session(context, replace(workspace, folder=folder), question.task) as session,
    ):
        answer = _Search(workspace, session, question).answer(fork, bad)
    for path in folder.iterdir():  # The logs stay, for the commits that did not run.
        if path != context.logs or not session.unmeasurable:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    notes += [f"{short(commit)} was skipped: {reason}." for commit, reason in session.unmeasurable.items()]
    return replace(
        answer,
        executions=session.executions,
        skipped=list(session.unmeasurable),
        notes=[*answer.notes, *notes],
        merge=_merge_of(git, answer.candidates, bad),
    )


def _merge_of(git: Git, candidates: list[str], bad: str) -> str | None:
    """Return the merge by which the candidates came into the bad end's first parents, unless they are among those."""
    if not candidates:
        return None
    commit = candidates[-1]
    for later in reversed(git.commits_in(f"{commit}..{bad}", first_parents=True, most=-1)):
        if git.parents(later)[0] == commit:
            return None
        if git.parents(later)[1:] and git.merge_base(commit, later) == commit:
            return later
    return None


def _commit(workspace: Workspace, name: str) -> str:
    if not (commit := workspace.git().commit(name)):
        raise BenchlogError(f'git does not know "{name}" here; check it, and fetch it if the clone is shallow.')
    return commit


class _Search:
    def __init__(self, workspace: Workspace, session: Session, question: Question) -> None:
        self._workspace, self._session, self._question = workspace, session, question
        self._git = workspace.git()
        self._followed: SeriesKey | None = None

    def answer(self, good: str, bad: str) -> Bisection:
        try:
            return self._guided_by_history(good, bad) or self._from_the_ends(good, bad)
        except CannotRunError as error:
            raise BenchlogError(f"both ends must run, and {error}.") from None

    def _guided_by_history(self, good: str, bad: str) -> Bisection | None:
        """Search with no proof of the ends, where stored runs show a slowdown. None if they do not, or have misled."""
        workspace = self._workspace
        name = self._question.benchmark or self._question.task.variant.name
        selection = Selection(name, machine=workspace.config.machine(workspace.checkout()["machine"]))
        with workspace.reading() as store:
            commits = [good, *self._chain(good, bad)]
            stored = bisection_steps.stored_slowdown(workspace.sources(store), commits, selection, self._is_wanted)
        if stored is None:
            return None
        progress.say(f"stored runs show {percent(stored.change)} in {stored.key.metric} between the ends")
        self._followed = stored.key
        try:
            culprit = self._first_slow(good, bad, stored, attempts=1)
        except CannotRunError:
            culprit = None
            self._session.unmeasurable.clear()  # It may be only the stored series that the commits do not report.
        if culprit is None:
            progress.say("the stored runs led to no slow commit; measuring the ends")
            self._followed = None
            return None
        answer = self._answer(culprit, stored)
        return replace(answer, notes=[*answer.notes, "That the ends differ was taken from stored runs."])

    def _from_the_ends(self, good: str, bad: str) -> Bisection:
        tests = self._session.compare(good, bad, self._is_wanted)
        regressed = [test for test in tests if test.is_regression]
        ends = bisection_steps.clearest(regressed) if regressed else max(tests, key=_worst_first)
        change, pairs = ends.change, len(ends.rounds)
        about = Bisection(None, change, [], ends.key.benchmark, ends.key.metric, pairs)
        if not regressed:
            words = "The ends do not differ" if ends.is_judged else "The ends could not be told apart"
            if ends.tested.judgement.verdict == "improved":
                words = f"{short(bad)} is faster than {short(good)}"
            reasons = [] if ends.is_judged else [sentence(note) for note in ends.notes[:1] if note]
            figures = f" ({percent(change)} in {counted(pairs, 'pair')})" if pairs else ""
            return replace(about, notes=[f"{words}{figures}.", *reasons])
        self._followed = ends.key
        self._session.narrow_to(ends.key.benchmark)
        if (culprit := self._first_slow(good, bad, Slowdown.of(ends))) is None:
            note = f"The ends differ by {percent(change)}, but no one commit is provably slower than its parent."
            return replace(about, candidates=self._chain(good, bad), notes=[note])
        return self._answer(culprit, Slowdown.of(ends))

    def _answer(self, culprit: Found, ends: Slowdown) -> Bisection:
        test, notes = culprit.test, []
        if Slowdown.of(test).size < _MOST_OF_THE_CHANGE * ends.size:
            notes.append(f"The ends differ by {percent(ends.change)}, so a later commit may be slower again.")
        with suppress(CannotRunError):
            sides = self._session.sides_of(culprit.before, culprit.candidates[-1])
            package_search.name_packages(*sides, [test])
        why = self._session.explain(culprit.before, culprit.candidates[-1], test)
        return Bisection(
            commit=culprit.candidates[0] if len(culprit.candidates) == 1 else None,
            change=test.change,
            candidates=culprit.candidates,
            benchmark=test.key.benchmark,
            metric=test.key.metric,
            pairs=len(test.rounds),
            notes=notes,
            why=why if why and (why.causes or why.frames) else None,
            method=test.method,
        )

    def _first_slow(self, good: str, bad: str, ends: Slowdown, attempts: int = search.ATTEMPTS) -> Found | None:
        """Find and prove the first slow commit.

        It follows first parents, so that a branch's old commits are compared only with that branch's own start.
        """
        found = search.first_slow(self._session, good, self._chain(good, bad), ends, attempts)
        if found is None:
            return None
        # A commit counts as slow from half of the ends' difference on, so a smaller slowdown may lie before it.
        if found.before != good and Slowdown.of(found.test).size < _MOST_OF_THE_CHANGE * ends.size:
            found = self._within(good, found.before) or found
        if len(found.candidates) > 1:
            return found
        return self._inside_merge(good, found.candidates[0]) or found

    def _within(self, good: str, bad: str) -> Found | None:
        try:
            (ends,) = self._session.compare(good, bad, self._is_wanted)
        except CannotRunError:
            return None
        return self._first_slow(good, bad, Slowdown.of(ends)) if ends.is_regression else None

    def _inside_merge(self, good: str, merge: str) -> Found | None:
        """Return the slow commit of a branch that was merged here, or None if no branch is slow by itself."""
        first, *branches = self._git.parents(merge)
        for tip in branches:
            start = self._git.merge_base(first, tip)
            if self._git.merge_base(good, tip) == good != self._git.merge_base(good, first):
                start = good  # The good end is on that branch.
            if start not in ("", tip) and (culprit := self._within(start, tip)):
                return culprit
        return None

    def _is_wanted(self, key: SeriesKey) -> bool:
        if self._followed:
            return key == self._followed
        return self._question.benchmark in ("", key.benchmark) and matches(key.metric, self._question.metric or "*")

    def _chain(self, good: str, bad: str) -> list[str]:
        return self._git.commits_in(f"{good}..{bad}", first_parents=True, most=-1)[::-1]


def _worst_first(test: PairedTest) -> tuple[bool, bool, float]:
    return not test.is_judged, test.tested.judgement.verdict == "improved", abs(test.slowdown)
