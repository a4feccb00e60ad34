"""What happened in one run of the suite, and its report. Its results are ordinary runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from benchlog.model.verdicts import Result

State = Literal["ok", "failed", "timed out", "interrupted", "kept", "skipped", "inactive", "not run"]
FAILURES = ("failed", "timed out", "interrupted")


@dataclass
class Stage:
    """One stage of a benchmark, or one step after the suite."""

    name: str
    state: State
    seconds: float = 0.0
    note: str = ""
    log: str = ""
    """Its path within the suite run's folder."""
    values: dict[str, str] = field(default_factory=dict)
    """What a step adds to the report, by title."""


@dataclass(frozen=True)
class PairedSpeed:
    """What pairs of a variant and its baseline have shown of its main metric."""

    metric: str = ""
    pairs: int = 0
    factor: float | None = None
    """Above 1 is better than the baseline."""
    low: float | None = None
    high: float | None = None
    """The ends of the factor's interval."""
    is_proven: bool = False
    """Whether the two are proven to differ."""
    problem: str = ""
    """Why the pairs have not settled it."""


@dataclass
class Outcome:
    """How one benchmark or variant went."""

    benchmark: str
    state: State = "not run"
    stages: list[Stage] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)
    """Their ids."""
    repeats: int = 0
    """How many ended well."""
    summary: str = ""
    images: list[str] = field(default_factory=list)
    against_baseline: PairedSpeed | None = None

    @property
    def seconds(self) -> float:
        return sum(stage.seconds for stage in self.stages)

    @property
    def fault(self) -> Stage | None:
        """The last stage that went wrong."""
        return next((stage for stage in reversed(self.stages) if stage.state in FAILURES), None)


@dataclass(frozen=True)
class Alert:
    """A series that is off its level, until it is back."""

    benchmark: str
    metric: str
    device: str
    machine: str
    kind: Literal["regressed", "High SD"]
    commit: str
    baseline: float
    value: float
    unit: str
    why: str = ""


@dataclass
class SuiteRun:
    id: str
    time: float
    commit: str
    edits: str
    seed: int | None
    """Of the order, if that was shuffled."""
    outcomes: list[Outcome]
    steps: list[Stage] = field(default_factory=list)
    earlier_alerts: list[Alert] = field(default_factory=list)
    """Those that were open when it began."""
    is_finished: bool = False
    is_counted: bool = False
    """Whether instructions are counted, in place of times."""
    only: list[str] = field(default_factory=list)
    """The patterns that chose among an asv suite's benchmarks."""

    @property
    def has_failures(self) -> bool:
        states = [outcome.state for outcome in self.outcomes] + [step.state for step in self.steps]
        return any(state in FAILURES for state in states)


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
