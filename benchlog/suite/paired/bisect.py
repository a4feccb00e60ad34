"""`benchlog bisect`: finds the first slow commit between two, and proves it against its parent."""

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace

from benchlog.config.settings import Config, Rule, matches
from benchlog.errors import BenchlogError
from benchlog.judging import lineage, pairing, stepping
from benchlog.judging.pairing import Round
from benchlog.model.figures import percent
from benchlog.model.series import SeriesKey, slowdown
from benchlog.model.text import counted, short
from benchlog.model.verdicts import Bisection, Result
from benchlog.suite.paired.bisect_session import Experiment
from benchlog.suite.process.execution import Interruption
from benchlog.suite.sides.side import CannotRunError, Rig
from benchlog.suite.sides.tasks import Task
from benchlog.workspace import Workspace

_ATTEMPTS = 3
_MOST_OF_THE_CHANGE = 0.75  # A commit that accounts for less may not be the first slow one.


@dataclass(frozen=True)
class Question:
    good: str
    bad: str
    task: Task
    benchmark: str = ""
    """Of those that the task records, the one that is meant."""
    metric: str = ""


@dataclass(frozen=True)
class _Found:
    """The commits after `before`, up to the last candidate, are slower by the result."""

    before: str
    candidates: list[str]
    result: Result


def bisect(
    workspace: Workspace, question: Question, interruption: Interruption, progress: Callable[[str], None]
) -> Bisection:
    git, notes = workspace.git, []
    good, bad = (_commit(workspace, name) for name in (question.good, question.bad))
    fork = git("merge-base", good, bad)
    if fork in ("", bad):
        cure = "give the older commit first" if fork else "fetch more history"
        raise BenchlogError(f'"{question.good}" is not an ancestor of "{question.bad}"; {cure}.')
    if fork != good:
        notes.append(f"{short(good)} is on another branch, so the search began at {short(fork)}, where the two parted.")
    # The same question gets the same folder, which is how it resumes. A digest hides any secret in the command.
    digest = hashlib.sha256(repr((fork, bad, question.task)).encode(errors="backslashreplace")).hexdigest()[:16]
    folder = workspace.folder / "bisect" / digest
    rig = Rig(workspace, replace(workspace, folder=folder), folder / "logs", interruption)
    with Experiment(rig, question.task, progress) as experiment:
        answer = _Search(rig, experiment, question, progress).answer(fork, bad)
    for path in folder.iterdir():  # The logs stay, for the commits that did not run.
        if path != rig.logs or not experiment.unmeasurable:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    notes += [f"{short(commit)} was skipped: {reason}." for commit, reason in experiment.unmeasurable.items()]
    return replace(
        answer, executions=experiment.executions, skipped=list(experiment.unmeasurable), notes=[*answer.notes, *notes]
    )


def _commit(workspace: Workspace, name: str) -> str:
    if not (commit := lineage.git_commit(workspace.git, name)):
        raise BenchlogError(f'git does not know "{name}" here; check it, and fetch it if the clone is shallow.')
    return commit


