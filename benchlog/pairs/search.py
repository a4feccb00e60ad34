"""Finds the first slow one in a row of sides: of commits in a bisection, or of a lock file's updates."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from random import Random

from benchlog.config.settings import Config, Rule
from benchlog.judging import bisection_steps, series_cases
from benchlog.judging.bisection_steps import Slowdown
from benchlog.judging.paired_series import PairedTest, Round
from benchlog.model import progress
from benchlog.model.explanations import Explanation
from benchlog.model.series import SeriesKey
from benchlog.model.text import short
from benchlog.pairs import pair, side_profiles
from benchlog.pairs.engine import Engine, OutOfTimeError
from benchlog.pairs.methods import Look
from benchlog.pairs.pair import look_at, one_after_the_other
from benchlog.pairs.trial import Trial
from benchlog.sides.pool import Sides
from benchlog.sides.side import Side, SideContext
from benchlog.sides.tasks import CannotRunError, Task
from benchlog.store import run_reader
from benchlog.workspace import Workspace

FORMAT = 1
_MOST_CHECKOUTS = 5  # The good end, and the commits around the likeliest answer.

IsWanted = Callable[[SeriesKey], bool]


class Session(ExitStack):
    """Owns the checkouts, and measures any two against each other. It keeps every pair, so that it can be resumed.

    The runs are in the store of `kept`, and `rounds.json` beside it says which were pairs.
    """

    def __init__(
        self, context: SideContext, kept: Workspace, task: Task, open_side: Callable[[str], Side] | None = None
    ) -> None:
        """With `open_side`, it compares whatever that makes sides of, and not commits, and shows no progress."""
        super().__init__()
        # Of the team's rules only min_change and tolerance bear on whether two commits differ.
        rules = (
            Rule(r.benchmark, r.metric, r.device, r.machine, min_change=r.min_change, tolerance=r.tolerance)
            for r in kept.config.rules
        )
        self._context, self._kept = context, replace(kept, config=Config(rules=tuple(rules)))
        self._task, self._random = task, Random()
        self._open_side, self._is_shown = open_side, open_side is None
        self.is_counted = task.variant.is_counted
        self._path = kept.folder / "rounds.json"
        self._open: dict[str, tuple[Look, Sides]] = {}
        self._all_sides: list[Side] = []
        self._earlier_executions = 0
        self._unsafe: list[str] = []
        self.rounds: dict[tuple[str, str], list[Round]] = {}
        """By the earlier commit and the later one."""
        self.unmeasurable: dict[str, str] = {}
        """With the reason for each."""
        self._resume()

    @property
    def executions(self) -> int:
        return self._earlier_executions + sum(side.executions for side in self._all_sides)

    def compare(self, before: str, after: str, is_wanted: IsWanted) -> list[PairedTest]:
        """Measure until a series is proven slower or all are settled. Raises CannotRunError if a side fails."""
        self.show_step(label := f"{short(after)} against {short(before)}")
        engine = Engine(deadline=self._context.deadline, label=f"{label}: " if self._is_shown else None)
        trial = self._trial(before, after, is_wanted)
        for round_ in self.rounds.get((before, after), ()):
            for test in trial.open_tests:
                if round_.metrics(test.key):
                    test.add(round_)
        while trial.open_tests and not any(test.is_regression for test in trial.tests):
            self._step(engine, trial)
        return trial.tests

    def add_pair(self, before: str, after: str, is_wanted: IsWanted) -> None:
        """Measure one more pair of the two commits."""
        known = len(self.rounds.get((before, after), ()))
        trial, engine = self._trial(before, after, is_wanted), Engine(deadline=self._context.deadline, label=None)
        while len(self.rounds.get((before, after), ())) == known:
            self._step(engine, trial)

    def say(self, finding: str) -> None:
        if self._is_shown:
            progress.say(finding)

    def show_step(self, status: str) -> None:
        if self._is_shown:
            progress.step(f"measuring {status}")

    def sides_of(self, before: str, after: str) -> tuple[Side, Side]:
        return self._look(before).side, self._look(after).side

    def explain(self, before: str, after: str, regressed: PairedTest) -> Explanation | None:
        with suppress(CannotRunError):
            side_profiles.profile_rounds(self._kept, *self.sides_of(before, after), [regressed])
        with self._kept.reading() as store:
            return regressed.result(self._kept.sources(store)).why

    def narrow_to(self, benchmark: str) -> None:
        """Run no other benchmarks from now on."""
        self._task = self._task.only([benchmark])

    def _step(self, engine: Engine, trial: Trial) -> None:
        engine.step(trial)
        if engine.is_out_of_time:
            raise OutOfTimeError
        if engine.failure:
            raise self._give_up(engine.failure.commit, str(engine.failure))

    def _trial(self, before: str, after: str, is_wanted: IsWanted) -> Trial:
        def keep(round_: Round) -> Round:
            pair.keep(self._context, round_, self._kept)
            self.rounds.setdefault((before, after), []).append(round_)
            self._save()
            return round_

        base, head = self._look(before), self._look(after)
        first = Round(base.runs, head.runs)
        if self.is_counted:  # Only a counted execution tells which counts there are.
            try:
                known = self.rounds.get((before, after))
                first = known[0] if known else keep(one_after_the_other(base.side, head.side, {}, self._random))
            except CannotRunError as error:
                raise self._give_up(error.commit, str(error)) from None
        olds, news = (series_cases.by_series(runs) for runs in first)
        if not (keys := [key for key in news if key in olds and is_wanted(key)]):
            lacking = before if any(map(is_wanted, news)) else after
            names = sorted({key.metric for key in (olds if lacking == before else news)})
            reason = f"{short(lacking)} does not report that series; it reports {', '.join(names[:10])}"
            raise self._give_up(lacking, reason)
        trial = Trial(base, head, self._random, keep, self._unsafe)
        with self._kept.reading() as store:
            for key in keys:
                case = next(series_cases.cases_of(self._kept.sources(store), key, news[key], [], olds[key]))
                trial.add(PairedTest.without_history(case, before, len(keys)))
        return trial

    def _give_up(self, commit: str, reason: str) -> CannotRunError:
        if self._context.is_out_of_time:
            raise OutOfTimeError
        self.unmeasurable[commit] = reason
        return CannotRunError(commit, reason)

    def _look(self, commit: str) -> Look:
        if commit in self.unmeasurable:
            raise CannotRunError(commit, self.unmeasurable[commit])
        if commit not in self._open:
            if len(self._open) >= _MOST_CHECKOUTS:
                self._open.pop(next(iter(self._open)))[1].close()
            sides = self.enter_context(Sides(self._context))
            open_side = self._open_side or partial(sides.open, task=self._task, borrowing="absent scripts")
            try:
                self._all_sides.append(open_side(commit))
                self._open[commit] = look_at(self._all_sides[-1]), sides
            except CannotRunError as error:
                sides.close()
                raise self._give_up(commit, str(error)) from None
        self._open[commit] = self._open.pop(commit)  # The one that was used last goes to the end.
        return self._open[commit][0]

    def _save(self) -> None:
        ids = {
            " ".join(commits): [[[run.id for run in side] for side in round_] for round_ in rounds]
            for commits, rounds in self.rounds.items()
        }
        unfinished = self._path.with_suffix(".new")
        unfinished.write_text(json.dumps({"format": FORMAT, "executions": self.executions, "rounds": ids}))
        unfinished.replace(self._path)

    def _resume(self) -> None:
        """Load the pairs of an interrupted bisection. What cannot be read is only measured again."""
        with suppress(OSError, ValueError, LookupError, TypeError), self._kept.reading() as store:
            if (saved := json.loads(self._path.read_bytes()))["format"] == FORMAT:
                for name, rounds in saved["rounds"].items():
                    before, after = name.split()
                    self.rounds[before, after] = [
                        Round(*(list(run_reader.with_ids(store, side)) for side in round_)) for round_ in rounds
                    ]
                self._earlier_executions = int(saved["executions"])
                self.say(f"resuming, with {sum(map(len, self.rounds.values())):,} pairs already measured")


ATTEMPTS = 3


@dataclass(frozen=True)
class Found:
    """The answer of a search: the sides after `before`, up to the last candidate, are slower by the test."""

    before: str
    candidates: list[str]
    test: PairedTest


def first_slow(
    session: Session,
    good: str,
    row: Sequence[str],
    slowdown: Slowdown,
    attempts: int = ATTEMPTS,
) -> Found | None:
    """Measure where it tells most, until one is likely and is proven slower than the one before it.

    Return None after so many failed proofs. Raises CannotRunError if an end does not run.
    """
    belief, is_followed = bisection_steps.Range(good, row, slowdown, session.is_counted), slowdown.key.__eq__
    shown = len(row)
    while attempts:
        belief.update(session.rounds, session.unmeasurable)
        if len(left := belief.plausible()) != shown:
            shown = len(left)
            among = f"one of {shown:,}, from {short(left[0])} to " if left[1:] else ""
            session.say(f"so far, the first slow commit is probably {among}{short(left[-1])}")
        try:
            if likely := belief.likely_answer():
                before, after = likely[0], likely[1][-1]
            else:
                before, after = good, belief.next_commit()
                if len(session.rounds.get((good, after), ())) < belief.most_pairs_of_step:
                    session.show_step(f"{short(after)}, with {shown:,} commits left")
                    session.add_pair(good, after, is_followed)
                    continue
            (test,) = session.compare(before, after, is_followed)
        except CannotRunError as error:
            if error.commit in (good, row[-1]):
                raise
            session.say(f"skipping it: {error}")
            continue
        if test.is_regression and likely:
            return Found(*likely, test)
        if test.is_regression:  # It is neither as fast as the good end nor as slow as the bad one.
            return first_slow(session, good, row[: row.index(after) + 1], Slowdown.of(test), attempts)
        session.say(f"{short(after)} is not provably slower than {short(before)}")
        belief.rule_out(before, after)
        attempts -= 1
    return None
