"""Which runs belong to a history, as a condition in SQL."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from benchlog.model.measurements.commit_order import CommitOrder

Place = tuple[float, float]
"""A commit's time, and then the start of its first run, which orders the commits of one second."""


@dataclass(frozen=True)
class HistoryRange:
    """The runs of some commits: those on a ref up to a place, less the commits `outside`, plus those `elsewhere`.

    `judging/baselines/lineage.py` fills those two sets from git, so the ref and the clock decide only what git cannot.
    """

    ref: str
    until: Place = (math.inf, math.inf)
    last: str = ""
    """The last commit, if it is known."""
    outside: frozenset[str] = frozenset()
    """Commits that have runs on the ref, and are not in the range."""
    elsewhere: frozenset[str] = frozenset()
    """Commits that are in the range, and have runs on other refs."""
    earlier_ref: str | None = None
    """Another ref that stands in, for the time before the first had runs."""
    since: float = -math.inf
    """The earliest commit time."""
    order: CommitOrder = field(default_factory=CommitOrder)
    """Of the commits that have runs, and that git says are in the range."""
    parallel: frozenset[str] = frozenset()
    """Commits of merged branches that lack some measured commit which the main line got meanwhile."""
    backdated_times: tuple[float, ...] = ()
    """The commit times of recent commits that are dated before one that comes earlier in the order."""
    former_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By benchmark, the other names that its runs are stored under."""

    def names(self, benchmark: str) -> list[str]:
        return [*self.former_names.get(benchmark, ()), benchmark]

    def present_name(self, stored: str) -> str:
        return self._present_names.get(stored, stored)

    @cached_property
    def _present_names(self) -> dict[str, str]:
        return {former: name for name, formers in self.former_names.items() for former in formers}

    @cached_property
    def condition(self) -> tuple[str, list[object]]:
        """A condition on the table `runs`, and its values. Edits that were never committed stay on their own ref."""
        on_ref = "ref IN (?, ?)"
        values: list[object] = [self.ref, self.ref if self.earlier_ref is None else self.earlier_ref]
        if self.outside:
            on_ref += ' AND "commit" NOT IN (SELECT value FROM json_each(?))'
            values.append(json.dumps(list(self.outside)))
        if self.until[1] < math.inf:
            on_ref += """ AND ((commit_time, time) <= (?, ?) OR ("commit" = ? AND "commit" != ''))"""
            values += [*self.until, self.last]
        if self.elsewhere:
            on_ref += ' OR (+"commit" IN (SELECT value FROM json_each(?)) AND NOT dirty)'
            values.append(json.dumps(list(self.elsewhere)))
        return f"({on_ref}) AND commit_time BETWEEN ? AND ?", [*values, self.since, self.until[0]]