class _Search:
    def __init__(self, rig: Rig, experiment: Experiment, question: Question, progress: Callable[[str], None]) -> None:
        self._rig, self._experiment, self._question, self._progress = rig, experiment, question, progress
        self._git = rig.workspace.git
        self._followed: SeriesKey | None = None

    def answer(self, good: str, bad: str) -> Bisection:
        try:
            ends = self._compare(good, bad)
        except CannotRunError as error:
            raise BenchlogError(f"both ends must run, and {error}.") from None
        self._followed = ends.key
        self._experiment.narrow_to(ends.benchmark)
        about = Bisection(None, ends.change, [], ends.benchmark, ends.metric, ends.history)
        if ends.verdict != "regressed":
            how = "could not be told apart" if ends.inconclusive else "do not differ"
            words = f"{short(bad)} is faster than {short(good)}" if ends.verdict == "improved" else f"The ends {how}"
            return replace(about, notes=[f"{words} ({percent(ends.change)} in {counted(ends.history, 'pair')})."])
        if (culprit := self._first_slow(good, bad, ends)) is None:
            note = f"The ends differ by {percent(ends.change)}, but no one commit is provably slower than its parent."
            return replace(about, candidates=self._chain(good, bad), notes=[note])
        is_part = _size(culprit.result) < _MOST_OF_THE_CHANGE * _size(ends)
        notes = (
            [f"The ends differ by {percent(ends.change)}, so a later commit may be slower again."] if is_part else []
        )
        self._progress("profiling both sides")
        self._experiment.profile(culprit.before, culprit.candidates[-1], culprit.result.key)
        why = self._compare(culprit.before, culprit.candidates[-1]).why
        return replace(
            about,
            commit=culprit.candidates[0] if len(culprit.candidates) == 1 else None,
            change=culprit.result.change,
            candidates=culprit.candidates,
            pairs=culprit.result.history,
            notes=notes,
            why=why if why and (why.causes or why.frames) else None,
        )

    def _first_slow(self, good: str, bad: str, ends: Result) -> _Found | None:
        """It follows first parents, so that a branch's old commits are compared only with that branch's own start."""
        for attempt in range(1, _ATTEMPTS + 1):
            before, candidates = self._narrow(good, bad, ends, attempt)
            if result := self._regression(before, candidates[-1]):
                break
            self._progress("that commit is not provably slower than its parent, so a step went wrong; measuring more")
        else:
            return None
        # A step counts as slow from half of the ends' difference on, so a smaller slowdown may lie before it.
        if before != good and _size(result) < _MOST_OF_THE_CHANGE * _size(ends):
            earlier = self._regression(good, before)
            if earlier and (culprit := self._first_slow(good, before, earlier)):
                return culprit
        return (len(candidates) == 1 and self._inside_merge(good, candidates[0])) or _Found(before, candidates, result)

    def _inside_merge(self, good: str, merge: str) -> _Found | None:
        """The slow commit of a branch that was merged here. None if no branch is slow by itself."""
        first, *branches = lineage.git_parents(self._git, merge)
        for tip in branches:
            start = self._git("merge-base", first, tip)
            if self._git("merge-base", good, tip) == good != self._git("merge-base", good, first):
                start = good  # The good end is on that branch.
            ends = self._regression(start, tip) if start not in ("", tip) else None
            if ends and (culprit := self._first_slow(start, tip, ends)):
                return culprit
        return None

    def _narrow(self, good: str, bad: str, ends: Result, attempt: int) -> tuple[str, list[str]]:
        """The last commit that is like the good end, and those after it up to the first that is like the bad one."""
        chain = self._chain(good, bad)
        last_fast, first_slow = -1, len(chain) - 1
        while left := [at for at in range(last_fast + 1, first_slow) if chain[at] not in self._experiment.unmeasurable]:
            middle = (last_fast + first_slow) / 2
            place = min(left, key=lambda at: abs(at - middle))
            self._progress(f"{counted(first_slow - last_fast, 'commit')} left; measuring {short(chain[place])}")
            try:
                if self._is_slow(good, chain[place], bad, ends, attempt):
                    first_slow = place
                else:
                    last_fast = place
            except CannotRunError as error:
                if error.commit == good:
                    raise BenchlogError(f"the good end no longer runs: {error}.") from None
                self._progress(f"skipping it: {error}")
        before = chain[last_fast] if last_fast >= 0 else good
        return before, chain[last_fast + 1 : first_slow + 1]

    def _is_slow(self, good: str, commit: str, bad: str, ends: Result, attempt: int) -> bool:
        of_ends, rounds = self._experiment.rounds(good, bad, 0), self._experiment.rounds(good, commit, 1)
        while (is_slow := stepping.is_slow(rounds, of_ends, ends, attempt)) is None:
            if not stepping.pairs_of(rounds[-1:], ends.key):
                raise self._experiment.give_up(commit, f"it does not report {ends.metric}")
            rounds = self._experiment.rounds(good, commit, len(rounds) + 1)
        return is_slow

    def _regression(self, before: str, after: str) -> Result | None:
        try:
            result = self._compare(before, after)
        except CannotRunError:
            return None
        return result if result.verdict == "regressed" else None

    def _compare(self, before: str, after: str) -> Result:
        """The result of the series that is followed, from as many pairs as it takes."""
        for look in (1,) if self._question.task.variant.is_counted else stepping.LOOKS:
            if len(self._experiment.rounds(before, after, 0)) < look:
                self._progress(f"measuring {short(after)} against {short(before)}, up to {counted(look, 'pair')}")
            rounds = self._experiment.rounds(before, after, look)[:look]
            results = self._judge(rounds, after)
            if regressed := [result for result in results if result.verdict == "regressed"]:
                return stepping.clearest(regressed, rounds)
            if not any(map(stepping.is_worth_more_pairs, results)):
                break
        return min(results, key=Result.rank)

    def _judge(self, rounds: list[Round], commit: str) -> list[Result]:
        # Of the team's rules only min_change bears on whether two commits differ.
        rules = (
            Rule(r.benchmark, r.metric, r.device, r.machine, min_change=r.min_change)
            for r in self._rig.workspace.config.rules
        )
        workspace = replace(self._rig.records_into, config=Config(rules=tuple(rules)))
        with workspace.reading() as store:
            p_value = stepping.ENDS_P_VALUE / len(stepping.LOOKS)
            results = pairing.judge_rounds(workspace.sources(store), rounds, None, p_value, self._is_wanted)
        if measured := [result for result in results if result.evidence in ("paired", "count") and result.runs]:
            return measured
        names = sorted({metric.name for run in rounds[0].after for metric in run.metrics})
        raise CannotRunError(
            commit, f"they do not both report that series; {short(commit)} reports {', '.join(names[:10])}"
        )

    def _is_wanted(self, key: SeriesKey) -> bool:
        if self._followed:
            return key == self._followed
        return self._question.benchmark in ("", key.benchmark) and matches(key.metric, self._question.metric or "*")

    def _chain(self, good: str, bad: str) -> list[str]:
        return self._git("rev-list", "--first-parent", "--reverse", f"{good}..{bad}", "--").split()


def _size(result: Result) -> float:
    size = slowdown(result.change, result.better)
    return float("inf") if size is None else size
