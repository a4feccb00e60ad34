"""The report of a suite run, as the terminal, Markdown and Slack get it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from benchlog.model.results.suites import Alert, Outcome, PairedSpeed, SuiteRun
from benchlog.model.results.verdicts import Result


@dataclass(frozen=True)
class Score:
    commit: str
    commit_time: float
    score: float
    series: int
    unchanged: tuple[str, ...] = ()
    """The benchmarks that have no value at this commit, and so count as unchanged."""
    dirty: bool = False
    """Whether it is of uncommitted changes."""
    change: float | None = None
    """From the score that it goes on from, which for a commit is never that of uncommitted changes."""


@dataclass(frozen=True)
class SpeedUp:
    variant: str
    baseline: str
    metric: str
    machine: str
    commit: str
    value: float
    unit: str
    factor: float
    """Above 1 is better than the baseline."""
    baseline_value: float = 0.0
    """At the same commit."""
    dirty: bool = False
    """Whether both values are of uncommitted changes."""
    paired: PairedSpeed | None = None
    """If it has a factor, that is the `factor`. Otherwise the two ran apart, and noise may be all that differs."""


@dataclass(frozen=True)
class Alerts:
    new: list[Alert]
    still: list[Alert]
    resolved: list[Alert]

    @property
    def open(self) -> list[Alert]:
        return self.new + self.still


@dataclass(frozen=True)
class Entry:
    outcome: Outcome
    title: str
    owners: Sequence[str]
    results: Sequence[Result]
    """The main metric's first."""


@dataclass(frozen=True)
class Report:
    suite: SuiteRun
    title: str
    folder: Path
    entries: Sequence[Entry]
    alerts: Alerts
    scores: Sequence[Score]
    """Up to this commit's."""
    speed_ups: Sequence[SpeedUp]
    problem: str = ""
    """Why the runs could not be judged, if so."""

    @property
    def fails(self) -> bool:
        return self.suite.has_failures or any(result.fails for entry in self.entries for result in entry.results)


@dataclass
class Filled:
    """One benchmark at one commit of `run --commits`."""

    commit: str
    benchmark: str
    state: Literal["stored", "not run", "ok", "failed"]
    runs: int
    """How many the store lacked."""
    note: str = ""


@dataclass(frozen=True)
class Backfill:
    ref: str
    seed: int
    entries: list[Filled]
    """In the order of running."""
