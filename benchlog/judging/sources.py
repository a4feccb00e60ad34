"""What judging reads: the store, git and the config."""

import gc
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from benchlog.config import config_loader
from benchlog.config.settings import Config, Rule
from benchlog.errors import BenchlogError
from benchlog.git import Git
from benchlog.model.explanations import Diff
from benchlog.model.runs import Run
from benchlog.model.series import Point, SeriesKey
from benchlog.store import series_history
from benchlog.store.database import Store
from benchlog.store.series_history import HistoryRange


@contextmanager
def collected_later() -> Iterator[None]:
    """Pause the collector. The points hold no cycles, and it would go through them all again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


T = TypeVar("T")


@dataclass(frozen=True)
class Sources:
    """Holds the store, git and the config. It is good for as long as none of them changes."""

    store: Store
    git: Git
    config: Config
    working_tree: Callable[[], tuple[str, str]]
    """Gives the checked-out commit, and the digest of the uncommitted edits."""
    config_file: str = ""
    """The config's path in the repository. It is empty if the file lies outside."""
    answers: dict[Hashable, Any] = field(default_factory=dict)
    explained: set[tuple[str, str]] = field(default_factory=set)
    """Gathers the id and commit of each run whose details were looked for. A pulled run may have more on the server."""

    def once(self, question: Hashable, work: Callable[[], T]) -> T:
        """Work an answer out the first time that it is asked for, and remember it."""
        if question not in self.answers:
            self.answers[question] = work()
        answer: T = self.answers[question]
        return answer

    def points(self, key: SeriesKey, span: HistoryRange, most: int | None) -> list[Point]:
        """Return a series' last points. Those of the latest range are kept, since a site asks for it in many pairs."""
        latest, kept = self.answers.get("points", (None, {}))
        if span != latest:
            kept = {}
            self.answers["points"] = span, kept
        if (key, most) not in kept:
            kept[key, most] = series_history.points(self.store, key, span, most)
        points: list[Point] = kept[key, most]
        return points

    def changed_lines(self, base: str, run: Run) -> Diff:
        """Return what changed in source files from a commit to a run's code. It is empty if git lacks either."""
        if not (base and run.commit):
            return Diff()
        is_working_tree = run.dirty and self.working_tree() == (run.commit, run.edits)
        commits = (base,) if is_working_tree else (base, run.commit)
        return self.once(("diff", commits), lambda: self.git.changed_lines(*commits))

    def accepted_once(self, key: SeriesKey, base: str, commit: str) -> float | None:
        """Return the largest `accept_once` for the series among the rules that were added between two commits."""
        if self.config.rule(*key).accept_once is None or (earlier := self._rules_at(base)) is None:
            return None
        later = self.config.rules if commit == self.working_tree()[0] else self._rules_at(commit) or ()
        # A second rule that reads like an earlier one accepts a second regression.
        before, after = (
            Counter(rule.accept_once for rule in rules if rule.accept_once is not None and rule.applies_to(*key))
            for rules in (earlier, later)
        )
        return max(after - before, default=None)

    def _rules_at(self, commit: str) -> Sequence[Rule] | None:
        """Return the rules as the commit has them, or None if git cannot tell."""

        def work() -> Sequence[Rule] | None:
            if not (self.config_file and commit and self.git.commit(commit)):
                return None
            content = self.git.file_at(commit, self.config_file) or b""
            try:
                return config_loader.parse(Path(self.config_file), content).rules
            except BenchlogError:
                return None

        return self.once(("rules", commit), work)
