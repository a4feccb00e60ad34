"""Measures any two commits in turns for a bisection, and keeps every round so that it can be resumed."""

import json
from collections.abc import Callable
from contextlib import ExitStack, suppress
from random import Random

from benchlog.judging.pairing import Round
from benchlog.model.series import SeriesKey
from benchlog.store import reading
from benchlog.suite.paired import pair, profiles
from benchlog.suite.sides.checkout import checked_out
from benchlog.suite.sides.side import CannotRunError, Rig, Side
from benchlog.suite.sides.tasks import Task

FORMAT = 1
_MOST_CHECKOUTS = 3  # The reference and the commit, and one more that is likely to be asked for again.


class Experiment(ExitStack):
    """Owns the checkouts. The runs are in the rig's own store, and `rounds.json` beside it says which were pairs."""

    def __init__(self, rig: Rig, task: Task, progress: Callable[[str], None]) -> None:
        super().__init__()
        self._rig, self._task, self._progress, self._random = rig, task, progress, Random()
        self._path = rig.records_into.folder / "rounds.json"
        self._versions: dict[str, tuple[Side, ExitStack]] = {}
        self._rounds: dict[str, list[Round]] = {}
        self.unmeasurable: dict[str, str] = {}
        """With the reason for each."""
        self.executions = 0
        self._resume()

    def rounds(self, before: str, after: str, at_least: int) -> list[Round]:
        """All that there are of the two commits. Raises CannotRunError if one of them does not run."""
        rounds = self._rounds.setdefault(f"{before} {after}", [])
        while len(rounds) < at_least:
            sides = self._version(before), self._version(after)
            try:
                rounds.append(pair.one_round(*sides, self._random))
            except CannotRunError as error:
                raise self.give_up(error.commit, str(error)) from None
            self.executions += 2
            self._save()
        return rounds

    def profile(self, before: str, after: str, regressed: SeriesKey) -> None:
        """Adds both commits' profiles to the runs of their first round."""
        with suppress(CannotRunError):
            sides = self._version(before), self._version(after)
            known = sum(side.executions for side in sides)
            profiles.profile_round(self._rig.records_into, *sides, [regressed], self.rounds(before, after, 1)[0])
            self.executions += sum(side.executions for side in sides) - known

    def narrow_to(self, benchmark: str) -> None:
        """From now on, run no other tests."""
        self._task = self._task.only([benchmark])
        for version, _ in self._versions.values():
            version.narrow_to(benchmark)

    def give_up(self, commit: str, reason: str) -> CannotRunError:
        self.unmeasurable[commit] = reason
        return CannotRunError(commit, reason)

    def _version(self, commit: str) -> Side:
        if commit in self.unmeasurable:
            raise CannotRunError(commit, self.unmeasurable[commit])
        if commit not in self._versions:
            if len(self._versions) >= _MOST_CHECKOUTS:
                self._versions.pop(next(iter(self._versions)))[1].close()
            own = self.enter_context(ExitStack())
            checkout = own.enter_context(
                checked_out(self._rig.workspace, commit, builds=bool(self._task.variant.about.setup))
            )
            version = Side(self._rig, checkout, self._task)
            version.borrow_scripts(only_absent=True)
            self.executions += 1
            try:
                version.prepare()
            except CannotRunError as error:
                own.close()
                raise self.give_up(commit, str(error)) from None
            self._versions[commit] = version, own
        self._versions[commit] = self._versions.pop(commit)  # The one that was used last goes to the end.
        return self._versions[commit][0]

    def _save(self) -> None:
        ids = {
            name: [[[run.id for run in side] for side in pair] for pair in rounds]
            for name, rounds in self._rounds.items()
        }
        unfinished = self._path.with_suffix(".new")
        unfinished.write_text(json.dumps({"format": FORMAT, "executions": self.executions, "rounds": ids}))
        unfinished.replace(self._path)

    def _resume(self) -> None:
        """What cannot be read is only measured again."""
        with suppress(OSError, ValueError, LookupError, TypeError), self._rig.records_into.reading() as store:
            if (saved := json.loads(self._path.read_bytes()))["format"] == FORMAT:
                self._rounds = {
                    name: [Round(*(list(reading.with_ids(store, side)) for side in pair)) for pair in rounds]
                    for name, rounds in saved["rounds"].items()
                }
                self.executions = saved["executions"]
                self._progress(f"resuming, with {sum(map(len, self._rounds.values())):,} pairs already measured")
