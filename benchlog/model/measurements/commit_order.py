"""The order of a series: git's where git knows it, else by commit time and then by start time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Protocol, TypeVar


class Dated(Protocol):
    """A run, or anything that stands for one."""

    @property
    def commit(self) -> str: ...
    @property
    def commit_time(self) -> float: ...
    @property
    def time(self) -> float: ...


D = TypeVar("D", bound=Dated)


@dataclass(frozen=True)
class CommitOrder:
    positions: Mapping[str, int] = field(default_factory=dict)
    """Of the commits that git knows. A commit's position is above those of all its ancestors."""

    def sorted(self, runs: Iterable[D]) -> list[D]:
        """Sort runs, oldest first.

        A commit that is dated before its ancestors takes the latest of their times.

        That keeps git's order, and still lets the clock place the commits that git does not know.
        """
        runs = sorted(runs, key=attrgetter("commit_time", "time"))
        if not self.positions:
            return runs
        clocks = {run.commit: (run.commit_time, run.time) for run in reversed(runs) if run.commit in self.positions}
        latest = (float("-inf"), float("-inf"))
        for commit in sorted(clocks, key=self.positions.__getitem__):
            clocks[commit] = latest = max(latest, clocks[commit])

        def place(run: D) -> tuple[tuple[float, float], int]:
            return clocks.get(run.commit, (run.commit_time, run.time)), self.positions.get(run.commit, -1)

        return sorted(runs, key=place) if clocks else runs
